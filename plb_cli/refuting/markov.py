"""A test of "the expected error is at most b" that holds however the errors are distributed.

If that is true, each factor (1 + error/b)/2 has an expectation of at most 1, and so has their product over independent
seeds. By Markov's inequality, the product exceeds K with a probability of at most 1/K.
"""

import math

import numpy as np

from plb_cli import theory
from plb_cli.core import Vector

ODDS = 1000
"""A true bound is refuted at most once in so many commands."""


def largest_refuted_bound(errors: Vector, tests: int) -> float:
    """The b below which the product exceeds `ODDS` times the number of tests that the command makes. It may be 0."""

    def is_refuted(bound: float) -> bool:
        with np.errstate(over="ignore"):
            log_factors = np.log1p(errors / bound) - math.log(2)
        return bool(log_factors.sum() > math.log(ODDS * tests))

    smallest = 1e-300
    return theory.boundary(is_refuted, smallest, errors.max())[0] if is_refuted(smallest) else 0.0
