"""An objective scaled into a problem class, with the bounds that hold for it."""

from __future__ import annotations

import math
import operator
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import asdict, astuple, dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from plb_cli import theory
from plb_cli.core import error_kinds, sampling, schedules
from plb_cli.core.error_kinds import ErrorKind
from plb_cli.core.goal import Goal
from plb_cli.core.hints import Hints, Pace, ProvedFloor, Regime
from plb_cli.core.objective import Objective, Vector, as_array
from plb_cli.core.purpose import Purpose
from plb_cli.errors import InputError
from plb_cli.theory import Problem

Coverage = Literal["zero-respecting methods", "deterministic methods", "all methods"]


class Traits(ABC):
    """The half of a `Family` that speaks of instances once they are built: how they are run, and what theory says."""

    name: str
    """What commands and rows call it."""
    title: str = ""
    """Its name for a reader of the paper, in plots."""
    purpose: Purpose = Purpose.SINGLE_QUESTION
    """The heading under which `--help` lists it."""
    summary: str = ""
    """Its line there."""
    error_label: str = "gap f − f*"
    """Its error's name, in plots."""
    seeds: int = 5
    """How many seeds a random instance gets by default."""
    constants: tuple[str, ...] = ("paper",)
    """The values of `--constants`, the default first."""
    takes_alpha: bool = True
    """Whether its class has a PŁ condition."""
    takes_dimension: bool = False
    """Whether `--dimension` applies."""
    mean_squared_smooth: bool = False
    """Whether E‖g(x) − g(y)‖² ≤ L²‖x − y‖² holds for two answers on one draw."""
    is_fixed: bool = False
    """Whether the function is the same for every ε and budget. `build` then takes an ε of NaN too."""
    has_own_units: bool = False
    """Whether its units come with its function, and not from a scaling of ours. An adapter then leaves them alone."""
    no_ranking: str = ""
    """Why the error after a budget cannot rank methods here, if it cannot."""
    origin: Any = None
    """The `UserCode` of a family that was named as `file.py:name`. plb sets it."""

    def error_label_in(self, alpha: float) -> str:
        """Its error's name in the class of some α. That is NaN for a class without a PŁ condition."""
        return self.error_label

    def error_kinds(self, instance: Instance) -> Sequence[ErrorKind]:
        """The errors that a run for a budget can have, the default first."""
        if instance.objective.measures != "gradient norm":
            return [error_kinds.GAP]
        return error_kinds.NORMS if self.is_fixed else [error_kinds.NORM]

    def hints(self, instance: Instance, batch: int | None = None) -> Hints:
        """What a tuning may know. If a batch is given, the steps suit that batch."""
        return Hints(1 / instance.problem.L, batch or instance.textbook_batch, instance.radius)

    def tunings(self, instance: Instance) -> tuple[str, ...]:
        """The tunings on offer, the default first. Only a family that has its own `hints` can offer `tuned`."""
        return ("tuned", "textbook", "proved") if instance.exact else ("textbook", "proved")

    def steps(self, instance: Instance, pace: Pace) -> float:
        """The step limit behind the default budget: about ten times what a method of this pace needs."""
        return 1e5

    def require_runnable(self, method: Any) -> None:  # noqa: B027 (most families take every method)
        """Raise InputError for a `Method` that would not run rightly here."""

    def mean_over(self, instance: Instance) -> int | None:
        """How many runs' mean error must reach ε. None counts the calls at which a single run first reaches it."""
        return None

    @abstractmethod
    def evaluator(self, instance: Instance, seed: int) -> Any:
        """The `Evaluator` that answers the queries of a method written in Python."""

    def regime(self, row: dict[str, Any]) -> Regime:
        """What theory predicts at a stored row. Missing numbers are NaN, and missing text is empty."""
        return Regime()

    def least_budget_for_a_rate(self, instance: Instance) -> float:
        """Below this budget, a shallow slope says nothing against a method."""
        return 0.0

    def floor(self, problem: Problem, calls: Any) -> Any:
        """The proved floor under the error after each number of calls, if it is more than one corner."""
        return None

    def floors_for_all_methods(self, problem: Problem, calls: Vector) -> list[ProvedFloor]:
        """For `plb refute`: the floors that hold for every method in a class, after each number of calls."""
        return []

    def assumptions(self, problem: Problem) -> list[str]:
        """What its function and its oracle are proved to meet. Only a family that says so can be a witness."""
        return []

    def whole(self, instance: Instance) -> Instance:
        """An instance for a budget, with any coordinates that were left out because the budget cannot reach them."""
        return instance


