"""What is common to fixed functions, which do not change with ε: the paper's examples, and a user's own."""

import math
from abc import abstractmethod
from dataclasses import replace
from typing import Any

from plb_cli import theory
from plb_cli.core import Family, Instance, Pace, Regime, Request
from plb_cli.errors import InputError
from plb_cli.families import scaling
from plb_cli.families.noise import Gaussian
from plb_cli.families.quadratic import MEAN_ERROR
from plb_cli.theory import Problem


def class_regime(row: dict[str, Any]) -> Regime:
    """The class's rate, which theory gives for GD, and for SGD whose batch follows ε. Other methods may beat it."""
    alpha = row["alpha"]
    noisy = row["sigma2"] > 0
    measures_the_gap = row["minimum"] != "unknown" and not row["error_kind"]
    if alpha == 2 or not measures_the_gap:  # at α = 2 the gap falls geometrically
        return Regime()
    if row["noise"] == "sampled" and not noisy:  # no batch can follow ε without a stated variance
        return Regime()
    given = row["given"]
    has_schedule = given.get("schedule", "constant") != "constant" or "decay" in given  # as release 0.3.0 wrote it
    if row["method"] not in ("gd", "sgd") or has_schedule or (noisy and "batch" in given):
        return Regime()
    if noisy and row["batch"] != 1:
        note = "the batch comes from a formula in eps, which sets most of this slope even where noise does no harm."
        return Regime(theory.noise_slope(alpha), note=note)
    early = row["oracle_calls"] * (2 - alpha) < 50
    note = "the predicted slope is that of long runs, and some of these are short." if early else ""
    return Regime(theory.exact_slope(alpha), note=note)


class FixedFunction(Family):
    """It has no lower bound. `sigma2` adds Gaussian noise of that total variance to its gradient."""

    seeds = 1
    is_fixed = True
    has_own_units = True
    mean_squared_smooth = True

    @abstractmethod
    def exact_instance(self, problem: Problem) -> Instance:
        """The function in the user's units, without noise or bounds."""

    def noisy_instance(self, exact: Instance) -> Instance:
        """The same with noise in its oracle."""
        deviation = math.sqrt(exact.problem.sigma2 / exact.dimension) / exact.gradient_unit
        return replace(exact, objective=Gaussian(exact.objective, deviation))

    def build(self, problem: Problem, request: Request) -> Instance:
        instance = self.exact_instance(problem)
        if problem.has_eps and not instance.objective.draws_start:  # or each seed has an initial error of its own
            scaling.require_above_target(self.name, instance.initial_error, problem.eps)
        if not instance.exact:
            instance = self.noisy_instance(instance)
            meaning = "Each row holds the mean error over many runs." if not problem.has_eps else MEAN_ERROR
            return (
                replace(instance, caveat=f"{instance.caveat} {meaning}".strip())
                if self.mean_over(instance)
                else instance
            )
        if instance.problem.is_pl_class and problem.has_eps:
            scaling.require_double("GD's call count", math.exp(min(theory.log_rate(instance.problem), 700)))
            return replace(instance, upper_bound=theory.gd_calls_bound(instance.problem))
        return instance

    def for_budget(self, request: Request, budget: int) -> Instance:
        """The function is the same for every budget, and there is no floor."""
        return self.build(request.problem(), request)

    def steps(self, instance: Instance, pace: Pace) -> float:
        """Four times GD's upper bound, where the class gives one."""
        if not instance.problem.is_pl_class:
            return 1e5 if instance.exact else 1e4
        return min(max(4 * theory.gd_calls_bound(instance.problem), 1e4), 1e6)

    def mean_over(self, instance: Instance) -> int | None:
        """With noise, a single run passes the minimiser by luck."""
        return None if instance.exact else 50


class UsersFunction(FixedFunction):
    """What can be said of any user's function from its rows alone. `Function` adds the function itself."""

    name = "user"

    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        return {}

    def exact_instance(self, problem: Problem) -> Instance:
        raise NotImplementedError

    def alpha(self, given: float | None) -> float:
        """α = 2 is the classical PŁ inequality, and is allowed here."""
        if given is not None and not 1 <= given <= 2:
            raise InputError(f"alpha must lie in [1, 2], not {given}")
        return math.nan if given is None else given

    def regime(self, row: dict[str, Any]) -> Regime:
        regime = class_regime(row)
        worst_case = "the predicted slope is the worst case for the stated alpha; a function may be easier."
        return regime if math.isnan(regime.slope) else regime._replace(note=regime.note or worst_case)
