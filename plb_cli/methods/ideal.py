"""The yardstick for how tight a lower bound is."""

import numpy as np

from plb_cli.instances.base import Vector
from plb_cli.oracle import Oracle


def ideal(oracle: Oracle, optimum: Vector, batch: int) -> None:
    """Knows the chain, and sets each coordinate to its optimum as soon as an answer reveals it. Zero-respecting."""
    x = oracle.x0
    while not x.all():
        x = np.where(oracle.gradient(x, batch) != 0, optimum, x)
    oracle.submit(x)
