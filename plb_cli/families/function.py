"""A user's own objective."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plb_cli import theory, usercode
from plb_cli.core.family import Regime, Request
from plb_cli.core.instance import Instance
from plb_cli.core.objective import Objective, Vector, as_array
from plb_cli.errors import InputError, RunError, crash, require_number, require_positive
from plb_cli.families import scaling
from plb_cli.families.fixed import FixedFunction, class_regime
from plb_cli.labels import name_of
from plb_cli.theory import Problem

ROUNDING = 1e-13
"""The share of the values' size by which one may lie below the stated minimum without refuting it."""

ASTRONOMICAL = 1e50
"""Beyond this, a value that is not a number comes from an overflow: the method has diverged."""


@dataclass(frozen=True)
class Given(Objective):
    """Calls the user's two functions, and holds each answer to what was stated."""

    name: str
    functions: dict[str, Callable[[Vector], Any]]
    x0: Vector
    """In the shape that the functions take."""
    stated_minimum: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "length", self.x0.size)

    @property
    def minimum(self) -> float:
        return self.stated_minimum

    @property
    def start(self) -> Vector:
        return self.x0.flatten()

    @cached_property
    def slack(self) -> float:
        """How far rounding can take a value below the minimum."""
        return ROUNDING * (abs(self.minimum) + abs(self._call("value", self.start, ()).item()))

    def value(self, y: Vector) -> float:
        value = self._call("value", y, ()).item()
        if value < self.minimum and not value >= self.minimum - self.slack:
            raise RunError(
                f"{self.name} has the value {value!r} at {_shown(y)}, below its stated minimum {self.minimum!r}"
            )
        return max(value, self.minimum)

    def gradient(self, y: Vector) -> Vector:
        return self._call("gradient", y, self.x0.shape).flatten()

    def _call(self, part: str, y: Vector, shape: tuple[int, ...]) -> Vector:
        try:
            answer = self.functions[part](y.reshape(self.x0.shape).copy())
            array = as_array(answer)
        except OverflowError:
            return np.full(shape, math.inf)
        except (Exception, SystemExit) as error:
            raise crash(f"the {part} of {self.name} at {_shown(y)}", error) from error
        if array.dtype.kind not in "fiu" or (array.shape != shape and (array.size, math.prod(shape)) != (1, 1)):
            wanted = f"an array of shape {shape}" if shape else "one real number"
            got = f"one of shape {array.shape} and type {array.dtype}" if array.ndim else repr(answer)
            raise RunError(f"the {part} of {self.name} must be {wanted}, but at {_shown(y)} it is {got}")
        if np.isnan(array).any():
            if np.abs(y).max() < ASTRONOMICAL:
                raise RunError(f"the {part} of {self.name} is NaN at {_shown(y)}")
            return np.full(shape, math.inf)
        return array.astype(float)


def _shown(y: Vector) -> str:
    return f"x = {np.array2string(y, separator=', ', threshold=8, max_line_width=200)}"


class Function(FixedFunction):
    """A function of your own to minimise, for `build`, `sweep`, `run` and `estimate`.

    Args:
        value: From a point, an array in the shape of `x0`, to the function's value.
        gradient: From a point to the exact gradient, in the same shape.
        x0: The starting point.
        minimum: The least value f*.
        L, alpha, tau: Its class, as far as it is known. Default steps and batches, and GD's bound, follow from them.
        name: What rows call it, after `user:`.
    """

    def __init__(
        self,
        value: Callable[[Vector], Any],
        gradient: Callable[[Vector], Any],
        x0: ArrayLike,
        minimum: float = 0.0,
        L: float | None = None,
        alpha: float | None = None,
        tau: float | None = None,
        name: str | None = None,
    ) -> None:
        if not (callable(value) and callable(gradient)):
            raise InputError("a Function's value and gradient must be functions of a point")
        try:
            self.x0 = np.array(x0, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"x0 must be an array of real numbers: {error}") from None
        if not (self.x0.size and np.isfinite(self.x0).all() and math.isfinite(require_number("minimum", minimum))):
            raise InputError("x0 and minimum must be finite, and x0 must not be empty")
        self.value, self.gradient, self.minimum = value, gradient, float(minimum)
        self.stated = {
            key: math.nan if each is None else require_positive(key, each) for key, each in (("L", L), ("tau", tau))
        }
        self.stated_alpha = math.nan if alpha is None else self.alpha(require_number("alpha", alpha))
        own = name or name_of(value)
        if not (isinstance(own, str) and own.isprintable()):
            raise InputError(f"a function's name must be printable text on one line, not {own!r}")
        self.name = f"user:{own}"

    def alpha(self, given: float | None) -> float:
        """α = 2 is the classical PŁ inequality, and is allowed here."""
        if given is not None and not 1 <= given <= 2:
            raise InputError(f"alpha must lie in [1, 2], not {given}")
        return self.stated_alpha if given is None else given

    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        return self.stated | {"sigma2": 0.0}

    def exact_instance(self, problem: Problem) -> Instance:
        given = Given(self.name, {"value": self.value, "gradient": self.gradient}, self.x0, self.minimum)
        with usercode.undisturbed(self.origin), np.errstate(all="ignore"):
            gap = given.error(given.start)
            given.gradient(given.start)  # so that a faulty one is reported before any run
        if not 0 < gap < 1e90:
            raise InputError(f"at x0, {self.name} must lie above its minimum by less than 1e90, but the gap is {gap:g}")
        return Instance(self, replace(problem, delta0=gap), given, resolution=ROUNDING * abs(self.minimum))

    def sweep(self, request: Request, long: bool) -> list[Instance]:
        """Where the stated α puts GD after 64 to 4096 steps or, without one, from 1e-2 to 1e-8 of the initial gap."""
        instance = self.exact_instance(request.problem())
        alpha, gap = instance.problem.alpha, instance.problem.delta0
        shares = np.geomspace(64, 4096, 7) ** -theory.exponent(alpha) if alpha < 2 else np.geomspace(1e-2, 1e-8, 7)
        targets = [eps for eps in gap * shares if eps > max(10 * instance.resolution, 1e-280)]
        if len(targets) < 3:
            raise InputError(f"doubles cannot resolve the gaps that a sweep of {self.name} needs; give eps")
        return [request.build(float(scaling.round_down(eps, 6))) for eps in targets]

    def regime(self, row: dict[str, Any]) -> Regime:
        regime = class_regime(row)
        worst_case = "the predicted slope is the worst case for the stated alpha; a function may be easier."
        return regime if math.isnan(regime.slope) else regime._replace(note=regime.note or worst_case)


STORED = Function(np.sum, np.ones_like, [0.0])
"""Stands for any user's function where only its rows are at hand."""
