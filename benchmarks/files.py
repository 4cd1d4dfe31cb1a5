"""Commands on large results files."""

import tempfile
from pathlib import Path

import numpy as np

import plb_cli
from benchmarks.timing import HEADLINE, Target, command
from plb_cli.store import schema


def _write(path: Path, count: int) -> None:
    """The rows of three real sweeps, repeated with other seeds. Each has its own count and errors, as real ones do."""
    sweeps = [instance for alpha in (1, 1.5, 1.9) for instance in plb_cli.sweep("gated", alpha=alpha, long=True)]
    real = plb_cli.run(sweeps, "sgd", seeds=1).to_dict("records")
    rng = np.random.default_rng(0)

    def varied(number: int) -> schema.Row:
        row = real[number % len(real)]
        factor = rng.uniform(0.9, 1)
        errors = {name: factor * row[name] for name in ("final_error", "error_at_bound")}
        return row | errors | {"seed": number // len(real), "oracle_calls": int(factor * row["oracle_calls"])}

    path.write_text(schema.to_csv(map(varied, range(count)), schema.RESULT_COLUMNS), encoding="utf-8")


def targets() -> list[Target]:
    """Adding and fitting, against the headline command in an empty folder."""
    with tempfile.TemporaryDirectory() as folder:
        _write(path := Path(folder, "big.csv"), 10**5)
        headline = command(*HEADLINE.split(), repeat=5)[0]
        adding = command(*HEADLINE.split(), "--out", path.name, repeat=5, given=path)[0]
        fitting = command("fit-rate", path.name, repeat=5, given=path)[0]
    return [
        Target("Adding a run to 1e5 rows, over the same run in an empty folder", adding, headline, 3),
        Target("`fit-rate` on 1e5 rows, over that run", fitting, headline, 3),
    ]
