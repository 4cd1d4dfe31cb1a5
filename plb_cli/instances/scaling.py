"""From (α, ε, L, τ, Δ₀) to a chain's size and units: Theorems C.11 and D.21.

Sizes are settled in 50-digit logarithms of the parameters as typed, and a threshold is rounded to a double only to be
compared with ε. So a boundary ε gets the exact size, and λ may lie far outside the range of doubles.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import MAX_EMAX, MIN_EMIN, ROUND_CEILING, ROUND_FLOOR, Context, Decimal, localcontext

import numpy as np

from plb_cli.errors import InputError
from plb_cli.theory import Problem

MAX_LENGTH = 10**8
"""The longest chain that is built."""

PRECISE = Context(prec=50, Emax=MAX_EMAX, Emin=MIN_EMIN, traps=[])


def typed(value: float) -> Decimal:
    """The decimal that a user types for this double."""
    return Decimal(str(value))


def round_down(value: Decimal | float, digits: int = 3) -> Decimal:
    """The largest short decimal strictly below `value`: an ε that is safe to suggest."""
    context = Context(digits, ROUND_FLOOR, MIN_EMIN, MAX_EMAX)
    return context.normalize(context.multiply(Decimal(value), Decimal("0.99999999999999")))


def round_up(value: Decimal) -> Decimal:
    """The smallest three-digit decimal strictly above `value`."""
    return Context(3, ROUND_CEILING, MIN_EMIN, MAX_EMAX, traps=[]).multiply(value, Decimal("1.00000000000001"))


def require_double(name: str, value: float, limit: float = 1e290) -> float:
    """Refuse a derived quantity that leaves no room to compute with it in doubles."""
    if not 1 / limit <= value <= limit:
        raise InputError(
            f"these parameters put {name} outside {1 / limit:g} to {limit:g}, beyond what doubles can hold; "
            "use a larger eps or less extreme parameters"
        )
    return value


def require_length(length: float) -> None:
    """Refuse a chain above the stated limit."""
    if length > MAX_LENGTH:
        raise InputError(f"these parameters need a chain of more than {MAX_LENGTH:.0e} coordinates; use a larger eps")


def log_amplitude(problem: Problem, smoothness: float, pl: float, links: int = 1) -> Decimal:
    """log(λ·links^−(p+1)), with λ = (τ/τ_h)^(p+1)·(L/L_h)^p as in Theorems C.11 and D.21."""
    with localcontext(PRECISE):
        p = typed(problem.alpha) / (2 - typed(problem.alpha))
        return (p + 1) * (typed(problem.tau) / typed(pl) / links).ln() + p * (typed(problem.L) / typed(smoothness)).ln()


def units(problem: Problem, smoothness: float, amplitude: Decimal, initial_gap: float) -> tuple[float, float]:
    """S and r = √(S·L_h/L), where S is the logarithmic `amplitude`, cut so that the initial gap fits Δ₀."""
    scale = require_double("the scale S", min(float(PRECISE.exp(amplitude)), problem.delta0 / initial_gap))
    radius = require_double("the length unit r", math.sqrt(scale) * math.sqrt(smoothness / problem.L), 1e145)
    require_double("the gradient unit S/r", scale / radius, 1e145)
    return scale, radius


def require_resolvable(problem: Problem, scale: float, resolution: float) -> None:
    """Refuse a target so close to the minimum that rounding, not the method, would decide the count."""
    if problem.eps < scale * resolution:
        raise InputError(
            f"eps = {problem.eps:g} is closer to this instance's minimum than doubles can resolve; "
            f"use eps of at least {round_up(Decimal(scale * resolution)):g}"
        )


@dataclass(frozen=True)
class Ladder:
    """A family of chains indexed by a size (T or m), and the rule that picks one for a problem."""

    smoothness: float
    """L_h."""
    pl: float
    """τ_h."""
    smallest: int
    largest: int
    links: Callable[[int], int]
    """The number that is raised to −(p+1) in the amplitude."""
    barrier: Callable[[int], float]
    """The largest target, in chain units, that the theorem keeps a method from."""
    strict: bool
    """Whether the target must be strictly below the barrier."""
    initial_gap: Callable[[int], float]

    def select(self, problem: Problem) -> tuple[int, float, float]:
        """The size, S and r. Refuses, with the remedy, where the theorem gives no instance."""
        size = self._first(lambda n: not self._admits(problem.eps, self._by_geometry(problem, n))) - 1
        if size < self.smallest or not self._admits(problem.eps, self._by_gap(problem, size)):
            raise self._refusal(problem, size)
        require_length(math.inf if size > self.largest else size)
        return size, *units(problem, self.smoothness, self._amplitude(problem, size), self.initial_gap(size))

    def sweep(self, problem: Problem, wanted: tuple[int, int, int], build: Callable[[Problem], object]) -> list[float]:
        """The largest six-digit ε for each of some sizes, which are `wanted` as (first, last, how many).

        The sizes move up where Δ₀ allows no chain so short, and down where doubles hold no chain so long.
        """

        def eps(size: int) -> float:
            return float(round_down(self._by_geometry(problem, size), 6))

        def holds(size: int) -> bool:
            try:
                build(replace(problem, eps=require_double("eps", eps(size))))
            except InputError:
                return False
            return True

        first = self._first_within_gap(problem)
        low, high, count = wanted
        high = first - 1 + bisect_left(range(first, max(high, 2 * first) + 1), True, key=lambda n: not holds(n))
        low = max(first, min(low, high // 2))
        if high < low + 2:
            raise InputError("fewer than three sizes of this instance fit in doubles, so there is no sweep; give eps")
        return [eps(size) for size in sorted({round(size) for size in np.geomspace(low, high, count)})]

    def _first(self, condition: Callable[[int], bool]) -> int:
        return self.smallest + bisect_left(range(self.smallest, self.largest + 2), True, key=condition)

    def _first_within_gap(self, problem: Problem) -> int:
        """The size at the largest ε that works."""
        size = self._first(lambda n: self._by_geometry(problem, n) <= self._by_gap(problem, n))
        if size > self.largest // 2:
            raise InputError(
                f"every eps that delta0 allows needs a chain near or past the limit of {MAX_LENGTH:.0e} coordinates; "
                "use a smaller L or tau, or a larger delta0"
            )
        return size

    def _admits(self, eps: float, threshold: Decimal) -> bool:
        return eps < float(threshold) if self.strict else eps <= float(threshold)

    def _amplitude(self, problem: Problem, size: int) -> Decimal:
        return log_amplitude(problem, self.smoothness, self.pl, self.links(size))

    def _by_geometry(self, problem: Problem, size: int) -> Decimal:
        """The largest ε that (L, τ) allow at this size. It falls with the size."""
        return PRECISE.multiply(PRECISE.exp(self._amplitude(problem, size)), Decimal(self.barrier(size)))

    def _by_gap(self, problem: Problem, size: int) -> Decimal:
        """The largest ε that Δ₀ allows at this size. It rises with the size."""
        with localcontext(PRECISE):
            return typed(problem.delta0) * Decimal(self.barrier(size)) / Decimal(self.initial_gap(size))

    def _refusal(self, problem: Problem, size: int) -> InputError:
        crossing = self._first_within_gap(problem)
        sizes = (max(crossing - 1, self.smallest), crossing)
        largest = max(min(self._by_geometry(problem, n), self._by_gap(problem, n)) for n in sizes)
        remedies = []
        with localcontext(PRECISE):
            if size < self.smallest:
                size = self.smallest
                shortfall = (typed(problem.eps) / Decimal(self.barrier(size))).ln() - self._amplitude(problem, size)
                tau = typed(problem.tau) * (shortfall * (2 - typed(problem.alpha)) / 2).exp()
                remedies.append(f"tau = {round_up(tau):g}")
            if not self._admits(problem.eps, allowed := self._by_gap(problem, size)):
                remedies.append(f"delta0 = {round_up(typed(problem.delta0) * typed(problem.eps) / allowed):g}")
        return InputError(
            f"no hard instance covers eps = {problem.eps:g} at alpha = {problem.alpha}, L = {problem.L:g}, "
            f"tau = {problem.tau:g}, delta0 = {problem.delta0:g}: the largest eps that works is "
            f"{round_down(largest):g}, and {' with '.join(remedies)} would admit this one"
        )
