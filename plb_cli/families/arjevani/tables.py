"""Tables of polynomials that stand in for Ψ, Φ and Γ in compiled code, where exp and erfc would take most of the time.

A table splits a range into cells. On each cell it holds four polynomials in s ∈ [−1, 1], for four functions, and
one vector instruction works on all four. They are made from the NumPy definitions, and agree with them to 1e-11.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from plb_cli.core import Vector
from plb_cli.families.arjevani import function
from plb_cli.families.jit import compiled

TERMS, LANES = 6, 4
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


@intrinsic
def _horner(typing_context: Any, numbers: Any, first: Any, s: Any) -> Any:
    """The four polynomials of the cell that starts at `numbers[first]`. numba would evaluate them one by one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, start, variable = arguments
        data, vector = context.make_array(numbers)(context, builder, array).data, ir.VectorType(ir.DoubleType(), LANES)
        lanes = [ir.IntType(32)(lane) for lane in range(LANES)]
        spread = vector(None)
        for lane in lanes:
            spread = builder.insert_element(spread, variable, lane)

        def coefficients(power: int) -> Any:
            address = builder.gep(data, [builder.add(start, start.type(power * LANES))])
            return builder.load(builder.bitcast(address, vector.as_pointer()), align=8)

        kind = ir.FunctionType(vector, [vector] * 3)
        multiply_add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f64")
        value = coefficients(TERMS - 1)
        for power in reversed(range(TERMS - 1)):
            value = builder.call(multiply_add, [value, spread, coefficients(power)])
        results = [builder.extract_element(value, lane) for lane in lanes]
        return context.make_tuple(builder, signature.return_type, results)

    return types.UniTuple(types.float64, LANES)(numbers, types.int64, types.float64), generate


@compiled
def _look_up(numbers: Vector, place: float, first_cell: int) -> tuple[float, float, float, float]:
    cell = int(place)
    return _horner(numbers, (first_cell + cell) * CELL, 2 * (place - cell) - 1)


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
