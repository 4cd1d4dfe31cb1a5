"""One-variable inequalities, proved by bisection in interval arithmetic on the instances' own formulas.

Each takes the `edges` of its domain with every breakpoint between them. An infinite edge includes that tail. A formula
that may change its branch anywhere else is not certified.
"""

import heapq
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import wraps
from itertools import count, pairwise
from typing import Any, ParamSpec

from flint import arb, ctx

from plb_cli.claims.evidence.base import Finding, all_of
from plb_cli.claims.evidence.jets import Branches, Jet, Undecided
from plb_cli.claims.evidence.pieces import MAX_CELLS, Function, Piece, Unproved, evaluate

Arguments = ParamSpec("Arguments")

TOLERANCE = 1e-13
"""No enclosure can separate a bound from a supremum that attains it, so a bound is certified to this share of its size,
or of 1 if that is more."""

LINE = (-math.inf, 0, math.inf)


def derivative(function: Function, order: int = 1) -> Function:
    """A derivative of a formula, by automatic differentiation. It is taken within each piece."""

    def derived(t: Jet) -> Any:
        t.branches.differentiated = True
        value = function(t)
        return value.derivative() if isinstance(value, Jet) else 0

    return derived if order == 1 else derivative(derived, order - 1)


def supremum(function: Function, edges: Sequence[float]) -> tuple[float, float, float]:
    """A value that f attains or approaches, where, and a certified bound above f. May raise `Unproved`."""
    with ctx.workprec(128):
        pieces = [Piece(function, low, high) for low, high in pairwise(edges)]
        best = (-math.inf, math.nan)
        order = count()
        cells: list[tuple[float, int, float, float, Piece]] = []

        def attained(piece: Piece, t: float) -> list[Any]:
            nonlocal best
            terms = piece.terms(arb(t))
            best = max(best, (float(terms[0].mid()), t))
            return terms

        def enclose(piece: Piece, low: float, high: float) -> None:
            middle = (low + high) / 2
            whole = piece.terms(arb(low).union(arb(high)))
            centre = attained(piece, middle)
            bound = _taylor_bound(centre, whole[2], (arb(high) - middle).max(middle - arb(low)))
            heapq.heappush(cells, (-min(_above(whole[0]), bound), next(order), low, high, piece))

        for piece in pieces:
            attained(piece, piece.low)
            attained(piece, piece.high)
            enclose(piece, piece.low, piece.high)
        while -cells[0][0] > best[0] + TOLERANCE / 10 * max(1, abs(best[0])) and len(cells) < MAX_CELLS:
            _, _, low, high, piece = heapq.heappop(cells)
            enclose(piece, low, (low + high) / 2)
            enclose(piece, (low + high) / 2, high)

        bounds = [-cells[0][0], *(_above(piece.terms(tail)[0].upper()) for piece in pieces for tail in piece.tails)]
        if not any(piece.differentiated for piece in pieces):  # a derivative need not exist at an edge
            ends = {end for piece in pieces for end in (piece.low, piece.high)}
            bounds += [_above(_value_at(function, end)) for end in ends]
    return *best, max(bounds)


def _value_at(function: Function, t: float) -> Any:
    try:
        return evaluate(function, arb(t), Branches(at_a_point=True))[0]
    except Undecided:
        raise Unproved(f"the formula's branch at t = {t!r} cannot be decided") from None


def _above(ball: Any) -> float:
    return math.nextafter(float(ball.upper()), math.inf) if ball.is_finite() else math.inf


def _taylor_bound(centre: list[Any], curvature: Any, reach: Any) -> float:
    """The largest that f(m) + f′(m)·s + c·s² can be for |s| ≤ reach."""
    slope = abs(centre[1]).upper()
    c = curvature.upper()
    if not (c.is_finite() and slope.is_finite()):
        return math.inf
    # If this is undecided, the parabola's peak is taken, which bounds it in any case.
    rises_to_the_end = c >= 0 or slope + 2 * c * reach >= 0
    return _above(centre[0] + (slope * reach + c * reach * reach if rises_to_the_end else -slope * slope / (4 * c)))


