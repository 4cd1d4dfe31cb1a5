"""A construction in its own units (`Chain`), and the same scaled into a problem class (`Instance`)."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from plb_cli import sampling
from plb_cli.errors import InputError
from plb_cli.theory import Problem

Vector = NDArray[Any]
"""Doubles in a run. `plb verify` passes rationals and intervals through the same formulas."""


def prog(x: Vector, threshold: float) -> int:
    """prog_δ(x): the last index, counted from 1, with |x_i| > δ, or 0 if there is none."""
    above = (np.abs(x) > threshold).nonzero()[0]
    return int(above[-1]) + 1 if above.size else 0


class Chain(ABC):
    """A function h and its oracle, in chain units. Every run starts at y = 0."""

    length: int
    """The number of chain coordinates, N."""

    measures: Literal["gap", "gradient norm"] = "gap"

    @property
    def dimension(self) -> int:
        """The length of a query, which exceeds N under a rotation."""
        return self.length

    @property
    def minimum(self) -> float:
        """h*."""
        return 0.0

    @abstractmethod
    def value(self, y: Vector) -> float:
        """h(y)."""

    @abstractmethod
    def gradient(self, y: Vector) -> Vector:
        """∇h(y), as a new array."""

    def error(self, y: Vector) -> float:
        """What a run must bring down to its target."""
        if self.measures == "gap":
            return self.value(y) - self.minimum
        return float(np.linalg.norm(self.gradient(y)))

    def error_within(self, y: Vector, support: int) -> float:
        """`error` for a point known to be zero after its first `support` coordinates."""
        return self.error(y)

    def draw(self, rng: np.random.Generator, batch: int) -> Any:
        """The oracle's randomness for one minibatch."""
        return None

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        """The oracle's answer for a given draw, as a new array."""
        return self.gradient(y)

    def fresh(self, rng: np.random.Generator) -> Self:
        """This chain with its hidden parts (a rotation, a sign) drawn for one run."""
        return self

    def meet(self, y: Vector) -> None:  # noqa: B027 (only a resisting oracle has anything to do)
        """Learn of a query, once, before it is measured and answered."""


class BernoulliChain(Chain):
    """A probability-q zero-chain (Definition D.1). Its draw is the minibatch mean of z/q."""

    q: float

    def draw(self, rng: np.random.Generator, batch: int) -> Any:
        return float(sampling.reveal_weights(rng, batch, self.q, 1)[0])

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        """Section D.5: hidden coordinates are multiplied by z/q, so they are exactly zero when z = 0."""
        gradient = self.gradient(y)
        gradient[prog(y, 1 / 4) :] *= draw
        return gradient


Coverage = Literal["zero-respecting methods", "deterministic methods", "all methods"]


@dataclass(frozen=True)
class Instance:
    """f(x) = S·h(x/r) (Lemmas C.10 and D.19), with the bounds that the theorems give for it."""

    name: str
    problem: Problem
    chain: Chain
    scale: float
    """S."""
    radius: float
    """r."""
    constants: str = "paper"
    q: float | None = None
    """The reveal probability, where the oracle has one."""
    lower_bound: float | None = None
    """The number of calls through which the (expected) error stays above ε."""
    covers: Coverage = "zero-respecting methods"
    """The methods of which `lower_bound` speaks."""
    upper_bound: int | None = None
    """The calls within which GD with step 1/L must reach ε (Corollary C.3)."""
    caveat: str = ""
    """What a reader of this instance's results must be told."""

    @property
    def dimension(self) -> int:
        """The length of a query."""
        return self.chain.dimension

    @property
    def x0(self) -> Vector:
        """The starting point, the origin, as a new array."""
        return np.zeros(self.dimension)

    @property
    def exact(self) -> bool:
        """Whether the oracle gives values and gradients without noise."""
        return self.problem.sigma2 == 0

    @property
    def rotated(self) -> bool:
        """Whether the chain's coordinates are hidden from the method."""
        return self.name.endswith("-rotated")

    @property
    def gradient_unit(self) -> float:
        """S/r: a gradient of 1 in chain units."""
        return self.scale / self.radius

    @property
    def step_unit(self) -> float:
        """r²/S: a step size of 1 in chain units."""
        return self.radius / self.gradient_unit

    @property
    def error_unit(self) -> float:
        """An error of 1 in chain units."""
        return self.scale if self.chain.measures == "gap" else self.gradient_unit

    @property
    def minimum(self) -> float:
        """f*."""
        return self.scale * self.chain.minimum

    def value(self, x: ArrayLike) -> float:
        """f(x). Not counted as an oracle call."""
        return float(self.scale * self.chain.value(self._outside_a_run(x)))

    def gradient(self, x: ArrayLike) -> Vector:
        """∇f(x), without noise. Not counted as an oracle call."""
        return self.gradient_unit * self.chain.gradient(self._outside_a_run(x))

    def error(self, x: ArrayLike) -> float:
        """f(x) − f*, or ‖∇f(x)‖ for the instances of Arjevani et al."""
        return float(self.error_unit * self.chain.error(self._outside_a_run(x)))

    def to_chain(self, x: ArrayLike) -> Vector:
        """y = x/r, as a new array."""
        point = np.asarray(x)
        if point.shape != (self.dimension,) or point.dtype.kind not in "fiub":
            raise ValueError(
                f"a point of {self.name} is a real vector of shape ({self.dimension},), "
                f"not one of shape {point.shape} and type {point.dtype}"
            )
        return np.divide(point, self.radius, dtype=float)

    def stream(self, seed: int, purpose: str) -> np.random.Generator:
        """The random stream of one run. Method and budget do not enter, so methods meet the same draws."""
        return sampling.stream(self.name, self.constants, astuple(self.problem), seed, purpose)

    def for_seed(self, seed: int) -> Self:
        """The member of the family that a run with this seed meets."""
        return replace(self, chain=self.chain.fresh(self.stream(seed, "instance")))

    def _outside_a_run(self, x: ArrayLike) -> Vector:
        if self.covers == "deterministic methods":
            raise InputError(f"{self.name} is built against a method as it runs: query it through an Oracle")
        return self.to_chain(x)


@dataclass(frozen=True)
class Variant:
    """Which form of a construction is wanted."""

    constants: str = "paper"
    rotate: bool = False


@dataclass(frozen=True)
class Family:
    """A line of the instance table."""

    build: Callable[[Problem, Variant], Instance]
    defaults: Callable[[float, str], dict[str, float]]
    """From α and the name of the constants. An option that has no default does not apply."""
    sweep: Callable[[Problem, Variant, bool], list[float]]
    """The ε of `--sweep`. The flag asks for the long chains that only a kernel finishes quickly."""
    slope: Callable[[float, bool], float] = lambda alpha, noisy: math.nan
    """The predicted slope of log(calls) on log(ε), from α and whether q < 1."""
    rotate: Callable[[Instance, int | None], Instance] | None = None
    constants: tuple[str, ...] = ("paper",)
    seeds: int = 5
    takes_alpha: bool = True
