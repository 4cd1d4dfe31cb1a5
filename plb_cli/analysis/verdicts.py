"""The verdict on each method of a comparison at its own step, with the evidence for it.

With noise, `engine/second_chance.py` may then turn a `worse` into a `tie`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from plb_cli.analysis.line import margin_of_the_mean
from plb_cli.analysis.tables import UNKNOWN, Interval
from plb_cli.core import Vector

LEVEL = 0.05
"""The level of the t-tests, over all pairs of methods together."""

ROUNDING = 1e-6
"""A relative difference below this is a tie, however steady it is."""

Verdict = Literal["best", "tie", "worse", "diverged"]
Why = Literal["", "t-test", "gap", "hindsight", "undecided", "scans"]


@dataclass(frozen=True)
class Judgement:
    """A verdict with its evidence. docs/compare.md explains each as a column of `table.csv`."""

    verdict: Verdict
    why: Why = ""
    over_best: Interval = UNKNOWN
    hindsight: float = math.nan
    hindsight_settings: str = ""


class Standing(NamedTuple):
    """One method at its own step."""

    errors: Vector
    """By seed. They are infinite where a run diverged, and one alone stands for every seed."""
    settings: str = ""
    scan_factor: float = math.nan
    """The greatest over the least tuning mean of its five scans, if it had those."""


class Deficit(NamedTuple):
    """The mean logarithm of a method's error over the best method's, and the half-width of that mean's interval."""

    mean: float
    margin: float

    @property
    def loses(self) -> bool:
        """Whether the luck of the seeds cannot explain it."""
        return self.mean > self.margin + ROUNDING

    @property
    def as_ratio(self) -> Interval:
        """The geometric mean of the ratio, with its interval if there is one."""
        margin = self.margin if self.margin < math.inf else math.nan
        with np.errstate(over="ignore"):
            return Interval(*np.exp([self.mean, self.mean - margin, self.mean + margin]).tolist())


class TTest(NamedTuple):
    """The paired t-test against the best method. It is on logarithms, since errors spread by factors."""

    best: Standing
    level: float
    is_random: bool

    @classmethod
    def among(cls, standings: Sequence[Standing], is_random: bool) -> "TTest | None":
        """The best is the method with the least mean. There is none if all have diverged.

        Any pair could have become the one that is tested, so the level is shared among all pairs (Bonferroni).
        """
        finished = [each for each in standings if np.isfinite(each.errors).all()]
        if not finished:
            return None
        best = min(finished, key=lambda each: each.errors.mean())
        return cls(best, LEVEL / max(math.comb(len(finished), 2), 1), is_random)

    def deficit(self, errors: Vector) -> Deficit:
        """Of errors that are finite."""
        deficits = np.log(errors) - np.log(self.best.errors)
        if len(deficits) > 1:
            return Deficit(float(deficits.mean()), margin_of_the_mean(deficits, self.level))
        return Deficit(deficits.item(), math.inf if self.is_random else 0)  # one seed tells nothing if seeds matter


def judge(own: Standing, test: TTest | None) -> Judgement:
    """A method must lose the t-test to be `worse`. After five scans, it must lose by more than they differ."""
    if test is None or not np.isfinite(own.errors).all():
        return Judgement("diverged")
    if own is test.best:
        return Judgement("best", over_best=Interval(1.0, 1.0, 1.0))
    deficit = test.deficit(own.errors)
    judgement = Judgement("worse" if deficit.loses else "tie", "t-test", deficit.as_ratio)
    scan_factor = own.scan_factor if math.isnan(test.best.scan_factor) else test.best.scan_factor
    if math.isnan(scan_factor):
        return judgement
    hindsight = judgement.over_best.value / scan_factor
    judgement = replace(judgement, hindsight=hindsight, hindsight_settings=own.settings)
    if not deficit.loses:
        return judgement
    return replace(judgement, verdict="worse" if hindsight > 1 + ROUNDING else "tie", why="scans")
