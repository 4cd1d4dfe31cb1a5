"""Driving a `torch.optim.Optimizer`."""

import inspect
import math
from collections.abc import Callable
from typing import Any

from plb_cli.core import Instance, Oracle, Vector
from plb_cli.core.objective import joined
from plb_cli.core.schedules import Batch, Schedule, TakesNoSchedule, constant
from plb_cli.errors import InputError
from plb_cli.user.surroundings import TorchType

LEAST_TARGET = 1e-8
"""torch's L-BFGS drops each pair of steps whose product s·y, about the fall in f, is below a fixed 1e-10."""

STOPPING_RULES = {"tolerance_grad": 1e-7, "tolerance_change": 1e-9}
"""The defaults of L-BFGS. They are absolute, so they are switched off unless the user has set others."""


def magnification(instance: Instance) -> float:
    """A power of two c, so that L-BFGS can be shown c·x and c²·f. That changes no step where no pair is dropped."""
    target = instance.problem.eps if instance.problem.has_eps else LEAST_TARGET
    needed = max(1.0, 0.25 / instance.gradient_unit, math.sqrt(LEAST_TARGET / target))
    return 2.0 ** math.ceil(math.log2(needed))


class _NoValue:
    """What a closure returns where the oracle gives no function values. Only a use of it is an error."""

    def __float__(self) -> float:
        raise InputError(
            "the optimizer or its scheduler asks for function values, as L-BFGS and ReduceLROnPlateau do, but a noisy "
            "oracle gives gradient samples only; use sigma2 = 0 with a batch of 1, or a --schedule"
        )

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
        self.fixed_points: list[Vector] = []
        """Where this step and the one before it began. Both were fixed before this step's draw."""
        self.draw: Callable[[Vector, bool], Vector] | None = None
        """This step's minibatch. As in a training loop, all its closures share it."""
        self.loss: Any = None
        self.looks_elsewhere = False
        """Whether the optimizer queries other points than the one that it leaves in the parameters, its answer."""
        self.answers_with_queries = False
        """Whether it is L-BFGS, whose one step makes many iterates."""
        model = self

        class Parameter(torch.nn.Parameter):  # type: ignore[name-defined]
            held = None

            @property
            def grad(self) -> Any:
                if model.start_of_step is not None:
                    model.pay_if_owed()
                return self.held

            @grad.setter
            def grad(self, value: Any) -> None:
                self.held = value

        self.layout, self.is_exact = oracle.layout, oracle.problem.sigma2 == 0
        self.vector = magnification * oracle.x0
        """The parameters share its memory, unless an optimizer gives them other memory."""
        self.parameters = [Parameter(torch.from_numpy(part)) for part in self.layout.split(self.vector)]
        self.addresses = [each.data_ptr() for each in self.parameters]

    def point(self, tensors: list[Any] | None = None) -> Vector:
        """In the problem's units."""
        tensors = tensors or self.parameters
        is_shared = [each.data_ptr() for each in tensors] == self.addresses
        return (self.vector if is_shared else joined(tensors)) / self.magnification

    def begin_step(self) -> None:
        self.start_of_step, self.draw = self.point(), None
        self.fixed_points = [self.start_of_step, *self.fixed_points[:1]]

    def pay_if_owed(self) -> None:
        if self.start_of_step is not None:
            self._query(self.start_of_step)

    def closure(self) -> Any:
        x = self.point()
        if not (self.looks_elsewhere or self.answers_with_queries or x.tobytes() == self.fixed_points[0].tobytes()):
            self.looks_elsewhere = True
            self.report(self.fixed_points[0])
        return self._query(x)

    def _query(self, x: Vector) -> Any:
        oracle, torch, self.start_of_step = self.oracle, self.torch, None
        with TorchType(torch, self.users_type), torch.set_grad_enabled(True):  # as the user's function expects it
            if self.is_exact and self.batch == 1:
                value, gradient = oracle.value_and_gradient(x)
                self.loss = torch.tensor(value * self.magnification**2, dtype=torch.float64)
            else:
                was_fixed = self.draw is None or any(x.tobytes() == each.tobytes() for each in self.fixed_points)
                self.draw = self.draw or oracle.shared_draw(self.batch)
                self.loss, gradient = _NoValue(), self.draw(x, was_fixed or self.is_exact)
        for parameter, part in zip(self.parameters, self.layout.split(gradient * self.magnification), strict=True):
            parameter.held = torch.from_numpy(part)
        return self.loss

    def report(self, x: Vector) -> None:
        with TorchType(self.torch, self.users_type):
            self.oracle.report(x)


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

    model, magnified = _Model(torch, oracle, batch, 1), _Model(torch, oracle, batch, magnification)
    with TorchType(torch, torch.float64):  # some optimizers keep scalars in the default type
        optimizer, scheduler = _optimizer_and_scheduler(torch, make(model.parameters, **options))
        if isinstance(optimizer, torch.optim.LBFGS):
            model, magnified.answers_with_queries = magnified, True
            optimizer, scheduler = _optimizer_and_scheduler(torch, make(model.parameters, **options))
            for group in optimizer.param_groups:
                group.update({name: 0.0 for name, default in STOPPING_RULES.items() if group[name] == default})
        closure = [model.closure] if inspect.signature(optimizer.step).parameters else []
        has_two_modes = hasattr(optimizer, "train") and hasattr(optimizer, "eval")
        if schedule is not constant and not all("lr" in group for group in optimizer.param_groups):
            raise TakesNoSchedule(f"{type(optimizer).__name__} has no lr that a schedule could multiply")
        if has_two_modes:
            optimizer.train()
        while True:
            model.begin_step()
            if schedule is constant:
                optimizer.step(*closure)
            else:
                _scaled_step(optimizer, closure, schedule())
            model.pay_if_owed()  # or one that never looks at a gradient would never end
            if isinstance(scheduler, torch.optim.lr_scheduler.ReduceLROnPlateau):
                scheduler.step(float(model.loss) / model.magnification**2)
            elif scheduler:
                scheduler.step()
            if isinstance(optimizer, torch.optim.ASGD):
                model.report(model.point([optimizer.state[each].get("ax", each) for each in model.parameters]))
            elif has_two_modes:
                _report_in_eval_mode(model, optimizer)
            elif model.looks_elsewhere:
                model.report(model.point())


