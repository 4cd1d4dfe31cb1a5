"""A PyTorch model in double precision. Samples are computed in the user's mode, and the loss in evaluation mode."""

import copy
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import torch

from plb_cli.core import Vector
from plb_cli.core.objective import joined
from plb_cli.errors import InputError
from plb_cli.user import global_state
from plb_cli.user.functions import torch_refusals
from plb_cli.user.functions.models import Model, require_scalar
from plb_cli.user.functions.replica import Replica, copy_of, layout_of, trained
from plb_cli.user.functions.starts import Maker
from plb_cli.user.global_state import TorchType

OTHER_WEIGHTS = (
    "the torch_method changes which weights are trained: it freezes, unfreezes, adds or replaces a parameter. All "
    "methods must train the same weights, so do that in the function that makes the model"
)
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
    """A run trains one copy of its seed's own module, the *trainee*, and the loss is measured on that."""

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
    is_changed_by_measuring = True
    """Whether `eval()`, or a pass in that mode, leaves a trace in the module. A throwaway copy is then measured."""
    draws_numbers = False

    is_with_a_torch_method = False
    """Whether a user's function has had the trainee, and may have given it hooks or other modes."""

    def __init__(self, model: Any, loss: Callable[..., Any], data: Any) -> None:
        super().__init__(loss, data)
        if callable(model) and not isinstance(model, torch.nn.Module):
            self.make = make = model
            self.maker = Maker(lambda rng: make())
            model = self.maker.first()
        torch_refusals.require_supported(model)
        self.name = type(model).__name__
        self.layout = layout_of(model)
        self.x0 = joined(each.double() for each in trained(model))
        self.pinned = _padding_rows(model)
        with self.examining():
            self._original = copy_of(model)
            self.given = None if self.maker else self._original
            """A worker gets this, or else `make`."""
            torch_refusals.require_untied(model, lambda module: self.loss_of(module, self._probed_rows()))
            self._require_trainable(trained(model))
            self._examine_modes()
            self._examine_measuring()
            self._examine_loss()
            resolution = max(torch.finfo(each.dtype).eps for each in trained(model))
            self.check(lambda: self._value_of_the_original(model), resolution)

    @cached_property
    def _original(self) -> Any:
        """The module on which the checks are made. It is never run."""
        return self.maker.first() if self.maker else self.given

    @cached_property
    def _trainee(self) -> Replica:
        return Replica(self._original)

    @property
    def trainee(self) -> Replica:
        """For a torch optimizer, which steps its parameters itself."""
        return self._trainee

    def for_run(self, rng: np.random.Generator) -> Self:
        fresh = copy.copy(self)
        if self.maker:
            fresh._original = self.maker(rng)
            torch_refusals.require_supported(fresh._original)
            self.require_layout(layout_of(fresh._original))
            fresh.x0 = fresh._trainee.vector.copy()
        return fresh

    def untrained_state(self) -> Vector:
        return self._trainee.untrained_state()

    def require_same_weights(self) -> None:
        """Refuse a `torch_method` that has changed which weights are trained."""
        if not self._trainee.trains_the_same_weights:
            raise InputError(OTHER_WEIGHTS)

    @contextmanager
    def _measured_at(self, x: Vector, on_a_copy: bool = False) -> Iterator[Replica]:
        """The trainee with these weights and in evaluation mode. Afterwards it is as it was."""
        if self.is_with_a_torch_method:
            self.require_same_weights()
        with self._trainee.at(x):
            replica = self._trainee.copy() if on_a_copy or self.is_changed_by_measuring else self._trainee
            with replica.evaluating():
                yield replica

    def loss_of(self, module: Any, rows: list[Vector] | None, with_graph: bool = True) -> Any:
        """The user's loss on some rows, or on all."""
        if rows is None:
            rows = [array.copy() for array in self.data] if self.edits_data else self.data
        with TorchType(torch, torch.float64), torch.set_grad_enabled(with_graph or self.needs_graph):
            return self.loss(module, *map(torch.from_numpy, rows))

    def value(self, x: Vector) -> float:
        count = self.row_count
        with self._measured_at(x) as replica:
            if count <= ROWS_AT_ONCE or not self.can_be_split:
                return self.loss_of(replica.module, None, with_graph=False).item()
            parts = []
            for start in range(0, count, ROWS_AT_ONCE):
                rows = [array[start : start + ROWS_AT_ONCE] for array in self.data]
                parts.append(len(rows[0]) / count * self.loss_of(replica.module, rows, with_graph=False).item())
        return sum(parts)

    def value_and_gradient_on(self, x: Vector, rows: list[Vector] | None) -> tuple[Any, Vector]:
        replica = self._trainee
        replica.vector[:] = x
        loss = self.loss_of(replica.module, rows)
        return loss.detach(), replica.gradient_of(loss)

    def measured_gradient_on(self, x: Vector, rows: list[Vector] | None) -> Vector:
        """A method's hooks on the weights would change this gradient, and a copy does not have them."""
        if not (self.why_biased or self.is_with_a_torch_method):
            return self.value_and_gradient_on(x, rows)[1]
        with self._measured_at(x, on_a_copy=self.is_with_a_torch_method) as replica:
            return replica.gradient_of(self.loss_of(replica.module, rows))

    def draw(self, rng: np.random.Generator, batch: int) -> Minibatch:
        rows = super().draw(rng, batch)
        generator_state = torch.get_rng_state() if self.draws_numbers else None
        return Minibatch(rows, generator_state)

    def value_and_gradient_for(self, x: Vector, draw: Minibatch) -> tuple[Any, Vector]:
        if draw.generator is not None:
            torch.set_rng_state(draw.generator)
        return super().value_and_gradient_for(x, draw.numbers)

    def backward(self, draw: Minibatch | None) -> Any:
        """A training loop's forward and backward pass on the trainee, for a minibatch or for all rows."""
        rows = None if draw is None else self.rows(draw.numbers, may_repeat=not self.why_biased)
        loss = self.loss_of(self._trainee.module, rows)
        loss.backward()
        return loss

    def hand_over(self, make: Callable[[], Any]) -> Any:
        """Call a function that makes optimizers for the trainee, and return those."""
        modes = [part.training for part in self._trainee.module.modules()]
        made = make()
        self.is_with_a_torch_method = True
        self.require_same_weights()
        if modes != [part.training for part in self._trainee.module.modules()]:
            self.why_biased = MODES_DIFFER
        return made

    def _probed_rows(self, count: int = PROBED_ROWS) -> list[Vector]:
        """New copies of some rows, spread evenly over the data."""
        if not self.data:
            return []
        return self.rows(np.linspace(0, self.row_count - 1, count).astype(int), may_repeat=False)

    def _require_trainable(self, originals: list[Any]) -> None:
        """A term that reads the user's own model would be a constant, since only a copy is trained."""
        loss = self.loss_of(copy_of(self._original), self._probed_rows())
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
            training = Replica(self._original)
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

    def _examine_measuring(self) -> None:
        """Train with and without a measurement in between. That is in training mode, which a method may set."""
        x = self.nearby(np.random.default_rng(0), 0.3)

        def trained_twice(is_measured: bool) -> Vector:
            replica = Replica(self._original)
            replica.vector[:] = x
            replica.module.train()
            with global_state.seeded(0, None):
                self.loss_of(replica.module, self._probed_rows())
                if is_measured:
                    with replica.at(x), replica.evaluating():
                        self.loss_of(replica.module, self._probed_rows())
                loss = self.loss_of(replica.module, self._probed_rows()).item()
            return np.array([loss, *replica.plain_numbers(), *replica.untrained_state()])

        with suppress(ValueError, RuntimeError):
            self.is_changed_by_measuring = not np.array_equal(trained_twice(True), trained_twice(False), equal_nan=True)

    def _examine_loss(self) -> None:
        """Find out which precautions the full loss can do without."""
        rows = [array.copy() for array in self.data]
        with self._measured_at(self.x0) as replica:
            with_graph = self.loss_of(replica.module, rows).item()
        self.edits_data = not all(np.array_equal(*pair, equal_nan=True) for pair in zip(rows, self.data, strict=True))
        self.needs_graph = False
        self.needs_graph = not self._gives_at_the_start(with_graph)
        self.can_be_split = not self.edits_data
        self.can_be_split &= self._gives_at_the_start(with_graph)

    def _gives_at_the_start(self, value: float) -> bool:
        try:
            with warnings.catch_warnings(action="ignore"):  # without a graph, a transformer takes a path that warns
                return _is_same(self.value(self.x0), value)
        except (ValueError, RuntimeError):
            return False

    def _runs_on(self, rows: list[Vector]) -> bool:
        try:
            self.loss_of(copy_of(self._original), rows)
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
