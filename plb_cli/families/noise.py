"""Gaussian noise on the gradient of any objective."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from plb_cli.core import Layout, Objective, Vector


@dataclass(frozen=True)
class Gaussian(Objective):
    """The inner objective, whose oracle adds independent normal noise to each coordinate."""

    inner: Objective
    deviation: float
    """The standard deviation of one coordinate of one sample, in chain units."""
    random = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "length", self.inner.length)
        object.__setattr__(self, "measures", self.inner.measures)
        object.__setattr__(self, "draws_start", self.inner.draws_start)
        object.__setattr__(self, "draws_function", self.inner.draws_function)

    @property
    def minimum(self) -> float:
        return self.inner.minimum

    @property
    def layout(self) -> Layout:
        return self.inner.layout

    @property
    def start(self) -> Vector:
        return self.inner.start

    def in_library(self, library: str) -> Any:
        return self.inner.in_library(library)

    def value(self, y: Vector) -> float:
        return self.inner.value(y)

    def gradient(self, y: Vector) -> Vector:
        return self.inner.gradient(y)

    def error(self, y: Vector) -> float:
        return self.inner.error(y)

    def errors(self, y: Vector) -> Vector:
        return self.inner.errors(y)

    def fresh(self, rng: np.random.Generator) -> Self:
        return replace(self, inner=self.inner.fresh(rng))

    def copies(self, count: int) -> Objective | None:
        inner = self.inner.copies(count) if type(self) is Gaussian else None
        return inner and replace(self, inner=inner)

    def draw(self, rng: np.random.Generator, batch: int) -> Any:
        return self.deviation / math.sqrt(batch) * rng.standard_normal(self.length)

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        return self.gradient(y) - draw
