"""The exponent α that a function shows at its minimum.

GD's path will not do for this: on an ill-conditioned function it stalls, and its gradient jumps about. Damped Newton
steps do not depend on the conditioning. Where f grows as rⁿ, both the slope of log(gap) on log‖∇f‖ along them and the
ratio gᵀH⁻¹g/gap equal α = n/(n−1). An α is reported only if the two agree, steadily, at the deep end of the path.
"""

import math
from typing import NamedTuple

import numpy as np

from plb_cli.core import Vector
from plb_cli.user.estimate.probe import RESOLVED, Estimate, Probe, ProbedPoint

DEPTH, MAX_STEPS = 1e-30, 200
"""The path ends at this share of the initial gap, or after so many steps."""

DAMPING = 0.75
"""The share of a Newton step that is taken. A whole one would end a quadratic at once."""

DECADES, STEADY = 3, 0.025
"""The last stretch spans so many decades of the gap, and every reading on it is within this share of α."""


class NewtonPath(NamedTuple):
    """The points, gᵀH⁻¹g/gap at each, and why there are no more."""

    points: list[ProbedPoint]
    ratios: list[float]
    reason: str


def alpha(probe: Probe, gd_path: list[ProbedPoint]) -> tuple[Estimate, list[ProbedPoint]]:
    """α, and the points that were visited for it. Newton's method takes over from GD early or, if that fails, late."""
    stated = probe.instance.problem.alpha
    tried = []
    starts = {_first_below(gd_path, share * probe.start.gap) for share in (1e-2, 1e-6)}
    for start in sorted(starts, key=lambda index: index % len(gd_path)):  # so that −1 comes last
        path = _newton_path(probe, gd_path[start])
        tried.append(path)
        found = _steady_slope(path)
        if not math.isnan(found):
            below = f"At the minimum alpha is {found:.3g}, below the stated {stated:g}. If that goes on, no tau holds."
            return Estimate("alpha", stated, found, note=below if stated > 1.05 * found else ""), path.points
    path = min(tried, key=lambda each: each.points[-1].gap)
    note = (
        f"No alpha is shown. The path stopped at a gap of {path.points[-1].gap:.3g}, which is "
        f"{path.points[-1].gap / probe.start.gap:.2g} of the first, before it kept to one exponent: {path.reason}"
    )
    return Estimate("alpha", stated, math.nan, note=note), path.points


def _first_below(path: list[ProbedPoint], gap: float) -> int:
    """The index of the first point with a smaller gap, or else −1 for the last point."""
    return next((index for index, point in enumerate(path) if point.gap < gap), -1)


def _steady_slope(path: NewtonPath) -> float:
    """The slope on the last stretch, or NaN."""
    points = path.points[: len(path.ratios)]
    high_enough = [i for i, point in enumerate(points[:-3]) if point.gap >= 10**DECADES * points[-1].gap]
    if not high_enough:
        return math.nan
    first = high_enough[-1]
    log_gaps, log_norms = np.log([(point.gap, point.gradient_norm) for point in points[first:]]).T
    slope = float((log_gaps[-1] - log_gaps[0]) / (log_norms[-1] - log_norms[0]))
    readings = np.concatenate([np.diff(log_gaps) / np.diff(log_norms), path.ratios[first:]])
    if (np.abs(readings / slope - 1) < STEADY).all():
        return slope
    return math.nan


def _newton_path(probe: Probe, point: ProbedPoint) -> NewtonPath:
    points: list[ProbedPoint] = [point]
    ratios: list[float] = []
    length = probe.reach(point)
    for _ in range(MAX_STEPS):
        gradient_noise = probe.gradient_noise(point)
        if not probe.gap_noise(point) < RESOLVED * point.gap:
            return NewtonPath(points, ratios, "there the values are too imprecise.")
        if not gradient_noise < RESOLVED * point.gradient_norm:
            break
        gradient = probe.gradient(point.x)
        step = _newton_step(probe, point, gradient, length / 5, gradient_noise / 10)
        ratios.append(float(gradient @ step) / point.gap)
        if point.gap < DEPTH * probe.start.gap:
            return NewtonPath(points, ratios, "that is as deep as it goes.")
        moved = probe.downhill(point, step, float(gradient @ step) / 4, DAMPING)
        if not moved:
            break
        length = float(np.linalg.norm(moved[0].x - point.x))
        point = moved[0]
        points.append(point)
    else:
        return NewtonPath(points, ratios, f"it had taken {MAX_STEPS} Newton steps.")
    if not ratios or ratios[-1] < 0.1:  # a Newton step promises to remove only a small share of the gap
        return NewtonPath(points, ratios, "the gap levels off while the gradient vanishes. Is the minimum right?")
    return NewtonPath(points, ratios, "there the gradient is too imprecise, or does not lead downhill.")


def _newton_step(probe: Probe, point: ProbedPoint, gradient: Vector, spacing: float, tolerance: float) -> Vector:
    """H⁻¹g by conjugate gradients, with differences for H. It stops where the curvature is not positive."""
    step = np.zeros(len(gradient))
    residual = gradient
    direction = gradient
    tolerance = max(tolerance, 1e-12 * point.gradient_norm)
    for _ in range(min(5 * len(gradient), 300)):
        size = float(np.linalg.norm(direction))
        move = direction * (spacing / size)
        product = (probe.gradient(point.x + move) - probe.gradient(point.x - move)) * (size / (2 * spacing))
        curvature = direction @ product
        if not curvature > 0:
            break
        squared = residual @ residual
        step = step + squared / curvature * direction
        residual = residual - squared / curvature * product
        if np.linalg.norm(residual) < tolerance:
            break
        direction = residual + (residual @ residual) / squared * direction
    if step.any():
        return step
    return gradient * (probe.reach(point) / point.gradient_norm)
