"""`--rotate` on a noisy chain: a random rotation hides its coordinates from the method."""

from dataclasses import replace

from plb_cli.core import Instance
from plb_cli.errors import EASIER_GOAL, InputError, require_count
from plb_cli.families.clipping import Clipped

MAX_MATRIX_BYTES = 2**29
"""The largest rotation matrix, 512 MiB. Building or updating one takes a few times its size."""


def rotate_randomly(instance: Instance, chain: Clipped, dimension: int | None, lemma: str, needed: float) -> Instance:
    """The instance under a random U. `lemma` needs a dimension of `needed`, far above the memory limit: no bound."""
    ambient = 2 * chain.length if dimension is None else require_count("dimension", dimension)
    if ambient < chain.length:
        raise InputError(f"dimension must be at least the chain's length, {chain.length}, not {ambient}")
    require_memory(ambient, chain.length)
    return replace(
        instance,
        objective=replace(chain, ambient=ambient),
        params={} if dimension is None else {"dimension": ambient},
        lower_bound=None,
        caveat=f"No bound is claimed: {lemma} needs a far larger dimension. "
        f"At N = {chain.length} it needs {needed:.1e}, and {ambient} are used.",
    )


def require_memory(rows: int, columns: int) -> None:
    """Refuse a matrix above the limit."""
    if 8 * rows * columns > MAX_MATRIX_BYTES:
        raise InputError(
            f"this rotation needs a {rows:.6g} × {columns} matrix, past the memory limit of "
            f"{MAX_MATRIX_BYTES >> 20} MiB; use a smaller dimension, or {EASIER_GOAL}"
        )
