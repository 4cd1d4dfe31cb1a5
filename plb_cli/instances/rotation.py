"""`--rotate`: hide a chain's coordinates from the method."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import numpy as np

from plb_cli.errors import InputError
from plb_cli.instances.base import Chain, Instance, Vector
from plb_cli.instances.clipping import Clipped

MAX_MATRIX_BYTES = 2**29
"""The largest rotation matrix, 512 MiB. Building or updating one takes a few times its size."""


class Resisting(Chain):
    """h(Uᵀx) with U chosen against the method as it runs: the reduction behind Corollary C.13.

    An orthonormal basis is split into chosen chain directions, free directions, and directions spent on queries.
    Every query is orthogonal to every free direction, so the unchosen chain coordinates are exact zeros. A fixed
    floating-point rotation would put 1e-16 there, and the chain's untouched tail is an unstable equilibrium.
    The basis starts as the identity and turns only when a query forces it, so rounding never helps a
    zero-respecting method.
    """

    def __init__(self, inner: Chain, spare: int) -> None:
        self.inner, self.length, self.spare = inner, inner.length, spare
        self.chosen, self.free_end = 0, inner.length + spare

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
        free = self.basis[self.chosen : self.free_end]
        seen = free @ y
        if self.chosen == self.length or not seen.any():
            return
        if self.free_end == self.length:  # no spare direction is left, so the theorem's T calls have passed
            self.chosen = self.length
            return
        normal = seen / np.abs(seen).max()
        normal[-1] += np.copysign(np.linalg.norm(normal), normal[-1])
        free -= np.outer(2 * normal / (normal @ normal), normal @ free)
        self.free_end -= 1

    def value(self, y: Vector) -> float:
        return self.inner.value(self._chain_point(y))

    def gradient(self, y: Vector) -> Vector:
        gradient = self.inner.gradient(self._chain_point(y))
        if self.chosen < self.length and gradient[self.chosen] != 0:
            self.chosen += 1
        return gradient[: self.chosen] @ self.basis[: self.chosen]

    def _chain_point(self, y: Vector) -> Vector:
        return np.concatenate([self.basis[: self.chosen] @ y, np.zeros(self.length - self.chosen)])


def resist(instance: Instance, dimension: int | None) -> Instance:
    """The instance behind a resisting oracle, with a spare direction for each of the first T+1 queried points."""
    if dimension is not None:
        raise InputError(f"dimension does not apply to {instance.name}: its resisting oracle works in dimension 3T+2")
    chain = Resisting(instance.chain, spare=(instance.chain.length + 1) // 2)
    _require_memory(chain.dimension, chain.dimension)
    caveat = (
        "The resisting oracle adapts to the queries, so its bound is for deterministic methods only: "
        "a randomised method beats every fixed rotation of this chain (plb verify --claim E1)."
    )
    name = f"{instance.name}-rotated"
    return replace(instance, name=name, chain=chain, covers="deterministic methods", caveat=caveat)


def rotate_randomly(instance: Instance, dimension: int | None, lemma: str, needed: float) -> Instance:
    """The instance under a random U. `lemma` needs a dimension of `needed`, far above the memory limit: no bound."""
    chain = instance.chain
    assert isinstance(chain, Clipped)
    ambient = 2 * chain.length if dimension is None else dimension
    if ambient < chain.length:
        raise InputError(f"dimension must be at least the chain's length, {chain.length}, not {ambient}")
    _require_memory(ambient, chain.length)
    return replace(
        instance,
        name=f"{instance.name}-rotated",
        chain=replace(chain, ambient=ambient),
        constants=instance.constants + ("" if dimension is None else f" d={dimension}"),
        lower_bound=None,
        caveat=f"No bound is claimed: {lemma} needs a far larger dimension. "
        f"At N = {chain.length} it needs {needed:.1e}, and {ambient} are used.",
    )


def _require_memory(rows: int, columns: int) -> None:
    if 8 * rows * columns > MAX_MATRIX_BYTES:
        raise InputError(
            f"this rotation needs a {rows:.6g} × {columns} matrix, past the memory limit of "
            f"{MAX_MATRIX_BYTES >> 20} MiB; use a larger eps or a smaller dimension"
        )
