"""SGD on the gated chain, over a moving window.

The window holds every coordinate that moved in the last step, its neighbours, and the one hidden coordinate that the
oracle can reveal. Outside the clipping ball every coordinate feels every other, and the window opens to all of them.
"""

import math

import numpy as np

from plb_cli import sampling
from plb_cli.instances.base import Vector
from plb_cli.instances.clipping import Clipped
from plb_cli.instances.gated import Gated
from plb_cli.kernels.driver import Cost, Loop
from plb_cli.kernels.jit import compiled
from plb_cli.recorder import DIVERGED_ABOVE

WORK = 3_000_000
"""Coordinate updates between two returns to Python."""


@compiled(inline="always")
def _gate(t: float) -> tuple[float, float]:
    """Θ and Θ′."""
    u = min(max(2 * t - 1, 0.0), 1.0)
    return u * u * (3 - 2 * u), 12 * u * (1 - u)


@compiled(inline="always")
def _evaluate(y: Vector, low: int, high: int, shrink: float, gradient: Vector) -> float:
    """The terms of F_N(shrink·y) that belong to coordinates low to high − 1. Writes ∇F_N there, from index 0."""
    gate, gate_slope = _gate(shrink * y[low - 1]) if low > 0 else (1.0, 0.0)
    total = 0.0
    for i in range(high - low):
        t = shrink * y[low + i]
        bell = math.exp(-0.5) if t == 0 else math.exp(-((t - 1) ** 2) / 2)
        if i > 0:
            gradient[i - 1] += gate_slope * (1 - bell)
        own, gate_slope = _gate(t)
        beyond = t - min(max(t, -0.5), 1.0)
        gradient[i] = gate * ((t - 1) * bell) + (beyond - 2 * gate_slope)
        total += gate * (1 - bell) + 2 * (1 - own) + beyond * beyond / 2
        gate = own
    return total


@compiled(inline="always")
def _squares(y: Vector, low: int, high: int) -> float:
    total = 0.0
    for i in range(low, high):
        total += y[i] * y[i]
    return total


@compiled()
def _advance(
    y: Vector,
    gradient: Vector,
    window: Vector,
    behind: Vector,
    chain: tuple[float, float, float],
    step: float,
    weights: Vector,
    errors: Vector,
    start: int,
    stop: int,
    target: float,
    diverged: float,
) -> int:
    """`behind` holds F_N's terms and the squared norm left of the window. `hidden` is prog_(1/4) of the clipped y."""
    radius, eta, minimum = chain
    low, high = window[0], window[1]
    keep, k, work = low, start - 1, 0
    while True:
        # Measure y, and move the window's left end to `keep`, or as much further left as the next step needs.
        squared = behind[1] + _squares(y, low, high)
        outside = squared > radius * radius
        shrink = radial = 1.0
        if outside:
            t = math.sqrt(squared) / radius
            radial = math.exp(1 - t)
            shrink, keep = (2 - radial) / t, 0
        hidden = high
        while hidden > 0 and abs(shrink * y[hidden - 1]) <= 0.25:
            hidden -= 1
        keep = min(keep, hidden)
        if keep == 0:
            behind[0] = behind[1] = 0.0
        elif keep != low:
            left, right, sign = (low, keep, 1) if low < keep else (keep, low, -1)
            behind[0] += sign * _evaluate(y, left, right, 1.0, gradient)
            behind[1] += sign * _squares(y, left, right)
        low = keep
        value = behind[0] + _evaluate(y, low, high, shrink, gradient) + 2 * (len(y) - high) + eta / 2 * squared
        error = value - minimum

        # Take steps until one moves y.
        first = high
        while first == high:
            if k >= start:
                errors[k] = error
            k, work = k + 1, work + high - low
            if k == stop or (k > start and (work > WORK or not target < error < diverged)):
                window[0], window[1] = low, high
                return k
            along = 0.0
            if outside:
                for i in range(high):
                    along += y[i] * gradient[i] * (weights[k] if i == hidden else 1.0)
                along *= (radial - shrink) / squared
            for i in range(high - 1, low - 1, -1):
                sample = gradient[i - low] * weights[k] if i == hidden else gradient[i - low]
                moved = y[i] - step * (shrink * sample + along * y[i] + eta * y[i])
                if moved != y[i]:
                    y[i], first = moved, i
        keep = 0 if outside else max(0, min(first - 1, hidden))
        if high < len(y) and y[high - 1] != 0:
            high += 1


class Compiled(Gated):
    """F_N for the oracle. On a short chain, NumPy's cost per operation would be most of a Python method's time."""

    def value(self, y: Vector) -> float:
        return _evaluate(y, 0, len(y), 1.0, np.empty(len(y)))

    def gradient(self, y: Vector) -> Vector:
        gradient = np.empty(len(y))
        _evaluate(y, 0, len(y), 1.0, gradient)
        return gradient


class SGD(Loop):
    """y ← y − step·ĝ(y), with ĝ the mean of a minibatch of equation (15)."""

    def __init__(self, chain: Clipped, step: float, batch: int, rng: np.random.Generator) -> None:
        self.y, self.gradient = np.zeros(chain.length), np.empty(chain.length)
        self.window, self.behind = np.array([0, 1]), np.zeros(2)
        self.chain, self.q = (chain.clip.radius, chain.eta, chain.minimum), chain.inner.q
        self.step, self.batch, self.rng = step, batch, rng

    def plan(self, steps: int) -> Cost:
        self.weights = sampling.reveal_weights(self.rng, self.batch, self.q, steps)
        return lambda k: k * self.batch

    def advance(self, errors: Vector, start: int, stop: int, target: float) -> int:
        state = self.y, self.gradient, self.window, self.behind, self.chain
        return _advance(*state, self.step, self.weights, errors, start, stop, target, DIVERGED_ABOVE)