def failing_if_unproved(check: Callable[Arguments, Finding]) -> Callable[Arguments, Finding]:
    """What cannot be certified does not hold."""

    @wraps(check)
    def guarded(*arguments: Arguments.args, **options: Arguments.kwargs) -> Finding:
        try:
            return check(*arguments, **options)
        except Unproved as reason:
            return Finding(
                holds=False,
                stated="a certificate",
                found="none",
                witness=str(reason),
                what="what the prover could give",
            )

    return guarded


@failing_if_unproved
def below(stated: float, function: Function, edges: Sequence[float]) -> Finding:
    """f ≤ stated everywhere between the edges."""
    value, where, bound = supremum(function, edges)
    certified = bound <= stated + TOLERANCE * max(1, abs(stated))
    witness = f"t = {where!r}" + ("" if certified else f"; the best enclosure leaves room for {bound!r}")
    return Finding(
        holds=certified,
        stated=stated,
        found=value,
        witness=witness,
        relation="at most",
        what="the expression's largest value",
    )


def above(stated: float, function: Function, edges: Sequence[float]) -> Finding:
    """f ≥ stated everywhere between the edges."""
    mirrored = below(-stated, lambda t: -function(t), edges)
    if isinstance(mirrored.found, str):
        return mirrored
    what = "the expression's least value"
    return replace(mirrored, stated=stated, found=0 - mirrored.found, relation="at least", what=what)


def bounded(stated: float, function: Function, edges: Sequence[float]) -> Finding:
    """|f| ≤ stated everywhere between the edges."""
    sides = below(stated, function, edges), below(stated, lambda t: -function(t), edges)
    worse = max(sides, key=lambda side: (not side.holds, 0 if isinstance(side.found, str) else side.found))
    return worse if isinstance(worse.found, str) else replace(worse, what="the expression's largest size")


@failing_if_unproved
def joins(function: Function, edges: Sequence[float], smoothness: int = 1) -> Finding:
    """At each inner edge the two pieces agree in value and in the first `smoothness` derivatives."""
    with ctx.workprec(128):
        pieces = [Piece(function, low, high) for low, high in pairwise(edges)]
        jumps = [(0.0, edges[0])]
        for left, right in pairwise(pieces):
            edge = arb(left.high)
            sides = list(zip(left.terms(edge), right.terms(edge), strict=False))[: smoothness + 1]
            sides += [] if left.differentiated else [(sides[0][0], _value_at(function, left.high))]
            jumps += [(_above(abs(one - other)), left.high) for one, other in sides]
    jump, where = max(jumps)
    found = jump if jump > 1e-300 else 0.0
    return Finding(
        holds=jump <= TOLERANCE,
        stated=0,
        found=found,
        witness=f"t = {where}",
        relation="exactly",
        what="the largest jump between two pieces",
    )


def slope_bounded(stated: float, block: Function, slope: Function, edges: Sequence[float]) -> Finding:
    """A block is continuous with |block′| ≤ stated. So is the formula for its `slope`, which is what runs use."""
    return all_of(bounded(stated, derivative(block), edges), joins(block, edges, 0), bounded(stated, slope, edges))


def curvature_bounded(stated: float, block: Function, slope: Function, edges: Sequence[float]) -> Finding:
    """A block's derivative is Lipschitz with the stated constant, and so is the formula for its `slope`."""
    own = bounded(stated, derivative(block, 2), edges), joins(block, edges)
    return all_of(*own, bounded(stated, derivative(slope), edges), joins(slope, edges, 0))


def attained(finding: Finding) -> Finding:
    """The bound is also the supremum."""
    tight = finding.holds and math.isclose(float(finding.found), float(finding.stated), rel_tol=10 * TOLERANCE)
    return replace(finding, holds=tight, relation="exactly") if finding.holds else finding
