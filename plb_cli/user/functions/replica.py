"""Copies of a PyTorch module. The user's own is never run."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from plb_cli.core import Layout, Vector
from plb_cli.core.objective import joined


def trained(module: Any) -> list[Any]:
    """The parameters that require a gradient."""
    return [each for each in module.parameters() if each.requires_grad]


def layout_of(module: Any) -> Layout:
    """That of its trained parameters."""
    return Layout(tuple(tuple(each.shape) for each in trained(module)))


def tensors_in(module: Any) -> Iterator[tuple[str, Any]]:
    """Every tensor that a module holds, with a name: its parameters and buffers, and those in plain attributes."""
    yield from module.named_parameters()
    yield from module.named_buffers()
    registered = {id(each) for each in (*module.parameters(), *module.buffers())}
    for prefix, part in module.named_modules():
        for name, value in vars(part).items():
            for tensor in _nested_tensors(value):
                if id(tensor) not in registered:
                    yield f"{prefix}.{name}".lstrip("."), tensor


def _nested_tensors(value: Any) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _nested_tensors(each)


def copy_of(module: Any, in_doubles: bool = True) -> Any:
    """A copy in the same modes. `deepcopy` alone refuses a tensor with a graph, and drops a parameter's attributes."""
    memo: dict[int, Any] = {}
    for _, tensor in tensors_in(module):
        if not isinstance(tensor, torch.nn.Parameter):
            kind = torch.float64 if in_doubles and tensor.is_floating_point() else tensor.dtype
            memo[id(tensor)] = tensor.detach().to(kind, copy=True)
    with torch.no_grad():  # or the copy of a TorchScript module would stay tied to the original
        duplicate = copy.deepcopy(module, memo)
        for (_, theirs), (_, ours) in zip(tensors_in(module), tensors_in(duplicate), strict=True):
            vars(ours).update(copy.deepcopy(vars(theirs), memo))
            ours.requires_grad_(theirs.requires_grad and theirs.is_leaf)
    return duplicate.double() if in_doubles else duplicate


class Replica:
    """A copy in doubles whose trained parameters share the memory of one vector. Writing to that sets them."""

    def __init__(self, module: Any, order: list[Any] | None = None) -> None:
        """`order` has the module's trained parameters as they stand in the vector. By default that is its own order."""
        self.module = copy_of(module)
        copies = dict(zip(module.parameters(), self.module.parameters(), strict=True))
        self.parameters = [copies[each] for each in order or trained(module)]
        self.layout = Layout(tuple(tuple(each.shape) for each in self.parameters))
        self.vector = joined(self.parameters)
        self._point_at(self.vector)

    def _point_at(self, vector: Vector) -> None:
        for parameter, part in zip(self.parameters, self.layout.split(vector), strict=True):
            parameter.data = torch.from_numpy(part)

    def copy(self) -> "Replica":
        """Another, with the present weights and buffers."""
        return Replica(self.module, self.parameters)

    @property
    def trains_the_same_weights(self) -> bool:
        """Whether no parameter has been frozen, unfrozen, added or replaced."""
        return set(trained(self.module)) == set(self.parameters)

    @contextmanager
    def at(self, x: Vector) -> Iterator[None]:
        """Within the block the trained weights are x. Their own memory is not touched."""
        own = [parameter.data for parameter in self.parameters]
        self._point_at(np.array(x))
        try:
            yield
        finally:
            for parameter, data in zip(self.parameters, own, strict=True):
                parameter.data = data

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Within the block it is in evaluation mode. Afterwards each part has the mode that it had."""
        modes = [(part, part.training) for part in self.module.modules()]
        self.module.eval()
        try:
            yield
        finally:
            for part, was_training in modes:  # a part comes before its own parts
                if part.training != was_training:
                    part.train(was_training)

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

    def plain_numbers(self) -> list[float]:
        """The attributes of its parts that are Python's numbers, such as a count of passes."""
        values = [value for part in self.module.modules() for value in vars(part).values()]
        return [value for value in values if isinstance(value, int | float)]


def _dense(gradient: Any, shape: tuple[int, ...]) -> Vector:
    if gradient is None:
        return np.zeros(shape)
    return (gradient.to_dense() if gradient.is_sparse else gradient).numpy()
