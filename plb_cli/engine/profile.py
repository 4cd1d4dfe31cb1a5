"""What the trials of one setting have shown at each step, and which step wins."""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

import numpy as np

from plb_cli.analysis.line import margin_of_the_mean
from plb_cli.analysis.results import NEAR
from plb_cli.engine.steps import HALF, place_of
from plb_cli.engine.tasks import Task

LOST_PROGRESS = 0.05
"""A loss need not fall towards 0. So a step is also hopeless if it makes so much less progress than the best."""

AS_GOOD = 1.1
"""Away from a cliff, a step or a schedule can win only if its mean is at most this multiple of the least."""

Measure = Callable[[list[tuple[float, int]]], Task[list[float]]]
"""From pairs of a step and a tuning seed's number to final errors. They are infinite where a run diverged."""


def is_within_noise(errors: Sequence[float], least: Sequence[float]) -> bool:
    """Whether the tuning seeds cannot tell some errors from those with the least mean, by a paired t-test at 5%."""
    if not fmean(errors) <= NEAR * fmean(least) < math.inf:
        return False
    differences = np.subtract(errors, least)
    margin = margin_of_the_mean(differences) if len(differences) > 1 else 0
    return bool(differences.mean() <= margin)


def factor_between(errors: Sequence[float], others: Sequence[float]) -> float:
    """The larger mean over the smaller, on the tuning seeds that both have had."""
    count = min(len(errors), len(others))
    smaller, larger = sorted([fmean(errors[:count]), fmean(others[:count])])
    return larger / smaller


class Profile:
    """The errors that one setting of a method has shown at each step.

    Every step gets the first tuning seed. It is *confirmed* on the others only if it was not hopeless there.
    """

    def __init__(self, measure: Measure, seeds: int, initial_error: float) -> None:
        self.measure = measure
        self.seeds = seeds
        self.initial_error = initial_error
        """That of the first tuning seed."""
        self.errors: dict[float, list[float]] = {}
        """At each step, the errors on the seeds that it has had."""

    def mean(self, step: float) -> float:
        """The mean error at a step that has been tried."""
        return fmean(self.errors[step])

    @property
    def least_mean(self) -> float:
        """The least over all steps, however few seeds they have had."""
        return min(map(self.mean, self.errors))

    def is_confirmed(self, step: float) -> bool:
        """Whether a step has had all the tuning seeds."""
        return len(self.errors.get(step, ())) == self.seeds

    @property
    def best(self) -> float:
        """The step with the least mean, among the confirmed ones if there are any. A tie goes to the smaller."""
        return min(sorted(self.errors), key=self._rank)

    def _rank(self, step: float) -> tuple[bool, float]:
        return not self.is_confirmed(step), self.mean(step)

    def try_steps(self, steps: Iterable[float]) -> Task[None]:
        """Give each new step the first seed."""
        new = [step for step in steps if step not in self.errors]
        errors = yield from self.measure([(step, 0) for step in new])
        for step, error in zip(new, errors, strict=True):
            self.errors[step] = [error]

    def confirm(self, steps: Iterable[float]) -> Task[None]:
        """Give steps that have been tried the other seeds."""
        trials = [(step, seed) for step in steps for seed in range(len(self.errors[step]), self.seeds)]
        errors = yield from self.measure(trials)
        for (step, _), error in zip(trials, errors, strict=True):
            self.errors[step].append(error)

    def confirm_best(self, rival: float) -> Task[None]:
        """Confirm the best step, unless it is hopeless. `rival` is the least error of any setting on the first seed."""
        if not self._is_hopeless(self.first_error, rival):
            yield from self.confirm([self.best])

    def confirm_hopeful(self, rival: float = math.inf) -> Task[None]:
        """Confirm steps until all others are hopeless."""
        while hopeful := [step for step in sorted(self.errors) if self._awaits_confirmation(step, rival)]:
            yield from self.confirm(hopeful)

    @property
    def first_error(self) -> float:
        """That of the best step on the first seed."""
        return self.errors[self.best][0]

    def _is_hopeless(self, error: float, least: float) -> bool:
        """Whether an error on the first seed is twice the least, or has lost a marked share of its progress."""
        if error == math.inf:
            return True
        progress = self.initial_error - least
        limit = min(NEAR * least, least + LOST_PROGRESS * progress)
        return error > max(least, limit)

    def _awaits_confirmation(self, step: float, rival: float) -> bool:
        if self.is_confirmed(step):
            return False
        error = self.errors[step][0]
        if not self._is_hopeless(error, min(self.first_error, rival)):
            return True
        # The best step may have failed on a later seed, and then this one has hope again.
        return self.is_confirmed(self.best) and error < self.mean(self.best)

    def plateau(self) -> list[float]:
        """The steps around the best that the tuning seeds cannot tell from it."""
        best = self.best
        steps = sorted(self.errors)
        low = high = steps.index(best)
        while low > 0 and self._is_within_noise(steps[low - 1], best):
            low -= 1
        while high + 1 < len(steps) and self._is_within_noise(steps[high + 1], best):
            high += 1
        return steps[low : high + 1]

    @property
    def is_beside_a_cliff(self) -> bool:
        """Whether a step that is larger than the best by half a decade at most has ended above the initial error."""
        best = place_of(self.best)
        larger = [step for step in self.errors if 0 < place_of(step) - best <= HALF]
        return any(max(self.errors[step]) > self.initial_error for step in larger)

    def is_as_good(self, errors: Sequence[float]) -> bool:
        """Whether another step or schedule with these errors may win in place of the best step.

        Three seeds can tell little apart. So the means must be close as well, unless the best is beside a cliff.
        """
        if not is_within_noise(errors, self.errors[self.best]):
            return False
        return self.is_beside_a_cliff or fmean(errors) <= AS_GOOD * self.mean(self.best)

    def _is_within_noise(self, step: float, best: float) -> bool:
        return self.is_confirmed(step) and is_within_noise(self.errors[step], self.errors[best])

    @property
    def winner(self) -> float:
        """The step nearest to the plateau's middle, among those that are as good as the best.

        A plateau may end at a cliff, so a tie goes to the smaller.
        """
        plateau = self.plateau()
        twice_the_middle = place_of(plateau[0]) + place_of(plateau[-1])
        good = [step for step in plateau if self.is_as_good(self.errors[step])]
        return min(good or plateau, key=lambda step: abs(2 * place_of(step) - twice_the_middle))

    @property
    def luck(self) -> float:
        """The factor by which luck could have changed the winner's error.

        The steps could have fallen elsewhere, which a neighbouring step shows. Or the best step could have won.
        """
        steps = sorted(self.errors)
        winner = self.winner
        index = steps.index(winner)
        neighbours = steps[max(index - 1, 0) : index] + steps[index + 1 : index + 2]

        def factor_to(step: float) -> float:
            return factor_between(self.errors[step], self.errors[winner])

        to_the_more_alike_neighbour = min(map(factor_to, neighbours), default=1.0)
        return max(to_the_more_alike_neighbour, factor_to(self.best))
