"""The training loop that everyone writes: `zero_grad`, `backward`, each optimizer's `step`, and each scheduler's."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from plb_cli.core import Instance, Oracle, Vector
from plb_cli.core.schedules import OWN_SCHEDULE, Batch, Schedule, TakesNoSchedule, constant
from plb_cli.errors import InputError
from plb_cli.user.adapters.facts import facts_for
from plb_cli.user.adapters.torch_stepping import Steppers, find_style
from plb_cli.user.adapters.torch_weights import OfAModel, OfAVector, Weights
from plb_cli.user.global_state import TorchType

LEAST_TARGET = 1e-8
"""torch's L-BFGS drops each pair of steps whose product s·y, about the fall in f, is below a fixed 1e-10."""

STOPPING_RULES = {"tolerance_grad": 1e-7, "tolerance_change": 1e-9}
"""The defaults of L-BFGS. They are absolute, so they are switched off unless the user has set others."""

NEEDS_HESSIANS = (
    "the optimizer differentiates its gradients, as one that needs products with the Hessian does, and the oracle "
    "gives only gradients. Write it as a function of the oracle, with differences of oracle.gradients"
)


def magnification(instance: Instance) -> float:
    """A power of two c, so that L-BFGS can be shown c·x and c²·f. It is 1 unless we have chosen the units."""
    if instance.family.has_own_units:
        return 1.0
    target = instance.problem.eps if instance.problem.has_eps else LEAST_TARGET
    needed = max(1.0, 0.25 / instance.gradient_unit, math.sqrt(LEAST_TARGET / target))
    return 2.0 ** math.ceil(math.log2(needed))


def import_all() -> None:
    """torch spends a second or two on further imports when its first optimizer is made."""
    import torch

    torch.optim.SGD([torch.zeros(1, requires_grad=True)])


def run(
    make: Callable[..., Any],
    takes_module: bool,
    oracle: Oracle,
    /,
    batch: Batch = 1,
    schedule: Schedule = constant,
    magnification: float = 1,
    **options: Any,
) -> None:
    """Step the optimizers and the schedulers that `make` returns for the parameters, or for their module."""
    import torch

    users_type = torch.get_default_dtype()
    options |= facts_for(make, oracle, batch)

    def steppers_for(weights: Weights) -> Steppers:
        first = weights.module if takes_module else list(weights.parameters)
        return Steppers.of(weights.handed_to(partial(make, first, **options)))

    with TorchType(torch, torch.float64):  # some optimizers keep scalars in the default type
        may_have_hooks = getattr(make, "__module__", "").split(".")[:2] != ["torch", "optim"]
        weights: Weights
        if oracle.objective_in("torch"):
            weights = OfAModel(oracle, batch)
        else:
            weights = OfAVector(oracle, batch, users_type, may_have_hooks)
        steppers = steppers_for(weights)
        if steppers.lbfgs and magnification != 1 and not takes_module:
            weights = OfAVector(oracle, batch, users_type, may_have_hooks, magnification)
            steppers = steppers_for(weights)
        try:
            _Loop(oracle, weights, steppers, find_style(steppers, weights, steppers_for)).train(schedule)
        except RuntimeError as error:
            if "does not require grad" in str(error) and type(error) is RuntimeError:
                raise InputError(NEEDS_HESSIANS) from None
            raise


class _Loop:
    """It also tells the oracle the optimizer's answer, where that is not simply the next point that is queried."""

    def __init__(self, oracle: Oracle, weights: Weights, steppers: Steppers, style: Any) -> None:
        import torch

        self.weights = weights
        self.oracle = oracle
        self.steppers = steppers
        self.style = style
        optimizers = steppers.optimizers
        self.averaging = [each for each in optimizers if isinstance(each, torch.optim.ASGD)]
        self.with_two_modes = [each for each in optimizers if hasattr(each, "train") and hasattr(each, "eval")]
        self.line_search = None
        lbfgs = steppers.lbfgs
        if lbfgs:
            group = lbfgs.param_groups[0]
            group.update({name: 0.0 for name, default in STOPPING_RULES.items() if group[name] == default})
            if group["line_search_fn"] and not oracle.has_target:
                self.line_search = _LineSearch(lbfgs, weights)
        looks_elsewhere = any(style.closures) and not lbfgs
        self.reports = bool(looks_elsewhere or self.averaging or self.with_two_modes or self.line_search)
        self.loss: Any = None

    def train(self, schedule: Schedule) -> None:
        """Step until the oracle ends the run."""
        steppers = self.steppers
        if schedule is not constant and any(group.get("lr") is None for group in steppers.groups):
            raise TakesNoSchedule(f"{type(steppers.optimizers[0]).__name__} has no lr that a schedule could multiply")
        if steppers.schedulers:
            self.oracle.declare(OWN_SCHEDULE)
        for optimizer in self.with_two_modes:
            optimizer.train()
        if self.reports:
            self.weights.report(self.weights.point())
        while True:
            calls = self.oracle.calls
            self.weights.begin_step()
            steppers.step(self.style, self._closure, schedule())
            if self.oracle.calls == calls:  # one that never asks for a gradient must pay, or it would never end
                self._closure()
            steppers.advance_schedules(self._last_value)
            if self.reports:
                self.weights.report(self._answer())

    def _closure(self) -> Any:
        if self.line_search:
            self.line_search.before_a_trial()
        self.steppers.zero_grad()
        self.loss = self.weights.backward()
        if self.line_search:
            self.line_search.after_a_trial(self.loss.item())
        return self.loss

    def _last_value(self) -> float:
        return self.loss.item() / self.weights.magnification**2

    def _answer(self) -> Vector:
        """ASGD answers with its average. A schedule-free optimizer moves the parameters to its answer in `eval()`."""
        parameters = self.weights.parameters
        for optimizer in self.averaging:
            parameters = [optimizer.state.get(each, {}).get("ax", each) for each in parameters]
        if not self.with_two_modes:
            return self.weights.point(parameters)
        saved = [each.detach().clone() for each in self.weights.parameters]
        for optimizer in self.with_two_modes:
            optimizer.eval()
        answer = self.weights.point(parameters).copy()
        for optimizer in self.with_two_modes:
            optimizer.train()
        for parameter, value in zip(self.weights.parameters, saved, strict=True):
            parameter.detach().copy_(value)  # the way back would round
        return answer


class _LineSearch:
    """One `step` of L-BFGS makes many iterations. Each accepts the least of its trial points."""

    def __init__(self, optimizer: Any, weights: Weights) -> None:
        self.state = optimizer.state[optimizer.param_groups[0]["params"][0]]
        self.weights = weights
        self.iteration = 0
        self.least = math.inf
        self.best = weights.point().copy()

    def before_a_trial(self) -> None:
        if self.state.get("n_iter", 0) != self.iteration:
            self.iteration = self.state["n_iter"]
            self.weights.report(self.best)

    def after_a_trial(self, value: float) -> None:
        if value < self.least:
            self.least = value
            self.best = self.weights.point().copy()
