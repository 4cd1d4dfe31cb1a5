"""Enclosures on a tail, the half-line s = |t| ≥ R, which no finite number of cells can cover."""

from dataclasses import dataclass
from typing import Any

from flint import arb

TAIL_START = 256
"""R."""

DECAY = 12
"""The power of 1/s that stands in for an exponential that falls."""


@dataclass(frozen=True)
class Tail:
    """A quantity that lies in Σ_k balls[k]·s^k for every s on the tail. Exact terms cancel exactly."""

    balls: dict[int, Any]

    @classmethod
    def of(cls, value: Any) -> "Tail":
        """A number as a tail."""
        return value if isinstance(value, Tail) else cls({0: arb(value)})

    def __post_init__(self) -> None:
        object.__setattr__(self, "balls", {k: ball for k, ball in self.balls.items() if not ball.is_zero()})

    @property
    def power(self) -> int:
        """The highest power."""
        return max(self.balls, default=0)

    def factor(self, power: int) -> Any:
        """The ball that holds the quantity over s^power, for a power no smaller than its own.

        What is left of a lower power, s^−k, lies between 0 and R^−k.
        """
        rest = ((ball * arb(TAIL_START) ** (k - power)).union(0) for k, ball in self.balls.items() if k != power)
        return sum(rest, self.balls.get(power, arb(0)))

    def sign_ball(self) -> Any:
        """A ball that has the quantity's sign wherever that is certain."""
        return self.factor(self.power)

    def upper(self) -> Any:
        """A bound from above on the whole tail."""
        if self.power <= 0:
            return self.factor(0).upper()
        leading = self.sign_ball()
        return (leading * TAIL_START**self.power).upper() if leading < 0 else arb("inf")

    def __add__(self, other: Any) -> "Tail":
        mine = self.balls
        theirs = Tail.of(other).balls
        return Tail({k: mine.get(k, arb(0)) + theirs.get(k, arb(0)) for k in mine.keys() | theirs.keys()})

    def __mul__(self, other: Any) -> "Tail":
        products = (Tail({j + k: a * b}) for j, a in self.balls.items() for k, b in Tail.of(other).balls.items())
        return sum(products, Tail({}))

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Tail":
        return Tail({k: ball / divisor for k, ball in self.balls.items()})

    def __rtruediv__(self, numerator: float) -> "Tail":
        return Tail({-self.power: numerator / self.sign_ball()})

    def exp(self) -> "Tail":
        """exp(−c·s^k) is at most its value at R times (R/s)^n, provided that c·k·R^k ≥ n."""
        if self.power <= 0:
            exponent = self.factor(0)
            return Tail.of(exponent.lower().exp().union(exponent.upper().exp()))
        if not -self.upper() * self.power >= DECAY:
            return Tail.of(arb("nan"))
        return Tail({-DECAY: (self.upper().exp() * TAIL_START**DECAY).union(0)})

    def erfc(self) -> "Tail":
        """erfc falls from 2 to 0, so it lies between its values at the argument's two bounds."""
        highest = self.upper()
        lowest = -(self * -1).upper()
        least = highest.erfc() if highest.is_finite() else arb(0)
        return Tail.of(least.union(lowest.erfc() if lowest.is_finite() else arb(2)))
