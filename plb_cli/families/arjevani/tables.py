"""Tables of polynomials that stand in for Ψ, Φ and Γ in compiled code, where exp and erfc would take most of the time.

A table splits a range into cells. On each cell it holds four polynomials in s ∈ [−1, 1], for four functions.
They are made from the NumPy definitions, and agree with them to 1e-11.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from plb_cli.core import Vector
from plb_cli.families.arjevani import function
from plb_cli.families.jit import compiled

TERMS = 6
LANES = 4
CELL = TERMS * LANES
"""The numbers in one cell: the four constant terms first, then the four linear ones, and so on."""

LINKS_FROM, LINKS_TO, LINK_CELLS = 1.0, 33.0, 4096
"""Finished coordinates lie in this range of |t|."""

STEP_CELLS = 1024
"""On Γ's rise, from 1/4 to 1/2."""


def _cells(functions: Sequence[Callable[[Vector], Vector]], low: float, high: float, count: int) -> Vector:
    """The polynomials that meet the functions at each cell's Chebyshev points."""
    nodes = np.polynomial.chebyshev.chebpts1(TERMS)
    points = low + (high - low) / count * (np.arange(count)[:, None] + (nodes + 1) / 2)
    values = np.stack([each(points.ravel()).reshape(count, TERMS) for each in functions], axis=-1)
    return np.linalg.solve(np.vander(nodes, increasing=True), values).ravel()


@cache
def table() -> Vector:
    """The cells of Ψ, Ψ′, Φ and Φ′, followed by those of Γ and Γ′."""
    links = function.psi, function.psi_slope, function.phi, function.phi_slope
    step = function.gamma, function.gamma_slope, np.zeros_like, np.zeros_like
    return np.concatenate([_cells(links, LINKS_FROM, LINKS_TO, LINK_CELLS), _cells(step, 1 / 4, 1 / 2, STEP_CELLS)])


@compiled
def _polynomial(numbers: Vector, first: int, s: float) -> float:
    """One of a cell's four polynomials, by Horner's rule. An unsigned index saves a test of its sign."""
    start = np.uint64(first)
    value = numbers[start + np.uint64((TERMS - 1) * LANES)]
    for power in range(TERMS - 2, -1, -1):
        value = value * s + numbers[start + np.uint64(power * LANES)]
    return value


@compiled
def _look_up(numbers: Vector, place: float, first_cell: int) -> tuple[float, float, float, float]:
    number = int(place)
    first = (first_cell + number) * CELL
    s = 2 * (place - number) - 1
    return (
        _polynomial(numbers, first, s),
        _polynomial(numbers, first + 1, s),
        _polynomial(numbers, first + 2, s),
        _polynomial(numbers, first + 3, s),
    )


@compiled
def links(numbers: Vector, size: float) -> tuple[float, float, float, float]:
    """Ψ, Ψ′, Φ and Φ′, for LINKS_FROM ≤ size < LINKS_TO."""
    return _look_up(numbers, (size - LINKS_FROM) * (LINK_CELLS / (LINKS_TO - LINKS_FROM)), 0)


@compiled
def gamma(numbers: Vector, t: float) -> tuple[float, float]:
    """Γ and Γ′."""
    if not 0.25 < t < 0.5:
        return (1.0 if t >= 0.5 else 0.0), 0.0
    value, slope, _, _ = _look_up(numbers, (t - 0.25) * 4 * STEP_CELLS, LINK_CELLS)
    return min(max(value, 0.0), 1.0), max(slope, 0.0)
