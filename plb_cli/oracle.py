"""The counting oracle: all that a method sees of an instance."""

import math
import operator
from collections.abc import Iterable
from functools import cached_property
from types import TracebackType
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from plb_cli.errors import InputError, require_count
from plb_cli.instances.arjevani import Active
from plb_cli.instances.base import Instance, Vector
from plb_cli.recorder import Outcome, Recorder
from plb_cli.theory import Problem

NOT_ZERO_RESPECTING = (
    "The method queried a coordinate that no answer had revealed, so it is not zero-respecting and the unrotated "
    "chain's lower bound does not cover it. Use --rotate to hide the coordinates from it."
)
RANDOMISED = "The method used oracle.rng, and the resisting oracle's bound covers deterministic methods only."
SINGLE_RUN = "This bound is on the mean error over many runs, not on when one run first reaches eps."


class RunEnded(BaseException):
    """Unwinds a method whose run is over. Not an Exception, so that `except Exception` in a method lets it pass."""


class Oracle:
    """Answers a method's queries, counts them, measures each queried point, and ends the run.

    Use it in a `with` block: the block is left as soon as the error is at most ε, the budget is spent, or the run
    diverges. Every array that goes in or out is a copy, so a method may change it freely.
    """

    def __init__(self, instance: Instance, budget: int, seed: int = 0, *, recorder: Recorder | None = None) -> None:
        self._recorder = recorder or Recorder(instance.for_seed(seed), require_count("budget", budget))
        self._instance, self._chain, self._seed = self._recorder.instance, self._recorder.instance.chain, seed
        if recorder is None and instance.covers == "all methods":
            self._recorder.withhold_bound(SINGLE_RUN)
        self._noise = instance.stream(seed, "oracle")
        self._points = 0
        # Answers on a zero-chain reveal coordinates in order, so one index holds the union of their supports.
        watched = instance.lower_bound is not None and instance.covers == "zero-respecting methods"
        self._revealed = 0 if watched else self._chain.dimension

    @property
    def problem(self) -> Problem:
        """α, ε, L, τ, Δ₀ and σ²."""
        return self._instance.problem

    @property
    def x0(self) -> Vector:
        """The starting point."""
        return self._instance.x0

    @cached_property
    def rng(self) -> np.random.Generator:
        """The method's own random numbers, apart from the oracle's."""
        if self._instance.covers == "deterministic methods":
            self._recorder.withhold_bound(RANDOMISED)
        return self._instance.stream(self._seed, "method")

    @property
    def calls(self) -> int:
        """The calls answered so far."""
        return self._recorder.spent

    @cached_property
    def samples(self) -> int:
        """How many samples `index` chooses from. Only arjevani-active has any."""
        return self._chain.base**self._chain.length if isinstance(self._chain, Active) else 0

    @property
    def outcome(self) -> Outcome:
        """How the run went."""
        return self._recorder.outcome()

    def gradient(self, x: ArrayLike, batch: int = 1, *, index: int | None = None) -> Vector:
        """The mean of `batch` gradient samples at x, for `batch` calls."""
        return self.gradients([x], batch, index=index)[0]

    def gradients(self, points: Iterable[ArrayLike], batch: int = 1, *, index: int | None = None) -> list[Vector]:
        """Gradient samples at several points on one shared draw, for `batch` calls a point."""
        if not (1 <= batch < 1e300 and batch == int(batch)):
            raise ValueError(f"batch must be a whole number of at least 1, not {batch}")
        points = list(points)
        if self._instance.exact and len(points) > 1:  # there is no draw to share, so each point is a query of its own
            return [self.gradient(x, batch, index=index) for x in points]
        ys = [self._visit(x) for x in points]
        self._pay(int(batch) * len(ys))
        draw = self._chain.draw(self._noise, int(batch)) if index is None else self._sample(index)
        return [self._answer(self._chain.noisy_gradient(y, draw)) for y in ys]

    def value_and_gradient(self, x: ArrayLike) -> tuple[float, Vector]:
        """f(x) and ∇f(x), for one call. Exact instances only."""
        if not self._instance.exact:
            raise InputError(
                f"the method asks for function values, but the noisy oracle of {self._instance.name} gives gradient "
                "samples only (Definition 2.7); use oracle.gradient, or sigma2 = 0"
            )
        y = self._visit(x)
        self._pay(1)
        measured = self._chain.measures == "gap"
        value = self._recorder.error + self._chain.minimum if measured else float(self._chain.value(y))
        return self._instance.scale * value, self._answer(self._chain.gradient(y))

    def submit(self, x: ArrayLike) -> None:
        """End the run with x as the method's answer. It is measured for free."""
        self._visit(x)
        self._recorder.status = "stopped"
        raise RunEnded

    def __enter__(self) -> Self:
        self._quiet = np.errstate(over="ignore", invalid="ignore")  # an overflow is reported as a status
        self._quiet.__enter__()
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> bool:
        self._quiet.__exit__(None, None, None)
        return isinstance(error, RunEnded)

    def _visit(self, x: ArrayLike) -> Vector:
        if self._recorder.status:
            raise RunEnded
        y = self._instance.to_chain(x)
        if not math.isfinite(y.sum()):  # the error need not show it: a gradient norm can be 0 at infinity
            self._recorder.observe(self._points, self.calls, math.nan)
            raise RunEnded
        self._chain.meet(y)
        if (y[self._revealed :] != 0).any():
            self._revealed = len(y)
            self._recorder.withhold_bound(NOT_ZERO_RESPECTING)
        self._recorder.observe(self._points, self.calls, float(self._chain.error_within(y, self._revealed)))
        self._points += 1
        if self._recorder.status:
            raise RunEnded
        return y

    def _pay(self, calls: int) -> None:
        if self.calls + calls > self._recorder.budget:
            self._recorder.status = "budget"
            raise RunEnded
        self._recorder.spent += calls

    def _sample(self, index: int) -> Vector:
        if not isinstance(self._chain, Active):
            raise InputError(f"the method picks a sample by index, which {self._instance.name} does not allow")
        if not 0 <= operator.index(index) < self.samples:
            raise ValueError("index must lie in range(oracle.samples)")
        return self._chain.sample(int(index))

    def _answer(self, gradient: Vector) -> Vector:
        if self._revealed < len(gradient) and gradient[self._revealed] != 0:
            self._revealed += 1
        gradient *= self._instance.gradient_unit
        return gradient
