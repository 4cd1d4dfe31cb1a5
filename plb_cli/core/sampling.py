"""Random streams, and the mean of a minibatch of Bernoulli reveals as one draw."""

import hashlib
import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

NORMAL_ABOVE = 1e8
"""Above this variance of the count the normal limit is used: the skewness that it ignores is below 1e-4."""

POISSON_BELOW = 1e-6
"""Below this q the Poisson limit is used: its total-variation distance from the binomial is at most q."""


def stream(*identity: object) -> np.random.Generator:
    """A generator that depends on `identity` alone, so neither order nor workers can change a run."""
    return np.random.default_rng(int.from_bytes(hashlib.sha256(repr(identity).encode()).digest()))


def reveal_weights(rng: np.random.Generator, batch: Any, q: float, size: int | None) -> Any:
    """`size` draws of the minibatch mean of z/q, for z ~ Bernoulli(q), or one number if the size is None.

    NumPy's binomial drifts from n = 1e15 and its Poisson from a mean of 1e14; the two limits keep clear of both.
    One call for many draws consumes `rng` exactly as many calls for one do. `batch` may be an array, if all
    its entries lie on one side of the normal limit.
    """
    if q == 1:
        return 1.0 if size is None else np.ones(size)
    mean = batch * q
    varies = size is not None and type(batch) is np.ndarray
    if (mean[0] if varies else mean) * (1 - q) > NORMAL_ABOVE:
        variance = (1 - q) / mean
        return 1 + (np.sqrt(variance) if varies else math.sqrt(variance)) * rng.standard_normal(size)
    if q < POISSON_BELOW:
        return rng.poisson(mean, size) / mean
    if 1 - q < POISSON_BELOW:  # here it is the misses that are rare
        return (1.0 * batch - rng.poisson(batch * (1 - q), size)) / mean
    trials = batch.astype(np.int64) if varies else int(batch)
    if q <= 0.5:
        return rng.binomial(trials, q, size) / mean
    return (1.0 * batch - rng.binomial(trials, 1 - q, size)) / mean


def varying_weights(rng: np.random.Generator, batches: NDArray[np.float64], q: float) -> NDArray[np.float64]:
    """One draw of `reveal_weights` for each of some batches, in their order."""
    is_normal = batches * q * (1 - q) > NORMAL_ABOVE
    changes = np.flatnonzero(np.diff(is_normal)) + 1
    return np.concatenate([reveal_weights(rng, stretch, q, len(stretch)) for stretch in np.split(batches, changes)])


class Weights:
    """The draws of `reveal_weights` one at a time. They are made in blocks, which changes none of them."""

    LARGEST_BLOCK = 1024

    def __init__(self, rng: np.random.Generator, q: float) -> None:
        self.rng = rng
        self.q = q
        self.batch = self.size = 0
        self.ahead: list[float] = []
        """The rest of the block, last first."""
        self.state_before_block: Any = None

    def next(self, batch: int) -> float:
        """The draw for the next minibatch."""
        if batch != self.batch or not self.ahead:
            self._draw_block(batch)
        return self.ahead.pop()

    def _draw_block(self, batch: int) -> None:
        if self.ahead:  # the batch has changed, so take back the draws that were made ahead
            self.rng.bit_generator.state = self.state_before_block
            reveal_weights(self.rng, self.batch, self.q, self.size - len(self.ahead))
        self.size = min(4 * self.size, self.LARGEST_BLOCK) if batch == self.batch else 1
        if self.size > 1:
            self.state_before_block = self.rng.bit_generator.state
        self.batch, self.ahead = batch, reveal_weights(self.rng, batch, self.q, self.size)[::-1].tolist()


class Coins:
    """One minibatch of uniform numbers ξ, whose coins z = [ξ < q] can be read at any q, and at several."""

    __slots__ = ("batch", "first", "others", "q", "rng")

    def __init__(self, rng: np.random.Generator, batch: int) -> None:
        self.rng = rng
        self.batch = batch
        self.q = self.first = 0.0
        """The first q that was read, or 0, and its weight. Most draws are read at no other."""
        self.others: dict[float, float] | None = None

    def next(self, batch: int) -> Self:
        """Forget this minibatch and become the next one, which is quicker than making a new object."""
        self.batch = batch
        self.q = 0.0
        self.others = None
        return self

    def weight(self, q: float) -> float:
        """The minibatch mean of z/q."""
        if not self.q:
            self.q, self.first = q, reveal_weights(self.rng, self.batch, q, None)
            return self.first
        known = self.others = self.others or {self.q: self.first}
        if q not in known:
            known[q] = self._given_the_others(q, known)
        return known[q]

    def _given_the_others(self, q: float, known: dict[float, float]) -> float:
        """The ξ that lie between the two nearest values that were read are uniform there."""
        below = {0.0: 0, 1.0: self.batch}  # how many ξ lie below each value that is known
        below |= {p: round(weight * p * self.batch) for p, weight in known.items()}
        if q in below:
            return 1.0
        low = max(p for p in below if p < q)
        high = min(p for p in below if p > q)
        between = below[high] - below[low]
        share = (q - low) / (high - low)
        more = reveal_weights(self.rng, between, share, None) * share * between if between > 0 else 0
        return (below[low] + more) / (q * self.batch)
