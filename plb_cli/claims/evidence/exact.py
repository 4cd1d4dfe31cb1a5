"""Exact rationals that pass through the instances' own NumPy formulas."""

import math
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

import numpy as np

from plb_cli.claims.evidence.base import Finding
from plb_cli.core import Objective, Vector


class Exact(Fraction):
    """A fraction that stays exact when it meets a double, as in `1 / 32` or `t / 2`."""

    def exp(self) -> "Exact":
        """The double nearest to exp. Only identities that hold for any value of it are checked this way."""
        return Exact(math.exp(self))


def _lifted(name: str) -> Callable[..., Any]:
    def operation(self: Exact, *others: Any) -> Any:
        if any(isinstance(other, np.ndarray) for other in others):
            return NotImplemented
        return Exact(getattr(Fraction, name)(self, *(Fraction(other) for other in others)))

    return operation


for _name in ("add", "radd", "sub", "rsub", "mul", "rmul", "truediv", "rtruediv", "pow", "neg", "abs"):
    setattr(Exact, f"__{_name}__", _lifted(f"__{_name}__"))


def rationals(values: Iterable[Any]) -> Vector:
    """A vector of exact numbers."""
    return np.array([Exact(value) for value in values], dtype=object)


def equals(stated: Any, found: Any) -> Finding:
    """An identity between two rationals."""
    return Finding(
        holds=Fraction(stated) == Fraction(found),
        stated=str(Fraction(stated)),
        found=str(Fraction(found)),
        witness="",
        relation="exactly",
        what="its exact value",
    )


def moments(chain: Objective, q: Fraction, x: Vector) -> tuple[Vector, Exact]:
    """The bias and variance of a two-valued oracle at x, summed over z = 0 and z = 1 without rounding."""
    y = rationals(x)
    hidden, shown = (chain.noisy_gradient(y, Exact(draw)) - chain.gradient(y) for draw in (0, 1 / q))
    return Exact(1 - q) * hidden + Exact(q) * shown, Exact((1 - q) * (hidden @ hidden) + q * (shown @ shown))
