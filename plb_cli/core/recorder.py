"""What is measured during a run. The oracle and the compiled loops both report here, so they cannot count apart."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from plb_cli.core.goal import Goal
from plb_cli.core.instance import Instance

Status = Literal["reached", "budget", "diverged", "stopped"]
Progress = Callable[[float], None]

DIVERGED_ABOVE = 1e100
"""An error above this, in chain units, or one that is not a number, ends a run as diverged."""

SUBLEVEL_SLACK = 1e-12
"""h(0) summed in another order can exceed itself by rounding. That is not leaving the sublevel set."""

TRACE_GROWTH = 1.02
"""A trace keeps the first 50 points, then points 2% apart, and the last."""

POINTS_PER_EPOCH = 3
"""A run for a budget has a *thin* trace if each point costs a pass over the data. That keeps about so many points for
each *epoch*, in which the run draws as many samples as the data has rows."""

FEWEST_POINTS = 8
MOST_POINTS = 30
"""The limits on that number. The trace's two ends come on top."""


@dataclass(frozen=True)
class Outcome:
    """How a run went. Errors are in the user's units."""

    status: Status
    """`reached`, `budget`, `diverged` or `stopped`."""
    oracle_calls: int
    """The calls made before the error was first at most ε, or before the run ended otherwise."""
    final_error: float
    """The error of the last point."""
    lower_bound: float | None
    """None where the instance has no bound, or its bound does not cover this method."""
    error_at_bound: float | None
    """The error of the last point chosen within `lower_bound` calls."""
    left_sublevel: bool | None
    """Whether a queried point had a value above f(x₀). None where that is not known."""
    trace: list[tuple[int, float]]
    """(calls, error) pairs."""
    note: str = ""
    """What the user must be told of this run, such as why the instance's bound was withheld."""
    failure: str = ""
    """The error of the user's code for which the run counts as diverged."""
    declared: frozenset[str] = frozenset()
    """What an adapter has found out about its optimizer, such as `OWN_SCHEDULE`."""


class Recorder:
    """Follows the error of one run, in chain units, and says when the run is over."""

    def __init__(
        self, instance: Instance, budget: int, progress: Progress | None = None, is_trial: bool = False
    ) -> None:
        """A trial is a run of which only the end is read."""
        self.instance = instance
        self.budget = budget
        self.progress = progress
        # A run that spends a budget has no target, but it has nothing left to show once rounding takes over.
        target = instance.problem.eps if instance.goal is Goal.TARGET else instance.resolution
        self.target = target / instance.error_unit
        self.bound = math.floor(instance.lower_bound or 0)
        self.bound_applies = instance.lower_bound is not None
        self.keeps_least = instance.error_kind.over == "least"
        self.notes: list[str] = []
        self.declared: set[str] = set()
        self.status: Status | None = None

        self.is_lazy = instance.objective.costly_error
        """Whether only the trace's points and the last are measured."""
        self.is_thin = self.is_lazy and instance.goal is Goal.BUDGET
        only_the_end = is_trial and self.is_thin
        self.initial = math.nan if only_the_end else float(instance.objective.error(instance.objective.start))
        self.error = self.highest = self.error_at_bound = self.initial
        self.index = -1
        """The number of the latest point. The first is 0."""
        self.calls = 0
        """The calls that had been made when the latest point was chosen."""
        self.spent = 0
        """The calls that an oracle has answered, those at the latest point included."""
        self.trace = {0: self.initial}
        self.next_traced = sys.maxsize if only_the_end else 1

    def observe(self, index: int, calls: int, error: float) -> None:
        """Take in the error of the run's `index`-th point, which was chosen after `calls` calls."""
        if self.keeps_least and self.error < error < DIVERGED_ABOVE:
            error = self.error
        self.index = index
        self.calls = calls
        self.error = error
        if calls <= self.bound:
            self.error_at_bound = error
        if self.target < error <= self.highest and index < self.next_traced:
            return  # nearly every point ends here
        if not error <= self.highest:
            self.highest = error
        if error <= self.target:
            self.status = "reached"
        elif not error < DIVERGED_ABOVE:
            self.status = "diverged"
        if index >= self.next_traced:
            self.trace[calls] = error
            self.next_traced = self.traced_after(index)
            if self.progress and self.status is None:
                self.progress(max(calls / self.budget, self._way_down(error)))

    def observe_answer(self, calls: int, error: float) -> None:
        """The same for the latest point, where that is no query and so does not count as leaving the sublevel set."""
        highest = self.highest
        self.observe(self.index, calls, error)
        self.highest = highest

    def forget_earlier_points(self) -> None:
        """The next point is the first that counts for a least error, or for a mean."""
        if self.keeps_least:
            self.error = math.inf

    def check_query(self, error: float) -> None:
        """Take in the error of a query that is not the method's answer. It can only end the run as diverged."""
        if not error <= self.highest:
            self.highest = error
        if not error < DIVERGED_ABOVE:
            self.status, self.calls, self.error = "diverged", self.spent, error

    def _way_down(self, error: float) -> float:
        """The share of the way to the target, on a log scale."""
        has_target = self.instance.goal is Goal.TARGET and 0 < self.target < self.initial
        if has_target:
            return math.log(self.initial / error) / math.log(self.initial / self.target)
        return 0.0

    def traced_after(self, index: int) -> int:
        """The next point that the trace keeps."""
        growth = TRACE_GROWTH
        if self.is_thin and self.calls:
            expected_points = index * self.budget / self.calls
            growth = max(growth, expected_points ** (1 / self._thin_points()))
        return math.floor(index * growth) + 1

    def _thin_points(self) -> float:
        rows = self.instance.objective.rows
        if not rows:
            return MOST_POINTS
        points = POINTS_PER_EPOCH * self.budget / rows
        return min(max(points, FEWEST_POINTS), MOST_POINTS)

    def points(self) -> dict[int, float]:
        """The error by calls, at the traced points and the last."""
        return self.trace | {self.calls: self.error}

    def withhold_bound(self, reason: str) -> None:
        """The method has done something that the instance's bound does not cover."""
        self.bound_applies = False
        self.notes.append(reason)

    def outcome(self) -> Outcome:
        """The result so far. A run that nothing else has ended counts as stopped."""
        instance = self.instance
        unit = instance.error_unit**instance.error_kind.power
        error_at_bound = None
        if self.bound_applies and not self._cut_before_bound():
            error_at_bound = self.error_at_bound * unit
        return Outcome(
            status=self.status or "stopped",
            oracle_calls=max(self.calls, self.spent),  # a method that gives up has still paid for its last answer
            final_error=self.error * unit,
            lower_bound=instance.lower_bound if self.bound_applies else None,
            error_at_bound=error_at_bound,
            left_sublevel=self._left_sublevel(),
            trace=[(calls, error * unit) for calls, error in self.points().items()],
            declared=frozenset(self.declared),
            note=" ".join(dict.fromkeys(self.notes)),
        )

    def _cut_before_bound(self) -> bool:
        """Whether the run was ended from outside before the bound. One that was done by then has its last point."""
        if self.status == "diverged":
            return self.calls <= self.bound
        return self.status == "budget" and self.budget < self.bound

    def _left_sublevel(self) -> bool | None:
        """Whether a value was above the first. A gradient norm does not tell, nor a mean, nor a few of the points."""
        objective = self.instance.objective
        if objective.measures == "gradient norm" or objective.costly_error or self.instance.mean_over():
            return None
        return not self.highest <= self.initial * (1 + SUBLEVEL_SLACK)


