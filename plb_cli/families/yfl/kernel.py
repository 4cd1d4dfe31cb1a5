"""The compiled forms of the Yue–Fang–Lin chain: GD over a moving window, and the fast oracle.

A coordinate that a step left unchanged stays so until a neighbour moves, and those ahead of the front are exact zeros.
Skipping both is no approximation: the iterates equal those of `function.YFL` bit for bit, whatever the step size.

A *padded* point is y with an extra coordinate at each end, y_0 = 1 and y_(N+1) = y_N.
"""

import math
from typing import NamedTuple

import numpy as np

from plb_cli.core.instance import Instance
from plb_cli.core.loop import Cost, Loop, Steps
from plb_cli.core.objective import Vector
from plb_cli.families import fast
from plb_cli.families.jit import compiled, entry_point

WORK = 50_000_000
"""Coordinate updates between two returns to Python."""


@compiled
def _value(padded: Vector, low: int, high: int, room: Vector) -> float:
    """The terms of h that belong to coordinates low to high − 1: the link from the left, and v. Overwrites `room`."""
    before, here = padded[low - 1 : high - 1], padded[low:high]
    for i in range(len(here)):
        y = here[i]
        bump = max(1 - 32 * abs(y), 0.0)
        area = bump * bump / 64 if y >= 0 else 1 / 32 - bump * bump / 64
        room[i] = ((y - before[i]) ** 2 + (1 - y) ** 2) / 2 - area
    return fast.total(room[: len(here)], squared=False)


@compiled
def _untouched(count: int) -> float:
    """What coordinates at zero add to h (Lemma C.4(2))."""
    return 31 / 64 * count


@compiled
def _partial(before: float, y: float, after: float) -> float:
    """One coordinate of ∇h, from that coordinate and its neighbours."""
    return ((y - before) - (after - y)) - (min(32 * abs(y), 1.0) - y)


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
    padded, moved = window.padded, window.moved
    before, here, after = padded[low - 1 : high - 1], padded[low:high], padded[low + 1 : high + 1]
    width = len(here)
    for i in range(width):
        moved[i] = here[i] - step * _partial(before[i], here[i], after[i])
    still = 0
    while still < width - 1 and moved[still] == here[still]:
        still += 1
    for i in range(width):
        here[i] = moved[i]
    padded[-1] = padded[-2]
    return still


@entry_point
def _advance(window: Window, step: float, steps: Steps) -> int:
    padded, behind = window.padded, window.behind
    length = len(padded) - 2
    low, high = window.bounds[0], window.bounds[1]
    k, work = steps.start, 0
    while k < steps.stop and work < WORK:
        still = _step(window, low, high, step)
        if still > 1:
            behind[0] += _value(padded, low, low + still - 1, window.moved)
            low += still - 1
        elif still == 0 and low > 1:
            behind[0] -= _value(padded, low - 1, low, window.moved)
            low -= 1
        if high <= length and padded[high - 1] != 0:
            high += 1

        error = behind[0] + _value(padded, low, high, window.moved) + _untouched(length + 1 - high)
        steps.errors[k] = error
        k, work = k + 1, work + high - low
        if not steps.target < error < steps.diverged:
            break
    window.bounds[0], window.bounds[1] = low, high
    return k


class GD(Loop):
    """y ← y − step·∇h(y)."""

    def __init__(self, length: int, step: float) -> None:
        self.window = Window(np.zeros(length + 2), np.empty(length), np.array([1, 2]), np.zeros(1))
        self.window.padded[0] = 1
        self.y, self.step = self.window.padded[1:-1], float(step)

    def plan(self, steps: int) -> Cost:
        return lambda k: k

    def advance(self, steps: Steps) -> int:
        return _advance(self.window, self.step, steps)


@entry_point
def query(x: Vector, weight: float, answer: Vector, front: Vector, work: Vector, constants: Vector) -> float:
    """The kernel of the fast oracle. The one row of `work` has room for a padded point."""
    padded, length = work[0], len(answer)
    live = fast.enter(x, front, constants[0], padded[1:]) if len(x) == length else 0
    if live == 0:
        return math.nan
    padded[0], padded[live + 1] = 1.0, padded[live]  # short of the end, the last live coordinate is a zero
    value = _value(padded, 1, live + 1, answer) + _untouched(length - live)
    before, here, after = padded[:live], padded[1 : live + 1], padded[2 : live + 2]
    for i in range(live):
        answer[i] = _partial(before[i], here[i], after[i])
    fast.leave(answer, live, constants[1], front)
    return value


def evaluator(instance: Instance, seed: int) -> fast.FastEvaluator:
    """The fast oracle."""
    return fast.FastEvaluator(instance, seed, query, np.zeros((1, instance.dimension + 2)))


@entry_point
def stack_query(x: Vector, weight: float, answer: Vector, fronts: Vector, work: Vector, constants: Vector) -> float:
    """`query` on each chain of a stack. After the two units, `constants` has four numbers for each chain."""
    if len(x) != len(answer):
        return math.nan
    for j in range(len(fronts)):  # look at all before any front moves
        _, _, start, end = constants[2 + 4 * j : 6 + 4 * j]
        if fast.support(x[int(start) : int(end)]) > fronts[j]:
            return math.nan
    total = 0.0
    for j in range(len(fronts)):
        own = constants[2 + 4 * j : 6 + 4 * j]
        start, end = int(own[2]), int(own[3])
        share = (own[0] / constants[0]) ** 2
        total += share * query(x[start:end], weight, answer[start:end], fronts[j : j + 1], work, own)
    return total


def stack_evaluator(instance: Instance, seed: int, lengths: tuple[int, ...], units: Vector) -> fast.FastEvaluator:
    """The fast oracle of chains with these lengths, and these length units relative to r."""
    ends = np.cumsum(lengths)
    chains = np.column_stack([units * instance.radius, units * instance.gradient_unit, ends - lengths, ends])
    return fast.FastEvaluator(instance, seed, stack_query, np.zeros((1, max(lengths) + 2)), chains.ravel())
