"""An optimizer, and what it declares about itself."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Literal

from plb_cli.core import schedules
from plb_cli.core.hints import Pace
from plb_cli.core.instance import Instance
from plb_cli.errors import InputError, require_count, require_positive
from plb_cli.theory import Problem

Params = dict[str, Any]
"""Keyword arguments of a method's function."""

REQUIRED = inspect.Parameter.empty
"""The default of a parameter that has none."""

_UNREAD: Params = {}

Tune = Callable[[Instance, str | None, Params], Params]
"""From the instance, the tuning's name and what the user set, to values for the other parameters."""


def keyword_parameters(function: Callable[..., object], skip: int = 1) -> Params:
    """The parameters after the first, with their defaults. The name `**` stands for any other keyword."""
    found: Params = {}
    for parameter in list(inspect.signature(function).parameters.values())[skip:]:
        if parameter.kind is parameter.VAR_KEYWORD:
            found["**"] = None
        elif parameter.kind is not parameter.VAR_POSITIONAL:
            found[parameter.name] = parameter.default
    return found


def requiring(**rules: Callable[[str, Any], object]) -> Callable[[Params], None]:
    """A `check` made of one rule for each of some parameters, such as `requiring(momentum=require_fraction)`."""

    def check(given: Params) -> None:
        for name in filter(given.__contains__, rules):
            given[name] = rules[name](name, given[name])

    return check


@dataclass(frozen=True)
class Method:
    """An optimizer with its declarations. The defaults assume nothing about it; docs/extending.md has an example."""

    name: str
    """What rows call it."""
    function: Callable[..., object]
    """`function(oracle, **parameters)` runs until the oracle ends the run."""
    tune: Tune = lambda instance, tuning, given: {}
    """`tune(instance, tuning, given)` returns values for the parameters that the user has not given."""
    title: str = ""
    """Its name for a reader, in plots and tables."""
    tunings: tuple[str, ...] = ()
    """The named ways in which `tune` can choose."""
    needs: Literal["gradient samples", "exact gradients", "function values"] = "gradient samples"
    """What it asks of the oracle."""
    tosses_coins: bool = True
    """Whether it is randomised."""
    coordinatewise: bool = False
    """Whether it treats each coordinate alone, so that independent runs can share one vector."""
    pace: Callable[[Instance, Params], Pace] | None = None
    """From the instance and the arguments to its `Pace`, which sets the default budget."""
    check: Callable[[Params], object] = lambda given: None
    """Raises InputError for what the user set, if the function cannot take it."""
    calls_bound: Callable[[Instance, Params], float | None] = lambda instance, arguments: None
    """The calls within which it provably reaches ε."""
    error_bound: Callable[[Problem, float, float], float] = lambda problem, step, calls: math.nan
    """The error that it provably reaches with this step after these calls, or NaN."""
    parameters: Params = field(default_factory=lambda: _UNREAD)
    """Each parameter's default. Read from the function's signature unless given."""
    bound_params: Params = field(default_factory=dict)
    """Values that the user has built into the function, as `functools.partial` does. Rows record them."""
    library: str = ""
    """The library whose optimizer it steps, if it is an adapter's."""
    code: str = ""
    """The label of a user's method. plb sets it anew for each command."""

    def __post_init__(self) -> None:
        if self.parameters is _UNREAD:
            object.__setattr__(self, "parameters", keyword_parameters(self.function))

    def takes(self, name: str) -> bool:
        """Whether `--param` can set this name."""
        return name in self.parameters or ("**" in self.parameters and name != "schedule")

    @property
    def takes_schedule(self) -> bool:
        """Whether it declares our `schedule`. One whose default is a word or a number is its own."""
        return "schedule" in self.parameters and not isinstance(self.parameters["schedule"], str | Real)

    def accept(self, name: str, value: Any) -> Any:
        """A user's value as the function is to get it. A value of another kind than the default is refused."""
        default = self.parameters.get(name)
        if name == "step" and not callable(value) and not isinstance(default, str):
            return require_positive(name, value)
        if name == "schedule" and self.takes_schedule and not callable(value):
            return schedules.require_schedule(str(value))
        if name == "batch" and isinstance(value, str | schedules.GrowingBatch) and not isinstance(default, str):
            return schedules.growing_text(schedules.steps_per_link(str(value)))
        if name == "batch" and not isinstance(default, float):
            return require_count(name, value)
        return self._like_the_default(name, value, default)

    def _like_the_default(self, name: str, value: Any, default: Any) -> Any:
        if isinstance(value, float) and not math.isfinite(value):
            raise InputError(f"{name} must be finite, not {value}")
        if isinstance(default, bool):
            if value not in (True, False):
                raise InputError(f"{name} must be true or false for {self.name}, not {value!r}")
            return bool(value)
        if isinstance(default, Real) and (value is None or isinstance(value, str | tuple | bool)):
            raise InputError(f"{name} must be a number for {self.name}, like its default {default!r}, not {value!r}")
        if isinstance(default, int) and isinstance(value, float) and value.is_integer():
            return int(value)  # typed as 1e3, and perhaps meant for range()
        takes_floats = isinstance(default, tuple) and all(isinstance(each, float) for each in default)
        if takes_floats and isinstance(value, tuple):
            return tuple(float(each) if type(each) is int else each for each in value)  # as in betas=(0,0.99)
        return value
