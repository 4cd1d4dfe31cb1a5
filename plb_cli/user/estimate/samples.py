"""A function's own gradient samples: their variance, and whether their mean is the gradient."""

import math

import numpy as np

from plb_cli.core import Vector
from plb_cli.user.estimate.probe import Estimate, Probe, ProbedPoint

SINGLES = 400
"""The samples behind each variance."""

BATCHES, LARGE_BATCH = 64, 1024
"""Those behind each mean. They are many, because a rare sample can carry much of it."""

SIGNIFICANT = 6
"""The standard errors that count as a refutation."""


def variance(probe: Probe, path: list[ProbedPoint]) -> Estimate:
    """The largest mean of ‖sample − gradient‖² at a few points of a path."""
    stated = probe.instance.problem.sigma2
    points = path[:: math.ceil(len(path) / 4)]
    found = 0.0
    refutations = []
    for point in points:
        squares = (_errors(probe, point, SINGLES, 1) ** 2).sum(axis=1)
        single = float(squares.mean())
        found = max(found, single)
        if point is points[0] or point is points[-1]:
            refutations.append(_batch_fault(probe, point, single))
        if single - SIGNIFICANT * squares.std() / math.sqrt(SINGLES) > stated * (1 + 1e-6):
            refutations.append(f"sigma2 = {stated:g} is too small: the samples' variance is {single:.4g} at {point}")
    return Estimate(quantity="sigma2", stated=stated, found=found, refutation=next(filter(None, refutations), ""))


def _errors(probe: Probe, point: ProbedPoint, count: int, batch: int) -> Vector:
    objective = probe.instance.objective
    answers = [objective.noisy_gradient(point.x, objective.draw(probe.rng, batch)) for _ in range(count)]
    return np.array(answers) - probe.gradient(point.x)


def _batch_fault(probe: Probe, point: ProbedPoint, single_variance: float) -> str:
    errors = _errors(probe, point, BATCHES, LARGE_BATCH)
    bias = float(np.linalg.norm(errors.mean(axis=0)))
    spread = float(errors.var(axis=0, ddof=1).sum())
    allowed = SIGNIFICANT * math.sqrt(spread / BATCHES) + 2 * probe.gradient_noise(point) + 1e-4 * point.gradient_norm
    if bias > allowed:
        return f"the samples' mean is {bias:.3g} from the gradient, whose norm is {point.gradient_norm:.3g}, at {point}"
    # A mean of many has a small share of one sample's variance. A rare large sample shows in few batches only.
    typical = float(np.median((errors**2).sum(axis=1)))
    if typical > single_variance / 10 > 1e-12 * point.gradient_norm**2:
        return f"a batch of {LARGE_BATCH} is as noisy as one sample at {point}, so it is no mean of so many"
    return ""
