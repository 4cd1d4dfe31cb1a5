"""The table of `compare`: each method's mean error, and whether it differs from the best by more than noise."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from plb_cli.analysis import tables
from plb_cli.analysis.line import half_width
from plb_cli.analysis.seeds import Point
from plb_cli.analysis.tables import Math
from plb_cli.core import Goal, Vector, notation
from plb_cli.store import schema
from plb_cli.store.schema import Row

COLUMNS = ("method", "settings", "error", "error_low", "error_high", "ratio", "verdict", "step_range", "trials")

LEVEL = 0.05
"""The chance, at most, that any of some equally good methods is called worse."""

ROUNDING = 1e-6
"""A relative difference below this is a tie, however steady it is."""


class Result(NamedTuple):
    """One method after its tuning."""

    name: str
    """What a reader calls it."""
    rows: list[Row]
    """Its runs on the reported seeds."""
    traces: list[Row]
    """The rows of their traces, if those are kept."""
    settings: dict[str, str]
    """The text of each value that it ran with."""
    step_name: str | None
    by_step: dict[float, float]
    """The mean error on the tuning seeds at each step."""
    step_range: float
    trials: int

    @property
    def has_diverged(self) -> bool:
        """Whether any of its runs has."""
        return any(row["status"] == "diverged" for row in self.rows)


class Comparison(NamedTuple):
    """What `compare` found."""

    heading: str
    rule: list[str]
    results: list[Result]
    table: pd.DataFrame
    for_readers: tables.Columns


def table(results: Sequence[Result], resolution: float, is_random: bool) -> pd.DataFrame:
    """One row a method, in their order. Errors below `resolution` are rounding, and count as equal."""
    finals = [
        None if each.has_diverged else np.maximum([row["final_error"] for row in each.rows], max(resolution, 1e-300))
        for each in results
    ]
    lines = []
    for result, verdict in zip(results, verdicts(finals, is_random), strict=True):
        point = Point.of_rows(Goal.BUDGET, [schema.filled(row) for row in result.rows])
        error = math.nan if result.has_diverged else point.y
        numbers = error, np.maximum(error - point.margin, 0), error + point.margin, error / point.lower
        settings = notation.params_text(result.settings)
        lines.append([result.rows[0]["method"], settings, *numbers, verdict, result.step_range, result.trials])
    return pd.DataFrame(lines, columns=COLUMNS)


def verdicts(errors: Sequence[Vector | None], is_random: bool) -> list[str]:
    """From each method's errors by seed, or None if it diverged. One error alone stands for every seed.

    The best is the method with the least mean. Any pair could have become that comparison, so the level is shared
    among all pairs (Bonferroni). The test is on logarithms, since errors spread by factors.
    """
    finished = [each for each in errors if each is not None]
    best = min(finished, key=np.mean, default=None)
    pairs = max(math.comb(len(finished), 2), 1)

    def verdict(own: Vector | None) -> str:
        if own is None or best is None:
            return "diverged"
        if own is best:
            return "best"
        differences = np.log(own) - np.log(best)
        if (count := len(differences)) > 1:
            margin = half_width(differences.std(ddof=1) / math.sqrt(count), count - 1, LEVEL / pairs)
        else:
            margin = math.inf if is_random else 0
        return "worse" if differences.mean() > margin + ROUNDING else "tie"

    return list(map(verdict, errors))


def for_readers(results: Sequence[Result], numbers: pd.DataFrame, error_name: str) -> tables.Columns:
    """The same table in a reader's words."""
    lines = []
    for result, row in zip(results, numbers.to_dict("records"), strict=True):
        others, margin = dict(result.settings), row["error_high"] - row["error"]
        step = others.pop(result.step_name or "", "")
        lines.append(
            {
                "Method": result.name,
                "Step": tables.typed_number(step) if step else "none",
                "Schedule": others.pop("schedule", "takes none"),
                "Batch": others.pop("batch", "its own") if len({r.settings.get("batch") for r in results}) > 1 else "",
                "Other settings": notation.params_text({key: text for key, text in others.items() if key != "batch"}),
                f"Final {error_name}": tables.with_margin(row["error"], margin),
                "Over the floor": tables.with_margin(row["ratio"], margin * row["ratio"] / (row["error"] or math.nan)),
                "Verdict": row["verdict"],
                "Step range": Math("" if math.isnan(row["step_range"]) else f"{row['step_range']:.1f}"),
                "Trials": Math(row["trials"]),
            }
        )
    return tables.columns(lines)
