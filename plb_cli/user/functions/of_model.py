"""The objective of a model. Its code is ours and has been checked, so a sample needs no copies and no replay."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from plb_cli.core import Evaluator, Layout, Vector
from plb_cli.user.functions.given import BelowMinimum, Given
from plb_cli.user.functions.models import Model


@dataclass(frozen=True)
class OfModel(Given):
    """Each run has a model of its own."""

    model: Model = field(kw_only=True)
    state_at_the_search: Vector | None = None
    """If its minimum was found, the buffers and frozen weights for which that was."""

    def __post_init__(self) -> None:
        super().__post_init__()
        model = self.model
        object.__setattr__(self, "rows", model.row_count)
        object.__setattr__(self, "has_minibatch_values", self.is_sampled)
        object.__setattr__(self, "draws_start", model.maker is not None)
        object.__setattr__(self, "draws_function", model.differs_between_seeds)
        object.__setattr__(self, "random", self.is_sampled or self.draws_start)

    @staticmethod
    def functions_of(model: Model) -> dict[str, Any]:
        """What `Given` calls."""
        return {"value": model.value, "gradient": model.gradient}

    @property
    def layout(self) -> Layout:
        return self.model.layout

    def in_library(self, library: str) -> Self | None:
        return self if self.model.library == library else None

    def fresh(self, rng: np.random.Generator) -> Self:
        model = self.model.for_run(rng)
        return replace(self, x0=model.x0, model=model, functions=self.functions_of(model))

    def with_found_minimum(self, least: float) -> Self:
        return replace(super().with_found_minimum(least), state_at_the_search=self.model.untrained_state())

    def value(self, y: Vector) -> float:
        state = self.state_at_the_search
        if state is not None and len(state) and not np.array_equal(state, self.model.untrained_state()):
            message = f"A run has changed the buffers of {self.name}, so the minimum that was found no longer holds."
            raise BelowMinimum(message, self.name, self.source)
        return super().value(y)

    def draw(self, rng: np.random.Generator, batch: int) -> Any:
        return self.model.draw(rng, batch) if self.is_sampled else None

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        return self.on_a_minibatch(y, draw)[1] if self.is_sampled else self.gradient(y)

    def on_a_minibatch(self, y: Vector, draw: Any) -> tuple[Any, Vector]:
        with self.calling("sample", y):
            loss, gradient = self.model.value_and_gradient_for(y, draw)
        if math.isnan(gradient.sum()):
            return loss, self.without_nan("sample", y, gradient)
        return loss, gradient

    def backward(self, y: Vector, draw: Any) -> Any:
        """The loss of a torch model's trainee, whose weights are y, with its gradients left in the parameters."""
        with self.calling("sample", y):
            return self.model.backward(draw)  # type: ignore[attr-defined]

    def with_weights_pinned(self) -> Self:
        pinned = self.model.pinned
        if pinned is None:
            return self
        value = self.functions["value"]
        gradient = self.functions["gradient"]
        functions = {
            "value": lambda x: value(np.where(pinned, self.x0, x)),
            "gradient": lambda x: gradient(np.where(pinned, self.x0, x)),
        }
        return replace(self, functions=functions)


class ModelEvaluator(Evaluator):
    """A model's units are the user's, and it copies each point itself."""

    def answer(self, x: Vector, draw: Any) -> Vector:
        with np.errstate(all="ignore"):
            return self.objective.noisy_gradient(x, draw)
