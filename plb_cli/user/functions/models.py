"""A model with its loss and data as a value, a gradient and a sample, by automatic differentiation in doubles."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from plb_cli.core import Layout, Vector
from plb_cli.core.objective import as_array, joined
from plb_cli.errors import InputError
from plb_cli.user.surroundings import jax_doubles, torch_type

MAX_BATCH = 10**7


class Model(ABC):
    """A loss that is a mean over the rows of some arrays. Without arrays, it is exact."""

    x0: Vector
    layout: Layout

    def __init__(self, loss: Callable[..., Any], data: Any) -> None:
        if not callable(loss):
            raise InputError("a model's loss must be a function")
        if not isinstance(data, tuple | list):
            data = () if data is None else (data,)
        arrays = [as_array(part) for part in data]
        if any(array.ndim == 0 or array.dtype.kind not in "fiub" for array in arrays):
            raise InputError(
                "data must be an array of numbers with one row for each example, or a tuple of such arrays"
            )
        lengths = [len(array) for array in arrays]
        if len(set(lengths)) > 1 or 0 in lengths:
            raise InputError(f"the arrays of data must have equal lengths above 0, but theirs are {lengths}")
        self.loss = loss
        self.data = [np.array(array, float if array.dtype.kind == "f" else None) for array in arrays]

    @abstractmethod
    def loss_on(self, x: Vector, data: list[Vector]) -> Vector:
        """The loss as the user's function returns it."""

    @abstractmethod
    def gradient_on(self, x: Vector, data: list[Vector]) -> Vector:
        """Its gradient."""

    def value(self, x: Vector) -> float:
        """The loss on all rows."""
        if (loss := self.loss_on(x, self.data)).size != 1:
            raise InputError(f"the loss must be a scalar, the mean over the rows, but it has the shape {loss.shape}")
        return loss.item()

    def gradient(self, x: Vector) -> Vector:
        """Its gradient on all rows."""
        return self.gradient_on(x, self.data)

    def sample(self, x: Vector, rng: np.random.Generator, batch: int) -> Vector:
        """Its gradient on rows drawn with replacement."""
        if batch > MAX_BATCH:
            raise InputError(f"a batch of {batch:.3g} rows is past the limit of {MAX_BATCH:.0e}; set a smaller batch")
        rows = rng.integers(len(self.data[0]), size=batch)
        return self.gradient_on(x, [array.take(rows, axis=0) for array in self.data])

    def require_mean(self) -> None:
        """A sum over the rows would make a batch's gradient too small, in silence. Only a mean ignores repeats."""
        self.value(self.x0)
        rows = np.arange(min(len(self.data[0]), 8))
        once, twice = (self.loss_on(self.x0, [a[chosen] for a in self.data]) for chosen in (rows, np.tile(rows, 2)))
        if not np.isclose(once, twice, rtol=1e-6, atol=0, equal_nan=True).all():
            raise InputError(
                f"the loss must be a mean over the rows, but it is {once.item():.6g} on the first {len(rows)} and "
                f"{twice.item():.6g} when each is given twice"
            )

    def __getstate__(self) -> dict[str, Any]:
        """What is made for speed is made again after a copy."""
        return {name: value for name, value in vars(self).items() if name != "_working"}


class TorchModel(Model):
    """It works on a copy in evaluation mode, so that dropout and batch statistics do not make the loss random."""

    def __init__(self, model: Any, loss: Callable[..., Any], data: Any) -> None:
        super().__init__(loss, data)
        self.model = copy.deepcopy(model).double().eval()
        parameters = [each for each in self.model.parameters() if each.requires_grad]
        if not parameters:
            raise InputError("the model has no parameter that requires a gradient")
        self.x0, self.layout = joined(parameters), Layout(tuple(tuple(each.shape) for each in parameters))

    @cached_property
    def _working(self) -> tuple[Any, list[Any], Vector]:
        """A further copy, its parameters, and the one vector whose memory they share."""
        import torch

        model, vector = copy.deepcopy(self.model), self.x0.copy()
        parameters = [each for each in model.parameters() if each.requires_grad]
        for parameter, part in zip(parameters, self.layout.split(vector), strict=True):
            parameter.data = torch.from_numpy(part)
        return model, parameters, vector

    def _loss(self, torch: Any, x: Vector, data: list[Vector]) -> Any:
        model, _, vector = self._working
        vector[:] = x
        with torch_type(torch, torch.float64), torch.set_grad_enabled(True):  # a loss may differentiate the model
            return self.loss(model, *map(torch.from_numpy, data))

    def loss_on(self, x: Vector, data: list[Vector]) -> Vector:
        import torch

        return as_array(self._loss(torch, x, data))

    def gradient_on(self, x: Vector, data: list[Vector]) -> Vector:
        import torch

        parts = torch.autograd.grad(self._loss(torch, x, data), self._working[1], materialize_grads=True)
        return np.concatenate([part.numpy() for part in parts], axis=None)


class JaxModel(Model):
    """The loss is compiled, once for each size of batch."""

    def __init__(self, loss: Callable[..., Any], params: Any, data: Any) -> None:
        import jax

        super().__init__(loss, data)
        leaves = [np.asarray(leaf, float) for leaf in jax.tree.leaves(params)]
        if not leaves:
            raise InputError("params holds no array")
        self.x0 = joined(leaves)
        self.layout = Layout(tuple(leaf.shape for leaf in leaves), jax.tree.map(lambda leaf: 0, params))

    @cached_property
    def _working(self) -> tuple[Any, Any]:
        import jax

        def loss(x: Any, *data: Any) -> Any:
            return self.loss(jax.tree.unflatten(jax.tree.structure(self.layout.tree), self.layout.split(x)), *data)

        return jax.jit(loss), jax.jit(jax.grad(lambda *arguments: loss(*arguments).reshape(())))

    def _call(self, function: Any, x: Vector, data: list[Vector]) -> Vector:
        import jax

        with jax_doubles(jax):
            return np.asarray(function(x, *data))

    def loss_on(self, x: Vector, data: list[Vector]) -> Vector:
        return self._call(self._working[0], x, data)

    def gradient_on(self, x: Vector, data: list[Vector]) -> Vector:
        return self._call(self._working[1], x, data)
