"""The sizes of a tapered chain's links, and the floor that they give (docs/tapered.md, docs/classes.md).

Links count from 0 here.
"""

import math
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np

from plb_cli.core import Vector
from plb_cli.errors import InputError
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
"""The last link of the sweep. The chain goes on until the gap is 64 times smaller than there, if α is below 2."""

NONCONVEX_LINKS = 4096

NORM_RESOLUTION = 1e-13
"""The share of G_1 below which rounding decides a gradient norm."""


@dataclass(frozen=True)
class Sizes:
    """A chain's links, in one class. Link i has a force G_i and a length r_i = s_i·G_i/L."""

    L: float
    """L_1 = G_1/r_1, the smoothness of the first link. No other link has more."""
    sigma2: float
    first_gap: float
    """D_1, which bounds the initial gap."""
    gradients: Vector
    """G_i."""
    slowness: Vector
    """s_i = L_1/L_i. A step of 1/L_1 takes s_i times as long on link i as on the first."""
    measures: Literal["gap", "gradient norm"] = "gap"

    def shortened(self, links: int) -> "Sizes":
        """The first links alone."""
        return replace(self, gradients=self.gradients[:links], slowness=self.slowness[:links])

    @cached_property
    def reveal_probabilities(self) -> Vector:
        """q_i = 2G_i²/(2G_i² + σ²)."""
        return 1 / (1 + self.sigma2 / self.gradients / self.gradients / 2)

    @cached_property
    def waits(self) -> Vector:
        """t_0, ..., t_N: the mean calls that it takes to reveal r links."""
        return np.concatenate([[0], np.cumsum(1 / self.reveal_probabilities)])

    @cached_property
    def weights(self) -> Vector:
        """w_i = G_i·r_i."""
        return self.gradients * (self.gradients / self.L) * self.slowness

    @cached_property
    def levels(self) -> Vector:
        """The least error while only r links are revealed, for r = 0, ..., N: the gap E_r, or the norm G_(r+1)."""
        if self.measures == "gradient norm":
            return np.append(self.gradients, 0)
        from_here_on = np.cumsum(self.weights[::-1])[::-1]
        return np.append(HEIGHT * from_here_on - WITHOUT_REVEAL * self.weights, 0)

    @cached_property
    def corners(self) -> tuple[Vector, Vector]:
        """The points (t_r, level) that lie on their lower convex hull. The gaps are convex, so there all do."""
        kept = slice(None) if self.measures == "gap" else lower_hull(self.waits.tolist(), self.levels.tolist())
        return self.waits[kept], self.levels[kept]

    @property
    def resolution(self) -> float:
        """The error below which rounding decides."""
        return RESOLUTION * self.first_gap if self.measures == "gap" else NORM_RESOLUTION * float(self.gradients[0])

    def floor(self, calls: Any) -> Any:
        """The broken line through the corners."""
        waits, levels = self.corners
        return self._unit * np.interp(calls, waits, levels / self._unit)

    def calls(self, eps: float) -> float:
        """The n with floor(n) = ε."""
        waits, levels = self.corners
        return float(np.interp(eps / self._unit, levels[::-1] / self._unit, waits[::-1]))

    @property
    def _unit(self) -> float:
        """A power of two near the first level. Dividing by it is exact, and keeps the line's slopes within doubles."""
        return math.ldexp(1, math.frexp(self.levels[0])[1])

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
        """The first r whose level is at most ε."""
        return int(np.count_nonzero(self.levels > eps))


def lower_hull(x: list[float], y: list[float]) -> list[int]:
    """The places of the points on the greatest convex function that lies on or under them all. x must rise."""
    hull: list[int] = []
    for new in range(len(x)):
        while len(hull) > 1:
            first = hull[-2]
            middle = hull[-1]
            if (y[middle] - y[first]) * (x[new] - x[first]) < (y[new] - y[first]) * (x[middle] - x[first]):
                break  # the middle point lies below the chord
            hull.pop()
        hull.append(new)
    return hull


