"""A ladder is a family with one chain for each size, T or m. Theorems C.11 and D.21 pick the size from ε.

Two things limit the ε that a size can serve. Its *geometry*: L and τ allow the chain only a certain scale S, which
falls with the size. And Δ₀: the initial gap, S times the chain's own, must fit below it.
"""

import math
from abc import abstractmethod
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal, localcontext

import numpy as np

from plb_cli.core import Family, Instance, Request
from plb_cli.errors import InputError, NoInstance
from plb_cli.families import scaling
from plb_cli.families.scaling import round_down, round_up
from plb_cli.theory import PRECISE, Problem, boundary, typed

LONG_POINTS = 8
SHORT_POINTS = 4
NARROWEST = 1.25
"""The least ratio of a sweep's last size to its first."""


class Ladder(Family):
    """Sizes are settled in 50-digit logarithms of the parameters as typed, so a boundary ε gets the exact size."""

    smallest: int
    largest: int
    strict: bool
    """Whether ε must lie strictly below the floor."""
    sweep_sizes: tuple[int, int]
    """The first and last size of the long sweep."""

    @abstractmethod
    def own_class(self, alpha: float, constants: str) -> tuple[float, float]:
        """L_h and τ_h, the constants of the unscaled chain."""

    @abstractmethod
    def links(self, size: int) -> int:
        """The number that is raised to −(p+1) in the scale."""

    @abstractmethod
    def floor_at(self, size: int) -> float:
        """The largest target, in chain units, that the theorem keeps a method from."""

    @abstractmethod
    def initial_gap(self, size: int) -> float:
        """h(0) − h*."""

    @abstractmethod
    def calls_at(self, problem: Problem, constants: str, size: int, scale: float) -> float:
        """The lower bound on calls."""

    def in_regime(self, problem: Problem, constants: str, scale: float) -> bool:
        """Whether a chain of this scale shows the slope that is predicted for the class."""
        return True

    def select(self, problem: Problem, constants: str) -> tuple[int, float, float]:
        """The size, S and r. Refuses, with the remedy, where the theorem gives no instance."""
        size = self._size(problem, constants)
        if not self._serves(problem, size):
            raise self._refusal(problem, constants, size)
        scaling.require_length(math.inf if size > self.largest else size)
        smoothness, _ = self.own_class(problem.alpha, constants)
        log_scale = self._log_scale(problem, constants, size)
        return size, *scaling.units(problem, smoothness, log_scale, self.initial_gap(size))

    def for_budget(self, request: Request, budget: int) -> Instance:
        problem = request.problem()
        constants = request.constants

        def outlasts(size: int) -> bool:
            scale = min(self._scale(problem, constants, size), problem.delta0 / self.initial_gap(size))
            return self.calls_at(problem, constants, size, max(scale, 1e-300)) >= budget

        long_enough = self._first(outlasts)
        shortest_useful = self._first_within_gap(problem, constants) - 1  # on shorter chains Δ₀ keeps ε lower still
        size = max(long_enough, shortest_useful)
        if size > self.largest:
            raise InputError(f"this budget needs a chain of more than {scaling.MAX_LENGTH:.0e} coordinates")
        highest = max(self._largest_eps(problem, constants, n) for n in (size, size + 1))
        eps = float(highest)
        if eps < 1e-290:
            raise InputError("the floor for this budget is below 1e-290, beyond what doubles can hold; lower it")
        return request.build(math.nextafter(eps, 0) if self.strict else eps)

    def sweep(self, request: Request, long: bool) -> list[Instance]:
        """The largest six-digit ε for each of some sizes, from the first size that lies in the predicted regime."""
        low, high = self.sweep_sizes
        if not (self._starts_well(request.problem(), request.constants, low) and self._holds(request, high)):
            request = self._choose_class(request, low)
        problem = request.problem()
        first = max(low, self._first(lambda size: self._starts_well(problem, request.constants, size)))
        if first > (self.largest // 2 if long else 8 * low):
            raise InputError(
                f"with this class, the predicted slope starts only at chains of size {first:,} or more, too long for "
                "a sweep; leave tau or L open for the sweep to choose, or give eps"
            )
        candidates = range(first, max(high, 2 * first) + 1)
        within_doubles = bisect_left(candidates, True, key=lambda size: not self._holds(request, size))
        last = first + within_doubles - 1
        if last < NARROWEST * first:
            raise InputError(
                "chains long enough to show the slope do not fit in doubles here, so there is no sweep; "
                "use a smaller alpha, leave tau or L open for the sweep to choose, or give eps"
            )
        sizes = [round(size) for size in np.geomspace(first, last, LONG_POINTS)]
        return [self._at_size(request, size) for size in sizes[: LONG_POINTS if long else SHORT_POINTS]]

    def shortened_sweep(self, plain: "Ladder", request: Request) -> list[Instance]:
        """The ε of another ladder's short sweep, on this one's shorter chains. The size is proportional to L."""
        if request.L is not None:
            return Ladder.sweep(self, request, long=False)
        instances = plain.sweep(replace(request, family=plain, dimension=None), long=False)
        problem = instances[0].problem
        shrink = self.sweep_sizes[0] / plain.sweep_sizes[0]
        request = replace(request, L=problem.L * shrink, tau=problem.tau)
        return [request.build(instance.problem.eps) for instance in instances]

    def _choose_class(self, request: Request, size: int) -> Request:
        """Set τ, or else L, as large as a sweep that starts at this size allows. That leaves doubles the most room."""
        if request.tau is None:
            name = "tau"
        elif request.L is None:
            name = "L"
        else:
            name = None
        if name is None:
            return request
        problem = request.problem()
        largest, _ = boundary(
            lambda value: self._starts_well(replace(problem, **{name: value}), request.constants, size), 1e-200, 1e200
        )
        return replace(request, **{name: float(round_down(largest, 5))})  # type: ignore[arg-type]

    def _starts_well(self, problem: Problem, constants: str, size: int) -> bool:
        within_gap = self._by_geometry(problem, constants, size) <= self._by_gap(problem, size)
        return within_gap and self.in_regime(problem, constants, self._scale(problem, constants, size))

    def _at_size(self, request: Request, size: int) -> Instance:
        eps = float(round_down(self._by_geometry(request.problem(), request.constants, size), 6))
        return request.build(scaling.require_double("eps", eps))

    def _holds(self, request: Request, size: int) -> bool:
        try:
            self._at_size(request, size)
        except InputError:
            return False
        return True

    def _first(self, condition: Callable[[int], bool]) -> int:
        return self.smallest + bisect_left(range(self.smallest, self.largest + 2), True, key=condition)

    def _size(self, problem: Problem, constants: str) -> int:
        return self._first(lambda size: not self._admits(problem.eps, self._by_geometry(problem, constants, size))) - 1

    def _serves(self, problem: Problem, size: int) -> bool:
        return size >= self.smallest and self._admits(problem.eps, self._by_gap(problem, size))

    def _admits(self, eps: float, threshold: Decimal) -> bool:
        return eps < float(threshold) if self.strict else eps <= float(threshold)

    def _log_scale(self, problem: Problem, constants: str, size: int) -> Decimal:
        return scaling.log_amplitude(problem, *self.own_class(problem.alpha, constants), self.links(size))

    def _scale(self, problem: Problem, constants: str, size: int) -> float:
        return float(PRECISE.exp(self._log_scale(problem, constants, size)))

    def _by_geometry(self, problem: Problem, constants: str, size: int) -> Decimal:
        """The largest ε that L and τ allow at this size. It falls with the size."""
        return PRECISE.multiply(PRECISE.exp(self._log_scale(problem, constants, size)), Decimal(self.floor_at(size)))

    def _by_gap(self, problem: Problem, size: int) -> Decimal:
        """The largest ε that Δ₀ allows at this size. It rises with the size."""
        with localcontext(PRECISE):
            return typed(problem.delta0) * Decimal(self.floor_at(size)) / Decimal(self.initial_gap(size))

    def _largest_eps(self, problem: Problem, constants: str, size: int) -> Decimal:
        return min(self._by_geometry(problem, constants, size), self._by_gap(problem, size))

    def _first_within_gap(self, problem: Problem, constants: str) -> int:
        """The size at the largest ε that works."""
        size = self._first(lambda size: self._by_geometry(problem, constants, size) <= self._by_gap(problem, size))
        if size > self.largest // 2:
            raise InputError(
                f"every eps that delta0 allows needs a chain near or past the limit of {scaling.MAX_LENGTH:.0e} "
                "coordinates; use a smaller L or tau, or a larger delta0"
            )
        return size

    def _largest_that_works(self, problem: Problem, constants: str) -> Decimal:
        crossing = self._first_within_gap(problem, constants)
        sizes = (max(crossing - 1, self.smallest), crossing)
        return round_down(max(self._largest_eps(problem, constants, size) for size in sizes))

    def _refusal(self, problem: Problem, constants: str, size: int) -> InputError:
        remedies = []
        with localcontext(PRECISE):
            if size < self.smallest:
                size = self.smallest
                needed = (typed(problem.eps) / Decimal(self.floor_at(size))).ln()
                shortfall = needed - self._log_scale(problem, constants, size)
                tau = typed(problem.tau) * (shortfall * (2 - typed(problem.alpha)) / 2).exp()
                remedies.append(f"tau = {round_up(tau):g}")
            allowed = self._by_gap(problem, size)
            if not self._admits(problem.eps, allowed):
                remedies.append(f"delta0 = {round_up(typed(problem.delta0) * typed(problem.eps) / allowed):g}")
        largest = self._largest_that_works(problem, constants)
        message = (
            f"no hard instance covers eps = {problem.eps:g} at alpha = {problem.alpha}, L = {problem.L:g}, "
            f"tau = {problem.tau:g}, delta0 = {problem.delta0:g}: the largest eps that works is "
            f"{largest:g}, and {' with '.join(remedies)} would admit this one"
        )
        for sharper in self.constants[self.constants.index(constants) + 1 :]:
            with suppress(InputError):
                reach = self._largest_that_works(problem, sharper)
                message += f"; at this L and tau, --constants {sharper} admits eps up to {reach:g}"
        return NoInstance(message, largest)
