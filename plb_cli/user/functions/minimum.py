"""`minimum="find"`: the least value that L-BFGS reaches, if it reaches the same from several starts."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from plb_cli.core import Vector
from plb_cli.core.minimizing import scipy_minimize
from plb_cli.errors import RunError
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


def find(given: Given) -> Found:
    """The least value is attained, so the true minimum is no higher. Searches that stay apart are given up early."""
    start = Search(given.raw_value(given.start), given.start)
    searches, spread = [_continued(given, start, ROUNDS[0])], math.inf
    searches += [_continued(given, other, ROUNDS[0]) for other in _other_starts(given, searches[0].x)]
    for steps in (*ROUNDS[1:], 0):
        searches.sort(key=lambda search: search.value)
        least, greatest = searches[0].value, searches[-1].value
        agree = greatest - least <= AGREEMENT * (start.value - least + abs(least))
        are_closing_in = greatest - least < spread / 2
        if not steps or not (agree or are_closing_in):
            break
        spread = greatest - least
        going_on = 1 if agree else len(searches)  # once they agree, only the best goes on
        searches[:going_on] = [_continued(given, search, steps) for search in searches[:going_on]]
    return Found(least, greatest, searches[0].steps, agree)


def _other_starts(given: Given, reached: Vector) -> list[Search]:
    """Random points as far from x0 as x0 is large, or as the first search went. Nearer, if those are out of bounds."""
    rng, x0, starts = np.random.default_rng(0), given.start, []
    distance = max(np.linalg.norm(x0), np.linalg.norm(reached - x0))
    for _ in range(STARTS - 1):
        move = distance / math.sqrt(len(x0)) * rng.standard_normal(len(x0))
        tried = (Search(_value_or_infinity(given, x), x) for x in (x0 + move / 2**halved for halved in range(60)))
        starts += [next((search for search in tried if search.value < math.inf), Search(given.raw_value(x0), x0))]
    return starts


def _value_or_infinity(given: Given, x: Vector) -> float:
    try:
        return given.raw_value(x)
    except RunError:
        return math.inf


def _continued(given: Given, search: Search, steps: int) -> Search:
    if search.has_ended:
        return search
    try:
        unit = float(np.linalg.norm(given.gradient(search.x))) or 1.0  # SciPy expects numbers near 1
    except RunError:
        return search._replace(has_ended=True)

    def value_and_gradient(y: Vector) -> tuple[float, Vector]:
        with suppress(RunError):
            if math.isfinite(value := given.raw_value(y)):
                return value / unit, given.gradient(y) / unit
        return search.value / unit + 1, np.zeros(len(y))  # outside the domain, so the line search must step back

    options = {"maxiter": steps, "maxfun": 3 * steps, "maxcor": 30, "ftol": 0, "gtol": 0}
    result = scipy_minimize(value_and_gradient, search.x, jac=True, method="L-BFGS-B", options=options)
    was_cut_off = result.status == 1
    return Search(given.raw_value(result.x), result.x, search.steps + result.nit, not was_cut_off)
