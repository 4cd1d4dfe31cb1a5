"""A piecewise formula between two listed breakpoints, with a proof that it takes the same branches all the way."""

import math
from collections.abc import Callable
from typing import Any

from flint import arb

from plb_cli.claims.evidence.jets import Branches, Jet, Undecided, certain_sign
from plb_cli.claims.evidence.tails import TAIL_START, Tail

Function = Callable[[Any], Any]

TERMS = 5
"""Enough for a second derivative, and the two more that the Taylor bound takes."""

MAX_CELLS = 4000


class Unproved(Exception):
    """The formula may change its branch where the claim lists no breakpoint. The message says where."""


def evaluate(function: Function, t: Any, branches: Branches) -> list[Any]:
    """Enclosures of f, f′ and f″/2 on a ball or a tail."""
    lift: Callable[[Any], Any] = Tail.of if isinstance(t, Tail) else arb
    value = function(Jet([t, lift(1), *[lift(0)] * (TERMS - 2)], branches))
    return value.terms if isinstance(value, Jet) else [lift(float(value)), lift(0), lift(0)]


class Piece:
    """The open interval between two edges. `low` and `high` stop where a tail begins."""

    def __init__(self, function: Function, low: float, high: float) -> None:
        self.function = function
        self.tails = [Tail({1: arb(math.copysign(1, edge))}) for edge in (low, high) if math.isinf(edge)]
        self.low, self.high = (math.copysign(TAIL_START, edge) if math.isinf(edge) else edge for edge in (low, high))
        if not -TAIL_START <= self.low < self.high <= TAIL_START:
            raise ValueError(f"the edges must rise, and be infinite or within ±{TAIL_START}")
        inside = self.low + (self.high - self.low) / math.pi
        try:
            first = Branches()
            evaluate(function, arb(inside), first)
        except Undecided:
            raise Unproved(f"the formula may have a breakpoint at t = {inside!r}") from None
        self.path = first.signs
        self.differentiated = first.differentiated
        self._prove_path()

    def terms(self, t: Any) -> list[Any]:
        """Enclosures of this piece's formula, which extends to the edges and a little beyond."""
        return evaluate(self.function, t, Branches(self.path))

    def _differences(self, t: Any) -> list[Jet]:
        branches = Branches(self.path)
        evaluate(self.function, t, branches)
        return branches.differences

    def _prove_path(self) -> None:
        if not self.path:  # the formula makes no comparison
            return
        for tail in self.tails:
            if [certain_sign(difference.terms[0]) for difference in self._differences(tail)] != self.path:
                raise Unproved(f"the formula may have a breakpoint beyond |t| = {TAIL_START}")
        cells = [(self.low, self.high)]
        for _ in range(MAX_CELLS):
            if not cells:
                return
            low, high = cells.pop()
            if self._holds_on(low, high):
                continue
            middle = (low + high) / 2
            if not low < middle < high or not self._holds_at(middle):
                break
            cells += [(low, middle), (middle, high)]
        raise Unproved(f"the formula may have a breakpoint between t = {low!r} and {high!r}")

    def _holds_at(self, t: float) -> bool:
        return [certain_sign(difference.terms[0]) for difference in self._differences(arb(t))] == self.path

    def _holds_on(self, low: float, high: float) -> bool:
        """Whether each comparison certainly goes the path's way inside a cell.

        At a breakpoint a difference is 0, so no enclosure of the whole cell has a sign. It is then enough that the
        difference is strictly monotone, and is not on the wrong side at the end where it is nearest to that.
        """
        for place, difference in enumerate(self._differences(arb(low).union(arb(high)))):
            wanted = self.path[place]
            if certain_sign(difference.terms[0]) == wanted:
                continue
            rising = certain_sign(difference.terms[1])
            if not rising:
                return False
            end = low if rising == wanted else high
            if not wanted * self._differences(arb(end))[place].terms[0] >= 0:
                return False
        return True
