"""Many runs of SGD at once on one of the examples, with errors of any kind in its gradients."""

import math
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from plb_cli.core import Instance, Vector
from plb_cli.core.schedules import Batch
from plb_cli.families.examples import Copies, Radial
from plb_cli.methods.proved import Batches
from plb_cli.methods.sgd import sgd

Errors = Callable[[np.random.Generator, Vector, float], Vector]
"""From the true gradients, one run a column, and the mean of ‖e‖² that is allowed, to the errors e."""

STUDENT = 2.1
"""Degrees of freedom: the variance is finite, and nothing above it is."""

KICK = 6.0
"""An error of this size throws a run on Example A.1 out of its sublevel set."""


def gaussian(rng: np.random.Generator, gradients: Vector, variance: float) -> Vector:
    """Normal errors."""
    return math.sqrt(variance / len(gradients)) * rng.standard_normal(gradients.shape)


def heavy_tailed(rng: np.random.Generator, gradients: Vector, variance: float) -> Vector:
    """Student's errors."""
    return math.sqrt(variance / len(gradients) * (STUDENT - 2) / STUDENT) * rng.standard_t(STUDENT, gradients.shape)


def rare_kicks(rng: np.random.Generator, gradients: Vector, variance: float) -> Vector:
    """All the variance goes on a rare error that is just large enough."""
    chance = min(variance / len(gradients) / KICK**2, 1)
    draws = rng.random(gradients.shape)
    return KICK * ((draws < chance / 2) * 1.0 - (draws > 1 - chance / 2))


def uphill(rng: np.random.Generator, gradients: Vector, variance: float) -> Vector:
    """An adversary's errors, which are biased. Each points uphill, with a random size."""
    directions = gradients / np.maximum(np.linalg.norm(gradients, axis=0), 1e-300)
    return -directions * math.sqrt(variance / 2) * rng.exponential(size=gradients.shape[1])


class Step(NamedTuple):
    """What each run has after one step."""

    gaps: Vector
    squared_errors: Vector


class _Done(Exception):
    """The steps have been taken."""


class _Perturbed:
    """Stands in for the oracle. It adds the errors, and reports each step."""

    def __init__(
        self, copies: Copies, add_errors: Callable[[Vector, int], Vector], report: Callable[[Step], bool]
    ) -> None:
        self.copies = copies
        self.add_errors = add_errors
        self.report = report
        self.x0 = copies.start
        self.squared_errors = np.empty(0)
        self.draws = 0

    def gradient(self, x: Vector, batch: Batch) -> Vector:
        if len(self.squared_errors) and not self.report(Step(self.copies.errors(x), self.squared_errors)):
            raise _Done
        gradients = self.copies.gradient(x).reshape(-1, self.copies.count)
        self.draws += 1
        errors = self.add_errors(gradients, int(batch(self.draws)) if callable(batch) else batch)
        self.squared_errors = (errors * errors).sum(axis=0)
        return (gradients + errors).ravel()


def follow(
    instance: Instance,
    errors: Errors,
    rng: np.random.Generator,
    runs: int,
    steps: int,
    batch: Any,
    watch: Callable[[Step], object],
) -> None:
    """Run SGD with step 1/L on an example at its own scale, and show `watch` each step."""
    problem = instance.problem
    radial = getattr(instance.objective, "inner", instance.objective)
    assert isinstance(radial, Radial) and math.isclose(instance.scale, 1) and math.isclose(instance.radius, 1)
    taken = count(1)

    def report(step: Step) -> bool:
        """Returns whether to go on."""
        watch(step)
        return next(taken) < steps

    oracle: Any = _Perturbed(
        Copies(radial, runs), lambda gradients, b: errors(rng, gradients, problem.sigma2 / b), report
    )
    with suppress(_Done):
        sgd(oracle, 1 / problem.L, batch)


def whole_schedule(instance: Instance, errors: Errors, rng: np.random.Generator, runs: int) -> tuple[float, int]:
    """The mean gap after all K steps of the proved schedule, and how many runs left the sublevel set on the way."""
    schedule = Batches.of(instance.problem)
    start = instance.error(instance.x0)
    left = np.zeros(runs, bool)
    means = []

    def watch(step: Step) -> None:
        np.logical_or(left, step.gaps > start, out=left)
        means.append(float(step.gaps.mean()))

    follow(instance, errors, rng, runs, schedule.steps, schedule, watch)
    return means[-1], int(left.sum())
