"""A tapered chain and its oracle, as docs/tapered.md and docs/classes.md define them.

Where the proof says that an answer does not depend on a hidden direction u, it must not do so in any bit. The three
places that see to this are marked "no leak".
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from plb_cli.core import Layout, Objective, Vector
from plb_cli.core.sampling import Coins

TARGET = 13
"""Each block's minimiser is TARGET·u."""

BALL = 5
"""The radius of the ball around 0 that the wall leaves free."""

SEEN_WITHIN = 12
"""The distance from its minimiser within which a block counts as revealed."""

GATE_SHUT = 10.5
"""The distance from which a block keeps the next link switched off."""

LINK_TOP = 11.5


def _clamp(t: Any, low: float, high: float) -> Any:
    return np.minimum(np.maximum(t, low), high)


def ramp(t: Any) -> Any:
    """S, with S(0) = 0."""
    return _clamp(t, 0, 1.5) ** 2 / 3 + np.maximum(t - 1.5, 0)


def ramp_slope(t: Any) -> Any:
    """S′."""
    return _clamp(t, 0, 1.5) / 1.5


def well(d: Any) -> Any:
    """Pulls a block to its minimiser. It is 10.5 from d = 12 on."""
    d = np.minimum(d, 12)  # no leak: further out, the difference would be constant only up to rounding
    return ramp(d) - ramp(d - 10.5)


def well_slope(d: Any) -> Any:
    """well′."""
    return ramp_slope(d) - ramp_slope(d - 10.5)


def link(d: Any) -> Any:
    """Pulls from further away. It is 0 up to d = 10.5, and 11.5 from 23.5 on."""
    d = np.minimum(d, 23.5)
    return ramp(d - 10.5) - ramp(d - 22)


def link_slope(d: Any) -> Any:
    """link′."""
    return ramp_slope(d - 10.5) - ramp_slope(d - 22)


def gate(d: Any) -> Any:
    """Switches the next link on. It is 1 up to d = 1.5, and 0 from 10.5 on."""
    return 0.5 - 2 * ((_clamp(d, 1.5, 6) - 1.5) / 9) ** 2 + 2 * ((10.5 - _clamp(d, 6, 10.5)) / 9) ** 2


def gate_slope(d: Any) -> Any:
    """gate′."""
    rise = _clamp(d, 1.5, 6) - 1.5
    fall = _clamp(d, 6, 10.5) - 6
    return -4 * (rise - fall) / 81


def beyond_wall(y: Vector, directions: Vector) -> Vector:
    """For each block, one a row, y less its projection on C: the convex hull of the ball and the minimiser.

    C is the union of the balls with centre s·u and radius (13 − s)·5/13, and `nearest` is the s of the nearest.
    """
    along = (y * directions).sum(axis=1)
    across = np.linalg.norm(y - along[:, None] * directions, axis=1)
    nearest = _clamp(along - 5 * across / 12, 0, TARGET)
    from_centre = y - nearest[:, None] * directions
    distance = np.linalg.norm(from_centre, axis=1)
    outside = np.maximum(distance - (TARGET - nearest) * BALL / TARGET, 0)
    return from_centre * _over(outside, distance)[:, None]


def _over(top: Vector, bottom: Vector) -> Vector:
    """With 0/0 = 0."""
    return top / np.where(bottom > 0, bottom, 1)


class Blocks(NamedTuple):
    """A point as its blocks see it, one a row."""

    offsets: Vector
    """y_i − 13u_i."""
    distances: Vector
    """d_i."""
    walls: Vector
    """What `beyond_wall` gives."""

    def noisy_link(self, found_within: float) -> int:
        """j, counted from 0: the block after the last that is so near to its minimiser."""
        return int(np.flatnonzero(self.distances < found_within).max(initial=-1)) + 1

    def hidden_share(self, j: int) -> float:
        """θ: 1 while no block from j on is revealed, and 0 once one of them starts to open its gate."""
        nearest = np.minimum(self.distances[j:], SEEN_WITHIN).min()  # no leak: a blind block counts as exactly 12
        return float(_clamp((nearest - GATE_SHUT) / 1.5, 0, 1))

    @property
    def gates(self) -> Vector:
        """gate(d_(i−1)). The first is open."""
        return np.concatenate([[1], gate(self.distances[:-1])])


