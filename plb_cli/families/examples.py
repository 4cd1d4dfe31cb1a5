"""Examples 2.4, A.1 and B.1: fixed members of the class. They are not hard instances and carry no lower bound."""

import math
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from plb_cli.core import Hints, Instance, Objective, Regime, Request, Vector
from plb_cli.core.purpose import Purpose
from plb_cli.errors import InputError
from plb_cli.families import scaling
from plb_cli.families.fixed import FixedFunction, class_regime
from plb_cli.theory import Problem

CLOSEST = 1e-12
"""The smallest distance from the minimiser at which a count is trusted: x − x* is rounded at 1e-16."""


@dataclass(frozen=True)
class Radial(Objective):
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

    def copies(self, count: int) -> Objective | None:
        return Copies(self, count) if type(self) in (Convex, Nonconvex, Power) else None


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
        inside = np.minimum(r, 1)
        beyond = np.maximum(r - 1, 0)
        return inside**self.p / self.p + beyond + (self.p - 1) / 2 * beyond * beyond

    def pull(self, r: Any) -> Any:
        inside = np.minimum(r, 1)
        outside = np.maximum(r, 1)
        return inside ** (self.p - 2) + (self.p - 2) * (1 - 1 / outside)


@dataclass(frozen=True)
class Copies(Objective):
    """Independent copies of a radial function in one vector. Its error is their mean."""

    single: Radial
    count: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "length", self.count * self.single.length)

    def _offsets(self, y: Vector) -> tuple[Vector, Vector]:
        """Each copy's offset from the minimiser, one a column, and its length."""
        offsets = y.reshape(-1, self.count) - np.array(self.single.centre)[:, None]
        return offsets, np.sqrt((offsets * offsets).sum(axis=0))

    def errors(self, y: Vector) -> Vector:
        return self.single.profile(self._offsets(y)[1])

    def value(self, y: Vector) -> float:
        return self.errors(y).sum()

    def gradient(self, y: Vector) -> Vector:
        offsets, distances = self._offsets(y)
        return (self.single.pull(distances) * offsets).ravel()

    def error(self, y: Vector) -> float:
        return self.value(y) / self.count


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


@dataclass(eq=False)
class Example(FixedFunction):
    """An example scaled by Lemma C.10. At the default (L, τ, Δ₀) it is the paper's function itself."""

    name: str
    make: Callable[[float], Radial]
    title: str
    summary: str
    only_alpha: float | None = None
    """The default α of an example that exists for no other."""

    purpose = Purpose.PAPERS_EXAMPLE

    def alpha(self, given: float | None) -> float:
        return super().alpha(self.only_alpha if given is None else given)

    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        return {"L": self.make(alpha).smoothness, "tau": self.make(alpha).tau, "delta0": 1.0, "sigma2": 0.0}

    def exact_instance(self, problem: Problem) -> Instance:
        radial = self.make(problem.alpha)
        amplitude = scaling.log_amplitude(problem, radial.smoothness, radial.tau)
        scale, radius = scaling.units(problem, radial.smoothness, amplitude, float(radial.value(radial.start)))
        resolution = scale * max(float(radial.profile(CLOSEST)), 1e-290)
        return Instance(
            family=self, problem=problem, objective=radial, scale=scale, radius=radius, resolution=resolution
        )

    def distances(self, alpha: float) -> Vector:
        """How far from the minimiser the targets of the sweep lie."""
        return np.geomspace(1e-1, 1e-8, 8)

    def sweep(self, request: Request, long: bool) -> list[Instance]:
        problem = request.problem()
        scale = self.exact_instance(problem).scale
        radial = self.make(problem.alpha)
        gaps = (scale * float(radial.profile(r)) for r in self.distances(problem.alpha))
        return [request.build(float(scaling.round_down(gap, 6))) for gap in gaps]

    def hints(self, instance: Instance, batch: int | None = None) -> Hints:
        """The length is not r: a method whose first step had that length would land on the minimiser."""
        return super().hints(instance, batch)._replace(length=instance.radius / math.e)


class PowerExample(Example):
    """Example B.1, on which GD is as slow as the class allows."""

    def distances(self, alpha: float) -> Vector:
        """GD takes about (n − 1)/(2−α) steps to bring r^(2−p) up to n, so the slope shows only where n is large."""
        exponent = 2 - power(alpha).p
        last = min(8192, math.exp(min(exponent * math.log(2 * CLOSEST), 700)))
        if last < 2 * 128:
            raise InputError(
                f"at alpha = {alpha:g}, GD shows its rate on {self.name} only nearer to the minimiser than doubles can "
                "resolve, so there is no sweep; use alpha up to 1.82, or give eps"
            )
        return np.geomspace(128, last, 8) ** (1 / exponent)

    def regime(self, row: dict[str, Any]) -> Regime:
        return class_regime(row)


CONVEX = Example("example-2.4", convex, "convex Example 2.4", "convex, at alpha = 1", only_alpha=1.0)
NONCONVEX = Example("example-A.1", nonconvex, "nonconvex Example A.1", "non-convex, at alpha = 1", only_alpha=1.0)
POWER = PowerExample(
    "example-B.1", power, "Example B.1", "a power of the distance, on which GD is as slow as the class allows"
)
