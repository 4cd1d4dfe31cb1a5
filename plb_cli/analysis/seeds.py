"""What the seeds of one point give together. The summary of a command and the points of a curve both come from here."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from plb_cli.analysis.line import half_width
from plb_cli.core import Goal, Vector
from plb_cli.store.schema import Row

COLUMNS = ("status", "oracle_calls", "final_error", "budget", "eps", "lower_bound", "upper_bound")
"""Those that `SeedMean.of` reads."""


class SeedMean(NamedTuple):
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
    def of(cls, goal: Goal, runs: Mapping[str, Vector]) -> "SeedMean":
        """From the `COLUMNS` of the runs."""
        values = runs[goal.measured]
        is_known = ~np.isnan(values)
        if is_known.any():
            values = values[is_known]
        with np.errstate(all="ignore"):  # a diverged run may have an infinite error
            if np.isfinite(values).all():
                mean = math.fsum(values) / len(values)
            else:
                mean = float(values.mean())
            deviation = mean * float(np.std(values / mean, ddof=1)) if len(values) > 1 else math.nan
        if len(values) > 1:
            margin = half_width(deviation / math.sqrt(len(values)), len(values) - 1)
        else:
            margin = math.nan
        is_covered = not np.isnan(runs["lower_bound"]).any()
        lower = float(runs[goal.bound].min()) if is_covered else math.nan
        upper = float(np.fmax.reduce(runs["upper_bound"])) if goal is Goal.TARGET else math.nan
        return cls(
            y=mean,
            least=values.min(),
            most=values.max(),
            deviation=deviation,
            margin=margin,
            censored=not goal.is_finished(runs).all(),
            lower=lower,
            upper=upper,
        )

    @classmethod
    def of_rows(cls, goal: Goal, rows: Sequence[Row]) -> "SeedMean":
        """From rows in the form of `schema.filled`."""
        runs = {}
        for name in COLUMNS:
            kind = object if name == "status" else float
            runs[name] = np.array([row[name] for row in rows], kind)
        return cls.of(goal, runs)

    @property
    def ratio(self) -> float:
        """The mean over its bound."""
        if self.lower > 0 and not self.censored:
            return self.y / self.lower
        return math.nan


def geometric_mean(ratios: Vector) -> float:
    """One ratio for a whole curve. NaN unless every point has one."""
    if len(ratios):
        return float(np.exp(np.log(ratios).mean()))
    return math.nan
