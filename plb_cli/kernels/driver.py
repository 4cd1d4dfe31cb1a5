"""Runs a compiled loop in short chunks, so that Ctrl-C, progress and the budget are handled in Python."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable

import numpy as np

from plb_cli.instances.base import Vector
from plb_cli.recorder import Recorder

CHUNK = 2**15
"""Steps whose random draws are made at once."""

Cost = Callable[[int], int]
"""From k to the oracle calls of a chunk's first k steps. Python integers: counts pass 1e100."""


class Loop(ABC):
    """One method on one chain, in chain units."""

    y: Vector
    """The current iterate."""

    @abstractmethod
    def plan(self, steps: int) -> Cost:
        """Make the random draws of the next chunk."""

    @abstractmethod
    def advance(self, errors: Vector, start: int, stop: int, target: float) -> int:
        """Take the chunk's steps from `start` on, write the error after each, and return the first step not taken.

        Returns before `stop` at the target, on divergence, or after some tens of milliseconds of work.
        """


def drive(loop: Loop, recorder: Recorder) -> None:
    """Run `loop` until `recorder` ends the run."""
    errors = np.empty(CHUNK)
    steps = 0
    while recorder.status is None:
        cost, spent, start = loop.plan(CHUNK), recorder.calls, 0
        affordable = _steps_within(recorder.budget - spent, cost)
        at_bound = _steps_within(int(recorder.bound) - spent, cost)
        while start < affordable and recorder.status is None:
            stop = loop.advance(errors, start, affordable, recorder.target)
            # Only these steps can change what the recorder holds: the highest, the last, the bound's, the traced.
            telling = {start + 1 + int(np.argmax(errors[start:stop])), stop, at_bound}
            traced = recorder.next_traced
            while traced <= steps + stop:
                telling.add(traced - steps)
                traced = recorder.traced_after(traced)
            for k in sorted(k for k in telling if start < k <= stop):
                recorder.observe(steps + k, spent + cost(k), float(errors[k - 1]))
            start = stop
        if affordable < CHUNK:
            recorder.status = recorder.status or "budget"
        steps += CHUNK


def _steps_within(calls: int, cost: Cost) -> int:
    return bisect_right(range(CHUNK + 1), calls, key=cost) - 1
