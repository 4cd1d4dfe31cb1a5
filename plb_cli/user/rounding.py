"""How far rounding, or any other noise, moves what a function returns.

Along a short line a smooth function is a polynomial, so whatever a polynomial cannot fit is noise (as in Moré and
Wild, "Estimating computational noise"). This needs no knowledge of the function's precision or of its cancellations.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from plb_cli.core import Vector

NODES = np.sin(np.arange(1, 17) ** 2)
"""Irregular points of [−1, 1], so that they do not keep step with the spacing of floats."""

DEGREE = 5
SAFETY = 8
"""The standard deviations that count as the most that noise can do."""

_FIT = np.linalg.pinv(np.vander(NODES, DEGREE + 1, increasing=True))
_RESIDUAL = np.eye(len(NODES)) - np.vander(NODES, DEGREE + 1, increasing=True) @ _FIT


class LineFit(NamedTuple):
    """What a function shows on the line from x − move to x + move."""

    noise: float
    """The most that noise moves one result. Infinite if the line leaves the function's domain."""
    slope: Any
    """Its derivative at x, for a step of `move`."""
    slope_noise: float
    is_resolved: bool
    """Whether most results differ. If not, the line is too short for the function's precision, or it is constant."""


def along(function: Callable[[Vector], Any], x: Vector, move: Vector) -> LineFit:
    """Fit a function, whose results are numbers or vectors, along a line."""
    results = np.array([function(x + node * move) for node in NODES])
    if not np.isfinite(results).all():
        return LineFit(noise=math.inf, slope=math.nan, slope_noise=math.inf, is_resolved=False)
    changes = results - results[0]
    deviation = math.hypot(*(_RESIDUAL @ changes).ravel().tolist()) / math.sqrt(len(NODES) - DEGREE - 1)
    noise = SAFETY * deviation + 2 * np.finfo(float).eps * float(np.abs(results).max())
    is_resolved = len({result.tobytes() for result in results}) >= 12
    return LineFit(
        noise=noise,
        slope=_FIT[1] @ changes,
        slope_noise=noise * float(np.linalg.norm(_FIT[1])),
        is_resolved=is_resolved,
    )


def noise_at(function: Callable[[Vector], Any], x: Vector, reach: float) -> float:
    """The noise near x, where the function changes markedly over a distance `reach`."""
    heading = np.random.default_rng(0).uniform(0.5, 1, len(x)) * (-1.0) ** np.arange(len(x))
    move = heading * np.maximum(1e-4 * reach / math.sqrt(len(x)), 1e-6 * np.abs(x))  # past single precision's spacing
    fit = along(function, x, move)
    for _ in range(8):
        if fit.is_resolved:
            break
        move = 10 * move
        longer = along(function, x, move)
        if math.isinf(longer.noise):  # it has left the function's domain
            break
        fit = longer
    return fit.noise
