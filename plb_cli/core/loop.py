"""Runs a compiled loop in short chunks, so that Ctrl-C, progress and the budget are handled in Python."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from plb_cli.core.objective import Vector
from plb_cli.core.recorder import DIVERGED_ABOVE, Recorder

CHUNK = 2**15
"""Steps whose random draws are made at once."""

Cost = Callable[[int], int]
"""From k to the oracle calls of a chunk's first k steps. Python integers: counts pass 1e100."""


class Steps(NamedTuple):
    """The steps of a chunk that a loop is asked to take."""

    errors: Vector
    """Receives the error after each step."""
    start: int
    stop: int
    target: float
    diverged: float = DIVERGED_ABOVE


class Loop(ABC):
    """One method on one chain, in chain units."""

    y: Vector
    """The current iterate."""

    @abstractmethod
    def plan(self, steps: int) -> Cost:
        """Make the random draws of the next chunk."""

    @abstractmethod
    def advance(self, steps: Steps) -> int:
        """Take the steps, and return the first one not taken.

        Returns early at the target, on divergence, or after some tens of milliseconds of work.
        """


def drive(loop: Loop, recorder: Recorder) -> None:
    """Run `loop` until `recorder` ends the run."""
    errors = np.empty(CHUNK)
    earlier_steps = 0
    while recorder.status is None:
        cost = loop.plan(CHUNK)
        spent = recorder.calls
        start = 0
        affordable = _steps_within(recorder.budget - spent, cost)
        at_bound = _steps_within(recorder.bound - spent, cost)
        while start < affordable and recorder.status is None:
            stop = loop.advance(Steps(errors=errors, start=start, stop=affordable, target=recorder.target))
            # Only these steps can change what the recorder holds: the highest, the last, the bound's, the traced.
            highest = start + 1 + int(np.argmax(errors[start:stop]))
            telling = {highest, stop, at_bound}
            traced = recorder.next_traced
            while traced <= earlier_steps + stop:
                telling.add(traced - earlier_steps)
                traced = recorder.traced_after(traced)
            for k in sorted(k for k in telling if start < k <= stop):
                recorder.observe(earlier_steps + k, spent + cost(k), float(errors[k - 1]))
            start = stop
        if affordable < CHUNK:
            recorder.status = recorder.status or "budget"
        earlier_steps += CHUNK


def _steps_within(calls: int, cost: Cost) -> int:
    return bisect_right(range(CHUNK + 1), calls, key=cost) - 1
