"""Whether a method is worse than the best by more than the luck of the seeds and of the tuning can explain."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plb_cli.analysis.line import half_width
from plb_cli.analysis.results import Contest
from plb_cli.core import Vector

LEVEL = 0.05
"""The level of the t-tests, over all pairs of methods together."""

ROUNDING = 1e-6
"""A relative difference below this is a tie, however steady it is."""


class Standing(NamedTuple):
    """A method's errors by seed. They are infinite where a run diverged, and one alone stands for every seed."""

    errors: Vector
    unlucky: Vector | None = None
    """The same after an unlucky tuning. None where it had no step to tune."""

    @property
    def has_diverged(self) -> bool:
        """Whether any of its runs has."""
        return bool(np.isinf(self.errors).any())


def of_contest(contest: Contest) -> list[str]:
    """The verdict on each method."""
    standings = []
    for result in contest.results:
        unlucky = None if result.unlucky is None else np.maximum(result.unlucky, contest.rounding)
        standings.append(Standing(np.maximum(result.errors, contest.rounding), unlucky))
    return verdicts(standings, contest.is_random)


def verdicts(standings: Sequence[Standing], is_random: bool) -> list[str]:
    """The best is the method with the least mean. Any pair could have become that comparison, so the level is shared
    among all pairs (Bonferroni).
    """
    finished = [each for each in standings if not each.has_diverged]
    if not finished:
        return ["diverged"] * len(standings)
    best = min(finished, key=lambda each: each.errors.mean())
    level = LEVEL / max(math.comb(len(finished), 2), 1)

    def verdict(own: Standing) -> str:
        if own.has_diverged:
            return "diverged"
        if own is best:
            return "best"
        return "worse" if _is_worse(own, best, level, is_random) else "tie"

    return list(map(verdict, standings))


def _is_worse(own: Standing, best: Standing, level: float, is_random: bool) -> bool:
    """It must lose to the best, and also after the best is charged what an unlucky tuning would have cost it.

    If the best had no step to tune, the cost is that of the other method. The tests are on logarithms, since errors
    spread by factors.
    """
    deficits = np.log(own.errors) - np.log(best.errors)
    if not _is_clearly_positive(deficits, level, is_random):
        return False
    tuned = own if best.unlucky is None else best
    if tuned.unlucky is None:
        return True
    bad_luck = np.log(tuned.unlucky) - np.log(tuned.errors)
    return _is_clearly_positive(deficits - bad_luck, level, is_random)


def _is_clearly_positive(differences: Vector, level: float, is_random: bool) -> bool:
    """A t-test. One seed tells nothing where the seed matters."""
    if not np.isfinite(differences).all():
        return False
    count = len(differences)
    if count == 1:
        return not is_random and bool(differences[0] > ROUNDING)
    margin = half_width(differences.std(ddof=1) / math.sqrt(count), count - 1, level)
    return bool(differences.mean() > margin + ROUNDING)
