"""What the seeds of one point give together. The summary of a command and the points of a curve both come from here."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from plb_cli.analysis.line import half_width
from plb_cli.core import Goal, Vector
from plb_cli.store.schema import Row

COLUMNS = ("status", "oracle_calls", "final_error", "budget", "eps", "lower_bound", "upper_bound")
"""Those that `Point.of` reads."""


class Point(NamedTuple):
    """The runs that differ only in their seed. What is not known is NaN."""

    y: float
    """The mean of what is measured: the calls to a target, or the error that a budget leaves."""
    least: float
    most: float
    deviation: float
    """The standard deviation over the seeds."""
    margin: float
    """The half-width of the mean's 95% interval."""
    censored: bool
    """Whether any of the runs is unfinished."""
    lower: float
    """The proved lower bound on y, if it covers every one of the runs."""
    upper: float

    @classmethod
    def of(cls, goal: Goal, runs: Mapping[str, Vector]) -> "Point":
        """From the `COLUMNS` of the runs."""
        values = runs[goal.measured]
        values = values[~np.isnan(values)] if not np.isnan(values).all() else values
        with np.errstate(all="ignore"):  # a diverged run may have an infinite error
            mean = math.fsum(values) / len(values) if np.isfinite(values).all() else float(values.mean())
            deviation = mean * float(np.std(values / mean, ddof=1)) if len(values) > 1 else math.nan
        margin = half_width(deviation / math.sqrt(len(values)), len(values) - 1) if len(values) > 1 else math.nan
        lower = math.nan if np.isnan(runs["lower_bound"]).any() else float(runs[goal.bound].min())
        upper = float(np.fmax.reduce(runs["upper_bound"])) if goal is Goal.TARGET else math.nan
        return cls(mean, values.min(), values.max(), deviation, margin, not goal.is_finished(runs).all(), lower, upper)

    @classmethod
    def of_rows(cls, goal: Goal, rows: Sequence[Row]) -> "Point":
        """From rows in the form of `schema.filled`."""
        return cls.of(
            goal, {key: np.array([row[key] for row in rows], object if key == "status" else float) for key in COLUMNS}
        )

    @property
    def ratio(self) -> float:
        """The mean over its bound."""
        return self.y / self.lower if self.lower > 0 and not self.censored else math.nan


def geometric_mean(ratios: Vector) -> float:
    """One ratio for a whole curve. NaN unless every point has one."""
    return float(np.exp(np.log(ratios).mean())) if len(ratios) else math.nan
