"""A PyTorch model in double precision. Samples are computed in the user's mode, and the loss in evaluation mode."""

import copy
import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from plb_cli.core import Layout, Vector
from plb_cli.core.objective import joined
from plb_cli.errors import InputError
from plb_cli.user import global_state
from plb_cli.user.functions.models import Model, require_scalar
from plb_cli.user.functions.replica import Replica, copy_of, trained
from plb_cli.user.functions.starts import Maker
from plb_cli.user.global_state import TorchType

MODES_DIFFER = "the model's training and evaluation modes differ, as with dropout or batch normalisation"
EDITS_WEIGHTS = "a forward pass changes the model's weights, as an embedding's max_norm does"

PROBED_ROWS = 64
"""The rows on which the two modes are compared."""

ROWS_AT_ONCE = 1024
"""The full loss is computed in parts of so many rows, which stay in the processor's cache."""

SAME_LOSS = 1e-9


class Minibatch(NamedTuple):
    """All that is random in one draw."""

    numbers: Vector
    generator: Any
    """The state of torch's generator, if the model draws from it. Points that share a draw share their dropout."""


class TorchModel(Model):
    """Each run trains a copy of its own, so buffers start afresh."""

    advice = (
        "The loss gets a copy of the model in double precision as its first argument, and the data in doubles. So use "
        "that argument, call .double() on other tensors and loss modules, and leave out .float()."
    )

    library = "torch"

    # Until the loss has been examined, these take the safe side.
    is_plain = False
    edits_data = True
    needs_graph = True
    """Whether the loss itself differentiates the model, so that even its value needs autograd."""
    can_be_split = False
    """Whether the loss on all rows is the mean of the losses on parts of them."""
    draws_numbers = False

    def __init__(self, model: Any, loss: Callable[..., Any], data: Any) -> None:
        super().__init__(loss, data)
        if callable(model) and not isinstance(model, torch.nn.Module):
            self.make = make = model
            self.maker = Maker(lambda rng: make())
            model = self.maker.first()
        _require_supported(model)
        self.model = copy_of(model)
        self.x0 = self.weights_of(model)
        self.layout = Layout(tuple(tuple(each.shape) for each in trained(model)))
        self.pinned = _padding_rows(model)
        with self.examining():
            self._require_trainable(trained(model))
            self._examine_modes()
            self._examine_loss()
            resolution = max(torch.finfo(each.dtype).eps for each in trained(model))
            self.check(lambda: self._value_of_the_original(model), resolution)

    def weights_of(self, made: Any) -> Vector:
        return joined(each.double() for each in trained(made))

    def for_run(self) -> Self:
        fresh = copy.copy(self)
        if self.is_plain:
            fresh._judge = self._judge
        return fresh

    @cached_property
    def _trainee(self) -> Replica:
        """The copy that training steps go through."""
        return Replica(self.model, self.layout)

    @cached_property
    def _judge(self) -> Replica:
        """The copy on which a plain model is measured."""
        return Replica(self.model, self.layout)

    @property
    def trainee(self) -> Replica:
        """For a torch optimizer, which steps its parameters itself."""
        return self._trainee

    def _in_evaluation_mode(self, x: Vector) -> Replica:
        """A copy with these weights and the run's present buffers. `eval()` may change it for good, as in LoRA."""
        replica = self._judge if self.is_plain else self._trainee.copy()
        replica.vector[:] = x
        if not self.is_plain:
            replica.module.eval()
        return replica

    def loss_of(self, module: Any, rows: list[Vector] | None, with_graph: bool = True) -> Any:
        """The user's loss on some rows, or on all."""
        if rows is None:
            rows = [array.copy() for array in self.data] if self.edits_data else self.data
        with TorchType(torch, torch.float64), torch.set_grad_enabled(with_graph or self.needs_graph):
            return self.loss(module, *map(torch.from_numpy, rows))

    def value(self, x: Vector) -> float:
        module = self._in_evaluation_mode(x).module
        count = self.row_count
        if count <= ROWS_AT_ONCE or not self.can_be_split:
            return self.loss_of(module, None, with_graph=False).item()
        parts = []
        for start in range(0, count, ROWS_AT_ONCE):
            rows = [array[start : start + ROWS_AT_ONCE] for array in self.data]
            parts.append(len(rows[0]) / count * self.loss_of(module, rows, with_graph=False).item())
        return sum(parts)

    def gradient_on(self, x: Vector, rows: list[Vector] | None) -> Vector:
        replica = self._trainee
        replica.vector[:] = x
        return replica.gradient_of(self.loss_of(replica.module, rows))

    def measured_gradient_on(self, x: Vector, rows: list[Vector] | None) -> Vector:
        if not self.why_biased:
            return self.gradient_on(x, rows)
        replica = self._in_evaluation_mode(x)
        return replica.gradient_of(self.loss_of(replica.module, rows))

    def draw(self, rng: np.random.Generator, batch: int) -> Minibatch:
        rows = super().draw(rng, batch)
        generator_state = torch.get_rng_state() if self.draws_numbers else None
        return Minibatch(rows, generator_state)

    def gradient_for(self, x: Vector, draw: Minibatch) -> Vector:
        if draw.generator is not None:
            torch.set_rng_state(draw.generator)
        return super().gradient_for(x, draw.numbers)

    def backward(self, draw: Minibatch | None) -> Any:
        """A training loop's forward and backward pass on the trainee, for a minibatch or for all rows."""
        rows = None if draw is None else self.rows(draw.numbers, may_repeat=not self.why_biased)
        loss = self.loss_of(self._trainee.module, rows)
        loss.backward()
        return loss

    def _probed_rows(self, count: int = PROBED_ROWS) -> list[Vector]:
        """New copies of some rows, spread evenly over the data."""
        if not self.data:
            return []
        return self.rows(np.linspace(0, self.row_count - 1, count).astype(int), may_repeat=False)

    def _require_trainable(self, originals: list[Any]) -> None:
        """A term that reads the user's own model would be a constant, since only a copy is trained."""
        loss = self.loss_of(copy_of(self.model), self._probed_rows())
        require_scalar(loss)
        if not getattr(loss, "requires_grad", False):
            raise InputError(
                "the loss does not depend on the model's weights; leave out .detach(), .item() and no_grad"
            )
        if any(gradient is not None for gradient in torch.autograd.grad(loss, originals, allow_unused=True)):
            raise InputError(
                "the loss reads the weights of the original model, which stay as they are. Use the model that the loss "
                "gets as its first argument, or .detach() the weights if they are meant to be constant"
            )

    def _examine_modes(self) -> None:
        """Watch a training pass and an evaluation at the start, nearby, and far out where limits on weights act."""
        rng = np.random.default_rng(0)
        are_alike = True
        eval_keeps_state = True
        for x in (self.x0, self.nearby(rng, 0.3), self.nearby(rng, 30)):
            training = Replica(self.model, self.layout)
            training.vector[:] = x
            state = training.untrained_state()
            evaluating = training.copy()
            evaluating.module.eval()
            eval_keeps_state &= _has_state(evaluating, x, state)

            with global_state.seeded(0, None) as has_drawn:
                losses = [self.loss_of(each.module, self._probed_rows()).item() for each in (training, training)]
                self.draws_numbers |= has_drawn()
            measured = self.loss_of(evaluating.module, self._probed_rows()).item()
            self.edits_weights |= not np.array_equal(training.vector, x)
            are_alike &= _has_state(training, x, state) and all(_is_same(loss, measured) for loss in losses)

        if self.edits_weights:
            self.why_biased = EDITS_WEIGHTS
        elif self.draws_numbers or not are_alike:
            self.why_biased = MODES_DIFFER
        self.is_plain = eval_keeps_state and not self.why_biased
        if self.why_biased and self.data and not self._runs_on(self._probed_rows(1)):
            self.least_batch = 2

    def _examine_loss(self) -> None:
        """Find out which precautions the full loss can do without."""
        module = self._in_evaluation_mode(self.x0).module
        rows = [array.copy() for array in self.data]
        with_graph = self.loss_of(module, rows).item()
        self.edits_data = not all(np.array_equal(*pair, equal_nan=True) for pair in zip(rows, self.data, strict=True))
        self.needs_graph = False
        self.needs_graph = not self._gives_at_the_start(with_graph)
        self.can_be_split = not self.edits_data
        self.can_be_split &= self._gives_at_the_start(with_graph)

    def _gives_at_the_start(self, value: float) -> bool:
        try:
            return _is_same(self.value(self.x0), value)
        except (ValueError, RuntimeError):
            return False

    def _runs_on(self, rows: list[Vector]) -> bool:
        try:
            self.loss_of(copy_of(self.model), rows)
        except (ValueError, RuntimeError):
            return False
        return True

    def _value_of_the_original(self, model: Any) -> float:
        """The loss at the start, with the data in the precision of the user's weights."""
        kind = trained(model)[0].dtype
        tensors = [torch.tensor(array, dtype=kind if array.dtype == float else None) for array in self.data]
        with torch.set_grad_enabled(self.needs_graph):
            return self.loss(copy_of(model, in_doubles=False).eval(), *tensors).item()


