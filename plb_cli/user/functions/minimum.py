"""`minimum="find"`: the least value that a long run of L-BFGS reaches."""

import math
from typing import NamedTuple

import numpy as np

from plb_cli.core import Vector
from plb_cli.errors import RunError
from plb_cli.user.functions.given import Given

MAX_STEPS = 10_000


class Found(NamedTuple):
    """A minimum, and what a reader must be told of it."""

    value: float
    caveat: str


def find(given: Given) -> Found:
    """It is attained, so the true minimum is no higher."""
    from scipy import optimize

    first_value, first_gradient = given.raw_value(given.start), given.gradient(given.start)
    unit = float(np.linalg.norm(first_gradient)) or 1.0  # SciPy expects numbers near 1

    def value_and_gradient(y: Vector) -> tuple[float, Vector]:
        try:
            if math.isfinite(value := given.raw_value(y)):
                return value / unit, given.gradient(y) / unit
        except RunError:
            pass
        return first_value / unit + 1, np.zeros(len(y))  # outside the domain, so the line search must step back

    options = {"maxiter": MAX_STEPS, "maxfun": 3 * MAX_STEPS, "maxcor": 30, "ftol": 0, "gtol": 0}
    result = optimize.minimize(value_and_gradient, given.start, jac=True, method="L-BFGS-B", options=options)
    value, share = given.raw_value(result.x), float(np.linalg.norm(result.jac))
    ending = f", where the gradient was still {share:.2g} of its first size" if share > 1e-5 else ""
    return Found(
        value,
        f"The minimum of {given.name}, {value:.12g}, was found by L-BFGS in {result.nit} steps{ending}. Gaps are "
        "measured from it, and the true minimum may be lower.",
    )
