"""`--rotate` on the deterministic chain: an oracle that hides the coordinates from the method as it runs."""

from functools import cached_property
from typing import Self

import numpy as np

from plb_cli.core import Objective, Vector


class Resisting(Objective):
    """h(Uᵀx) with U chosen against the method as it runs: the reduction behind Corollary C.13.

    An orthonormal basis is split into chosen chain directions, free directions, and directions spent on queries.
    Every query is orthogonal to every free direction, so the unchosen chain coordinates are exact zeros. A fixed
    floating-point rotation would put 1e-16 there, and the chain's untouched tail is an unstable equilibrium.
    The basis starts as the identity and turns only when a query forces it, so rounding never helps a
    zero-respecting method.
    """

    def __init__(self, inner: Objective, spare: int) -> None:
        self.inner = inner
        self.length = inner.length
        self.spare = spare
        self.chosen = 0
        self.free_end = inner.length + spare
        self.turned = False
        """Until the basis turns, products with it are skipped."""

    @property
    def dimension(self) -> int:
        return self.length + self.spare

    @cached_property
    def basis(self) -> Vector:
        """One direction a row. Once a run has ended, the first N rows are a Uᵀ that explains every answer."""
        return np.eye(self.dimension)

    def fresh(self, rng: np.random.Generator) -> Self:
        return type(self)(self.inner, self.spare)

    def meet(self, y: Vector) -> None:
        """Reflect the free directions so that only the last of them sees the query, and give that one up."""
        seen = self._along(y, self.chosen, self.free_end)
        if self.chosen == self.length or not seen.any():
            return
        if self.free_end == self.length:  # no spare direction is left, so the theorem's T calls have passed
            self.chosen = self.length
            return
        normal = seen / np.abs(seen).max()
        normal[-1] += np.copysign(np.linalg.norm(normal), normal[-1])
        free = self.basis[self.chosen : self.free_end]
        self.turned = True
        free -= np.outer(2 * normal / (normal @ normal), normal @ free)
        self.free_end -= 1

    def value(self, y: Vector) -> float:
        return self.inner.value(self._chain_point(y))

    def gradient(self, y: Vector) -> Vector:
        gradient = self.inner.gradient(self._chain_point(y))
        if self.chosen < self.length and gradient[self.chosen] != 0:
            self.chosen += 1
        if not self.turned:
            return np.concatenate([gradient[: self.chosen], np.zeros(self.dimension - self.chosen)])
        return gradient[: self.chosen] @ self.basis[: self.chosen]

    def _chain_point(self, y: Vector) -> Vector:
        return np.concatenate([self._along(y, 0, self.chosen), np.zeros(self.length - self.chosen)])

    def _along(self, y: Vector, first: int, end: int) -> Vector:
        return self.basis[first:end] @ y if self.turned else y[first:end]
