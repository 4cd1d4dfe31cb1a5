"""The gated chain of Appendix D, the hard instance for noisy gradients."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from plb_cli.core import Objective, Vector
from plb_cli.families.chains import BernoulliChain
from plb_cli.families.clipping import Clip, Clipped, exponential_profile

ETA = 1 / 20
"""The regulariser's weight (Section D.4)."""

SOLVED_LENGTH = 64
"""The pull of the chain's ends on the minimiser falls a millionfold a link, so longer chains repeat the middle."""


def _clamp(t: Vector, low: float, high: float) -> Vector:
    return np.minimum(np.maximum(t, low), high)  # np.clip costs three times as much on a short chain


def theta(t: Vector) -> Vector:
    """The gate Θ of Section D.2."""
    u = _clamp(2 * t - 1, 0, 1)
    return u * u * (3 - 2 * u)


def theta_slope(t: Vector) -> Vector:
    """Θ′ (Lemma D.2)."""
    u = _clamp(2 * t - 1, 0, 1)
    return 12 * u * (1 - u)


def phi(t: Vector) -> Vector:
    """The link φ of Section D.2."""
    return 1 - np.exp(-((t - 1) ** 2) / 2)


def phi_slope(t: Vector) -> Vector:
    """φ′ (Lemma D.2)."""
    return (t - 1) * np.exp(-((t - 1) ** 2) / 2)


def well(t: Vector) -> Vector:
    """The well B of Section D.2: 2(1 − Θ), plus half the squared distance from [−1/2, 1]."""
    return 2 * (1 - theta(t)) + (t - _clamp(t, -1 / 2, 1)) ** 2 / 2


def well_slope(t: Vector) -> Vector:
    """B′ (Lemma D.2)."""
    return t - _clamp(t, -1 / 2, 1) - 2 * theta_slope(t)


@dataclass(frozen=True)
class Gated(BernoulliChain):
    """F_N of Section D.2, with the oracle g_(m,q) of Section D.5."""

    length: int
    q: float = 1.0

    @property
    def optimum(self) -> Vector:
        """The minimiser once the regulariser is added, as it is in every instance."""
        return minimiser(self.length)

    def value(self, y: Vector) -> float:
        links = phi(y)
        return links[0] + theta(y[:-1]) @ links[1:] + well(y).sum()

    def gradient(self, y: Vector) -> Vector:
        gates = np.concatenate([[1], theta(y[:-1])])
        following = np.concatenate([phi(y[1:]), [0]])
        return gates * phi_slope(y) + theta_slope(y) * following + well_slope(y)


def hidden_share(y: Vector) -> Vector:
    """H_i(y) = clamp(2 − 4·max_(j≥i)|y_j|, 0, 1) for every i: a continuous stand-in for "i > prog_(1/4)(y)"."""
    largest_from_here = np.maximum.accumulate(np.abs(y)[::-1])[::-1]
    return _clamp(2 - 4 * largest_from_here, 0, 1)


class SmoothlyGated(Gated):
    """F_N with the mean-squared-smooth oracle of docs/open-questions.md."""

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        """g_i = ∇_iF·(1 + H_i·(z/q − 1)), written so that it is exactly zero where H_i = 1 and z = 0."""
        hidden = hidden_share(y)
        return self.gradient(y) * ((1 - hidden) + hidden * draw)


@cache
def _solve(length: int) -> tuple[Vector, float]:
    """The minimiser and minimum of Γ_N. Just below 1 the curvature is near 49, so steps of 1/49 converge at once."""
    chain = Gated(length)
    y = np.full(length, 0.999)
    for _ in range(20):
        y = y - (chain.gradient(y) + ETA * y) / 49
    return y, float(chain.value(y) + ETA / 2 * (y @ y))


def minimiser(length: int) -> Vector:
    """The minimiser of Γ_N (Section D.4), near 0.99898 in every coordinate."""
    y, _ = _solve(min(length, SOLVED_LENGTH))
    middle = len(y) // 2
    return np.insert(y, middle, np.full(length - len(y), y[middle]))


def minimum(length: int) -> float:
    """Γ_(N,*) > 0, which is also the minimum of the clipped instance (Lemma D.16, step 4)."""
    y, solved = _solve(min(length, SOLVED_LENGTH))
    t = y[len(y) // 2]
    return solved + (length - len(y)) * float(theta(t) * phi(t) + well(t) + ETA / 2 * t * t)


def initial_gap(m: int) -> float:
    """φ(0) + 4m − h* (Lemma D.3(3))."""
    return float(phi(np.zeros(1))[0]) + 4 * m - minimum(2 * m)


def clipped(m: int, q: float = 1.0, oracle: type[Gated] = Gated) -> Clipped:
    """F̂_(m,U) and its oracle, equations (14) and (15), with U the identity."""
    return Clipped(
        inner=oracle(2 * m, q), clip=Clip(exponential_profile, 16 * math.sqrt(m)), eta=ETA, known_minimum=minimum(2 * m)
    )


def unrotated(objective: Objective) -> Clipped | None:
    """The objective, if it is just what `clipped` makes. The compiled forms stand for nothing else."""
    if type(objective) is not Clipped or objective.ambient is not None:
        return None
    ours = type(objective.inner) in (Gated, SmoothlyGated) and objective.clip.profile is exponential_profile
    return objective if ours and type(objective.clip) is Clip else None
