"""A PyTorch model, differentiated in double precision."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import torch

from plb_cli.core import Layout, Vector
from plb_cli.core.objective import joined
from plb_cli.errors import InputError
from plb_cli.user.functions.models import Model, require_scalar
from plb_cli.user.functions.starts import Maker
from plb_cli.user.surroundings import TorchType

FROZEN_STATISTICS = (
    "The model runs in evaluation mode, so its batch normalisation uses the stored statistics and never updates them. "
    "Its loss is not that of a training loop; LayerNorm or GroupNorm would give the same in both."
)


class TorchModel(Model):
    """It works on a copy in evaluation mode, so that dropout and batch statistics do not make the loss random."""

    advice = (
        "The loss gets a copy of the model in double precision as its first argument, and the data in doubles. So use "
        "that argument, call .double() on other tensors and loss modules, and leave out .float()."
    )

    def __init__(self, model: Any, loss: Callable[..., Any], data: Any) -> None:
        super().__init__(loss, data)
        if callable(model) and not isinstance(model, torch.nn.Module):
            self.make = make = model
            self.maker = Maker(lambda rng: make())
            model = self.maker.first()
        if not isinstance(model, torch.nn.Module):
            raise InputError(f"the model must be a torch.nn.Module, not a {type(model).__name__}")
        for tensor in (*model.parameters(), *model.buffers()):
            if tensor.device.type != "cpu":
                raise InputError(f"the model must be on the CPU, but it is on {tensor.device}; pass model.cpu()")
            if torch.nn.parameter.is_lazy(tensor):
                raise InputError(
                    "the model has lazy layers, whose shapes are not set yet; call it once on the data first"
                )
            if tensor.is_complex():
                raise InputError("the model's weights must be real; keep their real and imaginary parts apart")
        self.model = _in_doubles(model)
        if not (parameters := _trained(self.model)):
            raise InputError("the model has no parameter that requires a gradient")
        self.x0, self.layout = joined(parameters), Layout(tuple(tuple(each.shape) for each in parameters))
        if any(getattr(module, "track_running_stats", False) for module in model.modules()):
            self.caveat = FROZEN_STATISTICS
        self.check()
        self._require_unread(_trained(model))

    def weights_of(self, made: Any) -> Vector:
        return joined(each.double() for each in _trained(made))

    def _require_unread(self, originals: list[Any]) -> None:
        """A term that reads the user's own model would be a constant, since only the copy is trained."""
        gradients = torch.autograd.grad(self._loss(self.x0, None), originals, allow_unused=True)
        if any(gradient is not None for gradient in gradients):
            raise InputError(
                "the loss reads the weights of the original model, which stay as they are. Use the model that the loss "
                "gets as its first argument, or .detach() the weights if they are meant to be constant"
            )

    @cached_property
    def _working(self) -> tuple[Any, list[Any], Vector, list[Vector]]:
        """A further copy, its parameters, the one vector whose memory they share, and room for a copy of the data."""
        model, vector = _in_doubles(self.model), self.x0.copy()
        for parameter, part in zip(_trained(model), self.layout.split(vector), strict=True):
            parameter.data = torch.from_numpy(part)
        return model, _trained(model), vector, list(map(np.empty_like, self.data))

    def _loss(self, x: Vector, rows: list[Vector] | None) -> Any:
        model, _, vector, room = self._working
        vector[:] = x
        if rows is None:  # the loss may change what it gets, so it gets a copy
            rows = room
            for target, array in zip(room, self.data, strict=True):
                target[:] = array
        with TorchType(torch, torch.float64), torch.set_grad_enabled(True):  # a loss may differentiate the model
            return self.loss(model, *map(torch.from_numpy, rows))

    def loss_on(self, x: Vector, rows: list[Vector] | None) -> Vector:
        require_scalar(loss := self._loss(x, rows))
        if not getattr(loss, "requires_grad", False):
            raise InputError(
                "the loss does not depend on the model's weights; leave out .detach(), .item() and no_grad"
            )
        return loss.detach().numpy()

    def gradient_on(self, x: Vector, rows: list[Vector] | None) -> Vector:
        parts = torch.autograd.grad(self._loss(x, rows), self._working[1], allow_unused=True)
        return np.concatenate(list(map(_dense, parts, self.layout.shapes)), axis=None)


def _dense(gradient: Any, shape: tuple[int, ...]) -> Vector:
    """A weight that the loss does not use has no gradient, and an embedding may have a sparse one."""
    if gradient is None:
        return np.zeros(shape)
    return (gradient.to_dense() if gradient.is_sparse else gradient).numpy()


def _trained(model: Any) -> list[Any]:
    return [each for each in model.parameters() if each.requires_grad]


def _in_doubles(model: Any) -> Any:
    """A copy in evaluation mode. `double` misses a tensor that is a plain attribute, and `deepcopy` may refuse one."""
    loose = (value for module in model.modules() for value in vars(module).values() if isinstance(value, torch.Tensor))
    copies = {
        id(each): each.detach().to(float if each.is_floating_point() else each.dtype, copy=True) for each in loose
    }
    return copy.deepcopy(model, copies).double().eval()
