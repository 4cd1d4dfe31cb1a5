"""The gated chain's formulas in compiled form, and the fast oracle that is made of them."""

import math
from typing import NamedTuple

import numpy as np

from plb_cli.core import Instance, Vector
from plb_cli.families import fast
from plb_cli.families.clipping import Clipped
from plb_cli.families.gated.function import SmoothlyGated
from plb_cli.families.jit import compiled, entry_point


class Shape(NamedTuple):
    """The numbers that define a clipped chain and its oracle."""

    radius: float
    """R, where clipping starts."""
    eta: float
    minimum: float
    smooth: bool
    """Whether the oracle is the mean-squared-smooth one."""


def shape_of(chain: Clipped) -> Shape:
    """What the kernels need to know of a chain."""
    return Shape(
        radius=chain.clip.radius, eta=chain.eta, minimum=chain.minimum, smooth=type(chain.inner) is SmoothlyGated
    )


@compiled
def gate(t: float) -> tuple[float, float]:
    """Θ and Θ′."""
    u = min(max(2 * t - 1, 0.0), 1.0)
    return u * u * (3 - 2 * u), 12 * u * (1 - u)


@compiled
def bell(t: float) -> float:
    """1 − φ."""
    return math.exp(-0.5) if t == 0 else math.exp(-((t - 1) ** 2) / 2)


@compiled
def term(opened: float, t: float, height: float) -> tuple[float, float]:
    """Θ(y_(i−1))·φ(t) + B(t) and its derivative in t, from that gate and the bell's height at t."""
    own, own_slope = gate(t)
    beyond = t - min(max(t, -0.5), 1.0)
    value = opened * (1 - height) + 2 * (1 - own) + beyond * beyond / 2
    return value, opened * ((t - 1) * height) + (beyond - 2 * own_slope)


@compiled
def clip(squared: float, radius: float) -> tuple[float, float]:
    """The factors by which ρ_m shrinks a point of this squared norm, and a radial move there (Section D.6)."""
    if not squared > radius * radius:
        return 1.0, 1.0
    t = math.sqrt(squared) / radius
    radial = math.exp(1 - t)
    return (2 - radial) / t, radial


@compiled
def noisy_coordinate(y: Vector, live: int, shrink: float, smooth: bool) -> tuple[int, float]:
    """The one coordinate of ∇F_N(shrink·y) that the draw can change, and the share of it that is hidden."""
    index = live
    largest = 0.0
    while index > 0 and abs(shrink * y[index - 1]) <= (0.5 if smooth else 0.25):
        index -= 1
        largest = max(largest, abs(shrink * y[index]))
    return index, min(2 - 4 * largest, 1.0)


@compiled
def _terms(clipped: Vector, heights: Vector, gradient: Vector, live: int, values: Vector) -> float:
    """F_N and ∇F_N on the live coordinates.

    An extra 1 before `clipped` opens the first gate, and one after `heights` switches off the link past the end.
    """
    before = clipped[:live]
    here = clipped[1:]
    following = heights[1:]
    for i in range(live):
        values[i], slope = term(gate(before[i])[0], here[i], heights[i])
        gradient[i] = slope + gate(here[i])[1] * (1 - following[i])
    return fast.total(values[:live], squared=False)


@compiled
def answer_at(y: Vector, live: int, weight: float, shape: Shape, work: Vector, answer: Vector) -> float:
    """Write the live part of equation (15) at y, and return the gap. Past its live part, y counts as zero.

    `work` remembers each clipped coordinate and the bell's height there, the one costly number.
    """
    clipped = work[0]
    heights = work[1]
    squared = fast.total(y[:live], squared=True)
    shrink, radial = clip(squared, shape.radius)
    remembered = clipped[1:]
    for i in range(live):
        if remembered[i] != shrink * y[i]:
            remembered[i] = shrink * y[i]
            heights[i] = bell(remembered[i])
    value = _terms(clipped, heights, answer, live, work[3]) + 2 * (len(answer) - live) + shape.eta / 2 * squared

    index, hidden = noisy_coordinate(y, live, shrink, shape.smooth)
    if index < live:
        answer[index] *= (1 - hidden) + hidden * weight
    along = 0.0
    if shrink != 1:
        for i in range(live):
            along += y[i] * answer[i]
        along *= (radial - shrink) / squared
    for i in range(live):
        answer[i] = shrink * answer[i] + (along + shape.eta) * y[i]
    return value - shape.minimum


def new_work(length: int) -> Vector:
    """Rows for the clipped point, the bell's heights, y and the terms of F_N, as they are at y = 0."""
    work = np.zeros((4, length + 1))
    work[0, 0], work[1, :-1], work[1, -1] = 1, math.exp(-0.5), 1
    return work


@entry_point
def query(x: Vector, weight: float, answer: Vector, front: Vector, work: Vector, constants: Vector) -> float:
    """The kernel of the fast oracle."""
    live = fast.enter(x, front, constants[0], work[2]) if len(x) == len(answer) else 0
    if live == 0:
        return math.nan
    shape = Shape(radius=constants[2], eta=constants[3], minimum=constants[4], smooth=constants[5] != 0)
    error = answer_at(work[2], live, weight, shape, work, answer)
    fast.leave(answer, live, constants[1], front)
    return error


def evaluator(instance: Instance, chain: Clipped, seed: int) -> fast.FastEvaluator:
    """The fast oracle."""
    return fast.FastEvaluator(instance, seed, query, new_work(chain.length), shape_of(chain))