def _is_same(one: float, other: float) -> bool:
    """Far from the start a loss may be no number, which tells nothing."""
    return not (math.isfinite(one) and math.isfinite(other)) or math.isclose(one, other, rel_tol=SAME_LOSS)


def _has_state(replica: Replica, x: Vector, untrained: Vector) -> bool:
    return np.array_equal(replica.vector, x) and np.array_equal(replica.untrained_state(), untrained, equal_nan=True)


def _require_supported(model: Any) -> None:
    if not isinstance(model, torch.nn.Module):
        raise InputError(f"the model must be a torch.nn.Module, not a {type(model).__name__}")
    for tensor in (*model.parameters(), *model.buffers()):
        if tensor.device.type != "cpu":
            raise InputError(f"the model must be on the CPU, but it is on {tensor.device}; pass model.cpu()")
        if torch.nn.parameter.is_lazy(tensor):
            raise InputError("the model has lazy layers, whose shapes are not set yet; call it once on the data first")
        if tensor.is_complex():
            raise InputError("the model's weights must be real; keep their real and imaginary parts apart")
    if not trained(model):
        raise InputError("the model has no parameter that requires a gradient")


def _padding_rows(model: Any) -> Vector | None:
    """Marks the weights in the rows that embeddings use for padding."""
    embeddings = [part for part in model.modules() if isinstance(part, torch.nn.Embedding | torch.nn.EmbeddingBag)]
    marks = []
    for parameter in trained(model):
        mark = np.zeros(parameter.shape, bool)
        for embedding in embeddings:
            if embedding.weight is parameter and embedding.padding_idx is not None:
                mark[embedding.padding_idx] = True
        marks.append(mark)
    whole = joined(marks)
    return whole if whole.any() else None
