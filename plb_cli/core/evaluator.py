"""The arithmetic behind a query: the error at a point, and the oracle's answer there."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plb_cli.core.instance import Instance
from plb_cli.core.objective import Vector, prog
from plb_cli.core.recorder import DIVERGED_ABOVE


class Evaluator:
    """Answers the queries of one run from the objective's NumPy definition. It counts nothing."""

    def __init__(self, instance: Instance, seed: int) -> None:
        self.instance = instance
        self.objective = instance.objective
        self.draw: Callable[[int], Any] = partial(self.objective.draw, instance.stream(seed, "oracle"))
        """From a batch size to the next minibatch's randomness."""
        self.chains = self.objective.chains
        self.fronts = np.zeros(len(self.chains), np.int64)
        """How many coordinates of each chain the answers have revealed."""
        self.watching = True
        self.strayed = False
        """Whether a query has used a coordinate that no answer had revealed."""
        if instance.lower_bound is None or instance.covers != "zero-respecting methods":
            self._stop_watching()

    def query(self, x: ArrayLike, draw: Any) -> tuple[float, Vector]:
        """The error at x in chain units, and the answer for a draw in the user's units."""
        with np.errstate(all="ignore"):  # an overflow is reported as a status
            error, y = self._visit(x)
            if not error < DIVERGED_ABOVE:
                return error, y
            answer = self.objective.noisy_gradient(y, draw)
            if self.watching:
                self.fronts[:] = np.maximum(self.fronts, [prog(answer[chain], 0) for chain in self.chains])
            return error, answer * self.instance.gradient_unit

    def error(self, x: ArrayLike) -> float:
        """The error at x in chain units. It reveals nothing."""
        with np.errstate(all="ignore"):
            return self._visit(x)[0]

    def reported_error(self, x: ArrayLike) -> float:
        """The same for a point that is no query. A resisting oracle does not adapt to it, as nothing is answered."""
        if self.instance.covers != "deterministic methods":
            return self.error(x)
        with np.errstate(all="ignore"):
            y = self.instance.to_chain(x)
            if math.isfinite(y.sum()):
                return float(self.objective.error(y))
            return math.nan

    def answer(self, x: Vector, draw: Any) -> Vector:
        """The answer alone at a finite point, where errors are measured only now and then. x stays as it is."""
        with np.errstate(all="ignore"):
            return self.objective.noisy_gradient(x / self.instance.radius, draw) * self.instance.gradient_unit

    def value(self, x: ArrayLike, error: float) -> float:
        """f(x), at the point whose error was just measured."""
        if self.objective.measures != "gradient norm":
            return self.instance.scale * (error + self.objective.minimum)
        with np.errstate(all="ignore"):
            return self.instance.value(x)

    def _visit(self, x: ArrayLike) -> tuple[float, Vector]:
        y = self.instance.to_chain(x)
        if not math.isfinite(y.sum()):  # the error need not show it: a gradient norm can be 0 at infinity
            return math.nan, y
        self.objective.meet(y)
        if self.watching and any(y[chain][front:].any() for chain, front in zip(self.chains, self.fronts, strict=True)):
            self.strayed = True
            self._stop_watching()
        return float(self.objective.error(y)), y

    def _stop_watching(self) -> None:
        self.watching = False
        self.fronts[:] = [chain.stop - chain.start for chain in self.chains]
