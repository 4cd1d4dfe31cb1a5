"""Methods for noisy gradients. Each runs until the oracle ends the run; g is the mean of a minibatch."""

import math
from collections.abc import Callable, Iterable, Iterator
from itertools import count

import numpy as np

from plb_cli.core.objective import Vector
from plb_cli.core.oracle import Oracle


def sgd(oracle: Oracle, step: float, batch: int | Callable[[int], float], decay: bool = False) -> None:
    """Robbins and Monro (1951): x ← x − step·g, or x ← x − (step/t)·g at step t with `decay`.

    A tuning may give the batch as a function of t.
    """
    x = oracle.x0
    for t in count(1):
        gradient = oracle.gradient(x, int(batch(t)) if callable(batch) else batch)
        x = x - (step / t if decay else step) * gradient


def sgd_momentum(oracle: Oracle, step: float, batch: int, momentum: float = 0.9) -> None:
    """Classical momentum as in Sutskever et al. (2013): v ← momentum·v − step·g, then x ← x + v."""
    x = oracle.x0
    velocity = np.zeros_like(x)
    while True:
        velocity *= momentum
        velocity -= step * oracle.gradient(x, batch)
        x += velocity


def adam(
    oracle: Oracle, step: float, batch: int, floor: float = 1e-8, beta1: float = 0.9, beta2: float = 0.999
) -> None:
    """Kingma and Ba (2015): x ← x − step·m̂/(√v̂ + floor), with m̂ and v̂ the bias-corrected averages of g and g²."""
    x = oracle.x0
    mean, square = np.zeros_like(x), np.zeros_like(x)
    for t in count(1):
        gradient = oracle.gradient(x, batch)
        mean = beta1 * mean + (1 - beta1) * gradient
        square = beta2 * square + (1 - beta2) * gradient**2
        x = x - step * mean / (1 - beta1**t) / (np.sqrt(square / (1 - beta2**t)) + floor)


def root_batch(batch: int) -> int:
    """⌈√b⌉, the usual batch b′ on which PAGE and SPIDER take a difference."""
    return math.isqrt(batch - 1) + 1


def refresh_probability(batch: int, small_batch: int) -> float:
    """PAGE's b′/(b + b′)."""
    return small_batch / (batch + small_batch)


def refresh_period(batch: int, small_batch: int) -> int:
    """SPIDER's ⌈b/b′⌉."""
    return -(-batch // small_batch)


def page(oracle: Oracle, step: float, batch: int, small_batch: int | None = None) -> None:
    """Li, Bao, Zhang and Richtárik (2021): the recursive estimate, refreshed with probability b′/(b + b′)."""
    small = small_batch or root_batch(batch)
    refreshes = (oracle.rng.random() < refresh_probability(batch, small) for _ in count())
    for _ in recursive_steps(oracle, oracle.x0, step, (batch, small), refreshes):
        pass


def spider(oracle: Oracle, step: float, batch: int, small_batch: int | None = None) -> None:
    """The estimate of Fang, Li, Lin and Zhang (2018), refreshed every ⌈b/b′⌉ steps. The step is not normalised."""
    small = small_batch or root_batch(batch)
    refreshes = (t % refresh_period(batch, small) == 0 for t in count(1))
    for _ in recursive_steps(oracle, oracle.x0, step, (batch, small), refreshes):
        pass


def recursive_steps(
    oracle: Oracle, x: Vector, step: float, batches: tuple[int, int], refreshes: Iterable[bool]
) -> Iterator[Vector]:
    """x ← x − step·v; then v is a fresh batch of b, or v ← v + g(new x) − g(old x) on one shared batch of b′.

    Yields each point at which v has been estimated, the first included.
    """
    large, small = batches
    estimate = oracle.gradient(x, large)
    yield x
    for refresh in refreshes:
        previous, x = x, x - step * estimate
        if refresh:
            estimate = oracle.gradient(x, large)
        else:
            old, new = oracle.gradients([previous, x], small)
            estimate = estimate + (new - old)
        yield x


def ideal(oracle: Oracle, optimum: Vector, batch: int) -> Vector:
    """The yardstick for how tight a bound is. It sets each coordinate to its optimum once an answer reveals it."""
    x = oracle.x0
    while not x.all():
        x = np.where(oracle.gradient(x, batch) != 0, optimum, x)
    return x
