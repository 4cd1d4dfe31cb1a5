"""What is measured during a run. The oracle and the compiled loops both report here, so they cannot count apart."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from plb_cli.instances.base import Instance

Status = Literal["reached", "budget", "diverged", "stopped"]
Progress = Callable[[float], None]

DIVERGED_ABOVE = 1e100
"""An error above this, in chain units, or one that is not a number, ends a run as diverged."""

SUBLEVEL_SLACK = 1e-12
"""h(0) summed in another order can exceed itself by rounding. That is not leaving the sublevel set."""

TRACE_GROWTH = 1.02
"""A trace keeps the first 50 points, then points 2% apart, and the last."""


@dataclass(frozen=True)
class Outcome:
    """How a run went. Errors are in the user's units."""

    status: Status
    oracle_calls: int
    """The calls made before the error was first at most ε, or before the run ended otherwise."""
    final_error: float
    lower_bound: float | None
    """None where the instance has no bound, or its bound does not cover this method."""
    error_at_bound: float | None
    left_sublevel: bool | None
    trace: list[tuple[int, float]]
    """(calls, error) pairs."""
    note: str = ""
    """Why the instance's bound was withheld, if it was."""


class Recorder:
    """Follows the error of one run, in chain units, and says when the run is over."""

    def __init__(self, instance: Instance, budget: int, progress: Progress | None = None) -> None:
        self.instance, self.budget, self.progress = instance, budget, progress
        self.target = instance.problem.eps / instance.error_unit
        self.initial = float(instance.chain.error(instance.x0))
        self.status: Status | None = None
        self.calls, self.error, self.highest, self.at_bound = 0, self.initial, self.initial, self.initial
        self.spent = 0
        self.bound = instance.lower_bound or 0
        self.trace = {0: self.initial}
        self.next_traced = 1
        self.note = ""

    def observe(self, index: int, calls: int, error: float) -> None:
        """Take in the error of the run's `index`-th point, which was chosen after `calls` calls."""
        self.calls, self.error = calls, error
        if not error <= self.highest:
            self.highest = error
        if calls <= self.bound:
            self.at_bound = error
        if error <= self.target:
            self.status = "reached"
        elif not error < DIVERGED_ABOVE:
            self.status = "diverged"
        if index >= self.next_traced:
            self.trace[calls] = error
            self.next_traced = self.traced_after(index)
        if self.progress and self.status is None:
            self.progress(max(calls / self.budget, (self.initial - error) / (self.initial - self.target)))

    def traced_after(self, index: int) -> int:
        """The next point that the trace keeps."""
        return math.floor(index * TRACE_GROWTH) + 1

    def points(self) -> dict[int, float]:
        """The error by calls, at the traced points and the last."""
        return self.trace | {self.calls: self.error}

    def withhold_bound(self, note: str) -> None:
        """The method has done something that the instance's bound does not cover."""
        self.note = note

    def outcome(self) -> Outcome:
        """The result so far. A run that nothing else has ended counts as stopped."""
        status, unit = self.status or "stopped", self.instance.error_unit
        bound = None if self.note else self.instance.lower_bound
        # A method that is done before the bound has made its last point its answer; one that was cut short has not.
        cut_short = self.calls <= self.bound if status == "diverged" else self.budget < math.floor(self.bound)
        known = bound is not None and (status in ("reached", "stopped") or not cut_short)
        left = not self.highest <= self.initial * (1 + SUBLEVEL_SLACK)
        return Outcome(
            status,
            max(self.calls, self.spent),  # a method that gives up has still paid for its last answer
            self.error * unit,
            bound,
            self.at_bound * unit if known else None,
            left if self.instance.chain.measures == "gap" else None,
            [(calls, error * unit) for calls, error in self.points().items()],
            self.note,
        )
