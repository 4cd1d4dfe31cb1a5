"""The user's bound: a function of the class and of the calls, whose every answer is checked."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from plb_cli.core.told import ToldProblem
from plb_cli.errors import InputError, RunError, crash
from plb_cli.refuting.case import Case
from plb_cli.user import code

Evaluate = Callable[[Case], float | None]
"""From a case to the bound there. None where the theorem does not apply."""

WHAT_A_BOUND_IS = "a bound is a function bound(p, calls), or its place as file.py:name"


class Bound:
    """A file is read once, so that an edit cannot reach a command that is under way."""

    def __init__(self, wanted: object) -> None:
        if not (callable(wanted) or isinstance(wanted, str)):
            raise InputError(f"{WHAT_A_BOUND_IS}, not {wanted!r}")
        self.wanted = wanted
        self.origin = code.find(wanted, "a bound") if isinstance(wanted, str) else None

    @contextmanager
    def opened(self) -> Iterator[Evaluate]:
        """The block in which it can be called."""
        with self.origin.loaded() if self.origin else nullcontext(self.wanted) as function, np.errstate(all="ignore"):
            if not callable(function):
                raise InputError(f"{WHAT_A_BOUND_IS}, and {self.wanted} is a {type(function).__name__}")
            yield partial(_evaluate, function)


def _evaluate(function: Callable[..., Any], case: Case) -> float | None:
    """A bound that overflows counts as None."""
    told = ToldProblem.of(case.problem, case.dimension)
    try:
        value = function(told, float(case.calls))
    except OverflowError:
        return None
    except Exception as error:
        raise RunError(str(crash(f"the bound for {case}", error))) from error
    if getattr(value, "shape", None) == ():
        value = value.item()
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if value is None or (is_number and value > sys.float_info.max):
        return None
    if not (is_number and value >= 0):
        unstated = f" It reads p.{min(told.missed)}, which this class does not have." if told.missed else ""
        raise InputError(
            f"the bound is {value!r} for {case}. It must be a number that is not negative, or None where the theorem "
            f"does not apply.{unstated}"
        )
    return float(value)


def may_have_underflowed(bound: float, error: float) -> bool:
    """Beside a tiny error, a bound of 0 may stand for a product whose first factor was too small for a double."""
    return bound < sys.float_info.min and error < 1e-30
