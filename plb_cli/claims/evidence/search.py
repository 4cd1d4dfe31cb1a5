"""Adversarial search for inequalities in many variables. What it finds is attained; it proves no bound."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from plb_cli.claims.evidence.base import Extreme, Finding, Scope, at_most, point
from plb_cli.core import Objective, Vector

Score = Callable[[Vector], float]
Field = Callable[[Vector], Vector]

DELTA = 1e-6
"""The step of every difference quotient."""


def starts(scope: Scope, length: int, levels: Sequence[float], count: int = 0) -> list[Vector]:
    """Points made of the levels at which a chain's blocks do something, since uniform points miss the extremes.

    Each level as a constant, and as a front over zeros; then random mixtures of levels, every other one blurred.
    """
    points = [np.full(length, level) for level in levels]
    points += [np.where(np.arange(length) < 1, level, 0.0) for level in levels]
    for index in range(count or scope.pick(6, 60)):
        mixture = scope.rng.choice(levels, length) + (index % 2) * 0.1 * scope.rng.standard_normal(length)
        mixture[scope.rng.integers(1, 2 * length) :] = 0
        points.append(mixture)
    return points


def maximise(scope: Scope, objective: Score, points: Sequence[Vector], cost: int = 1) -> Extreme:
    """Climb from the best starts by random moves of every size, which kinks and constraints do not stall.

    The objective is −∞ where a point is not admissible. `cost` is its price in evaluations of a chain.
    """
    values = np.array([objective(x) for x in points])
    best = Extreme(math.nan, "no admissible point, or a value that is not a number")
    if np.isnan(values).any():
        return best
    for index in np.argsort(-values)[: scope.pick(1, 2)]:
        x = points[index]
        value = values[index]
        for _ in range(scope.pick(60, 1500) // cost):
            moving = scope.rng.random(len(x)) < scope.rng.choice([0, 0.3, 1])
            moving[scope.rng.integers(len(x))] = True
            trial = x + moving * 10 ** scope.rng.uniform(-4.5, -0.3) * scope.rng.standard_normal(len(x))
            candidate = objective(trial)
            if candidate > value:
                x = trial
                value = candidate
        if value > -math.inf and not value <= best.value:
            best = Extreme(float(value), f"x = {point(x)}")
    return best


def minimise(scope: Scope, objective: Score, points: Sequence[Vector], cost: int = 1) -> Extreme:
    """`maximise`, downwards. The objective is +∞ where a point is not admissible."""
    return -maximise(scope, lambda x: -objective(x), points, cost)


def jacobian(field: Field, x: Vector) -> Vector:
    """Forward differences, one column a coordinate."""
    here = field(x)
    return np.array([field(x + DELTA * unit) - here for unit in np.eye(len(x))]).T / DELTA


def stretch(field: Field, x: Vector) -> float:
    """‖field(y) − field(x)‖/‖y − x‖ for a near y in the worst direction: a true secant, even across a kink."""
    y = x + DELTA * np.linalg.svd(jacobian(field, x))[2][0]
    return float(np.linalg.norm(field(y) - field(x)) / np.linalg.norm(y - x))


def lipschitz(scope: Scope, field: Field, points: Sequence[Vector]) -> Extreme:
    """The largest secant ratio found."""
    return maximise(scope, lambda x: stretch(field, x), points, cost=len(points[0]) + 2)


def pl_ratio(chain: Objective, y: Vector, alpha: float, everywhere: bool = False) -> float:
    """(h − h*)/‖∇h‖^α on the initial sublevel set, away from the minimum, where rounding would decide it."""
    value = chain.value(y)
    if value - chain.minimum < 1e-8 or not (everywhere or value <= chain.value(np.zeros(len(y)))):
        return -math.inf
    return float((value - chain.minimum) / max(np.linalg.norm(chain.gradient(y)) ** alpha, 1e-300))


def pl_constant(scope: Scope, chain: Objective, alpha: float, links: int, points: Sequence[Vector]) -> Extreme:
    """The largest (h − h*)/(links·‖∇h‖^α): τ for the chain scaled by links^(−1/(2−α)), or the quadratic-PŁ constant."""
    found = maximise(scope, lambda y: pl_ratio(chain, y, alpha) / links, points, cost=3)
    return found.on(f"α = {alpha:g}, N = {chain.length}")


def matches_differences(value: Score, gradient: Field, points: Sequence[Vector]) -> Finding:
    """A gradient against central differences of its value. At a kink of the gradient they differ by L·δ/4."""

    def mismatch(x: Vector) -> Extreme:
        differences = [(value(x + step) - value(x - step)) / (2 * DELTA) for step in DELTA * np.eye(len(x))]
        return Extreme(np.abs(differences - gradient(x)).max(), f"x = {point(x)}")

    return at_most(5e-5, *map(mismatch, points))
