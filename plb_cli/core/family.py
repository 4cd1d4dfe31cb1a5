"""A family builds instances and declares how they are run. A request names a family and a class."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from plb_cli import theory
from plb_cli.core.evaluator import Evaluator
from plb_cli.core.instance import Instance
from plb_cli.core.loop import Loop
from plb_cli.core.method import Pace
from plb_cli.core.run import Run
from plb_cli.errors import InputError, require_count, require_number, require_positive
from plb_cli.theory import CLASS_PARAMETERS, Problem
from plb_cli.usercode import UserCode


class Differences(NamedTuple):
    """Settings for a method that updates its gradient estimate by differences, as PAGE and SPIDER do."""

    step: float
    batch: int
    small_batch: int | None = None
    """The batch of a difference. None leaves it to the method."""


class Hints(NamedTuple):
    """What a tuning may know of an instance, in the problem's units. Only the first three are needed."""

    step: float
    """A good constant step for SGD."""
    batch: int
    """The constant batch that goes with it."""
    length: float
    """A distance over which the function changes markedly."""
    has_one_length: bool = True
    """Whether that distance suits every coordinate."""
    decaying_step: float | None = None
    """The c for which SGD with the step c/t at step t does better than with a constant one."""
    growing_batch: Callable[[int], float] | None = None
    """From the step's number to a batch with which SGD does better than with a constant one."""
    differences: Differences | None = None
    """Settings for PAGE and SPIDER, where SGD's do not suit them."""
    waiting_batch: int | Callable[[int], float] = 1
    """A batch that wastes few calls while a method waits for a reveal. It may depend on the reveals so far."""


class Regime(NamedTuple):
    """What theory says about one point of a curve."""

    slope: float = math.nan
    """The slope of log(calls) on log(ε) there, or NaN if none is predicted."""
    label: str = ""
    """Points with different labels are fitted apart."""
    note: str = ""
    """What a reader of the fit must be told."""
    height: float = math.nan
    """The bound there, if it is no power law. The predicted slope is then the one fitted through these."""


class Family(ABC):
    """Builds an instance for each class and ε, and says what theory predicts for it.

    A subclass gives `name`, `defaults` and `build`. The rest is optional, and docs/extending.md has an example.
    """

    name: str
    """What commands and rows call it."""
    title: str = ""
    """Its name for a reader of the paper, in plots."""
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
    rotated: Family | None = None
    """The family that `--rotate` picks."""
    origin: UserCode | None = None
    """Set by plb on a family that was named as `file.py:name`."""

    # Building instances

    @abstractmethod
    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        """The default of each of L, tau, delta0 and sigma2 that applies."""

    @abstractmethod
    def build(self, problem: Problem, request: Request) -> Instance:
        """The instance for the class and the target in `problem`. `request` has the options as the user gave them."""

    def alpha(self, given: float | None) -> float:
        """The class's exponent, from what the user gave."""
        if not self.takes_alpha:
            if given is not None:
                raise InputError(f"alpha does not apply to {self.name}, whose class has no PŁ condition")
            return math.nan
        if given is None:
            raise InputError(f"{self.name} needs alpha, a number in [1, 2)")
        return theory.require_alpha(given)

    def sweep(self, request: Request, long: bool) -> list[Instance]:
        """The instances of `--sweep`, largest ε first. The short sweep is the start of the long one."""
        raise InputError(f"{self.name} has no default sweep; give --eps several times")

    def for_budget(self, request: Request, budget: int) -> Instance:
        """The instance of the largest ε whose lower bound is at least the budget."""
        raise InputError(f"{self.name} proves no floor for a budget; give --eps as well")

    # What a run may know of an instance

    def hints(self, instance: Instance, batch: int | None = None) -> Hints:
        """What a tuning may know. If a batch is given, the steps suit that batch."""
        return Hints(1 / instance.problem.L, batch or instance.textbook_batch, instance.radius)

    def tunings(self, instance: Instance) -> tuple[str, ...]:
        """The tunings on offer, the default first. Only a family that has its own `hints` can offer `tuned`."""
        return ("tuned", "textbook", "proved") if instance.exact else ("textbook", "proved")

    def steps(self, instance: Instance, pace: Pace) -> float:
        """The step limit behind the default budget: about ten times what a method of this pace needs."""
        return 1e5

    def mean_over(self, instance: Instance) -> int | None:
        """How many runs' mean error must reach ε. None counts the calls at which a single run first reaches it."""
        return None

    def loop(self, run: Run) -> Loop | None:
        """A whole run as a compiled loop, for a family from outside. Ours are in the table `loops.LOOPS`."""
        return None

    def evaluator(self, instance: Instance, seed: int) -> Evaluator:
        """What answers the queries of a method written in Python."""
        return Evaluator(instance, seed)

    # What theory predicts

    def regime(self, row: dict[str, Any]) -> Regime:
        """What theory predicts at a stored row. Missing numbers are NaN, and missing text is empty."""
        return Regime()

    def floor(self, problem: Problem, calls: Any) -> Any:
        """The proved floor under the error after each number of calls, if it is more than one corner."""
        return None


