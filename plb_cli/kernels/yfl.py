"""GD on the Yue–Fang–Lin chain, over a moving window.

A coordinate that a step left unchanged stays so until a neighbour moves, and those ahead of the front are exact zeros.
Skipping both is no approximation: the iterates equal those of `instances.yfl` bit for bit, whatever the step size.
"""

import numpy as np

from plb_cli.instances.base import Vector
from plb_cli.kernels.driver import Cost, Loop
from plb_cli.kernels.jit import compiled
from plb_cli.recorder import DIVERGED_ABOVE

WORK = 50_000_000
"""Coordinate updates between two returns to Python."""


@compiled(fastmath={"reassoc", "contract"})
def _value(padded: Vector, low: int, high: int) -> float:
    """The terms of h that belong to coordinates low to high − 1: the link from the left, and v."""
    before, here = padded[low - 1 : high - 1], padded[low:high]
    total = 0.0
    for i in range(len(here)):
        y = here[i]
        bump = max(1 - 32 * abs(y), 0.0)
        area = bump * bump / 64 if y >= 0 else 1 / 32 - bump * bump / 64
        total += ((y - before[i]) ** 2 + (1 - y) ** 2) / 2 - area
    return total


@compiled()
def _advance(
    padded: Vector,
    moved: Vector,
    window: Vector,
    behind: Vector,
    step: float,
    errors: Vector,
    start: int,
    stop: int,
    target: float,
    diverged: float,
) -> int:
    """`padded` is y between its ghosts y_0 = 1 and y_(N+1) = y_N; `behind` is the value left of the window."""
    length = len(padded) - 2
    low, high = window[0], window[1]
    k, work = start, 0
    while k < stop and work < WORK:
        before, here, after = padded[low - 1 : high - 1], padded[low:high], padded[low + 1 : high + 1]
        width = len(here)
        for i in range(width):
            y = here[i]
            moved[i] = y - step * (((y - before[i]) - (after[i] - y)) - (min(32 * abs(y), 1.0) - y))
        first = 0
        while first < width - 1 and moved[first] == here[first]:
            first += 1
        for i in range(width):
            here[i] = moved[i]
        padded[length + 1] = padded[length]

        if first > 1:
            behind[0] += _value(padded, low, low + first - 1)
            low += first - 1
        elif first == 0 and low > 1:
            behind[0] -= _value(padded, low - 1, low)
            low -= 1
        if high <= length and padded[high - 1] != 0:
            high += 1

        error = behind[0] + _value(padded, low, high) + 31 / 64 * (length + 1 - high)
        errors[k] = error
        k, work = k + 1, work + width
        if not target < error < diverged:
            break
    window[0], window[1] = low, high
    return k


class GD(Loop):
    """y ← y − step·∇h(y)."""

    def __init__(self, length: int, step: float) -> None:
        self.padded, self.moved, self.step = np.zeros(length + 2), np.empty(length), step
        self.padded[0], self.y = 1, self.padded[1:-1]
        self.window, self.behind = np.array([1, 2]), np.zeros(1)

    def plan(self, steps: int) -> Cost:
        return lambda k: k

    def advance(self, errors: Vector, start: int, stop: int, target: float) -> int:
        state = self.padded, self.moved, self.window, self.behind
        return _advance(*state, self.step, errors, start, stop, target, DIVERGED_ABOVE)
