"""One-variable inequalities, proved by bisection in interval arithmetic on the instances' own formulas."""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

from flint import arb, ctx

from plb_cli.claims.base import Finding, all_of
from plb_cli.claims.jets import TAIL_START, Jet, Tail

Function = Callable[[Any], Any]

TOLERANCE = 1e-13
"""No enclosure can separate a bound from a supremum that attains it, so each bound is certified to this much."""

TERMS = 5
"""Enough for a second derivative, and the two more that the Taylor bound takes."""

MAX_CELLS = 4000


def derivative(function: Function, order: int = 1) -> Function:
    """A derivative of a formula, by automatic differentiation."""

    def derived(t: Jet) -> Any:
        value = function(t)
        return value.derivative() if isinstance(value, Jet) else 0

    return derived if order == 1 else derivative(derived, order - 1)


def terms_at(function: Function, t: Any, branch: float) -> list[Any]:
    """Enclosures of f, f′ and f″/2 on the ball or tail t, for the piece that holds the number `branch`."""
    zero, one = (0, 1) if isinstance(t, Tail) else (arb(0), arb(1))
    value = function(Jet([t, one, *[zero] * (TERMS - 2)], branch))
    return value.terms if isinstance(value, Jet) else [arb(float(value)), arb(0), arb(0)]


def supremum(function: Function, edges: Sequence[float]) -> tuple[float, float, float]:
    """A value that f attains, where, and a certified bound above f from the first edge to the last.

    `edges` must list every breakpoint. An infinite edge includes that tail.
    """
    with ctx.workprec(128):
        tails = [math.copysign(1, edge) for edge in edges if math.isinf(edge)]
        beyond = [terms_at(function, Tail(arb(sign), 1), sign * (TAIL_START + 1))[0] for sign in tails]
        beyond = [_above(tail.upper() if isinstance(tail, Tail) else arb(tail)) for tail in beyond]
        best, cells = (-math.inf, math.nan), list[tuple[float, float, float]]()

        def attained(t: float, branch: float) -> list[Any]:
            nonlocal best
            terms = terms_at(function, arb(t), branch)
            best = max(best, (float(terms[0].mid()), t))
            return terms

        def enclose(low: float, high: float) -> None:
            middle = (low + high) / 2
            whole, centre = terms_at(function, arb(low).union(arb(high)), middle), attained(middle, middle)
            bound = _taylor_bound(centre, whole[2], (arb(high) - middle).max(middle - arb(low)))
            heapq.heappush(cells, (-min(_above(whole[0]), bound), low, high))

        for low, high in pairwise(math.copysign(TAIL_START, edge) if math.isinf(edge) else edge for edge in edges):
            attained(low, (low + high) / 2)
            attained(high, (low + high) / 2)
            enclose(low, high)
        while -cells[0][0] > best[0] + TOLERANCE / 10 * max(1, abs(best[0])) and len(cells) < MAX_CELLS:
            _, low, high = heapq.heappop(cells)
            enclose(low, (low + high) / 2)
            enclose((low + high) / 2, high)
    return *best, max([-cells[0][0], *beyond])


def _above(ball: Any) -> float:
    return math.nextafter(float(ball.upper()), math.inf) if ball.is_finite() else math.inf


def _taylor_bound(centre: list[Any], curvature: Any, reach: Any) -> float:
    """The largest that f(m) + f′(m)·s + c·s² can be for |s| ≤ reach."""
    slope, c = abs(centre[1]).upper(), curvature.upper()
    if not c.is_finite():
        return math.inf
    rises_to_the_end = c >= 0 or slope + 2 * c * reach >= 0
    return _above(centre[0] + (slope * reach + c * reach * reach if rises_to_the_end else -slope * slope / (4 * c)))


def below(stated: float, function: Function, edges: Sequence[float]) -> Finding:
    """f ≤ stated everywhere between the edges."""
    value, where, bound = supremum(function, edges)
    return Finding(bound <= stated + TOLERANCE * max(1, abs(stated)), stated, value, f"t = {where!r}")


def above(stated: float, function: Function, edges: Sequence[float]) -> Finding:
    """f ≥ stated everywhere between the edges."""
    mirrored = below(-stated, lambda t: -function(t), edges)
    return replace(mirrored, stated=stated, found=0 - float(mirrored.found))


def bounded(stated: float, function: Function, edges: Sequence[float]) -> Finding:
    """|f| ≤ stated everywhere between the edges."""
    sides = below(stated, function, edges), below(stated, lambda t: -function(t), edges)
    return all_of(*sorted(sides, key=lambda side: -float(side.found)))


def supremum_is(stated: float, function: Function, edges: Sequence[float]) -> Finding:
    """The supremum of |f| is the stated number."""
    finding = bounded(stated, function, edges)
    return replace(finding, holds=finding.holds and math.isclose(float(finding.found), stated, rel_tol=10 * TOLERANCE))


def joins(function: Function, edges: Sequence[float], smoothness: int = 1) -> Finding:
    """At each inner edge the two pieces agree in value and in the first `smoothness` derivatives."""
    with ctx.workprec(128):
        jumps = [
            (_above(abs(left - right)), edge)
            for edge in edges[1:-1]
            for left, right in zip(
                *(terms_at(function, arb(edge), edge + side)[: smoothness + 1] for side in (-(2**-10), 2**-10)),
                strict=True,
            )
        ]
    jump, edge = max(jumps)
    return Finding(jump <= TOLERANCE, "no jump", jump if jump > 1e-300 else 0.0, f"t = {edge}")