@dataclass(frozen=True)
class Request:
    """A family and the options that the user gave, without ε. None leaves an option open."""

    family: Family
    alpha: float | None = None
    L: float | None = None
    tau: float | None = None
    delta0: float | None = None
    sigma2: float | None = None
    constants: str = ""
    """Empty asks for the first that the family has."""
    dimension: int | None = None

    def __post_init__(self) -> None:
        family = self.family
        object.__setattr__(self, "constants", self.constants or family.constants[0])
        if self.constants not in family.constants:
            raise InputError(f"{family.name} has no {self.constants!r} constants, only {family.constants}")
        if self.dimension is not None and not family.takes_dimension:
            raise InputError("dimension applies only together with rotate, and only where the rotation is random")

    def problem(self, eps: float = math.nan) -> Problem:
        """The class, with defaults for what is open."""
        alpha = self.family.alpha(None if self.alpha is None else require_number("alpha", self.alpha))
        values = self.family.defaults(alpha, self.constants)
        for name in CLASS_PARAMETERS:
            if (given := getattr(self, name)) is None:
                continue
            if name not in values:
                raise InputError(f"{name} does not apply to {self.family.name}, which takes {', '.join(values)}")
            values[name] = 0.0 if (name, given) == ("sigma2", 0) else require_positive(name, given)
        unstated = {"L": math.nan, "tau": math.nan, "delta0": math.nan}
        return Problem(alpha, eps, **unstated | {name: float(value) for name, value in values.items()})

    def build(self, eps: float) -> Instance:
        """The instance for one target accuracy."""
        instance = self.family.build(self.problem(require_positive("eps", eps)), self)
        if eps < instance.resolution:
            raise InputError(
                f"eps = {eps:g} is closer to this instance's minimum than doubles can resolve; "
                f"use eps of at least {1.01 * instance.resolution:.3g}"
            )
        if not (instance.exact or instance.objective.random):
            raise InputError(f"{instance.name} has sigma2 above 0, so its objective must declare random = True")
        return instance

    def sweep(self, long: bool) -> list[Instance]:
        """The instances of `--sweep`. Each says so if the sweep chose a class parameter that was open."""
        instances, asked = self.family.sweep(self, long), self.problem()
        used = instances[0].problem
        chosen = [
            f"{name} = {getattr(used, name):g}"
            for name in self.family.defaults(asked.alpha, self.constants)
            if repr(getattr(used, name)) != repr(getattr(asked, name))  # as text, so that NaN equals itself
        ]
        if not chosen:
            return instances
        where = "" if math.isnan(used.alpha) else f" at alpha = {used.alpha:g}"
        note = f"The sweep{where} chose {' and '.join(chosen)}, which you left open, to show the predicted slope."
        return [replace(instance, caveat=f"{instance.caveat} {note}".strip()) for instance in instances]

    def typical(self) -> Instance:
        """The instance to look at if the user names no ε."""
        return self.family.build(self.problem(), self) if self.family.is_fixed else self.sweep(long=False)[0]

    def for_budget(self, budget: float) -> Instance:
        """The instance on which to spend a budget."""
        calls = require_count("budget", budget)
        return replace(self.family.for_budget(self, calls), budget=calls)
