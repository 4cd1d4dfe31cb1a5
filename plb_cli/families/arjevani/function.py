"""The chain and the oracles of Arjevani et al., "Lower bounds for non-convex stochastic optimization".

docs/instances.md says which of these definitions are reconstructed, and what supports them.
"""

import math
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Self

import numpy as np

from plb_cli.core import Vector, prog
from plb_cli.families.chains import BernoulliChain


def psi(t: Vector) -> Vector:
    """Ψ of equation (17). It underflows to 0 below t = 0.5183, so the floor on 2t − 1 changes no value."""
    return np.exp(1 - 1 / np.maximum(2 * t - 1, 1 / 64) ** 2)


def psi_slope(t: Vector) -> Vector:
    """Ψ′."""
    return 4 * psi(t) / np.maximum(2 * t - 1, 1 / 64) ** 3


def phi(t: Vector) -> Vector:
    """Φ of equation (17), through erfc so that the left tail keeps its digits."""
    from scipy.special import erfc  # here, because the import would slow every command that never needs it

    return math.sqrt(2 * math.pi * math.e) * erfc(-t / math.sqrt(2)) / 2


def phi_slope(t: Vector) -> Vector:
    """Φ′."""
    return np.exp((1 - t * t) / 2)


def bump(t: Vector) -> Vector:
    """Λ, which is positive on (1/4, 1/2) and 0 elsewhere. It underflows to 0 well before the clamp on t acts."""
    inside = np.minimum(np.maximum(t, 1 / 4 + 2**-15), 1 / 2 - 2**-15)
    return np.exp(-1 / (100 * ((inside - 1 / 4) * (1 / 2 - inside))))


@cache
def _quadrature() -> tuple[Vector, Vector]:
    return np.polynomial.legendre.leggauss(96)


def _bump_integral(t: Vector) -> Vector:
    nodes, weights = _quadrature()
    half = (t - 1 / 4) / 2
    return half * (bump(1 / 4 + half[:, None] * (nodes + 1)) @ weights)


@cache
def bump_area() -> float:
    """Z, the integral of Λ."""
    return 2 * float(_bump_integral(np.array([3 / 8]))[0])


def gamma(t: Vector) -> Vector:
    """The smooth step Γ of Observation 1: exactly 0 up to 1/4 and exactly 1 from 1/2, or hidden coordinates leak."""
    result = (t >= 1 / 2).astype(float)
    rising = (t > 1 / 4) & (t < 1 / 2)
    if rising.any():
        lower_half = _bump_integral(np.minimum(t[rising], 3 / 4 - t[rising])) / bump_area()
        result[rising] = np.where(t[rising] <= 3 / 8, lower_half, 1 - lower_half)
    return result


def gamma_slope(t: Vector) -> Vector:
    """Γ′."""
    return bump(t) / bump_area()


def tail_norms(x: Vector) -> Vector:
    """S_i = ‖Γ(|x_(≥i)|)‖ for every i."""
    return np.sqrt(np.cumsum(gamma(np.abs(x))[::-1] ** 2)[::-1])


def hidden(x: Vector) -> Vector:
    """Θ_i(x) = Γ(1 − S_i) for every i: the smooth indicator of i > prog_(1/4)(x) (Section C.1)."""
    return gamma(1 - tail_norms(x))


def hidden_gradient(x: Vector, weights: Vector) -> Vector:
    """The gradient of Σ_k weights_k·Θ_k(x), by equation (55)."""
    norms = tail_norms(x)
    outer = np.divide(weights * gamma_slope(1 - norms), norms, out=np.zeros(len(x)), where=norms > 0)
    return -np.cumsum(outer) * gamma(np.abs(x)) * gamma_slope(np.abs(x)) * np.sign(x)


def _predecessors(x: Vector) -> Vector:
    return np.concatenate([[1.0], x[:-1]])


def links(x: Vector) -> Vector:
    """H(x_(i−1), x_i) for every i, with x_0 = 1 (Section C.1). Only one of H's two terms is ever non-zero."""
    s = _predecessors(x)
    return -np.sign(s) * psi(np.abs(s)) * phi(np.sign(s) * x)


def links_gradient(x: Vector, weights: Vector) -> Vector:
    """The gradient of Σ_i weights_i·H(x_(i−1), x_i) at fixed weights, equation (57)."""
    s = _predecessors(x)
    h1 = psi(np.abs(s)) * phi_slope(x)
    h2 = psi_slope(np.abs(s)) * phi(np.sign(s) * x)
    return -h1 * weights - np.append((h2 * weights)[1:], 0)


@dataclass(frozen=True)
class BoundedVariance(BernoulliChain):
    """F_T of equation (16) with the oracle of Lemma 3. `q` is the paper's p."""

    length: int
    q: float = 1.0
    measures = "gradient norm"

    @property
    def minimum(self) -> float:
        return math.nan  # the infimum is not attained, and no measurement needs it

    @property
    def optimum(self) -> Vector:
        """The infimum lies at infinity. At this point the gradient's coordinates are 6e-9."""
        return np.full(self.length, 1e3)

    def value(self, y: Vector) -> float:
        return links(y).sum()

    def gradient(self, y: Vector) -> Vector:
        return links_gradient(y, np.ones(len(y)))


def _multipliers(x: Vector, draw: float) -> Vector:
    """ν_i = 1 + Θ_i(x)·(z/p − 1), which is exactly 0 where Θ_i = 1 and z = 0."""
    return 1 + hidden(x) * (draw - 1)


class MeanSquaredSmooth(BoundedVariance):
    """The oracle of Lemma 4."""

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        return self.gradient(y) * _multipliers(y, draw)


class StatisticalLearning(BoundedVariance):
    """The oracle of Lemma 8: the gradient of a random function f_T(x, z)."""

    def noisy_value(self, y: Vector, draw: float) -> float:
        """f_T(x, z), equation (32)."""
        return float(links(y) @ _multipliers(y, draw))

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        """Equation (58)."""
        return links_gradient(y, _multipliers(y, draw)) + (draw - 1) * hidden_gradient(y, links(y))


@dataclass(frozen=True)
class Active(BoundedVariance):
    """The finite sum of Lemma 9, whose N^T samples a method may pick by index; N = 1/q.

    The permutation π is never stored: an index gets its T digits when it is first asked for. A uniformly random index
    makes each bit Bernoulli(1/N), so a query without an index is one to the bounded-variance oracle.
    """

    rng: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0), compare=False)
    digits: dict[int, bytes] = field(default_factory=dict, compare=False)
    taken: set[bytes] = field(default_factory=set, compare=False)

    @property
    def base(self) -> int:
        """N."""
        return round(1 / self.q)

    @property
    def samples(self) -> int:
        return self.base**self.length

    def fresh(self, rng: np.random.Generator) -> Self:
        return replace(self, rng=rng, digits={}, taken=set())

    def sample(self, index: int) -> Vector:
        """ζ_i(π(index))/p for every coordinate i: bit i is 1 where digit i is 0."""
        while index not in self.digits:
            candidate = self.rng.integers(self.base, size=self.length).tobytes()
            if candidate not in self.taken:
                self.taken.add(candidate)
                self.digits[index] = candidate
        return (np.frombuffer(self.digits[index], np.int64) == 0) / self.q

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        return super().noisy_gradient(y, draw[prog(y, 1 / 4) :] if np.ndim(draw) else draw)