def _require_doubles(first_gradient: float, L: float, sigma2: float, advice: str) -> None:
    scaling.require_double("the first link's gradient G", first_gradient, 1e100, advice)
    scaling.require_double("the first link's length", first_gradient / L, 1e100, advice)
    scaling.require_double("σ/G", 1 + math.sqrt(sigma2) / first_gradient, 1e100, f"use a smaller sigma2, or {advice}")


def log_natural_gap(problem: Problem) -> float:
    """log(τ·(Lτ/44)^p), the largest gap at which no link takes more than half of what is left. At α = 2 any gap is."""
    return float(scaling.log_amplitude(problem, 2 * HEIGHT, 1)) if problem.alpha < 2 else math.inf


@lru_cache(maxsize=2)  # a long chain holds 50 MB, and is quickly made again from its shares
def in_pl_class(alpha: float, L: float, tau: float, delta0: float, sigma2: float) -> Sizes:
    """G_i = (D_i/τ)^(1/α) and D_(i+1) = D_i − 22·G_i²/L, worked out as shares of G_1 and D_1."""
    enough = f"{scaling.round_up(Decimal(2 * HEIGHT / L)):g}"
    if alpha == 2 and L * tau < 2 * HEIGHT:
        raise InputError(f"at alpha = 2 the links of tapered need L·tau ≥ 44; at L = {L:g}, tau = {enough} works")
    advice = f"bring L, tau and delta0 nearer to the defaults; at L = {L:g}, tau = {enough} is such a value"
    log_natural = log_natural_gap(Problem(alpha=alpha, eps=math.nan, L=L, tau=tau, delta0=delta0))
    first_gap = scaling.require_double("the initial gap", min(delta0, math.exp(min(log_natural, 700))), 1e250, advice)
    first_gradient = (first_gap / tau) ** (1 / alpha)
    _require_doubles(first_gradient, L, sigma2, advice)
    first_drop = HEIGHT * first_gradient * (first_gradient / L) / first_gap

    shares = shares_of_the_force(alpha, first_drop)
    return Sizes(
        L=L, sigma2=sigma2, first_gap=first_gap, gradients=first_gradient * shares, slowness=np.ones(len(shares))
    )


@lru_cache(maxsize=16)
def shares_of_the_force(alpha: float, first_drop: float) -> Vector:
    """G_i/G_1, on a chain whose first link takes this share of D_1."""
    gap = 1.0
    last_gap = DEPTH
    shares: list[float] = []
    power = 1 / alpha
    for link in range(1, MAX_LINKS + 1):
        share = gap**power
        shares.append(share)
        gap -= first_drop * share * share
        if link == SWEEP_END and alpha < 2:
            last_gap = max(gap / 64, DEPTH)
        if gap <= last_gap:
            break
    return np.array(shares)


@lru_cache(maxsize=16)
def without_pl(L: float, delta0: float, sigma2: float, mean_squared_smooth: bool) -> Sizes:
    """w_i = Δ₀/(22·H·i), where H = Σ 1/i. The lengths are r_i = G_i/L or, where L is L̄, max(√2·G_i, 2σ)/L̄."""
    shares = 1 / np.arange(1, NONCONVEX_LINKS + 1)
    roots = np.sqrt(delta0 / (HEIGHT * shares.sum()) * shares)  # √w_i
    smoothness = np.full(len(roots), L)  # L_i = G_i/r_i, so that G_i = √(L_i·w_i)
    if mean_squared_smooth:
        with np.errstate(all="ignore"):
            smoothness = np.minimum(L / math.sqrt(2), (L * roots / (2 * math.sqrt(sigma2))) ** 2)
    gradients = np.sqrt(smoothness) * roots
    _require_doubles(float(gradients[0]), float(smoothness[0]), sigma2, "bring L and delta0 nearer to the defaults")
    return Sizes(
        L=float(smoothness[0]),
        sigma2=sigma2,
        first_gap=delta0,
        gradients=gradients,
        slowness=smoothness[0] / smoothness,
        measures="gradient norm",
    )
