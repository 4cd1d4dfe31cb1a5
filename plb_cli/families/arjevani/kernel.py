"""The chain of Arjevani et al. in compiled form, and the fast oracle that is made of it."""

import math

import numpy as np

from plb_cli.core import Instance, Vector
from plb_cli.families import fast
from plb_cli.families.arjevani import function, tables
from plb_cli.families.jit import compiled, entry_point

BV, MSS, SL = range(3)
ORACLES: dict[type, int] = {
    function.BoundedVariance: BV,
    function.Active: BV,
    function.MeanSquaredSmooth: MSS,
    function.StatisticalLearning: SL,
}

PHI_LIMIT = math.sqrt(2 * math.pi * math.e)
"""Φ(t) + Φ(−t)."""


@compiled
def _exact_blocks(size: float) -> tuple[float, float, float, float]:
    """Ψ, Ψ′, Φ and Φ′ from their formulas."""
    u = max(2 * size - 1, 1 / 64)
    psi = math.exp(1 - 1 / (u * u))
    phi = PHI_LIMIT * math.erfc(-size / math.sqrt(2)) / 2
    return psi, 4 * psi / (u * u * u), phi, math.exp((1 - size * size) / 2)


@compiled
def _gradient(y: Vector, live: int, table: Vector, gradient: Vector) -> float:
    """Write ∇F_T, by equation (57), and return F_T."""
    sign = 1.0
    psi = 1.0
    psi_slope = 0.0  # of the coordinate before, starting from x_0 = 1
    value = pending = 0.0
    for i in range(live):
        size = abs(y[i])
        if tables.LINKS_FROM <= size < tables.LINKS_TO:
            next_psi, next_slope, phi, phi_slope = tables.links(table, size)
        else:
            next_psi, next_slope, phi, phi_slope = _exact_blocks(size)
            value += 0 * size  # an infinite coordinate makes the value NaN
        if sign * y[i] < 0:
            phi = PHI_LIMIT - phi
        value -= sign * psi * phi
        if i > 0:
            gradient[i - 1] = pending - psi_slope * phi
        pending = -psi * phi_slope
        sign = math.copysign(1.0, y[i])
        psi = next_psi
        psi_slope = next_slope
    gradient[live - 1] = pending
    return value


@compiled
def split_answer(y: Vector, live: int, oracle: int, table: Vector, steady: Vector, noisy: Vector) -> float:
    """Split the answer at y as steady + (z/p)·noisy, and return ‖∇F_T(y)‖. Hidden coordinates get steady = 0."""
    value = _gradient(y, live, table, steady)
    norm = math.sqrt(fast.total(steady[:live], squared=True)) + 0 * value  # NaN if the value is
    for i in range(live):
        noisy[i] = 0.0

    j = live  # the one noisy link: the first after prog_(1/2), or for BV after prog_(1/4)
    while j > 0 and abs(y[j - 1]) <= (0.25 if oracle == BV else 0.5):
        j -= 1
    if j == live:
        return norm
    tail = 0.0
    for i in range(j, live):
        tail += tables.gamma(table, abs(y[i]))[0] ** 2
    tail = math.sqrt(tail)
    theta, theta_slope = tables.gamma(table, 1 - tail)
    noisy[j] = steady[j] * theta
    if oracle == SL:  # equation (58): the link's other end, and the gradient of Θ_j itself
        before = y[j - 1] if j > 0 else 1.0
        psi, psi_slope, _, _ = _exact_blocks(abs(before))
        sign = math.copysign(1.0, before)
        phi = _exact_blocks(sign * y[j])[2]
        if j > 0:
            noisy[j - 1] = -psi_slope * phi * theta
        for i in range(j, live if tail > 0 else j):
            height, slope = tables.gamma(table, abs(y[i]))
            noisy[i] += sign * psi * phi * theta_slope * height / tail * slope * math.copysign(1.0, y[i])
    for i in range(max(j - 1, 0), live):
        steady[i] -= noisy[i]
    return norm


@entry_point
def query(x: Vector, weight: float, answer: Vector, front: Vector, work: Vector, constants: Vector) -> float:
    """The kernel of the fast oracle. After the two units, `constants` holds the kind of oracle and the tables."""
    y = work[0]
    noisy = work[1]
    live = fast.enter(x, front, constants[0], y) if len(x) == len(answer) else 0
    if live == 0:
        return math.nan
    error = split_answer(y, live, int(constants[2]), constants[3:], answer, noisy)
    for i in range(live):
        answer[i] += weight * noisy[i]
    fast.leave(answer, live, constants[1], front)
    return error


def evaluator(instance: Instance, seed: int) -> fast.FastEvaluator:
    """The fast oracle."""
    constants = np.concatenate([[ORACLES[type(instance.objective)]], tables.table()])
    return fast.FastEvaluator(instance, seed, query, np.zeros((2, instance.dimension)), constants)
