"""The compiled oracle of the tapered chains, rotated or not.

Which coin is tossed depends on the point, so a query is two calls: `measure` finds the gap and the noisy link, and
`respond` writes the answer for that link's weight. The notes on leaks in `function.py` hold here too.

Of the zero blocks at the end, only the first is looked at. Unrotated, the *settled* blocks, a leading stretch within
1.5 of their minimisers, have a short formula that runs in vector instructions.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from plb_cli.core import Evaluator, Instance, Vector
from plb_cli.core.recorder import DIVERGED_ABOVE
from plb_cli.core.sampling import Coins
from plb_cli.families import fast
from plb_cli.families.jit import compiled, entry_point
from plb_cli.families.tapered.function import Tapered

# The rows of the table. The first four are constant: 1/r_i, G_i, w_i/w_1, and what the untouched blocks from i on add.
INVERSE, GRADIENT, WEIGHT, UNTOUCHED = range(4)
# `measure` fills in these: d_i, the s of the nearest ball of C, and the wall's force over the distance from s·u.
DISTANCE, NEAREST, WALL = range(4, 7)
ROOM, MORE_ROOM = range(7, 9)

STRETCH = 128
"""The blocks that are tested at once for being settled."""


@compiled
def _ramp(t: float) -> tuple[float, float]:
    """S and S′."""
    rising = min(max(t, 0.0), 1.5)
    return rising * rising / 3 + max(t - 1.5, 0.0), rising / 1.5


@compiled
def _well(d: float) -> tuple[float, float]:
    d = min(d, 12.0)
    near, near_slope = _ramp(d)
    far, far_slope = _ramp(d - 10.5)
    return near - far, near_slope - far_slope


@compiled
def _link(d: float) -> tuple[float, float]:
    d = min(d, 23.5)
    near, near_slope = _ramp(d - 10.5)
    far, far_slope = _ramp(d - 22)
    return near - far, near_slope - far_slope


@compiled
def _gate(d: float) -> tuple[float, float]:
    rise = min(max(d, 1.5), 6.0) - 1.5
    rest = 10.5 - min(max(d, 6.0), 10.5)
    return 0.5 - 2 * (rise / 9) ** 2 + 2 * (rest / 9) ** 2, -4 * (rise + rest - 4.5) / 81


@compiled
def _settled(x: Vector, live: int, table: Vector) -> tuple[int, float]:
    """The number of settled blocks, and what they add to the gap."""
    count = 0
    terms = table[ROOM]
    while count < live:
        end = min(count + STRETCH, live)
        far = 0
        part = x[count:end]
        written = terms[count:end]
        inverse = table[INVERSE, count:end]
        weight = table[WEIGHT, count:end]
        for i in range(len(part)):
            offset = part[i] * inverse[i] - 13
            beyond = offset if offset > 0 else 0.0
            far += abs(offset) > 1.5
            written[i] = weight[i] * (offset * offset * (1 / 3) + beyond * beyond * 0.125)
        if far:
            while not abs(x[count] * table[INVERSE, count] - 13) > 1.5:
                count += 1
            break
        count = end
    return count, fast.total(terms[:count], squared=False)


@compiled
def _locate(block: Vector, direction: Vector, i: int, table: Vector) -> float:
    """Fill in the table for one block, and return its distance from C."""
    k = len(block)
    inverse = table[INVERSE, i]
    offsets = table[ROOM, :k]
    products = table[MORE_ROOM, :k]
    for m in range(k):
        offsets[m] = block[m] * inverse - 13 * direction[m]
        products[m] = offsets[m] * direction[m]
    squared = fast.total(offsets, squared=True)
    past_tip = fast.total(products, squared=False)
    along = 13 + past_tip
    across = math.sqrt(max(squared - past_tip * past_tip, 0.0))
    nearest = min(max(along - 5 * across / 12, 0.0), 13.0)
    if nearest == 0:  # the block may be blind, so this must be worked out without its direction
        for m in range(k):
            offsets[m] = block[m] * inverse
        from_centre = math.sqrt(fast.total(offsets, squared=True))
    else:
        from_centre = math.sqrt((past_tip + (13 - nearest)) ** 2 + across * across)
    outside = max(from_centre - (13 - nearest) * 5 / 13, 0.0)
    table[DISTANCE, i] = math.sqrt(squared)
    table[NEAREST, i] = nearest
    table[WALL, i] = outside / from_centre / 4 if outside > 0 else 0.0
    return outside


@entry_point
def measure(
    x: Vector, front: Vector, table: Vector, directions: Vector, found_within: float
) -> tuple[float, int, int, int]:
    """The gap in chain units, the noisy link, and the numbers of settled and of live blocks.

    The gap is NaN if x has a wrong length, is not finite, uses a coordinate that was not revealed, or has come near
    to a link that is no coordinate.
    """
    links, k = directions.shape
    used = fast.support(x)
    if len(x) != links * k or used > front[0]:
        return math.nan, 0, 0, 0
    live = min((used + k - 1) // k + 1, links)
    settled, gap = _settled(x, live, table) if k == 1 else (0, 0.0)
    noisy = settled
    opened = 1.0
    for i in range(settled, live):
        outside = _locate(x[i * k : i * k + k], directions[i], i, table)
        d = table[DISTANCE, i]
        height = _well(d)[0] + opened * _link(d)[0] + (1 - opened) * 11.5 + outside * outside / 8
        gap += table[WEIGHT, i] * height + 0 * d
        opened = _gate(d)[0]
        if d < found_within:
            noisy = i + 1
    if noisy == links and table[UNTOUCHED, links] > 0:
        return math.nan, 0, 0, 0
    return gap + table[UNTOUCHED, live], noisy, settled, live


@compiled
def _write(
    x: Vector, answer: Vector, table: Vector, directions: Vector, weight: float, noisy: int, settled: int, live: int
) -> None:
    """Write the live blocks of the answer, in the user's units, at the point that `measure` has just seen."""
    k = directions.shape[1]
    inverses = table[INVERSE]
    gradients = table[GRADIENT]
    for i in range(settled):
        offset = x[i] * inverses[i] - 13
        beyond = offset if offset > 0 else 0.0
        answer[i] = gradients[i] * (offset * (2 / 3) + beyond * 0.25)
    nearest_hidden = 12.0
    for i in range(noisy, live):
        nearest_hidden = min(nearest_hidden, table[DISTANCE, i])
    share = max((nearest_hidden - 10.5) / 1.5, 0.0)  # θ
    weight = (1 - share) + share * weight
    opened = 1.0
    for i in range(settled, live):
        d = table[DISTANCE, i]
        radial = _well(d)[1] + opened * (_link(d)[1] * (weight if i == noisy else 1.0))
        opened, opening = _gate(d)
        if i + 1 < live:
            following = _link(table[DISTANCE, i + 1])[0]
            if i + 1 == noisy:
                following = 5.75 + weight * (following - 5.75)
            radial += table[WEIGHT, i + 1] / table[WEIGHT, i] * opening * (following - 11.5)
        pull = gradients[i] * (radial / d if d > 0 else 0.0)
        wall = gradients[i] * table[WALL, i]
        block = x[i * k : i * k + k]
        written = answer[i * k : i * k + k]
        direction = directions[i]
        inverse = inverses[i]
        nearest = table[NEAREST, i]
        for m in range(k):
            y = block[m] * inverse
            written[m] = pull * (y - 13 * direction[m]) + wall * (y - nearest * direction[m]) + 0.0


