"""The Yue–Fang–Lin chain in compiled form, and the fast oracles of one chain and of a stack.

A *padded* point is y with an extra coordinate at each end, y_0 = 1 and y_(N+1) = y_N.
"""

import math

import numpy as np

from plb_cli.core import Instance, Vector
from plb_cli.families import fast
from plb_cli.families.jit import compiled, entry_point


@compiled
def value_terms(padded: Vector, low: int, high: int, room: Vector) -> float:
    """The terms of h that belong to coordinates low to high − 1: the link from the left, and v. Overwrites `room`."""
    before = padded[low - 1 : high - 1]
    here = padded[low:high]
    for i in range(len(here)):
        y = here[i]
        bump = max(1 - 32 * abs(y), 0.0)
        area = bump * bump / 64 if y >= 0 else 1 / 32 - bump * bump / 64
        room[i] = ((y - before[i]) ** 2 + (1 - y) ** 2) / 2 - area
    return fast.total(room[: len(here)], squared=False)


@compiled
def untouched(count: int) -> float:
    """What coordinates at zero add to h (Lemma C.4(2))."""
    return 31 / 64 * count


@compiled
def partial_derivative(before: float, y: float, after: float) -> float:
    """One coordinate of ∇h, from that coordinate and its neighbours."""
    return ((y - before) - (after - y)) - (min(32 * abs(y), 1.0) - y)


@entry_point
def query(x: Vector, weight: float, answer: Vector, front: Vector, work: Vector, constants: Vector) -> float:
    """The kernel of the fast oracle. The one row of `work` has room for a padded point."""
    padded = work[0]
    length = len(answer)
    live = fast.enter(x, front, constants[0], padded[1:]) if len(x) == length else 0
    if live == 0:
        return math.nan
    padded[0], padded[live + 1] = 1.0, padded[live]  # short of the end, the last live coordinate is a zero
    value = value_terms(padded, 1, live + 1, answer) + untouched(length - live)
    before = padded[:live]
    here = padded[1 : live + 1]
    after = padded[2 : live + 2]
    for i in range(live):
        answer[i] = partial_derivative(before[i], here[i], after[i])
    fast.leave(answer, live, constants[1], front)
    return value


def evaluator(instance: Instance, seed: int) -> fast.FastEvaluator:
    """The fast oracle."""
    return fast.FastEvaluator(instance, seed, query, np.zeros((1, instance.dimension + 2)))


@entry_point
def stack_query(x: Vector, weight: float, answer: Vector, fronts: Vector, work: Vector, constants: Vector) -> float:
    """`query` on each chain of a stack.

    After the two units, `constants` has four numbers for each chain: its own two units, its start and its end.
    """
    if len(x) != len(answer):
        return math.nan
    chains = constants[2:]
    for j in range(len(fronts)):  # look at all before any front moves
        _, _, start, end = chains[4 * j : 4 * j + 4]
        if fast.support(x[int(start) : int(end)]) > fronts[j]:
            return math.nan
    total = 0.0
    for j in range(len(fronts)):
        own = chains[4 * j : 4 * j + 4]
        radius = own[0]
        start = int(own[2])
        end = int(own[3])
        weight_in_sum = (radius / constants[0]) ** 2
        total += weight_in_sum * query(x[start:end], weight, answer[start:end], fronts[j : j + 1], work, own)
    return total


def stack_evaluator(instance: Instance, seed: int, lengths: tuple[int, ...], units: Vector) -> fast.FastEvaluator:
    """The fast oracle of chains with these lengths, and these length units relative to r."""
    ends = np.cumsum(lengths)
    chains = np.column_stack([units * instance.radius, units * instance.gradient_unit, ends - lengths, ends])
    return fast.FastEvaluator(instance, seed, stack_query, np.zeros((1, max(lengths) + 2)), chains.ravel())
