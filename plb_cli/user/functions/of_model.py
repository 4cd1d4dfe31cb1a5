"""The objective of a model. Its code is ours and has been checked, so a sample needs no copies and no replay."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from plb_cli.core import Evaluator, Vector
from plb_cli.user.functions.given import Given
from plb_cli.user.functions.models import Model


@dataclass(frozen=True)
class OfModel(Given):
    """Each run has a model of its own."""

    model: Model = field(kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "rows", self.model.row_count)

    @staticmethod
    def functions_of(model: Model) -> dict[str, Any]:
        """What `Given` calls."""
        return {"value": model.value, "gradient": model.gradient, "sample": model.gradient_for}

    def in_library(self, library: str) -> Self | None:
        return self if self.model.library == library else None

    def fresh(self, rng: np.random.Generator) -> Self:
        model = self.model.for_run()
        return replace(super().fresh(rng), model=model, functions=self.functions_of(model))

    def draw(self, rng: np.random.Generator, batch: int) -> Any:
        return self.model.draw(rng, batch) if self.is_sampled else None

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        if not self.is_sampled:
            return self.gradient(y)
        with self.calling("sample", y):
            gradient = self.model.gradient_for(y, draw)
        if math.isnan(gradient.sum()):
            return self.without_nan("sample", y, gradient)
        return gradient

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
