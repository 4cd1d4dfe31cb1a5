"""Random streams, and the mean of a minibatch of Bernoulli reveals as one draw."""

import hashlib

import numpy as np
from numpy.typing import NDArray

NORMAL_ABOVE = 1e8
"""Above this variance of the count the normal limit is used: the skewness that it ignores is below 1e-4."""

POISSON_BELOW = 1e-6
"""Below this q the Poisson limit is used: its total-variation distance from the binomial is at most q."""


def stream(*identity: object) -> np.random.Generator:
    """A generator that depends on `identity` alone, so neither order nor workers can change a run."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(identity).encode()).digest()))


def reveal_weights(rng: np.random.Generator, batch: int, q: float, size: int) -> NDArray[np.float64]:
    """`size` draws of the minibatch mean of z/q, for z ~ Bernoulli(q).

    NumPy's binomial drifts from n = 1e15 and its Poisson from a mean of 1e14; the two limits keep clear of both.
    One call for many draws consumes `rng` exactly as many calls for one do.
    """
    if q == 1:
        return np.ones(size)
    mean, rare = batch * q, min(q, 1 - q)
    if mean * (1 - q) > NORMAL_ABOVE:
        return 1 + np.sqrt((1 - q) / mean) * rng.standard_normal(size)
    events = rng.poisson(batch * rare, size) if rare < POISSON_BELOW else rng.binomial(batch, rare, size)
    return (events if rare == q else float(batch) - events) / mean
