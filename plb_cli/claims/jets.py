"""Truncated Taylor series with interval coefficients, which pass through the instances' own NumPy formulas.

The intervals are Arb balls (python-flint), so every operation is rounded outwards.
"""

import math
from dataclasses import dataclass
from typing import Any

from flint import arb

TAIL_START = 256
"""A tail is the half-line |t| ≥ R, for this R."""

TAIL_DECAY = 12


@dataclass(frozen=True)
class Tail:
    """A quantity that lies in `factor`·s^`power` for every s = |t| on a tail."""

    factor: Any
    power: int = 0

    def at_power(self, power: int) -> Any:
        """The factor for a power that is no smaller: the rest of s^−k lies between 0 and R^−k."""
        return self.factor if power == self.power else (self.factor * arb(TAIL_START) ** (self.power - power)).union(0)

    def upper(self) -> Any:
        """A bound from above on the whole tail."""
        if self.power <= 0:
            return self.at_power(0).upper()
        return (self.factor * TAIL_START**self.power).upper() if self.factor < 0 else arb("inf")

    def __add__(self, other: Any) -> "Tail":
        if not isinstance(other, Tail):
            return self if other == 0 else self + Tail(arb(other))
        power = max(self.power, other.power)
        return Tail(self.at_power(power) + other.at_power(power), power)

    def __mul__(self, other: Any) -> Any:
        if isinstance(other, Tail):
            return Tail(self.factor * other.factor, self.power + other.power)
        return 0 if other == 0 else Tail(self.factor * other, self.power)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, divisor: float) -> "Tail":
        return Tail(self.factor / divisor, self.power)

    def __rtruediv__(self, numerator: float) -> "Tail":
        return Tail(numerator / self.factor, -self.power)

    def exp(self) -> "Tail":
        """exp(−c·s^k) is at most its value at R times (R/s)^n, provided that c·k·R^k ≥ n."""
        if self.power <= 0:
            exponent = self.at_power(0)
            return Tail(exponent.lower().exp().union(exponent.upper().exp()))
        if not -self.upper() * self.power >= TAIL_DECAY:
            return Tail(arb("nan"))
        return Tail((self.upper().exp() * TAIL_START**TAIL_DECAY).union(0), -TAIL_DECAY)


class Jet:
    """f(t), f′(t), f″(t)/2, ... for every t in a cell.

    A piecewise formula takes the branch of the cell's middle, where the value is `at`. So a cell must lie within one
    piece: a comparison that is certainly the other way at the cell's end raises an error.
    """

    def __init__(self, terms: list[Any], at: float) -> None:
        self.terms, self.at = terms, at

    def derivative(self) -> "Jet":
        """f′. It has one term less, and cannot be compared."""
        return Jet([term * k for k, term in enumerate(self.terms) if k], math.nan)

    def __add__(self, other: Any) -> "Jet":
        if isinstance(other, Jet):
            return Jet([a + b for a, b in zip(self.terms, other.terms, strict=False)], self.at + other.at)
        return Jet([self.terms[0] + float(other), *self.terms[1:]], self.at + other)

    def __mul__(self, other: Any) -> "Jet":
        if not isinstance(other, Jet):
            return Jet([term * float(other) for term in self.terms], self.at * other)
        a, b = self.terms, other.terms
        return Jet([sum(a[j] * b[k - j] for j in range(k + 1)) for k in range(min(len(a), len(b)))], self.at * other.at)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "Jet":
        return self * -1

    def __sub__(self, other: Any) -> "Jet":
        return self + -other

    def __rsub__(self, other: Any) -> "Jet":
        return -self + other

    def __truediv__(self, other: Any) -> "Jet":
        if isinstance(other, Jet):
            return self * (1 / other)
        return Jet([term / other for term in self.terms], self.at / other)

    def __rtruediv__(self, numerator: float) -> "Jet":
        a, b = self.terms, [1 / self.terms[0]]
        for k in range(1, len(a)):
            b.append(sum(a[j] * b[k - j] for j in range(1, k + 1)) * b[0] * -1)
        return Jet(b, 1 / self.at) * numerator

    def __pow__(self, exponent: int) -> "Jet":
        if exponent != int(exponent) or exponent < 1:
            raise ValueError("a jet takes positive whole powers only")
        return self if exponent == 1 else self * self ** (exponent - 1)

    def __abs__(self) -> "Jet":
        return -self if self < 0 else self

    def exp(self) -> "Jet":
        """np.exp calls this."""
        a, b = self.terms, [self.terms[0].exp()]
        for k in range(1, len(a)):
            b.append(sum(a[j] * b[k - j] * j for j in range(1, k + 1)) / k)
        return Jet(b, math.exp(min(self.at, 700)))

    def _side(self, other: Any) -> float:
        difference = self - other
        value = difference.terms[0].factor if isinstance(difference.terms[0], Tail) else difference.terms[0]
        if not difference.at or math.isnan(difference.at) or value * difference.at < 0:
            raise ValueError("the formula has a breakpoint that the claim does not list")
        return difference.at

    def __lt__(self, other: Any) -> bool:
        return self._side(other) < 0

    def __gt__(self, other: Any) -> bool:
        return self._side(other) > 0

    __le__, __ge__ = __lt__, __gt__
