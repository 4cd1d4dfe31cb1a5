"""A function to minimise and its oracle, in the function's own units."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import lru_cache
from itertools import accumulate
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[Any]
"""Doubles in a run. `plb verify` passes rationals and intervals through the same formulas."""


def as_array(thing: Any) -> Vector:
    """Any library's array as NumPy's. A torch tensor must first let go of its graph."""
    return np.asarray(thing.detach() if hasattr(thing, "detach") else thing)


def prog(x: Vector, threshold: float) -> int:
    """prog_δ(x): the last index, counted from 1, with |x_i| > δ, or 0 if there is none."""
    above = (np.abs(x) > threshold).nonzero()[0]
    return int(above[-1]) + 1 if above.size else 0


class Layout(NamedTuple):
    """How a point, which is one vector, is made of arrays. An optimizer that treats each layer alone needs this."""

    shapes: tuple[tuple[int, ...], ...]
    tree: Any = None
    """For JAX, a pytree with one leaf for each array."""

    @property
    def size(self) -> int:
        """The length of the vector."""
        return sum(map(math.prod, self.shapes))

    def split(self, x: Any) -> list[Any]:
        """The arrays, as views of the vector."""
        return [x[place].reshape(shape) for place, shape in _places(self.shapes)]


@lru_cache
def _places(shapes: tuple[tuple[int, ...], ...]) -> list[tuple[slice, tuple[int, ...]]]:
    ends = list(accumulate(map(math.prod, shapes)))
    return [(slice(start, end), shape) for start, end, shape in zip([0, *ends], ends, shapes, strict=False)]


def joined(arrays: Iterable[Any]) -> Vector:
    """Some arrays of any library as one vector."""
    return np.concatenate([as_array(array).ravel() for array in arrays])


class Objective(ABC):
    """A function h(y) and its oracle, in the function's own *chain units*. An `Instance` scales it to the user's.

    A subclass gives `length`, `value` and `gradient`. One with noise adds `random`, `draw` and `noisy_gradient`.
    """

    length: int
    """The number of coordinates, N."""

    measures: Literal["gap", "gradient norm", "loss"] = "gap"
    """What a run's error is: h − h*, ‖∇h‖, or h itself where h* is not known."""

    random: bool = False
    """Whether the seed matters, through `draw` or `fresh`."""

    draws_start: bool = False
    """Whether `fresh` draws a start. That then depends on the seed alone."""

    draws_function: bool = False
    """Whether `fresh` also draws a part of a user's function, such as frozen weights."""

    has_minibatch_values: bool = False
    """Whether its oracle is noisy and still gives values, through `on_a_minibatch`."""

    costly_error: bool = False
    """Whether the error costs far more than a noisy answer. It is then measured only at the points of the trace."""

    rows: int = 0
    """How many rows of data the error is a mean over, or 0 if that is not known."""

    @property
    def dimension(self) -> int:
        """The length of a query, which exceeds N under a rotation."""
        return self.length

    @property
    def layout(self) -> Layout:
        """The arrays that a point is made of."""
        return Layout(((self.dimension,),))

    @property
    def minimum(self) -> float:
        """h*."""
        return 0.0

    @property
    def start(self) -> Vector:
        """Where every run starts, as a new array."""
        return np.zeros(self.dimension)

    @property
    def chains(self) -> list[slice]:
        """The stretches of coordinates that answers reveal in order. Only zero-respecting bounds use them."""
        return [slice(0, self.dimension)]

    @property
    def optimum(self) -> Vector | None:
        """Where each coordinate of a chain belongs once it is revealed. None if the coordinates are not in the open."""
        return None

    @property
    def samples(self) -> int:
        """How many samples a method may choose from by index. 0 if it cannot choose."""
        return 0

    def in_library(self, library: str) -> Any:
        """For plb's adapters: the objective of the model behind this one, if that is a model of this library."""
        return None

    @abstractmethod
    def value(self, y: Vector) -> float:
        """h(y)."""

    @abstractmethod
    def gradient(self, y: Vector) -> Vector:
        """∇h(y), as a new array."""

    def error(self, y: Vector) -> float:
        """What a run must bring down to its target."""
        if self.measures == "gradient norm":
            return float(np.linalg.norm(self.gradient(y)))
        return self.value(y) - self.minimum

    def draw(self, rng: np.random.Generator, batch: int) -> Any:
        """The oracle's randomness for one minibatch."""
        return None

    def sample(self, index: int) -> Any:
        """The draw that belongs to one of the `samples`."""
        raise NotImplementedError

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        """The oracle's answer for a given draw, as a new array."""
        return self.gradient(y)

    def on_a_minibatch(self, y: Vector, draw: Any) -> tuple[Any, Vector]:
        """The loss on the rows of one draw, and its gradient."""
        raise NotImplementedError

    def fresh(self, rng: np.random.Generator) -> Self:
        """This objective with its hidden parts (a rotation, a sign) drawn for one run."""
        return self

    def copies(self, count: int) -> "Objective | None":
        """Independent copies in one vector, whose error is their mean. It speeds up a mean over runs."""
        return None

    def errors(self, y: Vector) -> Vector:
        """The error of each of the `copies` that this objective holds."""
        return np.array([self.error(y)])

    def meet(self, y: Vector) -> None:  # noqa: B027 (only a resisting oracle has anything to do)
        """Learn of a query, once, before it is measured and answered."""
