"""A family builds instances and declares how they are run. A request names a family and a class."""

from __future__ import annotations

import math
import sys
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from plb_cli import theory
from plb_cli.core.evaluator import Evaluator
from plb_cli.core.instance import Instance
from plb_cli.core.objective import Objective
from plb_cli.errors import InputError, require_count, require_number, require_positive
from plb_cli.fingerprint import Fingerprint, is_users
from plb_cli.theory import CLASS_PARAMETERS, Problem

if TYPE_CHECKING:
    from plb_cli.core.loop import Loop
    from plb_cli.core.method import Pace, Params
    from plb_cli.core.run import Run


class Hints(NamedTuple):
    """What tuned SGD knows of an instance, in the problem's units."""

    step: float
    batch: int
    length: float
    """A distance over which the function changes markedly."""


class Regime(NamedTuple):
    """What theory says about one point of a curve."""

    slope: float = math.nan
    """The slope of log(calls) on log(ε) there, or NaN if none is predicted."""
    label: str = ""
    """Points with different labels are fitted apart."""
    note: str = ""
    """What a reader of the fit must be told."""


class Family(ABC):
    """A line of the instance table. A subclass gives `name`, `defaults` and `build`; the rest is optional."""

    name: str
    title: str = ""
    """Its name for a reader of the paper, in plots."""
    error_label: str = "gap f − f*"
    seeds: int = 5
    """How many seeds a random instance gets by default."""
    constants: tuple[str, ...] = ("paper",)
    takes_alpha: bool = True
    takes_dimension: bool = False
    mean_squared_smooth: bool = False
    """Whether E‖g(x) − g(y)‖² ≤ L²‖x − y‖² holds for two answers on one draw."""
    has_one_length: bool = True
    """Whether `hints.length` suits every coordinate."""
    rotated: Family | None = None
    """The family that `--rotate` picks."""

    @cached_property
    def fingerprint(self) -> Fingerprint | None:
        """That of a user's family or function. None for ours."""
        return Fingerprint(self) if is_users(sys.modules.get(type(self).__module__)) else None

    # Building instances

    @abstractmethod
    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        """The default of each of L, tau, delta0 and sigma2 that applies."""

    @abstractmethod
    def build(self, problem: Problem, request: Request) -> Instance:
        """The instance for one target accuracy."""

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

    def typical(self, request: Request) -> Instance:
        """The instance to look at if the user names no ε."""
        return request.sweep(long=False)[0]

    def named(self, spec: str) -> Self:
        """The family as `file.py:name` finds it. One that declares its own name keeps that."""
        return self

    # Running methods

    def tunings(self, instance: Instance) -> tuple[str, ...]:
        """The tunings on offer, the default first. Only a family that has its own `hints` can offer `tuned`."""
        return ("tuned", "textbook", "proved") if instance.exact else ("textbook", "proved")

    def hints(self, instance: Instance, batch: int | None = None) -> Hints:
        """A good constant step and batch for SGD. If a batch is given, the step suits that batch."""
        return Hints(1 / instance.problem.L, batch or self.textbook_batch(instance), instance.radius)

    def textbook_batch(self, instance: Instance) -> int:
        """The batch for step 1/L that needs only the class."""
        return theory.textbook_batch(instance.problem, instance.budget)

    def hinted(self, instance: Instance, batch: int | None) -> Params:
        """The step and batch of `hints`, as a method's arguments."""
        step, batch, _ = self.hints(instance, batch)
        return {"step": step, "batch": batch}

    def tuned_sgd(self, instance: Instance, batch: int | None) -> Params:
        """The arguments of `sgd` with the tuning `tuned`."""
        return self.hinted(instance, batch)

    def tuned_recursive(self, instance: Instance, batch: int | None) -> Params:
        """The arguments of `page` and `spider` with the tuning `tuned`."""
        return self.hinted(instance, batch)

    def ideal(self, instance: Instance) -> Params:
        """The arguments of `ideal`: a point near the minimiser, and a batch."""
        raise InputError(f"ideal needs to see a chain's own coordinates, and {self.name} does not show any")

    def steps(self, instance: Instance, pace: Pace) -> float:
        """Ample steps for a method of this pace. They make the default budget."""
        return 1e5

    def mean_over(self, instance: Instance) -> int | None:
        """How many runs' mean error must reach ε. None counts the calls at which a single run first reaches it."""
        return None

    def side_by_side(self, instance: Instance, count: int) -> Objective | None:
        """Independent copies of the objective in one vector, whose error is their mean. It speeds up `mean_over`."""
        return None

    def is_compiled(self, function: object) -> bool:
        """Whether a method's function runs fast enough here for the long sweep."""
        return False

    def loop(self, run: Run) -> Loop | None:
        """The whole run as a compiled loop, if there is one for this very objective and method."""
        return None

    def evaluator(self, instance: Instance, seed: int) -> Evaluator:
        """What answers the queries of a method written in Python."""
        return Evaluator(instance, seed)

    # Reading results

    def regime(self, row: dict[str, Any]) -> Regime:
        """What theory predicts at a stored row. Missing numbers are NaN."""
        return Regime()

    def predict(self, row: dict[str, Any]) -> Regime:
        """The regime of a row whose α theory covers. Error against a budget is the same curve, mirrored."""
        if self.takes_alpha and not 1 <= row["alpha"] < 2:
            return Regime()
        regime = self.regime(row)
        return regime._replace(slope=1 / regime.slope) if row["goal"] == "budget" and regime.slope else regime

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

    def for_budget(self, budget: float) -> Instance:
        """The instance on which to spend a budget."""
        calls = require_count("budget", budget)
        return replace(self.family.for_budget(self, calls), budget=calls)
