"""A family builds instances and declares how they are run. A request names a family and a class."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from plb_cli import theory
from plb_cli.core import error_kinds
from plb_cli.core.evaluator import Evaluator
from plb_cli.core.goal import Goal
from plb_cli.core.instance import Instance, Traits
from plb_cli.errors import InputError, require_count, require_number, require_positive
from plb_cli.theory import CLASS_PARAMETERS, Problem


class Family(Traits):
    """Builds an instance for each class and ε, and says what theory predicts for it.

    A subclass gives `name`, `defaults` and `build`. The rest, here and in `Traits`, is optional.
    docs/extending.md has an example.
    """

    rotated: Family | None = None
    """The family that `--rotate` picks."""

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
                raise InputError(f"alpha does not apply to {self.name}, whose class has no PŁ condition; leave it out")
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

    def for_command(self) -> Self:
        """The family as one command uses it. One that keeps results of a user's code returns a clean copy."""
        return self

    def evaluator(self, instance: Instance, seed: int) -> Evaluator:
        return Evaluator(instance, seed)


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
    error: str = ""
    """The name of the error for a budget. Empty asks for the first that the family has."""

    def __post_init__(self) -> None:
        family = self.family
        object.__setattr__(self, "constants", self.constants or family.constants[0])
        if self.constants not in family.constants:
            raise InputError(f"{family.name} has no {self.constants!r} constants, only {family.constants}")
        if self.dimension is not None and not family.takes_dimension:
            raise InputError("dimension applies only together with rotate, and only where the rotation is random")

    @classmethod
    def of_row(cls, family: Family, row: Mapping[str, Any], dimension: int | None = None) -> Request:
        """The request behind a row. A row has no σ² where nothing is random, so an open one is then 0."""
        stated = {name: row[name] for name in ("alpha", *CLASS_PARAMETERS) if row[name] is not None and row[name] >= 0}
        request = cls(family, stated.get("alpha"), constants=row["constants"] or "", dimension=dimension)
        if kind := error_kinds.by_fact(row.get("error_kind")):
            request = replace(request, error=kind.name)
        defaults = family.defaults(family.alpha(request.alpha), request.constants)
        given: dict[str, Any] = {name: value for name, value in ({"sigma2": 0.0} | stated).items() if name in defaults}
        return replace(request, **given)

    @classmethod
    def behind(cls, instance: Instance) -> Request:
        """The request that builds an instance again, for any ε or budget."""
        assert isinstance(instance.family, Family)
        row = instance.columns() | {"constants": instance.constants if len(instance.family.constants) > 1 else ""}
        row["error_kind"] = instance.params.get("error")
        request = cls.of_row(instance.family, row, instance.params.get("dimension"))
        return replace(request, sigma2=None) if math.isnan(instance.problem.sigma2) else request

    def without_noise(self) -> Request:
        """The same with exact gradients."""
        has_noise = "sigma2" in self.family.defaults(self.problem().alpha, self.constants)
        return replace(self, sigma2=0.0) if has_noise else self

    def problem(self, eps: float = math.nan) -> Problem:
        """The class, with defaults for what is open."""
        alpha = self.family.alpha(None if self.alpha is None else require_number("alpha", self.alpha))
        values = self.family.defaults(alpha, self.constants)
        for name in CLASS_PARAMETERS:
            given = getattr(self, name)
            if given is None:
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
        instances = self.family.sweep(self, long)
        asked = self.problem()
        used = instances[0].problem
        chosen = []
        for name in self.family.defaults(asked.alpha, self.constants):
            value = getattr(used, name)
            if repr(value) != repr(getattr(asked, name)):  # as text, so that NaN equals itself
                chosen.append(f"{name} = {value:g}")
        if not chosen:
            return instances
        where = "" if math.isnan(used.alpha) else f" at alpha = {used.alpha:g}"
        note = f"The sweep{where} chose {' and '.join(chosen)}, which you left open, to show the predicted slope."
        return [replace(instance, caveat=f"{instance.caveat} {note}".strip()) for instance in instances]

    def typical(self) -> Instance:
        """The instance to look at if the user names no ε."""
        if self.family.is_fixed:
            return self.family.build(self.problem(), self)
        return self.sweep(long=False)[0]

    def for_budget(self, budget: float) -> Instance:
        """The instance on which to spend a budget."""
        calls = require_count("budget", budget)
        instance = replace(self.family.for_budget(self, calls), budget=calls)
        offered = self.family.error_kinds(instance)
        kind = error_kinds.by_name(self.error) if self.error else offered[0]
        if kind not in offered:
            names = ", ".join(each.name for each in offered)
            raise InputError(f"the error {kind.name} does not apply to {instance.name} here; choose from {names}")
        if kind.fact and len(offered) > 1:
            return replace(instance, params=instance.params | {"error": kind.fact})
        return instance

    def for_goal(self, goal: Goal, value: float) -> Instance:
        """The instance for a target, or for a budget."""
        return self.build(value) if goal is Goal.TARGET else self.for_budget(value)