@entry_point
def respond(
    x: Vector,
    answer: Vector,
    front: Vector,
    table: Vector,
    directions: Vector,
    weight: float,
    noisy: int,
    settled: int,
    live: int,
) -> None:
    """Write the whole answer for a weight, and move the front."""
    k = directions.shape[1]
    _write(x, answer, table, directions, weight, noisy, settled, live)
    rest = answer[live * k :]
    for i in range(len(rest)):
        rest[i] = 0.0
    front[0] = max(front[0], fast.support(answer[: live * k]))


@entry_point
def gradient_norm(
    x: Vector, room: Vector, table: Vector, directions: Vector, unit: float, noisy: int, settled: int, live: int
) -> float:
    """‖∇f‖ in chain units, at the point that `measure` has just seen."""
    _write(x, room, table, directions, 1.0, noisy, settled, live)
    return math.sqrt(fast.total(room[: live * directions.shape[1]], squared=True)) / unit


class TaperedEvaluator(Evaluator):
    """Answers through the two kernels. What is out of the ordinary goes to the NumPy definition."""

    def __init__(self, instance: Instance, chain: Tapered, seed: int) -> None:
        super().__init__(instance, seed)
        fast.fix_signature(measure, "(float64[::1], int64[::1], float64[:, ::1], float64[:, ::1], float64)")
        links = chain.dimension // chain.block
        weights = chain.weights
        self.directions = chain.directions[:links]
        self.length = chain.dimension
        self.found_within = float(chain.found_within)
        self.measures_norm = chain.measures == "gradient norm"
        self.unit = instance.gradient_unit
        self.probabilities = [*chain.reveal_probabilities[:links].tolist(), 1.0]
        self.draw = Coins(instance.stream(seed, "oracle"), 1).next
        self.table = np.zeros((9, max(links + 1, chain.block)))
        self.table[INVERSE, :links] = 1 / (instance.radius * chain.lengths[:links])
        self.table[GRADIENT, :links] = instance.gradient_unit * chain.units[:links]
        self.table[WEIGHT, :links] = weights[:links]
        self.table[UNTOUCHED, : links + 1] = np.append(22 * np.cumsum(weights[::-1])[::-1], 0)[: links + 1]

    def query(self, x: Any, draw: Any) -> tuple[float, Vector]:
        fronts = self.fronts
        table = self.table
        directions = self.directions
        if type(x) is not np.ndarray:
            x = self.instance.point(x)
        try:
            error, noisy, settled, live = measure(x, fronts, table, directions, self.found_within)
        except fast.WRONG_TYPE:
            return self.query(self.instance.point(x), draw)
        if not error < DIVERGED_ABOVE:
            return super().query(x, draw)
        answer = np.empty(self.length)
        weight = draw.weight(self.probabilities[noisy])
        if self.measures_norm:
            error = gradient_norm(x, answer, table, directions, self.unit, noisy, settled, live)
        respond(x, answer, fronts, table, directions, weight, noisy, settled, live)
        return error, answer

    def error(self, x: ArrayLike) -> float:
        x = self.instance.point(x)
        gap, *places = measure(x, self.fronts, self.table, self.directions, self.found_within)
        if not gap < DIVERGED_ABOVE:
            return super().error(x)
        return (
            gradient_norm(x, np.empty(self.length), self.table, self.directions, self.unit, *places)
            if self.measures_norm
            else gap
        )

    def value(self, x: ArrayLike, error: float) -> float:
        if not self.measures_norm:
            return super().value(x, error)
        gap = measure(self.instance.point(x), self.fronts, self.table, self.directions, self.found_within)[0]
        return self.instance.scale * gap if gap < DIVERGED_ABOVE else super().value(x, error)
