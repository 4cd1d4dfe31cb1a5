"""Hold the bound against the floors that are proved for all methods. That needs no method and no run."""

from collections.abc import Iterator, Sequence

import numpy as np

from plb_cli.core import Family, Vector
from plb_cli.core.hints import ProvedFloor
from plb_cli.errors import InputError
from plb_cli.refuting.bound import Evaluate, may_have_underflowed
from plb_cli.refuting.case import Case, Finding
from plb_cli.refuting.claim import Claim
from plb_cli.theory import Problem

CALLS = np.array(
    [
        *(digit * 10.0**exponent for exponent in range(6) for digit in (1, 2, 5)),
        *(float(f"1e{exponent}") for exponent in (*range(6, 30), *range(30, 101, 5))),
    ]
)

FACTORS = (1e2, 1e-2, 1e4, 1e-4, 1e8, 1e-8)
"""Each open one of L, τ and Δ₀ is multiplied by these."""

NOISE_FACTORS = (0, 1e3, 1e-3, 1e6, 1e-6, 1e12, 1e-12, 1e24, 1e-24)
"""In each of those classes, an open σ² is multiplied by these."""


def findings(claim: Claim, evaluate: Evaluate, budgets: Sequence[float]) -> list[Finding]:
    """One for each floor, class and number of calls at which the bound applies. The usual classes come first."""
    calls = np.union1d(CALLS, np.array(budgets, float))
    found = []
    for family in claim.families:
        for problem in _classes(claim, family):
            found += _in_one_class(claim, evaluate, family, problem, calls)
    return found


def proved(family: Family, problem: Problem, calls: Vector) -> list[ProvedFloor]:
    """There are none if the family has no floor, or does not serve the class."""
    try:
        return family.floors_for_all_methods(problem, calls)
    except InputError:
        return []


def _in_one_class(claim: Claim, evaluate: Evaluate, family: Family, problem: Problem, calls: Vector) -> list[Finding]:
    found = []
    for floor in proved(family, problem, calls):
        errors = floor.errors**claim.error.power
        for count, dimension, error in zip(calls.tolist(), floor.dimensions.tolist(), errors.tolist(), strict=True):
            case = Case(family, problem, count, dimension)
            bound = evaluate(case) if error > 0 else None
            if bound is not None and not may_have_underflowed(bound, error):
                found.append(Finding(case, "floor", bound, error=error, error_low=error, proof=floor.proof))
    return found


def most_telling(found: Sequence[Finding]) -> Finding:
    """The witness with the fewest calls or, if there is none, the case in which the floor comes closest."""
    witnesses = [each for each in found if each.verdict == "impossible"]
    if witnesses:
        return min(witnesses, key=lambda each: each.case.calls)
    return max(found, key=lambda each: round(each.ratio, 9))


def _classes(claim: Claim, family: Family) -> Iterator[Problem]:
    for usual in claim.usual_classes(family):
        for problem in _scaled(claim, usual):
            yield problem
            for factor in NOISE_FACTORS:
                yield from claim.moved(problem, "sigma2", factor)


def _scaled(claim: Claim, usual: Problem) -> Iterator[Problem]:
    """An open τ follows L, so that L·τ stays. That sets the chain's length, so it moves by four decades at most."""
    yield usual
    for factor in FACTORS:
        for problem in claim.moved(usual, "L", factor):
            (stretched,) = claim.moved(problem, "tau", 1 / factor) or [problem]
            yield stretched
            yield from claim.moved(stretched, "delta0", 1 / factor)  # the same chain, in other units
        yield from claim.moved(usual, "delta0", factor)
        if 1e-4 <= factor <= 1e4:
            yield from claim.moved(usual, "tau", factor)
