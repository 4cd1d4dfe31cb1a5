"""Batches and steps that change during a run. They belong to the run, so every method can have them."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from plb_cli.core.objective import Vector
from plb_cli.errors import InputError, unknown

STEP_NAMES = ("step", "lr", "learning_rate")
"""The names by which a method declares a parameter to be its step."""

STEPS_PER_LINK = 13
"""The steps that `growing` spends on each link. `growing:S` spends S."""

FACTORS: dict[str, Callable[[float, int], float]] = {
    "constant": lambda spent, step: 1.0,
    "linear": lambda spent, step: 1 - spent,
    "cosine": lambda spent, step: (1 + math.cos(math.pi * spent)) / 2,
    "sqrt": lambda spent, step: 1 / math.sqrt(step),
    "inverse": lambda spent, step: 1 / step,
}
"""Each schedule's factor on the step size, from the share of the budget that is spent, and the step's number."""

OWN_SCHEDULE = "its own"
"""An optimizer that changes its own step declares this, and a table shows it."""

NEED_A_BUDGET = ("linear", "cosine")

Schedule = Callable[[], float]
"""What a method gets as `schedule`. Calling it gives the present factor."""


class TakesNoSchedule(InputError):
    """A library's optimizer has turned out to have no step that could be multiplied."""


def constant() -> float:
    """The schedule that changes nothing."""
    return 1.0


def require_schedule(name: str) -> str:
    """Refuse a name that is no schedule."""
    if name not in FACTORS:
        raise unknown("schedule", name, FACTORS)
    return name


def step_schedule(name: str, oracle: Any) -> Schedule:
    """The schedule of one run. A new step begins when the factor is asked for after further queries."""
    if name == "constant":
        return constant
    factor = FACTORS[name]
    step = 0
    calls = -1

    def schedule() -> float:
        nonlocal step, calls
        if oracle.calls != calls:
            step = step + 1
            calls = oracle.calls
        return factor(calls / oracle.budget, step)

    return schedule


def steps_per_link(text: str) -> int:
    """The S of `growing:S`."""
    match = re.fullmatch(r"growing(?::([1-9]\d{0,8}))?", text)
    if not match:
        raise InputError(f"batch must be a whole number, growing, or growing:S with a whole S above 0, not {text!r}")
    return int(match[1] or STEPS_PER_LINK)


def growing_text(steps: int) -> str:
    """How a user types the growing batch with so many steps a link."""
    return "growing" if steps == STEPS_PER_LINK else f"growing:{steps}"


class GrowingBatch(ABC):
    """The batch that a user types as `growing:S`. Pass it to `oracle.gradient`, or call it with a step's number."""

    steps: int
    """S."""

    @abstractmethod
    def __call__(self, step: int) -> int:
        """The batch at a step, which counts from 1."""

    @abstractmethod
    def with_steps(self, steps: int) -> "GrowingBatch":
        """The same with another S."""

    def __repr__(self) -> str:
        return growing_text(self.steps)

    def _refuse(self, *others: object) -> NoReturn:
        raise InputError(
            f"the method computes with its batch, so it cannot have the batch {self}; it can only pass that on to "
            "oracle.gradient. Give a number, as in --batch 32"
        )

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __pow__ = __mod__ = __rmod__ = _refuse
    __truediv__ = __rtruediv__ = __floordiv__ = __rfloordiv__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __int__ = __float__ = __index__ = __round__ = __neg__ = __array__ = _refuse


class RisingBatch(GrowingBatch):
    """⌈t/S⌉ at step t."""

    def __init__(self, steps: int = STEPS_PER_LINK) -> None:
        self.steps = steps

    def __call__(self, step: int) -> int:
        return math.ceil(step / self.steps)

    def with_steps(self, steps: int) -> "RisingBatch":
        return RisingBatch(steps)


class ChainBatch(GrowingBatch):
    """A batch that follows a method down a chain.

    Args:
        sizes: For each link, the batch before rounding if the link gets `STEPS_PER_LINK` steps.
        slowness: For each link, the factor by which it gets more steps than that, with a smaller batch.
        steps: The steps on each link. More steps have smaller batches, so that a link costs the same.
    """

    def __init__(self, sizes: Vector, slowness: Vector, steps: int = STEPS_PER_LINK) -> None:
        self.sizes = sizes
        self.slowness = slowness
        self.steps = steps
        self._ends = np.cumsum(steps * slowness)
        # The latest batch, and the steps between which it holds.
        self._batch = 1
        self._start = 0.0
        self._end = 0.0

    def __call__(self, step: int) -> int:
        if not self._start <= step < self._end:
            last = len(self._ends) - 1
            link = min(int(self._ends.searchsorted(step, "right")), last)
            self._batch = math.ceil(self.sizes[link] * (STEPS_PER_LINK / self.steps / self.slowness[link]))
            self._start = float(self._ends[link - 1]) if link else 0.0
            self._end = float(self._ends[link]) if link < last else math.inf
        return self._batch

    def with_steps(self, steps: int) -> "ChainBatch":
        return ChainBatch(self.sizes, self.slowness, steps)


Batch = int | Callable[[int], Any]
"""A number of samples, or a function from the step's number to one."""