class MeanRecorder(Recorder):
    """For an error that is a mean over the reported points or, without any, over the queries that were paid for."""

    def __init__(
        self, instance: Instance, budget: int, progress: Progress | None = None, is_trial: bool = False
    ) -> None:
        super().__init__(instance, budget, progress, is_trial)
        self.power = instance.error_kind.power
        self.target = -math.inf  # later points still lower the mean
        self.initial = self.error = self.highest = self.error_at_bound = self.initial**self.power
        self.trace = {0: self.initial}
        self.total = 0.0
        self.count = 0
        self.unpaid: list[float] = []
        """The errors of the latest queries. They count once further calls have been spent."""

    def observe(self, index: int, calls: int, error: float) -> None:
        self._count_what_is_paid()
        if not error < DIVERGED_ABOVE:
            super().observe(index, calls, error)
            return
        self.unpaid.append(error)
        super().observe(index, calls, self._mean())

    def observe_answer(self, calls: int, error: float) -> None:
        if error < DIVERGED_ABOVE:
            self._count(error)
            error = self._mean()
        super().observe(self.index, calls, error)

    def forget_earlier_points(self) -> None:
        self.total = 0.0
        self.count = 0
        self.unpaid = []

    def outcome(self) -> Outcome:
        if self.status != "diverged" and self._count_what_is_paid():
            super().observe(self.index + 1, self.spent, self._mean())
        return super().outcome()

    def _count_what_is_paid(self) -> bool:
        """Returns whether there was any such query."""
        if not (self.unpaid and self.spent > self.calls):
            return False
        for error in self.unpaid:
            self._count(error)
        self.unpaid = []
        return True

    def _count(self, error: float) -> None:
        self.total += error**self.power
        self.count += 1

    def _mean(self) -> float:
        return self.total / self.count if self.count else self.initial


def recorder_for(instance: Instance, budget: int, progress: Progress | None = None, is_trial: bool = False) -> Recorder:
    """The recorder that follows an instance's kind of error."""
    kind = MeanRecorder if instance.error_kind.over == "mean" else Recorder
    return kind(instance, budget, progress, is_trial)
