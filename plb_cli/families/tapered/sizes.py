"""The sizes of the links of `tapered`, and the floor that they give (docs/tapered.md). Links count from 0 here."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from plb_cli.core import Vector
from plb_cli.families import scaling
from plb_cli.theory import Problem

HEIGHT = 22
"""An untouched link adds HEIGHT·G²/L to the gap."""

WITHOUT_REVEAL = 10.75
"""The most of that height that a method can take off the next link before it is revealed."""

DEPTH = 1e-30
"""The chain ends once the gap that is left is this share of D_1, because finished blocks stall not far below."""

RESOLUTION = 1e-28
"""The share of D_1 below which rounding decides."""

OUT_OF_REACH = 1e-9
"""An instance for a budget leaves out the links that a run reaches with a smaller probability."""

MAX_LINKS = 2**20
SWEEP_END = 1024
"""The last link of the sweep. The chain goes on until the gap is 64 times smaller than there."""


@dataclass(frozen=True)
class Sizes:
    """A chain's links, in one class."""

    L: float
    sigma2: float
    first_gap: float
    """D_1."""
    gradients: Vector
    """G_i."""

    def shortened(self, links: int) -> "Sizes":
        """The first links alone."""
        return replace(self, gradients=self.gradients[:links])

    @cached_property
    def reveal_probabilities(self) -> Vector:
        """q_i = 2G_i²/(2G_i² + σ²)."""
        return 1 / (1 + self.sigma2 / self.gradients / self.gradients / 2)

    @cached_property
    def waits(self) -> Vector:
        """t_0, ..., t_N: the mean calls that it takes to reveal r links."""
        return np.concatenate([[0], np.cumsum(1 / self.reveal_probabilities)])

    @cached_property
    def gaps(self) -> Vector:
        """E_0, ..., E_N: the least gap while only r links are revealed."""
        weights = self.gradients * (self.gradients / self.L)
        from_here_on = np.cumsum(weights[::-1])[::-1]
        return np.append(HEIGHT * from_here_on - WITHOUT_REVEAL * weights, 0)

    def floor(self, calls: Any) -> Any:
        """The broken line through the points (t_r, E_r)."""
        return np.interp(calls, self.waits, self.gaps)

    def calls(self, eps: float) -> float:
        """The n with floor(n) = ε."""
        return float(np.interp(eps, self.gaps[::-1], self.waits[::-1]))

    def within_reach(self, calls: int) -> int:
        """A number M of links such that so many calls reveal link M with a probability below `OUT_OF_REACH`.

        The wait T for M reveals is a sum of geometric times, so for every λ > 0 Chernoff's bound gives
        P(T ≤ calls) ≤ exp(λ·calls)·∏ q_i/(q_i + exp(λ) − 1). And no call reveals two links.
        """
        q = self.reveal_probabilities
        counts = [len(q), calls + 1]
        for rate in np.geomspace(4, 4096, 6) / (calls + 64):  # λ
            log_bounds = rate * calls - np.cumsum(np.log1p(math.expm1(rate) / q))
            counts.append(1 + int(np.count_nonzero(log_bounds >= math.log(OUT_OF_REACH))))
        return min(counts)

    def links_needed(self, eps: float) -> int:
        """The first r with E_r ≤ ε."""
        return int(np.count_nonzero(self.gaps > eps))


def sizes(problem: Problem) -> Sizes:
    """The links of a class. They do not depend on ε."""
    return _sizes(problem.alpha, problem.L, problem.tau, problem.delta0, problem.sigma2)


def log_natural_gap(problem: Problem) -> float:
    """log(τ·(Lτ/44)^p), the largest gap at which no link takes more than half of what is left."""
    return float(scaling.log_amplitude(problem, 2 * HEIGHT, 1))


@lru_cache(maxsize=16)
def _sizes(alpha: float, L: float, tau: float, delta0: float, sigma2: float) -> Sizes:
    """G_i = (D_i/τ)^(1/α) and D_(i+1) = D_i − 22·G_i²/L, worked out as shares of G_1 and D_1."""
    log_natural = log_natural_gap(Problem(alpha, math.nan, L, tau, delta0))
    first_gap = scaling.require_double("the initial gap", min(delta0, math.exp(min(log_natural, 700))), 1e250)
    first_gradient = scaling.require_double("the gradient unit G", (first_gap / tau) ** (1 / alpha), 1e100)
    scaling.require_double("the length unit G/L", first_gradient / L, 1e100)
    scaling.require_double("σ/G", 1 + math.sqrt(sigma2) / first_gradient, 1e100)
    first_drop = HEIGHT * first_gradient * (first_gradient / L) / first_gap

    gap, last_gap = 1.0, DEPTH
    shares: list[float] = []
    while gap > last_gap and len(shares) < MAX_LINKS:
        shares.append(share := gap ** (1 / alpha))
        gap -= first_drop * share * share
        if len(shares) == SWEEP_END:
            last_gap = max(gap / 64, DEPTH)
    return Sizes(L, sigma2, first_gap, first_gradient * np.array(shares))
