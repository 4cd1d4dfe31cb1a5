"""What `compare` finds, as plain data. The engine makes it, and the tables and figures are made from it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from plb_cli.analysis.seeds import SeedMean
from plb_cli.analysis.verdicts import Judgement
from plb_cli.core import Goal, Instance, Vector, error_kinds
from plb_cli.families.fixed import UsersFunction
from plb_cli.store import schema
from plb_cli.store.schema import Row

NEAR = 2
"""An error within this factor of the least is nearly as good."""

ROUNDED_AWAY = 1e-12
"""The share of the initial distance to a minimum below which rounding may decide an error, on any function."""

BLOWN_UP = 100
"""A reported run has *blown up* if it ends above this multiple of the greatest initial error. It counts as diverged."""

StepSource = Literal["scanned", "listed", "fixed", "none"]
"""Where a method's step came from: our scan, several values that the user gave, or one. Or it has no step to tune."""


@dataclass(frozen=True)
class Freedom:
    """What a method was allowed in its tuning."""

    step: StepSource
    batches: tuple[str, ...]
    """Empty if it takes none from us."""
    schedules: tuple[str, ...]
    others: tuple[str, ...]
    """The further parameters for which several values were tried."""
    seeds: int
    """The most tuning seeds that a setting had; 0 if nothing was tuned."""
    scans: int
    """On how many shifted grids the step was scanned."""


class Starts(NamedTuple):
    """Where the runs of some seeds begin."""

    errors: list[float]
    """The error at each seed's start. One alone stands for all."""
    are_drawn: bool
    """Whether the seeds have different starts."""

    def rounding_level(self, instance: Instance) -> float:
        """The error below which rounding decides. A function whose minimum is 0 states no resolution of its own."""
        kind = instance.error_kind
        is_a_square = kind is error_kinds.GAP or kind.power == 2  # near a minimum, a gap is a squared distance
        share = ROUNDED_AWAY**2 if is_a_square else ROUNDED_AWAY
        return max(instance.resolution**kind.power, share * max(self.errors))

    def errors_of(self, rows: Sequence[Row]) -> Vector:
        """The final error of each run. It is infinite where a run has diverged or blown up."""
        errors = np.array([final_error(row) for row in rows], float)
        return np.where(errors > BLOWN_UP * max(self.errors), math.inf, errors)


@dataclass(frozen=True)
class Result:
    """One method after its tuning, on one problem and for one budget."""

    name: str
    """What a reader calls it."""
    rows: list[Row]
    """Its runs on the reported seeds."""
    traces: list[Row]
    """The rows of their traces, if those are kept."""
    errors: Vector
    """The final error on each seed. It is infinite where a run diverged."""
    settings: dict[str, str]
    """The text of each value that it ran with."""
    freedom: Freedom
    judgement: Judgement
    has_own_schedule: bool = False
    step_name: str | None = None
    rejected_step: float | None = None
    """The step that won the tuning, if a smaller one has taken its place."""
    by_step: dict[float, float] = field(default_factory=dict)
    """The mean error on the tuning seeds at each step, with the winner's other values."""
    step_range: float = math.nan
    trials: int = 1
    """How many settings its tuning tried."""

    @property
    def has_diverged(self) -> bool:
        """Whether any of its runs has."""
        return bool(np.isinf(self.errors).any())

    @property
    def stopped_after(self) -> float | None:
        """The fewest calls after which it returned by itself, if it left much of its budget."""
        early = [row for row in self.rows if row["status"] == "stopped" and not Goal.BUDGET.is_finished(row)]
        return min((row["oracle_calls"] for row in early), default=None)

    @cached_property
    def point(self) -> SeedMean:
        """Its mean error, with what the seeds say of it."""
        return SeedMean.of_rows(Goal.BUDGET, [schema.filled(row) for row in self.rows])


def final_error(row: Row) -> float:
    """It is infinite if the run diverged."""
    return math.inf if row["status"] == "diverged" else row["final_error"]


@dataclass(frozen=True)
class Contest:
    """All the methods on one problem, for one budget."""

    instance: Instance
    starts: Starts
    results: list[Result]

    @property
    def rounding(self) -> float:
        """The error below which all count as equal."""
        return self.starts.rounding_level(self.instance)

    @property
    def title(self) -> str:
        """What a reader calls its function: the name that a user has given it, or else that of its rows."""
        family = self.instance.family
        is_the_users = isinstance(family, UsersFunction)
        return family.title if is_the_users and family.title else str(self.results[0].rows[0]["instance"])

    @property
    def is_random(self) -> bool:
        """Whether the seed changes the noise, the function or the start."""
        return self.instance.objective.random


Comparison = list[list[Contest]]
"""For each problem its contests, from the smallest budget to the largest."""


def step_range(by_step: dict[float, float], least: float) -> float:
    """The decades of step, around a setting's best, over which its error is within `NEAR` times `least`.

    Between the last step within and the first beyond, the error is taken to be straight on log axes.
    """
    limit = NEAR * least
    if not 0 < limit < math.inf:
        return math.nan
    steps = sorted(by_step)
    best = min(steps, key=by_step.__getitem__)
    if by_step[best] > limit:
        return 0.0
    index = steps.index(best)
    return _last_within(steps[index:], by_step, limit) - _last_within(steps[index::-1], by_step, limit)


def _last_within(steps: list[float], by_step: dict[float, float], limit: float) -> float:
    """log₁₀ of the step at which the error passes the limit, on the way from the first of some steps to the last."""
    inside = steps[0]
    for step in steps[1:]:
        if by_step[step] > limit:
            share = math.log(limit / by_step[inside]) / math.log(by_step[step] / by_step[inside])
            return math.log10(inside) + share * math.log10(step / inside)
        inside = step
    return math.log10(inside)
