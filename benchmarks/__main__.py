"""Prints the tables of docs/benchmark.md, and exits with status 1 if a ratio is past its limit."""

import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import cluster, comparing, files, kernels, model, oracle, scaling, speed
from benchmarks.kernels import eps_for
from benchmarks.timing import HEADLINE, PLB, Limit, command, header, require, row, seconds

MINE = """
import numpy as np

def sgd(oracle):
    x, hints = oracle.x0, oracle.hints
    while True:
        x = x - hints.step * oracle.gradient(x, hints.batch)

def lion(oracle, step, batch, schedule):
    x, mean = oracle.x0, 0
    while True:
        factor, gradient = schedule(), oracle.gradient(x, batch)
        x = x - step * factor * np.sign(0.9 * mean + 0.1 * gradient)
        mean = 0.99 * mean + 0.01 * gradient
"""
OWN_SWEEP = "run --instance tapered --method mine.py:sgd --alpha 1 --sweep"
QUICK = ("--help", HEADLINE, "run-sgd --alpha 1.5 --sweep", "verify --quick")
COMPARE = "compare --alpha 1.5 --budget 1e7 --method mine.py:lion --method torch.optim:AdamW --method sgd"
FURTHER_SWEEPS = [
    OWN_SWEEP.replace("--alpha 1 ", "").replace("tapered", name)
    for name in ("tapered --alpha 2", "nonconvex", "nonconvex-mss")
]
LONG = (OWN_SWEEP, f"{OWN_SWEEP} --rotate", *FURTHER_SWEEPS, COMPARE, "verify")


def interruption() -> float:
    """The time from Ctrl-C to the end of a run that would take minutes."""
    arguments = f"run-sgd --alpha 1.5 --eps {eps_for('gated', 10**7)} --out -".split()
    with subprocess.Popen([*PLB, *arguments], stderr=subprocess.DEVNULL) as process:
        time.sleep(4)
        process.send_signal(signal.SIGINT)
        return seconds(process.wait, 1)


def commands() -> None:
    """Whole commands, with the kernels compiled unless it says otherwise. Their times depend on the machine."""
    header("Command", "Seconds", "MiB")
    with tempfile.TemporaryDirectory() as folder:
        (mine := Path(folder, "mine.py")).write_text(MINE, encoding="utf-8")
        for line in QUICK + LONG:
            row(f"`plb {line}`", *command(*line.split(), repeat=3 if line in QUICK else 1, given=mine))
        row(
            "`plb verify --quick`, with nothing compiled",
            *command("verify", "--quick", repeat=1, NUMBA_CACHE_DIR=folder),
        )
    row("From Ctrl-C to the exit", interruption(), "")


PARTS = {
    "kernels": kernels,
    "oracle": oracle,
    "model": model,
    "comparing": comparing,
    "files": files,
    "scaling": scaling,
    "cluster": cluster,
    "speed": speed,
}


def main() -> None:
    """Measure everything in one run, or only the parts that are named on the command line."""
    header("Measure", "Seconds", "Ratio")
    limits = []
    for name in sys.argv[1:] or PARTS:
        for target in PARTS[name].targets():
            ratio = target.seconds / target.reference
            row(target.label, target.seconds if target.is_time else "", ratio)
            limits.append(Limit(target.label, ratio, most=target.limit))
    if not sys.argv[1:]:
        commands()
    require(limits)


if __name__ == "__main__":
    main()
