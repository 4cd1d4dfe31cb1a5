"""Methods for noisy gradients. Each runs until the oracle ends the run; g is the mean of a minibatch."""

import math
from collections.abc import Iterable
from itertools import count

import numpy as np

from plb_cli.oracle import Oracle


def sgd(oracle: Oracle, step: float, batch: int, decay: bool = False) -> None:
    """Robbins and Monro (1951): x ← x − step·g, or x ← x − (step/t)·g at step t with `decay`."""
    x = oracle.x0
    for t in count(1):
        x = x - (step / t if decay else step) * oracle.gradient(x, batch)


def sgd_momentum(oracle: Oracle, step: float, batch: int, momentum: float) -> None:
    """Classical momentum as in Sutskever et al. (2013): v ← momentum·v − step·g, then x ← x + v."""
    x, velocity = oracle.x0, oracle.x0
    while True:
        velocity = momentum * velocity - step * oracle.gradient(x, batch)
        x = x + velocity


def adam(oracle: Oracle, step: float, batch: int, floor: float, beta1: float = 0.9, beta2: float = 0.999) -> None:
    """Kingma and Ba (2015): x ← x − step·m̂/(√v̂ + floor), with m̂ and v̂ the bias-corrected averages of g and g²."""
    x, mean, square = oracle.x0, oracle.x0, oracle.x0
    for t in count(1):
        gradient = oracle.gradient(x, batch)
        mean = beta1 * mean + (1 - beta1) * gradient
        square = beta2 * square + (1 - beta2) * gradient**2
        x = x - step * mean / (1 - beta1**t) / (np.sqrt(square / (1 - beta2**t)) + floor)


def small_batch(batch: int) -> int:
    """b′ = ⌈√b⌉, the batch on which PAGE and SPIDER take a difference."""
    return math.isqrt(batch - 1) + 1


def refresh_probability(batch: int) -> float:
    """PAGE's b′/(b + b′)."""
    return small_batch(batch) / (batch + small_batch(batch))


def refresh_period(batch: int) -> int:
    """SPIDER's ⌈b/b′⌉."""
    return -(-batch // small_batch(batch))


def page(oracle: Oracle, step: float, batch: int) -> None:
    """Li, Bao, Zhang and Richtárik (2021): the recursive estimate, refreshed with probability b′/(b + b′)."""
    _recursive(oracle, step, batch, (oracle.rng.random() < refresh_probability(batch) for _ in count()))


def spider(oracle: Oracle, step: float, batch: int) -> None:
    """The estimate of Fang, Li, Lin and Zhang (2018), refreshed every ⌈b/b′⌉ steps. The step is not normalised."""
    _recursive(oracle, step, batch, (t % refresh_period(batch) == 0 for t in count(1)))


def _recursive(oracle: Oracle, step: float, batch: int, refreshes: Iterable[bool]) -> None:
    """x ← x − step·v; then v is a fresh batch of b, or v ← v + g(new x) − g(old x) on one shared batch of b′."""
    x = oracle.x0
    estimate = oracle.gradient(x, batch)
    for refresh in refreshes:
        previous, x = x, x - step * estimate
        if refresh:
            estimate = oracle.gradient(x, batch)
        else:
            old, new = oracle.gradients([previous, x], small_batch(batch))
            estimate = estimate + (new - old)
