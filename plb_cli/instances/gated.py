"""The gated chain of Appendix D, the hard instance for noisy gradients."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from plb_cli import theory
from plb_cli.instances import rotation, scaling
from plb_cli.instances.base import BernoulliChain, Family, Instance, Variant, Vector
from plb_cli.instances.clipping import Clip, Clipped, exponential_profile
from plb_cli.theory import GatedConstants, Problem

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

    def value(self, y: Vector) -> float:
        links = phi(y)
        return links[0] + theta(y[:-1]) @ links[1:] + well(y).sum()

    def gradient(self, y: Vector) -> Vector:
        gates = np.concatenate([[1], theta(y[:-1])])
        following = np.concatenate([phi(y[1:]), [0]])
        return gates * phi_slope(y) + theta_slope(y) * following + well_slope(y)


@cache
def _solve(length: int) -> tuple[Vector, float]:
    """The minimiser and minimum of Γ_N. Just below 1 the curvature is near 49, so steps of 1/49 converge at once."""
    chain, y = Gated(length), np.full(length, 0.999)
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


def clipped(m: int, q: float = 1.0) -> Clipped:
    """F̂_(m,U) and its oracle, equations (14) and (15), with U the identity."""
    return Clipped(Gated(2 * m, q), Clip(exponential_profile, 16 * math.sqrt(m)), ETA, minimum(2 * m))


def ladder(constants: GatedConstants, alpha: float) -> scaling.Ladder:
    """Proposition D.18: the expected gap stays at least m in chain units, and that must be at least 2ε."""
    return scaling.Ladder(
        smoothness=constants.smoothness,
        pl=constants.tau(alpha),
        smallest=5,
        largest=scaling.MAX_LENGTH // 2,
        links=lambda m: m,
        barrier=lambda m: m / 2,
        strict=False,
        initial_gap=initial_gap,
    )


def build(problem: Problem, variant: Variant) -> Instance:
    """The pair (f, G) of Theorem D.21, with q as small as the variance budget allows."""
    constants = theory.GATED_CONSTANTS[variant.constants]
    m, scale, radius = ladder(constants, problem.alpha).select(problem)
    q = constants.reveal_probability(problem.sigma2 / (scale * (problem.L / constants.smoothness)))
    scaling.require_double("q/m, the reciprocal of the call count,", q / m, 1e270)
    chain = clipped(m, q)
    scaling.require_resolvable(problem, scale, 1e-11 * chain.minimum)
    return Instance("gated", problem, chain, scale, radius, constants.name, q, constants.barrier * m / q)


def required_dimension(m: int, q: float) -> float:
    """d_(m,q), defined before Lemma D.16."""
    return 36864 * m * m / q * math.log(32 * m * m / q)


def rotate(instance: Instance, dimension: int | None) -> Instance:
    """Equation (14) with a random U, at a practical dimension."""
    needed = required_dimension(instance.chain.length // 2, instance.q or 1)
    return rotation.rotate_randomly(instance, dimension, "Lemma D.13", needed)


def defaults(alpha: float, name: str) -> dict[str, float]:
    """Five times the chain's own τ gives m ≥ 5 at every α."""
    constants = theory.GATED_CONSTANTS[name]
    return {"L": constants.smoothness, "tau": 5 * constants.tau(alpha), "delta0": 1.0, "sigma2": 1.0}


def sweep(problem: Problem, variant: Variant, long: bool) -> list[float]:
    """Chains long enough for the slope to settle, as far as the method's speed allows."""
    family = ladder(theory.GATED_CONSTANTS[variant.constants], problem.alpha)
    return family.sweep(problem, (128, 8192, 8) if long else (12, 24, 4), lambda candidate: build(candidate, variant))


FAMILY = Family(
    build,
    defaults,
    sweep,
    slope=lambda alpha, noisy: theory.noise_slope(alpha) if noisy else theory.exact_slope(alpha),
    rotate=rotate,
    constants=("paper", "certified"),
)
