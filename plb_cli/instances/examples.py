"""Examples 2.4, A.1 and B.1: fixed members of the class. They are not hard instances and carry no lower bound."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from plb_cli import theory
from plb_cli.errors import InputError
from plb_cli.instances import scaling
from plb_cli.instances.base import Chain, Family, Instance, Variant, Vector
from plb_cli.theory import Problem

CLOSEST = 1e-12
"""The smallest distance from the minimiser at which a count is trusted: x − x* is rounded at 1e-16."""


@dataclass(frozen=True)
class Radial(Chain):
    """A function of the distance from its minimiser, where it is 0."""

    centre: tuple[float, ...]
    smoothness: float
    tau: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "length", len(self.centre))

    @abstractmethod
    def profile(self, r: Any) -> Any:
        """The value at distance r."""

    @abstractmethod
    def pull(self, r: Any) -> Any:
        """The profile's derivative divided by r."""

    def value(self, y: Vector) -> float:
        return self.profile(np.linalg.norm(y - self.centre))

    def gradient(self, y: Vector) -> Vector:
        return self.pull(np.linalg.norm(y - self.centre)) * (y - self.centre)


class Convex(Radial):
    """√(1 + r²) − 1, our choice of a smooth convex function for Example 2.4."""

    def profile(self, r: Any) -> Any:
        return r * r / (np.sqrt(1 + r * r) + 1)

    def pull(self, r: Any) -> Any:
        return 1 / np.sqrt(1 + r * r)


class Nonconvex(Radial):
    """f_a of Example A.1."""

    def profile(self, r: Any) -> Any:
        return r * r / (1 + r * r)

    def pull(self, r: Any) -> Any:
        return 2 / (1 + r * r) ** 2


@dataclass(frozen=True)
class Power(Radial):
    """φ_p of Example B.1: r^p/p up to r = 1, then the quadratic that matches it to second order."""

    p: float

    def profile(self, r: Any) -> Any:
        p = self.p
        return r**p / p if r <= 1 else 1 / p + p / 2 - 3 / 2 + (2 - p) * r + (p - 1) / 2 * r * r

    def pull(self, r: Any) -> Any:
        p = self.p
        return r ** (p - 2) if r <= 1 else p - 1 - (p - 2) / r


def convex(alpha: float = 1) -> Convex:
    """Example 2.4, with τ = D₀ = ‖x*‖."""
    _require_endpoint(alpha, "example-2.4")
    return Convex((0.6, 0.8), smoothness=1.0, tau=1.0)


def nonconvex(alpha: float = 1, a: float = 1.25) -> Nonconvex:
    """Example A.1, for any a > 1/√3."""
    _require_endpoint(alpha, "example-A.1")
    return Nonconvex((a,), smoothness=2.0, tau=a * (1 + a * a) / 2)


def power(alpha: float) -> Power:
    """Example B.1, with p = α/(α−1) and ‖x*‖ = 1."""
    if alpha == 1:
        raise InputError("example-B.1 needs alpha above 1; for alpha = 1 use example-2.4 or example-A.1")
    p = alpha / (alpha - 1)
    return Power((0.6, 0.8), smoothness=p - 1, tau=1 / p, p=p)


def _require_endpoint(alpha: float, name: str) -> None:
    if alpha != 1:
        raise InputError(f"{name} exists for alpha = 1 only, not {alpha}")


def _family(name: str, make: Callable[[float], Radial], attains_rate: bool = False) -> Family:
    """An example scaled by Lemma C.10. At the default (L, τ, Δ₀) it is the paper's function itself."""

    def scaled(problem: Problem) -> tuple[Radial, float, float]:
        chain = make(problem.alpha)
        amplitude = scaling.log_amplitude(problem, chain.smoothness, chain.tau)
        return chain, *scaling.units(problem, chain.smoothness, amplitude, chain.value(np.zeros(chain.length)))

    def build(problem: Problem, variant: Variant) -> Instance:
        chain, scale, radius = scaled(problem)
        if problem.eps >= (gap := scale * chain.value(np.zeros(chain.length))):
            raise InputError(f"{name} starts within eps; the largest eps that works is {scaling.round_down(gap):g}")
        scaling.require_resolvable(problem, scale, max(chain.profile(CLOSEST), 1e-290))
        scaling.require_double("GD's call count", math.exp(min(theory.log_rate(problem), 700)))
        return Instance(name, problem, chain, scale, radius, upper_bound=theory.gd_calls_bound(problem))

    def sweep(problem: Problem, variant: Variant, long: bool) -> list[float]:
        chain, scale, _ = scaled(problem)
        if isinstance(chain, Power):  # GD takes about n/(2−α) steps to bring r^(2−p) up to n
            nearest = max(8192 ** (1 / (2 - chain.p)), 2 * CLOSEST)
            distances = np.geomspace(nearest ** (7 / 13), nearest, 8)
        else:
            distances = np.geomspace(1e-1, 1e-8, 8)
        return [float(scaling.round_down(scale * chain.profile(r), 6)) for r in distances]

    return Family(
        build,
        defaults=lambda alpha, constants: {"L": make(alpha).smoothness, "tau": make(alpha).tau, "delta0": 1.0},
        sweep=sweep,
        slope=lambda alpha, noisy: theory.exact_slope(alpha) if attains_rate else math.nan,
    )


CONVEX = _family("example-2.4", convex)
NONCONVEX = _family("example-A.1", nonconvex)
POWER = _family("example-B.1", power, attains_rate=True)
