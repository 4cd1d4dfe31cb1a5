"""SGD, PAGE and SPIDER on the chain of Arjevani et al.

Old coordinates keep drifting and the gradient norm depends on all of them, so there is no window: a step costs
O(prog_0), and a run O(T²).
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from plb_cli import sampling
from plb_cli.instances import arjevani
from plb_cli.instances.base import Vector
from plb_cli.kernels.driver import Cost, Loop
from plb_cli.kernels.jit import compiled
from plb_cli.methods.stochastic import small_batch
from plb_cli.recorder import DIVERGED_ABOVE

WORK = 1_000_000
"""Coordinate updates between two returns to Python."""

CELLS = 4096
"""Cubic Hermite interpolation of Γ on this many cells is accurate to 2e-13."""

BV, MSS, SL = range(3)


@cache
def _gamma_table() -> Vector:
    t = np.linspace(1 / 4, 1 / 2, CELLS + 1)
    return np.stack([arjevani.gamma(t), arjevani.gamma_slope(t) / (4 * CELLS)])


@compiled()
def _gamma(t: float, table: Vector) -> tuple[float, float]:
    """Γ and Γ′."""
    if not 0.25 < t < 0.5:
        return (1.0 if t >= 0.5 else 0.0), 0.0
    place = (t - 0.25) * 4 * CELLS
    i = int(place)
    s = place - i
    value = table[0, i] + s * s * (3 - 2 * s) * (table[0, i + 1] - table[0, i])
    value += s * (1 - s) * ((1 - s) * table[1, i] - s * table[1, i + 1])
    peak = table[1, CELLS // 2] * 4 * CELLS  # Γ′(3/8), where Λ's exponent is −0.64
    return min(max(value, 0.0), 1.0), peak * math.exp(0.64 - 1 / (100 * (t - 0.25) * (0.5 - t)))


@compiled(inline="always")
def _link(s: float, t: float) -> tuple[float, float, float]:
    """H, h1 and h2 at (s, t)."""
    u = 2 * abs(s) - 1
    if u <= 0:
        return 0.0, 0.0, 0.0
    sign, psi = math.copysign(1.0, s), math.exp(1 - 1 / (u * u))
    phi = math.sqrt(2 * math.pi * math.e) * math.erfc(-sign * t / math.sqrt(2)) / 2
    return -sign * psi * phi, psi * math.exp((1 - t * t) / 2), 4 * psi / (u * u * u) * phi


@compiled()
def _evaluate(y: Vector, live: int, oracle: int, table: Vector, steady: Vector, noisy: Vector) -> float:
    """Split the answer at y as steady + (z/p)·noisy, and return ‖∇F_T(y)‖. Hidden coordinates get steady = 0."""
    for i in range(live):
        _, h1, h2 = _link(y[i - 1] if i > 0 else 1.0, y[i])
        steady[i], noisy[i] = -h1, 0.0
        if i > 0:
            steady[i - 1] -= h2
    squared = 0.0
    for i in range(live):
        squared += steady[i] * steady[i] + 0 * y[i]  # an infinite coordinate makes the norm NaN

    j = live  # the one noisy link: the first after prog_(1/2), or for BV after prog_(1/4)
    while j > 0 and abs(y[j - 1]) <= (0.25 if oracle == BV else 0.5):
        j -= 1
    if j < live:
        tail = 0.0
        for i in range(j, live):
            tail += _gamma(abs(y[i]), table)[0] ** 2
        tail = math.sqrt(tail)
        theta, theta_slope = _gamma(1 - tail, table)
        noisy[j] = steady[j] * theta
        if oracle == SL:
            link, _, h2 = _link(y[j - 1] if j > 0 else 1.0, y[j])
            if j > 0:
                noisy[j - 1] = -h2 * theta
            for i in range(j, live if tail > 0 else j):
                value, slope = _gamma(abs(y[i]), table)
                noisy[i] -= link * theta_slope * value / tail * slope * math.copysign(1.0, y[i])
        for i in range(max(j - 1, 0), live):
            steady[i] -= noisy[i]
    return math.sqrt(squared)


@compiled()
def _advance(
    state: Vector,
    reach: Vector,
    oracle: int,
    table: Vector,
    step: float,
    weights: Vector,
    refresh: Vector,
    errors: Vector,
    start: int,
    stop: int,
    target: float,
    diverged: float,
) -> int:
    """The rows of `state` are y, the gradient estimate, and the split answers at y and at the point before it."""
    y, estimate, steady, noisy, old_steady, old_noisy = state[0], state[1], state[2], state[3], state[4], state[5]
    live, k, work = reach[0], start, 0
    _evaluate(y, live, oracle, table, steady, noisy)
    while k < stop and work < WORK:
        for i in range(live):
            sample = steady[i] + weights[k] * noisy[i]
            estimate[i] = sample if refresh[k] else estimate[i] + (sample - (old_steady[i] + weights[k] * old_noisy[i]))
            y[i] -= step * estimate[i]
            old_steady[i], old_noisy[i] = steady[i], noisy[i]
        if live < len(y) and y[live - 1] != 0:
            live += 1
        error = errors[k] = _evaluate(y, live, oracle, table, steady, noisy)
        k, work = k + 1, work + live
        if not target < error < diverged:
            break
    reach[0] = live
    return k


class Recursive(Loop):
    """y ← y − step·v, where v is refreshed on the steps that `refreshes` picks. SGD refreshes on every step."""

    def __init__(
        self,
        chain: arjevani.BoundedVariance,
        step: float,
        batch: int,
        rng: np.random.Generator,
        refreshes: Callable[[Vector], Vector],
    ) -> None:
        self.state, self.reach = np.zeros((6, chain.length)), np.array([1])
        self.oracle = {arjevani.MeanSquaredSmooth: MSS, arjevani.StatisticalLearning: SL}.get(type(chain), BV)
        self.y, self.q, self.step, self.batch, self.rng = self.state[0], chain.q, step, batch, rng
        self.refreshes, self.planned = refreshes, 0

    def plan(self, steps: int) -> Cost:
        numbers = np.arange(self.planned, self.planned + steps)
        self.planned += steps
        self.refresh = numbers == 0
        self.refresh[numbers > 0] = self.refreshes(numbers[numbers > 0])
        # Draw each stretch of equal batches in turn, which consumes the stream as the oracle does.
        large, small = self.batch, small_batch(self.batch)
        stretches = np.split(self.refresh, np.flatnonzero(np.diff(self.refresh)) + 1)
        self.weights = np.concatenate(
            [sampling.reveal_weights(self.rng, large if s[0] else small, self.q, len(s)) for s in stretches]
        )
        refreshed = np.concatenate([[0], np.cumsum(self.refresh)])
        return lambda k: large * int(refreshed[k]) + 2 * small * (k - int(refreshed[k]))

    def advance(self, errors: Vector, start: int, stop: int, target: float) -> int:
        state = self.state, self.reach, self.oracle, _gamma_table()
        return _advance(*state, self.step, self.weights, self.refresh, errors, start, stop, target, DIVERGED_ABOVE)
