"""`minimum="find"`: the least value that L-BFGS reaches, if it reaches the same from several starts."""

import math
from typing import NamedTuple

import numpy as np

from plb_cli.core import Vector
from plb_cli.core.minimizing import scipy_minimize
from plb_cli.errors import Failure
from plb_cli.user.functions.given import Given

STARTS = 4

ROUNDS = (100, 200, 400, 800, 1600, 3200, 6400)
"""The steps that each search takes in each round. After each round, the searches are compared."""

AGREEMENT = 1e-6
"""Searches agree if their values differ by at most this share of the initial gap and of the minimum's size."""


class Search(NamedTuple):
    """Where one search has got to."""

    value: float
    x: Vector
    steps: int = 0
    has_ended: bool = False


class Found(NamedTuple):
    """The least and the greatest value that the searches reached, and the steps that the best one took."""

    least: float
    greatest: float
    steps: int
    is_trusted: bool
    remark: str
    """On the first error of the user's code, if there was any."""


def find(given: Given) -> Found:
    """The least value is attained, so the true minimum is no higher. Searches that stay apart are given up early."""
    finder = _Finder(given)
    start = Search(given.raw_value(given.start), given.start)
    first = finder.continued(start, ROUNDS[0])
    searches = [first, *(finder.continued(other, ROUNDS[0]) for other in finder.other_starts(start, first.x))]
    spread = math.inf
    for steps in (*ROUNDS[1:], 0):
        searches.sort(key=lambda search: search.value)
        least = searches[0].value
        greatest = searches[-1].value
        agree = greatest - least <= AGREEMENT * (start.value - least + abs(least))
        are_closing_in = greatest - least < spread / 2
        if not steps or not (agree or are_closing_in):
            break
        spread = greatest - least
        going_on = 1 if agree else len(searches)  # once they agree, only the best goes on
        searches[:going_on] = [finder.continued(search, steps) for search in searches[:going_on]]
    return Found(least=least, greatest=greatest, steps=searches[0].steps, is_trusted=agree, remark=finder.remark)


class _Finder:
    """A point at which the user's code fails is taken to lie outside the function's domain."""

    def __init__(self, given: Given) -> None:
        self.given = given
        self.remark = ""

    def other_starts(self, start: Search, reached: Vector) -> list[Search]:
        """Random points as far from x0 as x0 is large, or as the first search went."""
        rng = np.random.default_rng(0)
        distance = max(np.linalg.norm(start.x), np.linalg.norm(reached - start.x))
        deviation = distance / math.sqrt(len(start.x))
        return [self._moved(start, deviation * rng.standard_normal(len(start.x))) for _ in range(STARTS - 1)]

    def _moved(self, start: Search, move: Vector) -> Search:
        """The move is halved for as long as it leaves the domain."""
        for halvings in range(60):
            x = start.x + move / 2**halvings
            try:
                value = self.given.raw_value(x)
            except Failure as failure:
                self._note(failure)
                continue
            if value < math.inf:
                return Search(value, x)
        return start

    def continued(self, search: Search, steps: int) -> Search:
        """A search after at most so many more steps."""
        given = self.given
        if search.has_ended:
            return search
        try:
            unit = float(np.linalg.norm(given.gradient(search.x))) or 1.0  # SciPy expects numbers near 1
        except Failure as failure:
            self._note(failure)
            return search._replace(has_ended=True)

        def value_and_gradient(y: Vector) -> tuple[float, Vector]:
            try:
                value = given.raw_value(y)
                if math.isfinite(value):
                    return value / unit, given.gradient(y) / unit
            except Failure as failure:
                self._note(failure)
            return search.value / unit + 1, np.zeros(len(y))  # outside the domain, so the line search must step back

        options = {"maxiter": steps, "maxfun": 3 * steps, "maxcor": 30, "ftol": 0, "gtol": 0}
        result = scipy_minimize(value_and_gradient, search.x, jac=True, method="L-BFGS-B", options=options)
        was_cut_off = result.status == 1
        return Search(given.raw_value(result.x), result.x, steps=search.steps + result.nit, has_ended=not was_cut_off)

    def _note(self, failure: Failure) -> None:
        if not self.remark:
            self.remark = f" The search kept away from points where the function fails: {failure.brief or failure}."
