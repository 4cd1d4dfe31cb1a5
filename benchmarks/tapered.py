"""What a user's method pays on `tapered`."""

import tempfile
from pathlib import Path

import plb_cli
from benchmarks.oracle import step_and_update
from benchmarks.timing import Target, command, row

MINE = """
def sgd(oracle):
    x, hints = oracle.x0, oracle.hints
    while True:
        x = x - hints.step * oracle.gradient(x, hints.batch)
"""


def targets() -> list[Target]:
    """Add to the table of steps, and time the default sweeps."""
    found: list[Target] = []
    for rotate in (False, True):
        ratios = []
        for alpha in (1, 1.5, 1.9):
            instance = plb_cli.sweep("tapered", alpha=alpha, rotate=rotate)[-1]
            step, update = step_and_update(instance, repeat=3)
            ratios.append(step / update)
            row(f"`{instance.name}`, α = {alpha:g}", f"{instance.dimension:,}", 1e6 * step, 1e6 * update, ratios[-1])
        found.append((f"Python step over the bare update, `{instance.name}`", max(ratios), "<", 4))
    with tempfile.TemporaryDirectory() as folder:
        (mine := Path(folder, "mine.py")).write_text(MINE, encoding="utf-8")
        for option, limit in (("", 20), (" --rotate", 60)):
            line = f"run --instance tapered --method mine.py:sgd --alpha 1 --sweep{option}"
            wall, peak = command(*line.split(), repeat=1, given=mine)
            found.append((f"`plb {line}` (s)", wall, "<", limit))
    return [*found, ("the same (MiB)", peak, "<", 500)]
