"""The quadratic of Arjevani et al., Lemma 11: finding its minimiser is estimating a Gaussian mean."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from plb_cli.errors import InputError
from plb_cli.instances import scaling
from plb_cli.instances.base import Chain, Family, Instance, Variant, Vector
from plb_cli.theory import Problem


@dataclass(frozen=True)
class Quadratic(Chain):
    """h(y) = (y − s)²/2 with a hidden sign s, seen through Gaussian noise: equation (38) in units of r.

    A `length` above 1 holds independent copies, one a coordinate, and `error` is the mean over them.
    """

    noise: float
    length: int = 1
    signs: Vector = field(default_factory=lambda: np.ones(1), compare=False)
    measures = "gradient norm"

    def fresh(self, rng: np.random.Generator) -> Self:
        return replace(self, signs=rng.choice([-1.0, 1.0], self.length))

    def value(self, y: Vector) -> float:
        return ((y - self.signs) ** 2).sum() / 2

    def gradient(self, y: Vector) -> Vector:
        return y - self.signs

    def error(self, y: Vector) -> float:
        return float(np.abs(self.gradient(y)).mean())

    def draw(self, rng: np.random.Generator, batch: int) -> Any:
        return self.noise / math.sqrt(batch) * rng.standard_normal(self.length)

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        return self.gradient(y) - draw


def largest_eps(problem: Problem) -> float:
    """Lemma 11 needs ε ≤ √(L̄Δ/8)."""
    return math.sqrt(problem.L * problem.delta0 / 8)


def build(problem: Problem, variant: Variant) -> Instance:
    """Section A.1 with r = 4ε/L̄, which puts the barrier at σ²/(64ε²) samples."""
    if problem.eps > largest_eps(problem):
        raise InputError(
            f"eps = {problem.eps:g} is too large for quadratic, which needs eps ≤ √(L·delta0/8): "
            f"the largest eps that works is {scaling.round_down(largest_eps(problem)):g}"
        )
    unit = scaling.require_double("eps", 4 * problem.eps, 1e145)
    radius = scaling.require_double("r", unit / problem.L, 1e145)
    noise = math.sqrt(problem.sigma2) / unit
    scaling.require_double("σ/ε", 1 + noise, 1e130)
    caveat = "Each row counts the calls at which the mean error over many runs reaches eps; it is no hitting time."
    return Instance(
        "quadratic",
        problem,
        Quadratic(noise),
        unit * radius,
        radius,
        lower_bound=noise * noise / 4,
        covers="all methods",
        caveat=caveat,
    )


def sweep(problem: Problem, variant: Variant, long: bool) -> list[float]:
    """Five ε from σ/10. They fall by 2 for built-in methods, whose runs go side by side, and otherwise by √2."""
    start = min(math.sqrt(problem.sigma2) / 10 or math.inf, largest_eps(problem) / 2)
    return [float(f"{start / (2 if long else math.sqrt(2)) ** i:.6g}") for i in range(5)]


FAMILY = Family(
    build,
    defaults=lambda alpha, constants: {"L": 1.0, "delta0": 1.0, "sigma2": 1.0},
    sweep=sweep,
    slope=lambda alpha, noisy: -2 if noisy else math.nan,
    seeds=1,
    takes_alpha=False,
)
