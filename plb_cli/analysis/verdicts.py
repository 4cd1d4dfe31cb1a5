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
    other_tuning: Vector | None = None
    """The same after another tuning that luck could have given. None where it had no step to tune."""

    @property
    def cost_of_other_tuning(self) -> float:
        """The mean rise in log(error). It is negative if the other tuning did better, and 0 if there is none."""
        if self.other_tuning is None:
            return 0.0
        return float(np.mean(np.log(self.other_tuning) - np.log(self.errors)))

    @property
    def has_diverged(self) -> bool:
        """Whether any of its runs has."""
        return bool(np.isinf(self.errors).any())


def of_contest(contest: Contest) -> list[str]:
    """The verdict on each method."""
    standings = []
    for result in contest.results:
        other_tuning = None if result.other_tuning is None else np.maximum(result.other_tuning, contest.rounding)
        standings.append(Standing(np.maximum(result.errors, contest.rounding), other_tuning))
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
    """It must lose a paired t-test, and its luckier tuning must still lose to the best one's unluckier tuning.

    Everything is on logarithms, since errors spread by factors.
    """
    deficits = np.log(own.errors) - np.log(best.errors)
    if not _is_clearly_positive(deficits, level, is_random):
        return False
    # If the best has no step, the other method shows what luck can do to a tuning.
    tuned = own if best.other_tuning is None else best
    bad_luck_of_the_best = max(tuned.cost_of_other_tuning, 0)
    own_good_luck = max(-own.cost_of_other_tuning, 0)
    return bool(deficits.mean() > bad_luck_of_the_best + own_good_luck + ROUNDING)


def _is_clearly_positive(differences: Vector, level: float, is_random: bool) -> bool:
    """A t-test. One seed tells nothing where the seed matters."""
    count = len(differences)
    if count == 1:
        return not is_random and bool(differences[0] > ROUNDING)
    margin = half_width(differences.std(ddof=1) / math.sqrt(count), count - 1, level)
    return bool(differences.mean() > margin + ROUNDING)
