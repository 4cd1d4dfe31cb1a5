"""What a `torch_method` has made, and the way in which its optimizers are to be stepped."""

import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from plb_cli.errors import InputError
from plb_cli.user import global_state
from plb_cli.user.adapters.torch_weights import Rehearsal, Weights

REHEARSED_STEPS = 2


class Style(NamedTuple):
    """How a loop by hand would step some optimizers."""

    backward_first: bool
    """Whether the gradient is computed before `step`. Only an optimizer that has a closure can do without."""
    closures: tuple[bool, ...]
    """For each optimizer, whether its `step` gets a closure."""


class Steppers(NamedTuple):
    """Any number of optimizers and schedulers, each in the order in which it was returned."""

    optimizers: list[Any]
    schedulers: list[Any]

    @classmethod
    def of(cls, made: Any) -> "Steppers":
        """A scheduler stands for its optimizer too, unless that is wrapped in one that was returned."""
        parts = list(_flattened(made))
        for part in parts or [made]:
            if not hasattr(part, "step"):
                raise InputError(f"a torch_method must return optimizers and schedulers, not a {type(part).__name__}")
        schedulers = [part for part in parts if hasattr(part, "optimizer") and not hasattr(part, "param_groups")]
        steppers = cls([part for part in parts if part not in schedulers], schedulers)
        for scheduler in schedulers:
            if not any(group is scheduler.optimizer.param_groups[0] for group in steppers.groups):
                steppers.optimizers.append(scheduler.optimizer)
        return steppers

    @property
    def groups(self) -> list[dict[str, Any]]:
        """The groups of parameters of all the optimizers."""
        return [group for optimizer in self.optimizers for group in getattr(optimizer, "param_groups", [{}])]

    @property
    def lbfgs(self) -> Any:
        """The optimizer that is L-BFGS, or None."""
        import torch

        return next((each for each in self.optimizers if isinstance(each, torch.optim.LBFGS)), None)

    def zero_grad(self) -> None:
        """That of each optimizer. torch's own only drops the gradients, and spends far longer on its profiler."""
        for optimizer in self.optimizers:
            if _is_torchs(optimizer):
                for group in optimizer.param_groups:
                    for parameter in group["params"]:
                        parameter.grad = None
            elif hasattr(optimizer, "zero_grad"):
                optimizer.zero_grad()

    def step(self, style: Style, closure: Callable[[], Any], factor: float = 1.0) -> None:
        """One step with every `lr` times a factor. They are put back, so that a scheduler goes on as it would alone."""
        if style.backward_first:
            closure()
        groups = [] if factor == 1 else self.groups
        rates = [group["lr"] for group in groups]
        scaled_rates = [rate * factor for rate in rates]
        for group, scaled in zip(groups, scaled_rates, strict=True):
            group["lr"] = scaled
        for optimizer, takes_closure in zip(self.optimizers, style.closures, strict=True):
            if takes_closure:
                optimizer.step(closure)
            else:
                optimizer.step()
        for group, rate, scaled in zip(groups, rates, scaled_rates, strict=True):
            group["lr"] = rate if group["lr"] is scaled else group["lr"] / factor  # it may tune its own rate

    def advance_schedules(self, value: Callable[[], float]) -> None:
        """Step each scheduler. `value` gives the latest loss, for one that needs it."""
        for scheduler in self.schedulers:
            from torch.optim.lr_scheduler import ReduceLROnPlateau

            if isinstance(scheduler, ReduceLROnPlateau):
                scheduler.step(value())
            else:
                scheduler.step()


def _flattened(made: Any) -> Iterator[Any]:
    if isinstance(made, tuple | list):
        for part in made:
            yield from _flattened(part)
    elif made is not None:
        yield made


def _is_torchs(optimizer: Any) -> bool:
    return type(optimizer).__module__.startswith("torch.optim.")


def _closure_parameter(optimizer: Any) -> inspect.Parameter | None:
    """The first parameter of `step` after `self`. A scheduler hides that of the object, so the class's is read."""
    parameters = list(inspect.signature(type(optimizer).step).parameters.values())
    return parameters[1] if len(parameters) > 1 else None


def _requires_closure(optimizer: Any) -> bool:
    parameter = _closure_parameter(optimizer)
    return bool(parameter and parameter.default is parameter.empty and parameter.kind < parameter.VAR_POSITIONAL)


def _may_need_closure(optimizer: Any) -> bool:
    """torch's own optimizers need a closure only where they require one. Others may, although it has a default."""
    return _requires_closure(optimizer) or (not _is_torchs(optimizer) and _closure_parameter(optimizer) is not None)


def find_style(steppers: Steppers, weights: Weights, make: Callable[[Weights], Steppers]) -> Style:
    """The plain loop if the optimizers work in it. Otherwise a closure, after a backward pass only if that matters.

    A signature does not tell which, so copies of the optimizers are rehearsed on a bowl. That costs no call.
    """
    plain = Style(backward_first=True, closures=(False,) * len(steppers.optimizers))
    closures = tuple(map(_may_need_closure, steppers.optimizers))
    if not any(closures):
        return plain
    closure_alone = Style(backward_first=False, closures=closures)
    both = Style(backward_first=True, closures=closures)
    requires_closure = any(map(_requires_closure, steppers.optimizers))

    plainly = None if requires_closure else _rehearsed(plain, weights, make)
    if plainly and plainly.has_moved:
        return plain
    with_both = _rehearsed(both, weights, make)
    if not requires_closure and (with_both is None or (plainly and not with_both.has_moved)):
        return plain  # where nothing works, the real run will show the error
    alone = _rehearsed(closure_alone, weights, make)
    backward_pass_matters = with_both is not None and with_both != alone
    if alone is None or backward_pass_matters:
        return both
    return closure_alone


class _Path(NamedTuple):
    """What a rehearsal has shown."""

    ends: list[bytes]
    """The point after each step."""
    visits: set[bytes]
    """Those points, the start, and the points at which the closure was called."""

    @property
    def has_moved(self) -> bool:
        return len(self.visits) > 1


def _rehearsed(style: Style, weights: Weights, make: Callable[[Weights], Steppers]) -> _Path | None:
    """None if the optimizers fail in this style."""
    rehearsal = Rehearsal(weights)
    path = _Path([], {rehearsal.point().tobytes()})

    def closure() -> Any:
        path.visits.add(rehearsal.point().tobytes())
        steppers.zero_grad()
        return rehearsal.backward()

    try:
        with global_state.generators_kept():
            steppers = make(rehearsal)
            for optimizer in steppers.optimizers:
                if hasattr(optimizer, "train"):
                    optimizer.train()
            for _ in range(REHEARSED_STEPS):
                steppers.step(style, closure)
                steppers.advance_schedules(lambda: 1.0)
                path.ends.append(rehearsal.point().tobytes())
                path.visits.add(path.ends[-1])
                for parameter in rehearsal.parameters:
                    parameter.grad = None  # so that no step works on the gradient of the last
    except Exception:
        return None
    return path
