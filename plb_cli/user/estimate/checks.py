"""The gradient, τ and L. Each is refuted only by more than the noise in the function's own results can explain."""

import math
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import TypeVar

import numpy as np

from plb_cli.core import Vector
from plb_cli.user import rounding
from plb_cli.user.estimate.probe import TOLERANCE, Estimate, Probe, ProbedPoint

Case = TypeVar("Case")


def _largest(raw: Iterable[tuple[float, Case]], discounted: Callable[[Case], float]) -> tuple[float, Case | None]:
    """The largest of some numbers once each is lowered by its noise, which is costly and so is done for few."""
    best: tuple[float, Case | None] = 0.0, None
    numbers = [(value, case) for value, case in raw if not math.isnan(value)]
    largest_first = sorted(numbers, key=itemgetter(0), reverse=True)
    for value, case in largest_first[:400]:
        if value <= best[0] * (1 + TOLERANCE / 10):
            break
        sure = discounted(case)
        if sure > best[0]:
            best = sure, case
    return best


def gradient_error(probe: Probe, points: list[ProbedPoint]) -> Estimate:
    """The gradient against the values' slope: along itself, at random, and along each axis if they are few."""
    clear = [point for point in points if point.gap > 1e-6 * probe.start.gap] or points[:1]
    worst = 0.0
    where = clear[0]
    dimension = probe.instance.dimension
    for point in clear[:: math.ceil(len(clear) / 15)]:
        gradient = probe.gradient(point.x)
        noise = probe.gradient_noise(point)
        directions = [probe.direction(), *([gradient / point.gradient_norm] if point.gradient_norm else [])]
        for direction in directions + list(np.eye(dimension) if dimension <= 30 else []):
            mismatch = _mismatch(probe, point, direction, float(gradient @ direction), noise)
            if mismatch > worst:
                worst = mismatch
                where = point
    wrong = f"the gradient differs from the values' slope by {worst:.2%} at {where}"
    return Estimate(quantity="gradient", stated=0.0, found=worst, refutation=wrong if worst > TOLERANCE else "")


def _mismatch(probe: Probe, point: ProbedPoint, direction: Vector, claimed: float, gradient_noise: float) -> float:
    """No one length of line suits every function. So a mismatch counts only if every length that can see it does."""
    readings = []
    for length in probe.reach(point) * 10.0 ** np.array([-4, -3, -2, -1, -5, -6, -7]):
        fit = rounding.along(probe.gap, point.x, length * direction)
        if math.isfinite(fit.noise):
            measured = fit.slope / length
            size = max(point.gradient_norm, abs(measured), 1e-3 * point.gap / probe.reach(point))
            difference = abs(measured - claimed) / size
            noise = (fit.slope_noise / length + gradient_noise) / size
            if difference < TOLERANCE / 100:
                return difference
            if fit.is_resolved:
                readings.append((difference, noise))
    if not readings:
        return 0.0
    sharpest, least_noise = min(readings, key=lambda reading: reading[1])
    excesses = [difference - noise for difference, noise in readings if noise <= max(sharpest / 2, least_noise)]
    return max(0.0, min(excesses))


def smoothness(probe: Probe, points: list[ProbedPoint]) -> Estimate:
    """The largest ‖∇f(y) − ∇f(x)‖/‖y − x‖ for y near x."""

    def discounted(pair: tuple[ProbedPoint, ProbedPoint]) -> float:
        (x, _, _), (y, _, _) = pair
        between = rounding.along(probe.gradient, (x + y) / 2, (y - x) / 2).noise
        noise = max(between, probe.gradient_noise(pair[0]))
        return float((np.linalg.norm(probe.gradient(y) - probe.gradient(x)) - 2 * noise) / np.linalg.norm(y - x))

    found, pair = _largest((_steepest_secant(probe, point) for point in points), discounted)
    stated = probe.instance.problem.L
    if pair is None or not found > stated * (1 + TOLERANCE):
        return Estimate("L", stated, found)
    wrong = f"L = {stated:g} is too small: the gradient changes {found:.6g} times as fast as x between "
    return Estimate(quantity="L", stated=stated, found=found, refutation=f"{wrong}{pair[0]} and {pair[1]}")


def _steepest_secant(probe: Probe, point: ProbedPoint) -> tuple[float, tuple[ProbedPoint, ProbedPoint]]:
    """Power iteration finds the direction. The step grows until the gradient's change dwarfs its noise."""
    gradient = probe.gradient(point.x)
    direction = probe.direction()
    wanted = 1e5 * probe.gradient_noise(point)
    step = max(1e-6 * probe.reach(point), 1e-9 * np.abs(point.x).max())
    longest = probe.widest(point) / 10
    best = 0.0, (point, point)
    for _ in range(14):
        sides = point.x + step * direction, point.x - step * direction
        gap, y = min(((probe.gap(side), side) for side in sides), key=itemgetter(0))
        if gap > probe.start.gap * (1 + 1e-9):  # a stated L need not hold outside the sublevel set
            longest = step = step / 10
            continue
        change = probe.gradient(y) - gradient
        size = float(np.linalg.norm(change))
        if size < wanted / 2 and step < longest:
            growth = wanted / size if size else math.inf
            step = min(step * min(growth, 1e3), longest)
        elif size > 0:
            ratio = size / float(np.linalg.norm(y - point.x))
            if ratio > best[0]:
                best = ratio, (point, ProbedPoint(y, gap, math.nan))
            if abs(change @ direction) > (1 - 1e-12) * size:  # the direction has settled, so nothing new would follow
                break
        if size > 0:
            direction = change / size
    return best


def tau(probe: Probe, points: list[ProbedPoint], alpha: Estimate) -> Estimate:
    """The largest gap/‖∇f‖^α, at the stated α if there is one."""
    stated = probe.instance.problem.tau
    exponent = float(np.clip(alpha.found, 1, 2)) if math.isnan(alpha.stated) else alpha.stated
    if math.isnan(exponent):
        return Estimate("tau", stated, math.nan)

    def ratio(gap: float, gradient_norm: float) -> float:
        return float(gap / np.float64(gradient_norm) ** exponent)

    def discounted(point: ProbedPoint) -> float:
        return ratio(point.gap - probe.gap_noise(point), point.gradient_norm + probe.gradient_noise(point))

    found, where = _largest(((ratio(point.gap, point.gradient_norm), point) for point in points), discounted)
    refuted = found > stated * (1 + TOLERANCE) and not math.isnan(alpha.stated)
    wrong = f"tau = {stated:g} is too small: gap/‖∇f‖^{exponent:g} is {found:.6g} at {where}"
    return Estimate(quantity="tau", stated=stated, found=found, refutation=wrong if refuted else "")
