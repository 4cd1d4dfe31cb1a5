"""Methods whose true ranking is known: copies of one method with the step in other units, and handicapped ones."""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import count
from typing import Any

from scipy.optimize import brentq

from plb_cli import Oracle
from plb_cli.core import Vector
from plb_cli.core.schedules import Batch, Schedule

Points = Callable[[Oracle, Callable[[], float], Batch], Iterator[Vector]]
"""From the oracle, a function that gives the present step, and the batch, to a method's points."""


def sgd(oracle: Oracle, step: Callable[[], float], batch: Batch) -> Iterator[Vector]:
    """Its points."""
    x = oracle.x0
    while True:
        x = x - step() * oracle.gradient(x, batch)
        yield x


def momentum(oracle: Oracle, step: Callable[[], float], batch: Batch) -> Iterator[Vector]:
    """With the weight 0.9."""
    x = oracle.x0
    velocity = 0 * x
    while True:
        velocity = 0.9 * velocity - step() * oracle.gradient(x, batch)
        x = x + velocity
        yield x


def adam(oracle: Oracle, step: Callable[[], float], batch: Batch) -> Iterator[Vector]:
    """With the usual weights."""
    x = oracle.x0
    mean = square = 0 * x
    for t in count(1):
        rate = step()
        gradient = oracle.gradient(x, batch)
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2
        x = x - rate * mean / (1 - 0.9**t) / ((square / (1 - 0.999**t)) ** 0.5 + 1e-8)
        yield x


KINDS: list[Points] = [sgd, momentum, adam]


def copy_of(kind: Points, factor: float, cost: float = 1, spoil: Callable[[Vector], Vector] | None = None) -> Any:
    """A method whose step is multiplied by `factor`. It answers with its point at 98% of the budget.

    It needs `cost` times the calls, as it throws the others away at the start. `spoil` changes its answer.
    """

    def method(oracle: Oracle, step: float, batch: Batch, schedule: Schedule) -> Vector:
        if cost > 1:
            oracle.gradient(oracle.x0, round(oracle.budget * (1 - 1 / cost)))
        points = kind(oracle, lambda: factor * step * schedule(), batch)
        x = next(points)
        while oracle.calls < 0.98 * oracle.budget:
            x = next(points)
        return spoil(x) if spoil else x

    return method


def times_the_gap(multiple: float, gap: Callable[[Vector], float], far: Vector) -> Callable[[Vector], Vector]:
    """Moves a point towards a far one until its gap is a multiple of what it was. Or it ends at the far one."""

    def spoil(x: Vector) -> Vector:
        wanted = multiple * gap(x)
        if not 0 < wanted < gap(far):
            return far if 0 < gap(x) < gap(far) else x
        share = brentq(lambda share: gap(x + share * (far - x)) - wanted, 0, 1, xtol=1e-300, rtol=1e-6, disp=False)
        return x + share * (far - x)

    return spoil


def lagging(oracle: Oracle, step: float, schedule: Schedule, factor: float) -> Iterator[Vector]:
    """GD that answers with the latest of its points whose gap is five times its least or more. The minimum is 0."""
    x = oracle.x0
    records: deque[tuple[float, Vector]] = deque()
    while True:
        rate = factor * step * schedule()
        value, gradient = oracle.value_and_gradient(x)
        if not records or value < records[-1][0]:
            records.append((value, x))
        while len(records) > 1 and records[1][0] >= 5 * records[-1][0]:
            records.popleft()
        yield records[0][1]
        x = x - rate * gradient
