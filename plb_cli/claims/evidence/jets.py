"""Truncated Taylor series with interval coefficients, which pass through the instances' own NumPy formulas.

The coefficients are Arb balls (python-flint), so every operation is rounded outwards, or enclosures on a tail.
`flint.arb_series` can hold neither those nor a formula's comparisons.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from flint import arb

from plb_cli.claims.evidence.tails import Tail


class Undecided(Exception):
    """A formula compared two quantities, and the enclosures do not say which is larger."""


def certain_sign(value: Any) -> int:
    """1 or −1, or 0 if it is not certain. Arb's `<` means "certainly less", so neither test is the other's negation."""
    ball = value.sign_ball() if isinstance(value, Tail) else value
    if ball > 0:
        return 1
    return -1 if ball < 0 else 0


class Branches:
    """The comparisons that a piecewise formula makes in one evaluation.

    Without a `path`, each is decided by a certain sign, or raises `Undecided`. With one, the formula is led along it,
    and the caller must show from `differences` that this was right.
    """

    def __init__(self, path: Sequence[int] | None = None, at_a_point: bool = False) -> None:
        self.path = path
        self.at_a_point = at_a_point
        self.signs: list[int] = []
        self.differences: list[Jet] = []
        self.differentiated = False

    def sign(self, difference: "Jet") -> int:
        """The sign with which the formula is to go on."""
        if self.path is not None:
            sign = self.path[len(self.signs)]
        else:
            sign = certain_sign(difference.terms[0])
            is_exact_tie = self.at_a_point and difference.terms[0].is_zero()
            if sign == 0 and not is_exact_tie:
                raise Undecided
        self.signs.append(sign)
        self.differences.append(difference)
        return sign


class Jet:
    """f(t), f′(t), f″(t)/2, ... for every t in a ball or on a tail."""

    def __init__(self, terms: list[Any], branches: Branches) -> None:
        self.terms = terms
        self.branches = branches

    def _with(self, terms: list[Any]) -> "Jet":
        return Jet(terms, self.branches)

    def derivative(self) -> "Jet":
        """f′. It has one term less."""
        return self._with([term * k for k, term in enumerate(self.terms) if k])

    def __add__(self, other: Any) -> "Jet":
        if isinstance(other, Jet):
            return self._with([a + b for a, b in zip(self.terms, other.terms, strict=False)])
        return self._with([self.terms[0] + float(other), *self.terms[1:]])

    def __mul__(self, other: Any) -> "Jet":
        if not isinstance(other, Jet):
            return self._with([term * float(other) for term in self.terms])
        a = self.terms
        b = other.terms
        return self._with([sum(a[j] * b[k - j] for j in range(k + 1)) for k in range(min(len(a), len(b)))])

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Jet":
        return self * -1

    def __sub__(self, other: Any) -> "Jet":
        return self + -other

    def __rsub__(self, other: Any) -> "Jet":
        return -self + other

    def __truediv__(self, other: Any) -> "Jet":
        if isinstance(other, Jet):
            return self * (1 / other)
        return self._with([term / float(other) for term in self.terms])

    def __rtruediv__(self, numerator: float) -> "Jet":
        a = self.terms
        b = [1 / self.terms[0]]
        for k in range(1, len(a)):
            b.append(sum(a[j] * b[k - j] for j in range(1, k + 1)) * b[0] * -1)
        return self._with(b) * numerator

    def __pow__(self, exponent: int) -> "Jet":
        if exponent != int(exponent) or exponent < 1:
            raise ValueError("a jet takes positive whole powers only")
        return self if exponent == 1 else self * self ** (exponent - 1)

    def __abs__(self) -> "Jet":
        return -self if self < 0 else self

    def exp(self) -> "Jet":
        """np.exp calls this."""
        a = self.terms
        b = [self.terms[0].exp()]
        for k in range(1, len(a)):
            b.append(sum(a[j] * b[k - j] * j for j in range(1, k + 1)) / k)
        return self._with(b)

    def erfc(self) -> "Jet":
        """Its derivative is −(2/√π)·exp(−t²)."""
        slope = (-self * self).exp() * self.derivative()
        factor = -2 / arb.pi().sqrt()
        return self._with([self.terms[0].erfc(), *(term * factor / k for k, term in enumerate(slope.terms, 1))])

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        """NumPy handles objects by their operators and methods. SciPy's erfc does not, so it is caught here."""
        if ufunc.__name__ == "erfc":
            return self.erfc()
        plain = (each.item() if isinstance(each, np.generic) else each for each in inputs)
        return getattr(ufunc, method)(*(np.array(each, object) for each in plain), **options)

    def _sign(self, other: Any) -> int:
        return self.branches.sign(self - other)

    def __lt__(self, other: Any) -> bool:
        return self._sign(other) < 0

    def __le__(self, other: Any) -> bool:
        return self._sign(other) <= 0

    def __gt__(self, other: Any) -> bool:
        return self._sign(other) > 0

    def __ge__(self, other: Any) -> bool:
        return self._sign(other) >= 0

    def __eq__(self, other: Any) -> bool:
        return self._sign(other) == 0

    def __bool__(self) -> bool:
        return self._sign(0) != 0
