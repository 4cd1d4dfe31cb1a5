"""GD on the Yue–Fang–Lin chain, compiled, over a moving window.

A coordinate that a step left unchanged stays so until a neighbour moves, and those ahead of the front are exact zeros.
Skipping both is no approximation: the iterates equal those of `function.YFL` bit for bit, whatever the step size.
"""

from typing import NamedTuple

import numpy as np

from plb_cli.core import Loop, Steps, Vector
from plb_cli.core.loop import Cost
from plb_cli.families.jit import compiled, entry_point
from plb_cli.families.yfl.kernel import partial_derivative, untouched, value_terms

WORK = 50_000_000
"""Coordinate updates between two returns to Python."""


class Window(NamedTuple):
    """The state of GD."""

    padded: Vector
    moved: Vector
    """Room for the window's next values, or its terms of h."""
    bounds: Vector
    """The window's first coordinate, and the one after its last."""
    behind: Vector
    """One number: the terms of h to the left of the window."""


@compiled
def _step(window: Window, low: int, high: int, step: float) -> int:
    """Move the window's coordinates, and return how many at its left end stayed where they were."""
    padded = window.padded
    moved = window.moved
    before = padded[low - 1 : high - 1]
    here = padded[low:high]
    after = padded[low + 1 : high + 1]
    width = len(here)
    for i in range(width):
        moved[i] = here[i] - step * partial_derivative(before[i], here[i], after[i])
    still = 0
    while still < width - 1 and moved[still] == here[still]:
        still += 1
    for i in range(width):
        here[i] = moved[i]
    padded[-1] = padded[-2]
    return still


@entry_point
def _advance(window: Window, step: float, steps: Steps) -> int:
    padded = window.padded
    behind = window.behind
    length = len(padded) - 2
    low = window.bounds[0]
    high = window.bounds[1]
    k = steps.start
    work = 0
    while k < steps.stop and work < WORK:
        still = _step(window, low, high, step)
        if still > 1:
            behind[0] += value_terms(padded, low, low + still - 1, window.moved)
            low += still - 1
        elif still == 0 and low > 1:
            behind[0] -= value_terms(padded, low - 1, low, window.moved)
            low -= 1
        if high <= length and padded[high - 1] != 0:
            high += 1

        error = behind[0] + value_terms(padded, low, high, window.moved) + untouched(length + 1 - high)
        steps.errors[k] = error
        k = k + 1
        work = work + high - low
        if not steps.target < error < steps.diverged:
            break
    window.bounds[0] = low
    window.bounds[1] = high
    return k


class GD(Loop):
    """y ← y − step·∇h(y)."""

    def __init__(self, length: int, step: float) -> None:
        self.window = Window(
            padded=np.zeros(length + 2), moved=np.empty(length), bounds=np.array([1, 2]), behind=np.zeros(1)
        )
        self.window.padded[0] = 1
        self.y = self.window.padded[1:-1]
        self.step = float(step)

    def plan(self, steps: int) -> Cost:
        return lambda k: k

    def advance(self, steps: Steps) -> int:
        return _advance(self.window, self.step, steps)