@dataclass(frozen=True)
class Instance:
    """One function with its oracle: an objective h stretched to f(x) = S·h(x/r), as in Lemmas C.10 and D.19.

    `plb_cli.build` returns one. Numbers that belong to h are in *chain units*.
    """

    family: Traits
    """The family that built it."""
    problem: Problem
    """Its class and its target."""
    objective: Objective
    """The function h and its oracle, in chain units."""
    scale: float = 1.0
    """S, by which h's values are multiplied."""
    radius: float = 1.0
    """r, by which h's lengths are multiplied."""
    constants: str = "paper"
    """The set of constants that scaled it."""
    q: float | None = None
    """The probability that a call reveals the next coordinate, where the oracle has one."""
    lower_bound: float | None = None
    """The number of calls through which the (expected) error stays above ε."""
    covers: Coverage = "zero-respecting methods"
    """The methods of which `lower_bound` speaks."""
    bounds_mean_calls: bool = False
    """Whether `lower_bound` is proved for the mean calls until a run reaches ε, and not for the error at one count."""
    upper_bound: int | None = None
    """The calls within which GD with step 1/L must reach ε (Corollary C.3)."""
    resolution: float = 0.0
    """The gap or the gradient norm below which rounding, and not the method, decides a result."""
    budget: int | None = None
    """The calls to spend, if the instance was built for a budget. Its runs then have no target."""
    params: dict[str, Any] = field(default_factory=dict)
    """What a row must say of it that no column holds."""
    seeds: int | None = None
    """How many seeds it gets by default, where that is not the family's number."""
    stream_name: str = ""
    """If set, the random streams depend on this, on ε and on the seed alone, so that other instances can share them."""
    caveat: str = ""
    """What a reader of this instance's results must be told."""

    @property
    def name(self) -> str:
        """The family's name."""
        return self.family.name

    @property
    def goal(self) -> Goal:
        """What its runs aim at."""
        return Goal.TARGET if self.budget is None else Goal.BUDGET

    @property
    def error_kind(self) -> ErrorKind:
        """What its runs are measured by."""
        of_the_last_point = error_kinds.NORM if self.objective.measures == "gradient norm" else error_kinds.GAP
        return error_kinds.by_fact(self.params.get("error")) or of_the_last_point

    @property
    def floor(self) -> float:
        """The proved floor under the error that its budget leaves, or NaN. Without a budget, it is the target."""
        return self.problem.eps**self.error_kind.power

    @property
    def dimension(self) -> int:
        """The length of a query."""
        return self.objective.dimension

    @property
    def x0(self) -> Vector:
        """The starting point, as a new array."""
        return self.radius * self.objective.start

    @property
    def exact(self) -> bool:
        """Whether the oracle gives values and gradients without noise."""
        return self.problem.sigma2 == 0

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
        return self.gradient_unit if self.objective.measures == "gradient norm" else self.scale

    @property
    def minimum(self) -> float:
        """f*."""
        return self.scale * self.objective.minimum

    @cached_property
    def initial_error(self) -> float:
        """The error of a run that stays at x0."""
        return (self.error_unit * float(self.objective.error(self.objective.start))) ** self.error_kind.power

    @property
    def textbook_batch(self) -> int:
        """The batch for SGD with step 1/L that needs only the class."""
        if self.objective.measures != "gradient norm":
            return theory.textbook_batch(self.problem, self.budget)
        return theory.stationary_batch(self.problem)

    def hints(self, batch: int | None = None) -> Hints:
        """What a tuning may know of it. If a batch is given, the steps suit that batch."""
        return self.family.hints(self, batch)

    def growing_batch(self, text: str) -> Callable[[int], float]:
        """The batch that a user types as `growing` or as `growing:S`."""
        steps = schedules.steps_per_link(text)
        usual = self.hints().growing_batch
        if isinstance(usual, schedules.GrowingBatch):
            return usual.with_steps(steps)
        if usual is None or steps != schedules.STEPS_PER_LINK:
            raise InputError(
                f"{self.name} has no batch {text} here, as skewed and the noisy tapered chains have; give a number"
            )
        return usual

    def mean_over(self) -> int | None:
        """How many runs make one row, if a row holds their mean error."""
        return self.family.mean_over(self)

    def evaluator(self, seed: int) -> Any:
        """The `Evaluator` that answers the queries of one run."""
        return self.family.evaluator(self, seed)

    def value(self, x: ArrayLike) -> float:
        """f(x). Not counted as an oracle call."""
        return float(self.scale * self.objective.value(self._outside_a_run(x)))

    def gradient(self, x: ArrayLike) -> Vector:
        """∇f(x), without noise. Not counted as an oracle call."""
        return self.gradient_unit * self.objective.gradient(self._outside_a_run(x))

    def error(self, x: ArrayLike) -> float:
        """f(x) − f*, or whatever else the objective `measures`."""
        return float(self.error_unit * self.objective.error(self._outside_a_run(x)))

    def point(self, x: ArrayLike) -> Vector:
        """x as a new array of doubles. Raises ValueError if it is no point of this instance."""
        array = as_array(x)
        if array.shape != (self.dimension,) or array.dtype.kind not in "fiub":
            raise ValueError(
                f"a point of {self.name} is a real vector of shape ({self.dimension},), "
                f"not one of shape {array.shape} and type {array.dtype}"
            )
        return np.array(array, float, order="C")

    def to_chain(self, x: ArrayLike) -> Vector:
        """y = x/r, as a new array."""
        return self.point(x) / self.radius

    def columns(self) -> dict[str, Any]:
        """What a row says of this instance."""
        return asdict(self.problem) | {
            "instance": self.name,
            "eps": self.floor,
            "sigma2": self.problem.sigma2 if self.objective.random else None,
            "constants": self.constants,
            "chain_length": self.objective.length,
            "q": self.q,
            "lower_bound": self.lower_bound,
            "dimension": self.dimension,
            "goal": self.goal.value,
        }

    def stream(self, seed: int, purpose: str) -> np.random.Generator:
        """The random stream of one run. The method does not enter, so methods meet the same draws."""
        seed = operator.index(seed)  # NumPy's integers print otherwise, and would name another stream
        if purpose == "instance" and self.objective.draws_start:
            return sampling.stream("start", seed)
        if self.stream_name:
            return sampling.stream(self.stream_name, self.problem.eps, seed, purpose)
        is_the_function = purpose == "instance" and self.family.is_fixed
        problem = replace(self.problem, eps=math.nan) if is_the_function else self.problem
        return sampling.stream(self.name, self.constants, astuple(problem), seed, purpose)

    def for_seed(self, seed: int) -> Self:
        """The member of the family that a run with this seed meets."""
        return replace(self, objective=self.objective.fresh(self.stream(seed, "instance")))

    def _outside_a_run(self, x: ArrayLike) -> Vector:
        if self.covers == "deterministic methods":
            raise InputError(f"{self.name} is built against a method as it runs: query it through an Oracle")
        return self.to_chain(x)
