"""Driving a `torch.optim.Optimizer`."""

import inspect
import math
from collections.abc import Callable
from typing import Any

from plb_cli.core import Instance, Oracle, Vector
from plb_cli.core.objective import joined
from plb_cli.core.schedules import Batch, Schedule, TakesNoSchedule, constant
from plb_cli.user.surroundings import torch_type

LEAST_TARGET = 1e-8
"""torch's L-BFGS drops each pair of steps whose product s·y, about the fall in f, is below a fixed 1e-10."""


def magnification(instance: Instance) -> float:
    """A power of two c, so that L-BFGS can be shown c·x and c²·f. That changes no step where no pair is dropped."""
    target = instance.problem.eps if instance.problem.has_eps else LEAST_TARGET
    needed = max(1.0, 0.25 / instance.gradient_unit, math.sqrt(LEAST_TARGET / target))
    return 2.0 ** math.ceil(math.log2(needed))


class _NoValue:
    """What a closure returns where the oracle gives no function values. Only a use of it is an error."""

    def __init__(self, oracle: Oracle) -> None:
        self.oracle = oracle

    def __float__(self) -> float:
        return self.oracle.value(self.oracle.x0)  # a noisy oracle refuses, and says why

    item = __float__

    def detach(self) -> "_NoValue":
        return self


class _Model:
    """The point as torch parameters.

    Optimizers differ in whether they expect a gradient before `step`, call a closure for it, or both, as SAM does. So
    the gradient at the start of a step is queried when it is first read, unless the closure has been called by then.
    """

    def __init__(self, torch: Any, oracle: Oracle, batch: Batch, magnification: float) -> None:
        self.torch, self.oracle, self.batch, self.magnification = torch, oracle, batch, magnification
        self.users_type = torch.get_default_dtype()
        self.start_of_step: Vector | None = None
        """The point whose gradient is owed."""
        self.looks_elsewhere = False
        """Whether the optimizer has passed over the point that it had left in the parameters, which is its answer."""
        model = self

        class Parameter(torch.nn.Parameter):  # type: ignore[name-defined]
            held = None

            @property
            def grad(self) -> Any:
                model.pay_if_owed()
                return self.held

            @grad.setter
            def grad(self, value: Any) -> None:
                self.held = value

        self.vector = magnification * oracle.x0
        """The parameters share its memory, unless an optimizer gives them other memory."""
        self.parameters = [Parameter(torch.from_numpy(part)) for part in oracle.layout.split(self.vector)]
        self.addresses = [each.data_ptr() for each in self.parameters]

    def point(self, tensors: list[Any] | None = None) -> Vector:
        """In the problem's units."""
        tensors = tensors or self.parameters
        is_shared = [each.data_ptr() for each in tensors] == self.addresses
        return (self.vector if is_shared else joined(tensors)) / self.magnification

    def pay_if_owed(self) -> None:
        if self.start_of_step is not None:
            self._query(self.start_of_step)

    def closure(self) -> Any:
        x = self.point()
        self.looks_elsewhere |= self.start_of_step is not None and bool((x != self.start_of_step).any())
        return self._query(x)

    def _query(self, x: Vector) -> Any:
        oracle, torch, self.start_of_step = self.oracle, self.torch, None
        with torch_type(torch, self.users_type), torch.set_grad_enabled(True):  # as the user's function expects it
            if oracle.problem.sigma2 == 0 and self.batch == 1:
                value, gradient = oracle.value_and_gradient(x)
                loss = torch.tensor(value * self.magnification**2, dtype=torch.float64)
            else:
                loss, gradient = _NoValue(oracle), oracle.gradient(x, self.batch)
        for parameter, part in zip(self.parameters, oracle.layout.split(gradient * self.magnification), strict=True):
            parameter.grad = torch.from_numpy(part)
        return loss

    def report(self, tensors: list[Any] | None = None) -> None:
        with torch_type(self.torch, self.users_type):
            self.oracle.report(self.point(tensors))


def run(
    make: Callable[..., Any],
    oracle: Oracle,
    /,
    batch: Batch = 1,
    schedule: Schedule = constant,
    magnification: float = 1,
    **options: Any,
) -> None:
    """Step the optimizer that `make` returns, and its scheduler if it has one."""
    import torch

    model = _Model(torch, oracle, batch, magnification)
    with torch_type(torch, torch.float64):  # some optimizers keep scalars in the default type
        optimizer, scheduler = _optimizer_and_scheduler(torch, make(model.parameters, **options))
        closure = [model.closure] if inspect.signature(optimizer.step).parameters else []
        has_two_modes = hasattr(optimizer, "train") and hasattr(optimizer, "eval")
        if schedule is not constant and not all("lr" in group for group in optimizer.param_groups):
            raise TakesNoSchedule(f"{type(optimizer).__name__} has no lr that a schedule could multiply")
        if has_two_modes:
            optimizer.train()
        while True:
            model.start_of_step = model.point()
            if schedule is constant:
                optimizer.step(*closure)
            else:
                _scaled_step(optimizer, closure, schedule())
            model.pay_if_owed()  # or one that never looks at a gradient would never end
            if scheduler:
                scheduler.step()
            if isinstance(optimizer, torch.optim.ASGD):
                model.report([optimizer.state[each].get("ax", each) for each in model.parameters])
            elif has_two_modes:
                _report_in_eval_mode(model, optimizer)
            elif model.looks_elsewhere:
                model.report()


def _scaled_step(optimizer: Any, closure: list[Any], factor: float) -> None:
    """The rates are put back afterwards, so that a scheduler of the user's goes on as it would alone."""
    rates = [group["lr"] for group in optimizer.param_groups]
    for group, rate in zip(optimizer.param_groups, rates, strict=True):
        group["lr"] = rate * factor
    optimizer.step(*closure)
    for group, rate in zip(optimizer.param_groups, rates, strict=True):
        group["lr"] = rate


def _optimizer_and_scheduler(torch: Any, made: Any) -> tuple[Any, Any]:
    if isinstance(made, torch.optim.lr_scheduler.LRScheduler):
        return made.optimizer, made
    return tuple(made) if isinstance(made, tuple | list) else (made, None)


def _report_in_eval_mode(model: _Model, optimizer: Any) -> None:
    """A schedule-free optimizer moves the parameters to its answer. The way back would round, so they are restored."""
    saved = [each.detach().clone() for each in model.parameters]
    optimizer.eval()
    model.report()
    optimizer.train()
    for parameter, value in zip(model.parameters, saved, strict=True):
        parameter.detach().copy_(value)