@dataclass(frozen=True, eq=False)
class Tapered(Objective):
    """Σ_i w_i·h_i, where block i is y_i = (its coordinates)/r_i. The chain units are those of the first link."""

    units: Vector
    """The forces, G_i/G_1."""
    lengths: Vector
    """r_i/r_1. The weights w_i are the forces times the lengths."""
    reveal_probabilities: Vector
    """q_i."""
    block: int = 1
    """k. Above 1, each block has a hidden direction."""
    rotation_seed: int = 0
    within_reach: int | None = None
    """M, if only the first M blocks are coordinates. The others stay at 0, and still add to the value."""
    measures: Literal["gap", "gradient norm"] = "gap"
    random: bool = True
    found_within: float = SEEN_WITHIN
    """The noise moves on from a block at this distance. At `SEEN_WITHIN` it jumps, and at `GATE_SHUT` it has faded."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "length", len(self.units))

    @property
    def weights(self) -> Vector:
        """w_i/w_1."""
        return self.units * self.lengths

    @property
    def dimension(self) -> int:
        return (self.within_reach or self.length) * self.block

    @property
    def layout(self) -> Layout:
        """Rotated, a point is a matrix with a row for each link."""
        if self.block == 1:
            return super().layout
        return Layout(((self.dimension // self.block, self.block),))

    @property
    def optimum(self) -> Vector | None:
        return TARGET * self.lengths[: self.dimension] if self.block == 1 else None

    @cached_property
    def directions(self) -> Vector:
        """u_i, one a row."""
        if self.block == 1:
            return np.ones((self.length, 1))
        normal = np.random.default_rng(self.rotation_seed).standard_normal((self.length, self.block))
        return normal / np.linalg.norm(normal, axis=1, keepdims=True)

    def fresh(self, rng: np.random.Generator) -> Self:
        return replace(self, rotation_seed=int(rng.integers(2**63))) if self.block > 1 else self

    def blocks(self, y: Vector) -> Blocks:
        """Each block in its own units."""
        whole = np.pad(y, (0, self.length * self.block - self.dimension)) if self.within_reach else y
        own = whole.reshape(self.length, self.block) / self.lengths[:, None]
        offsets = own - TARGET * self.directions
        return Blocks(offsets, np.linalg.norm(offsets, axis=1), beyond_wall(own, self.directions))

    def heights(self, y: Vector) -> Vector:
        """h_i."""
        blocks = self.blocks(y)
        d = blocks.distances
        gates = blocks.gates
        return well(d) + gates * link(d) + (1 - gates) * LINK_TOP + (blocks.walls**2).sum(axis=1) / 8

    def value(self, y: Vector) -> float:
        return float((self.weights * self.heights(y)).sum())

    def gradient(self, y: Vector) -> Vector:
        return self.answer(self.blocks(y), 1.0)

    def draw(self, rng: np.random.Generator, batch: int) -> Coins:
        return Coins(rng, batch)

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        blocks = self.blocks(y)
        j = blocks.noisy_link(self.found_within)
        return self.answer(blocks, draw.weight(self.reveal_probabilities[j]) if j < self.length else 1.0)

    def answer(self, blocks: Blocks, weight: float) -> Vector:
        """The gradient with link(d_j) replaced by 5.75 + (1 − θ + θ·z/q_j)·(link(d_j) − 5.75). The weight is z/q_j."""
        d = blocks.distances
        j = blocks.noisy_link(self.found_within)
        links = link(d)
        pulls = link_slope(d)
        if j < self.length:  # no leak: the weight enters before any sum, which would leave a residue of rounding
            share = blocks.hidden_share(j)
            weight = (1 - share) + share * weight
            links[j] = LINK_TOP / 2 + weight * (links[j] - LINK_TOP / 2)
            pulls[j] *= weight
        radial = well_slope(d) + blocks.gates * pulls
        radial[:-1] += self.weights[1:] / self.weights[:-1] * gate_slope(d[:-1]) * (links[1:] - LINK_TOP)
        forces = _over(radial, d)[:, None] * blocks.offsets + blocks.walls / 4
        return (self.units[:, None] * forces).ravel()[: self.dimension] + 0.0  # no leak: no zero keeps u's sign
