"""What the trials of one setting have shown at each step."""

import math
from collections.abc import Callable, Iterable
from statistics import fmean

from plb_cli.analysis.results import NEAR
from plb_cli.engine.tasks import Task

LOST_PROGRESS = 0.05
"""A loss need not fall towards 0. So a step is also hopeless if it makes so much less progress than the best."""

Measure = Callable[[list[tuple[float, int]]], Task[list[float]]]
"""From pairs of a step and a tuning seed's number to final errors. They are infinite where a run diverged."""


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
