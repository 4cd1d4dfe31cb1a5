"""Copies of a PyTorch module. The user's own is never run."""

import copy
from typing import Any

import numpy as np
import torch

from plb_cli.core import Layout, Vector
from plb_cli.core.objective import joined


def trained(module: Any) -> list[Any]:
    """The parameters that require a gradient."""
    return [each for each in module.parameters() if each.requires_grad]


def copy_of(module: Any, in_doubles: bool = True) -> Any:
    """A copy in the same mode. `double` misses a tensor that is a plain attribute, and `deepcopy` may refuse one."""
    loose = {}
    for part in module.modules():
        for value in vars(part).values():
            if isinstance(value, torch.Tensor):
                kind = torch.float64 if in_doubles and value.is_floating_point() else value.dtype
                loose[id(value)] = value.detach().to(kind, copy=True)  # as deepcopy's memo has it
    with torch.no_grad():  # or the copy of a TorchScript module would stay tied to the original
        duplicate = copy.deepcopy(module, loose)
    for theirs, ours in zip(module.parameters(), duplicate.parameters(), strict=True):
        ours.requires_grad_(theirs.requires_grad)
    return duplicate.double() if in_doubles else duplicate


class Replica:
    """A copy in doubles whose trained parameters share the memory of one vector. Writing to that sets them."""

    def __init__(self, module: Any, layout: Layout, places: list[int] | None = None) -> None:
        """`places` are those of the trained parameters among all. By default they are those that require a gradient."""
        self.module = copy_of(module)
        self.layout = layout
        everything = list(self.module.parameters())
        self.places = places or [place for place, each in enumerate(everything) if each.requires_grad]
        self.parameters = [everything[place] for place in self.places]
        self.vector = np.empty(layout.size)
        for parameter, part in zip(self.parameters, layout.split(self.vector), strict=True):
            part[...] = parameter.detach().numpy()
            parameter.data = torch.from_numpy(part)

    def copy(self) -> "Replica":
        """Another, with the present weights and buffers."""
        return Replica(self.module, self.layout, self.places)

    def gradient_of(self, loss: Any) -> Vector:
        """As one new vector. A weight that the loss does not use gets 0, and a sparse gradient becomes dense."""
        if not loss.requires_grad:
            return np.zeros(len(self.vector))
        parts = torch.autograd.grad(loss, self.parameters, allow_unused=True)
        return np.concatenate(list(map(_dense, parts, self.layout.shapes)), axis=None)

    def untrained_state(self) -> Vector:
        """The frozen weights and the buffers, as one new vector."""
        frozen = [each for each in self.module.parameters() if not each.requires_grad]
        return joined([np.zeros(0), *(each.to_dense() for each in (*frozen, *self.module.buffers()))])


def _dense(gradient: Any, shape: tuple[int, ...]) -> Vector:
    if gradient is None:
        return np.zeros(shape)
    return (gradient.to_dense() if gradient.is_sparse else gradient).numpy()
