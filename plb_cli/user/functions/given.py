"""The objective that calls a user's functions, and holds each answer to what was stated."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np

from plb_cli.core import Layout, Objective, Vector
from plb_cli.core.objective import as_array
from plb_cli.errors import Failure, InputError, RunError, crash
from plb_cli.user import rounding

ROUNDING = 1e-13
"""The share of the values' size by which one may lie below the minimum without a closer look."""

SINGLE_ROUNDING = 1e-5
"""The same share in single precision, which holds only where the values show such noise."""

ASTRONOMICAL = 1e50
"""Beyond this, a value that is not a number comes from an overflow: the method has diverged."""


NEGATIVE = "a loss that is drawn on log axes must not be negative, so add a constant to it or state a minimum"


class BelowMinimum(RunError):
    """A value lies below the minimum, by more than its own precision explains."""

    def __init__(self, message: str, name: str, source: str) -> None:
        super().__init__(message, name, source)
        self.name = name
        self.source = source

    def __str__(self) -> str:
        return str(self.args[0])


class _Replayable(np.random.Generator):
    """A generator whose children too follow from its state, so that setting the state again repeats a whole draw."""

    def spawn(self, n_children: int) -> list[np.random.Generator]:
        return [np.random.default_rng(self.integers(2**63, size=2)) for _ in range(n_children)]


@lru_cache(maxsize=1)
def _replayable(rng: np.random.Generator) -> np.random.Generator:
    return _Replayable(rng.bit_generator)


@dataclass(frozen=True)
class Given(Objective):
    """`functions` holds the user's `value`, `gradient` and `sample`."""

    name: str
    functions: dict[str, Any]
    x0: Vector
    """In the shape that the functions take."""
    least: float
    """The minimum."""
    source: str = "stated"
    """Where that comes from: `stated` or `found`. If it is `unknown`, the loss is measured from 0."""
    is_sampled: bool = False
    """Whether the oracle answers with the function's own samples."""
    make_start: Callable[[np.random.Generator], Vector] | None = None
    """If each seed has a start of its own, what draws it. `x0` is then one such start."""
    measures_norm: bool = False
    """Whether a run's error comes from the gradient's norm. Without a stated minimum, `least` is then NaN."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "length", self.x0.size)
        of_the_value = "loss" if self.source == "unknown" else "gap"
        object.__setattr__(self, "measures", "gradient norm" if self.measures_norm else of_the_value)
        object.__setattr__(self, "draws_start", self.make_start is not None)
        object.__setattr__(self, "random", self.is_sampled or self.draws_start)
        object.__setattr__(self, "costly_error", self.is_sampled)

    def fresh(self, rng: np.random.Generator) -> Self:
        if self.make_start is None:
            return self
        x0 = self.make_start(rng)
        if x0.shape != self.x0.shape:
            raise InputError(f"the starts of {self.name} must have one shape, not {self.x0.shape} and {x0.shape}")
        return replace(self, x0=x0)

    @property
    def minimum(self) -> float:
        return self.least

    @property
    def start(self) -> Vector:
        return self.x0.flatten()

    @property
    def layout(self) -> Layout:
        return Layout((self.x0.shape or (1,),))

    @cached_property
    def slack(self) -> float:
        """How far rounding in doubles can take a value below the minimum."""
        return ROUNDING * (abs(self.minimum) + abs(self.raw_value(self.start)))

    def raw_value(self, y: Vector) -> float:
        """The value as the function gives it."""
        return self._call("value", y, ()).item()

    def value(self, y: Vector) -> float:
        value = self.raw_value(y)
        shortfall = self.minimum - value
        if shortfall > 0 and shortfall > self.slack and shortfall > self._noise(y):
            seen = f"{self.name} has the value {value!r} at {shown(y)}"
            if self.source == "unknown":
                raise RunError(f"{seen}; {NEGATIVE}")
            raise BelowMinimum(f"{seen}, below its {self.source} minimum {self.minimum!r}.", self.name, self.source)
        return max(value, self.minimum)

    def _noise(self, y: Vector) -> float:
        """A jump in the function would pass for noise, so no more counts than single precision could explain."""
        noise = rounding.noise_at(self.raw_value, y, float(np.linalg.norm(y - self.start)))
        return min(noise, self.slack / ROUNDING * SINGLE_ROUNDING)

    def gradient(self, y: Vector) -> Vector:
        return self._call("gradient", y, self.x0.shape).ravel()

    def draw(self, rng: np.random.Generator, batch: int) -> Any:
        """`sample` draws for itself, so a draw is the generator's state, which can be set again for another point."""
        return (_replayable(rng), rng.bit_generator.state, batch) if self.is_sampled else None

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        if not self.is_sampled:
            return self.gradient(y)
        rng, state, batch = draw
        rng.bit_generator.state = state
        return self._call("sample", y, self.x0.shape, rng, batch).ravel()

    def with_found_minimum(self, least: float) -> Self:
        """The same, measured from a minimum that a search has found."""
        return replace(self, least=least, source="found")

    def with_weights_pinned(self) -> Self:
        """The same, but constant along any coordinate on which its value depends although the gradient there is 0."""
        return self

    def calling(self, part: str, y: Vector) -> "_Calling":
        """The block in which a part of the user's code is called at a point."""
        return _Calling(self.name, part, y)

    def _call(self, part: str, y: Vector, shape: tuple[int, ...], *more: Any) -> Vector:
        try:
            with self.calling(part, y):
                answer = self.functions[part](y.reshape(self.x0.shape).copy(), *more)
                array = as_array(answer)
        except OverflowError:
            return np.full(shape, math.inf)
        is_one_number = array.size == math.prod(shape) == 1
        if array.dtype.kind not in "fiu" or not (array.shape == shape or is_one_number):
            wanted = f"an array of shape {shape}" if shape else "one real number"
            got = f"one of shape {array.shape} and type {array.dtype}" if array.ndim else repr(answer)
            raise RunError(f"the {part} of {self.name} must be {wanted}, but at {shown(y)} it is {got}")
        return self.without_nan(part, y, np.array(array, float))

    def without_nan(self, part: str, y: Vector, answer: Vector) -> Vector:
        """Far out, a NaN comes from an overflow, and stands for infinity. Anywhere else it is a failure."""
        if not math.isnan(np.vdot(answer, answer)):  # the quickest way to look for a NaN
            return answer
        if np.abs(y).max() < ASTRONOMICAL:
            raise Failure(f"the {part} of {self.name} is NaN at {shown(y)}")
        return np.full(answer.shape, math.inf)


class _Calling:
    """Gives an error of the user's code its place. It is entered at every step, for which `contextmanager` is slow."""

    def __init__(self, name: str, part: str, y: Vector) -> None:
        self.name = name
        self.part = part
        self.y = y

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception | SystemExit) and not isinstance(error, InputError | OverflowError):
            raise crash(f"the {self.part} of {self.name} at {shown(self.y)}", error) from error


def shown(y: Vector) -> str:
    """A point in a message."""
    return f"x = {np.array2string(y, separator=', ', threshold=8, max_line_width=200)}"