def _scaled_step(optimizer: Any, closure: list[Any], factor: float) -> None:
    """The rates are put back afterwards, so that a scheduler of the user's goes on as it would alone."""
    rates = [group["lr"] for group in optimizer.param_groups]
    for group, rate in zip(optimizer.param_groups, rates, strict=True):
        group["lr"] = rate * factor
    optimizer.step(*closure)
    for group, rate in zip(optimizer.param_groups, rates, strict=True):
        group["lr"] = rate if group["lr"] == rate * factor else group["lr"] / factor  # it may tune its own rate


def _optimizer_and_scheduler(torch: Any, made: Any) -> tuple[Any, Any]:
    if isinstance(made, torch.optim.lr_scheduler.LRScheduler):
        return made.optimizer, made
    optimizer, scheduler = made if isinstance(made, tuple | list) else (made, None)
    if not hasattr(optimizer, "step"):
        raise InputError(f"a torch_method must return an optimizer or a scheduler, not a {type(optimizer).__name__}")
    return optimizer, scheduler


def _report_in_eval_mode(model: _Model, optimizer: Any) -> None:
    """A schedule-free optimizer moves the parameters to its answer. The way back would round, so they are restored."""
    saved = [each.detach().clone() for each in model.parameters]
    optimizer.eval()
    model.report(model.point())
    optimizer.train()
    for parameter, value in zip(model.parameters, saved, strict=True):
        parameter.detach().copy_(value)
