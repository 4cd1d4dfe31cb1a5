"""Whether a method is worse than the best by more than the luck of the seeds and of the tuning can explain."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from plb_cli.analysis.line import margin_of_the_mean
from plb_cli.analysis.results import Contest, Luck
from plb_cli.core import Vector

LEVEL = 0.05
"""The level of the t-tests, over all pairs of methods together."""

ROUNDING = 1e-6
"""A relative difference below this is a tie, however steady it is."""


class Standing(NamedTuple):
    """A method's errors by seed. They are infinite where a run diverged, and one alone stands for every seed."""

    errors: Vector
    luck: Luck | None = None
    """That of its tuning. None if it had no step to tune."""

    @property
    def has_diverged(self) -> bool:
        """Whether any of its runs has."""
        return bool(np.isinf(self.errors).any())


def of_contest(contest: Contest) -> list[str]:
    """The verdict on each method."""
    standings = [Standing(np.maximum(each.errors, contest.rounding), each.luck) for each in contest.results]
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
    """It must lose a paired t-test, and by more than the luck of the two tunings.

    Everything is on logarithms, since errors spread by factors.
    """
    deficits = np.log(own.errors) - np.log(best.errors)
    if len(deficits) > 1:
        luck_of_the_seeds = margin_of_the_mean(deficits, level)
    else:  # one seed tells nothing where the seed matters
        luck_of_the_seeds = math.inf if is_random else 0
    luck_of_the_tunings = math.log(_allowance(own.luck, best.luck))
    return bool(deficits.mean() > max(luck_of_the_seeds, luck_of_the_tunings) + ROUNDING)


def _allowance(own: Luck | None, best: Luck | None) -> float:
    """The factor that the method could have made up, had it been lucky and the best one unlucky."""
    if own is None:
        return best.bad if best else 1.0
    if best is None:  # it has no step, so the other method shows what luck can do to a tuning
        return max(own.bad, own.good)
    return own.good * best.bad
