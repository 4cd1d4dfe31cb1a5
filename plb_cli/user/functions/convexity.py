"""A quick search for negative curvature. Where there is any, a search for the minimum could not be trusted."""

import numpy as np

from plb_cli.core import Vector
from plb_cli.user.functions.given import Given

STEPS = 12

REACH = 1e-4
"""The length of a difference, as a share of the start's size."""

CLEARLY = 1e-4
"""A curvature counts as negative below this share of the largest."""


def is_shown_nonconvex(given: Given) -> bool:
    """Lanczos steps on differences of gradients at the start approach the direction of least curvature.

    A convex function has (∇f(x + hv) − ∇f(x))·v ≥ 0 for every v, so one direction in which that fails is a proof.
    """
    x = given.start
    gradient = given.gradient(x)
    length = REACH * (float(np.linalg.norm(x)) or 1.0)

    def curvature_times(direction: Vector) -> Vector:
        return (given.gradient(x + length * direction) - gradient) / length

    basis: list[Vector] = []
    products: list[Vector] = []
    direction = np.random.default_rng(0).standard_normal(len(x))
    for _ in range(min(STEPS, len(x))):
        size = np.linalg.norm(direction)
        for earlier in basis:
            direction = direction - (earlier @ direction) * earlier
        if not np.linalg.norm(direction) > 1e-8 * size:  # the basis spans all that the Hessian reaches
            break
        basis.append(direction / np.linalg.norm(direction))
        direction = curvature_times(basis[-1])
        products.append(direction)
        if not np.isfinite(direction).all():
            break

        projected = np.array(basis) @ np.array(products).T
        curvatures, mixtures = np.linalg.eigh((projected + projected.T) / 2)
        least = mixtures[:, 0] @ np.array(basis)
        negative = -CLEARLY * max(map(np.linalg.norm, products))
        if curvatures[0] < negative and least @ curvature_times(least) < negative:
            return True
    return False
