"""The draws and costs of a compiled run of SGD, PAGE or SPIDER. Each chain's kernel takes the steps."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from plb_cli.core import Loop, Run, Vector, sampling
from plb_cli.core.loop import Cost
from plb_cli.methods import recursive

WORK = 3_000_000
"""Coordinate updates between two returns to Python."""


class Draws(NamedTuple):
    """What is random in each step of a chunk."""

    weights: Vector
    """The minibatch mean of z/q."""
    refresh: Vector
    """Whether the gradient estimate is made afresh, and not updated by a difference."""


class SampledLoop(Loop):
    """y ← y − step·v. It makes the very draws that the oracle and the method's Python function would make."""

    draws: Draws

    def __init__(self, run: Run) -> None:
        instance = run.instance
        seed = run.seed or 0
        self.function = run.method.function
        self.arguments = run.arguments
        self.q = instance.q or 1
        self.step = float(run.arguments["step"] / instance.step_unit)
        self.noise = instance.stream(seed, "oracle")
        self.coins = instance.stream(seed, "method")
        self.planned = 0

    def plan(self, steps: int) -> Cost:
        numbers = np.arange(self.planned, self.planned + steps)
        self.planned += steps
        batch = self.arguments["batch"]
        if self.function in (recursive.page, recursive.spider):
            return self._plan_recursive(numbers, batch)
        if callable(batch):
            batches = batch(numbers + 1)
            self.draws = Draws(sampling.varying_weights(self.noise, batches, self.q), np.ones(steps, bool))
            return [0, *accumulate(map(int, batches.tolist()))].__getitem__
        self.draws = Draws(sampling.reveal_weights(self.noise, batch, self.q, steps), np.ones(steps, bool))
        return lambda k: k * batch

    def _plan_recursive(self, numbers: Vector, large: int) -> Cost:
        small = self.arguments.get("small_batch") or recursive.root_batch(large)
        refresh = numbers == 0
        later = numbers > 0
        if self.function is recursive.page:
            refresh[later] = self.coins.random(later.sum()) < recursive.refresh_probability(large, small)
        else:
            refresh = numbers % min(recursive.refresh_period(large, small), 2**62) == 0
        batches = np.where(refresh, float(large), float(small))
        self.draws = Draws(sampling.varying_weights(self.noise, batches, self.q), refresh)
        refreshes = np.concatenate([[0], np.cumsum(refresh)])
        return lambda k: large * int(refreshes[k]) + 2 * small * (k - int(refreshes[k]))
