"""The tapered chain of each class: `tapered` for α-PŁ, `nonconvex` for smoothness alone, and `nonconvex-mss`."""

import math
from dataclasses import replace

from plb_cli import theory
from plb_cli.core import Instance, Request, Vector
from plb_cli.core.hints import ProvedFloor
from plb_cli.core.purpose import Purpose
from plb_cli.errors import InputError
from plb_cli.families import scaling
from plb_cli.families.tapered import all_methods, sizes
from plb_cli.families.tapered.family import Rotated, TaperedChain
from plb_cli.families.tapered.sizes import Sizes
from plb_cli.theory import Problem

GEOMETRIC_SWEEP = (1e-2, 1e-3, 1e-4, 1e-5)
"""The targets at α = 2 without noise, as shares of Δ₀."""

SLOWEST_START = 1000
"""Where Δ₀ cuts the first gap, the chain gets longer. Past this factor, `refute` takes only the closed form."""


class TaperedFamily(TaperedChain):
    """The α-PŁ class, for 1 ≤ α ≤ 2."""

    name = "tapered"
    title = "tapered chain"
    purpose = Purpose.FIRST_CHOICE
    summary = "alpha-PL, for alpha from 1 to 2"

    def alpha(self, given: float | None) -> float:
        if given is None or not 1 <= given <= 2:
            raise InputError(
                f"{self.name} needs alpha, a number in [1, 2]" + ("" if given is None else f", not {given}")
            )
        return given

    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        """Below α = 2, this τ makes D_1 = 1. At α = 2 it makes each link take a twentieth of the gap."""
        tau = (2 * sizes.HEIGHT) ** (alpha / 2) if alpha < 2 else 20.0 * sizes.HEIGHT
        return {"L": 1.0, "tau": tau, "delta0": 1.0, "sigma2": 1.0}

    def all_links(self, problem: Problem) -> Sizes:
        return sizes.in_pl_class(problem.alpha, problem.L, problem.tau, problem.delta0, problem.sigma2)

    def floors_for_all_methods(self, problem: Problem, calls: Vector) -> list[ProvedFloor]:
        if problem.alpha == 2:
            return super().floors_for_all_methods(problem, calls)
        closed_form = all_methods.of_a_long_pl_chain(problem, calls)
        if _log_cut(problem) > theory.exponent(problem.alpha) * math.log(SLOWEST_START):
            return [closed_form]
        return [*super().floors_for_all_methods(problem, calls), closed_form]

    def sweep(self, request: Request, long: bool) -> list[Instance]:
        problem = request.problem()
        if problem.alpha < 2:
            request = self._with_room(request)
            links = self.links(request.problem())
            last = min(self.sweep_end, links.links_needed(2 * links.resolution) - 1)
            return self.sweep_between(request, last / 8, last)
        if problem.sigma2 == 0:
            return [request.build(scaling.six_digits(share * problem.delta0)) for share in GEOMETRIC_SWEEP]
        if instances := self.sweep_at_slope(request, theory.noise_slope(2)):
            return instances
        raise InputError(
            f"at {problem.class_text}, noise does not dominate on enough of the links of {self.name} for a sweep; "
            "use a smaller tau or a larger sigma2, or give eps"
        )

    def _with_room(self, request: Request) -> Request:
        """Where Δ₀ cuts the first gap, the power law starts late. An open τ, L or Δ₀ is then set to mend that."""
        problem = request.problem()
        excess = _log_cut(problem)
        p = theory.exponent(problem.alpha)
        if excess < p * math.log(2):
            return request
        for name, power in (("tau", p + 1), ("L", p), ("delta0", -1)):
            if getattr(request, name) is None and abs(excess / power) < 500:
                value = scaling.six_digits(getattr(problem, name) * math.exp(-excess / power))
                return replace(request, **{name: value})  # type: ignore[arg-type]
        raise InputError(
            "with this class, the predicted slope starts too far along the chain for a sweep; leave tau, L or delta0 "
            "open for the sweep to choose, or give eps"
        )


def _log_cut(problem: Problem) -> float:
    """The logarithm of the factor by which Δ₀ lies below the largest first gap."""
    return sizes.log_natural_gap(problem) - math.log(problem.delta0)


class NonconvexFamily(TaperedChain):
    """Smooth functions without a PŁ condition. The goal is a small gradient."""

    name = "nonconvex"
    title = "non-convex chain"
    purpose = Purpose.FIRST_CHOICE
    summary = "smooth; the goal is a small gradient"
    takes_alpha = False
    error_label = "gradient norm ‖∇f‖"
    usual_gap = 1.0
    noise_slope = -4

    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        return {"L": 1.0, "delta0": self.usual_gap, "sigma2": 1.0}

    def all_links(self, problem: Problem) -> Sizes:
        return sizes.without_pl(problem.L, problem.delta0, problem.sigma2, self.mean_squared_smooth)

    def floors_for_all_methods(self, problem: Problem, calls: Vector) -> list[ProvedFloor]:
        closed_form = all_methods.of_equal_links(problem, self.mean_squared_smooth, calls)
        return [*super().floors_for_all_methods(problem, calls), closed_form]

    def sweep(self, request: Request, long: bool) -> list[Instance]:
        """Where noise dominates depends on LΔ₀/σ² alone. An open one of these can give that ratio its usual value."""
        problem = request.problem()
        instances = self.sweep_at_slope(request, self.noise_slope if problem.sigma2 else -2)
        if instances:
            return instances
        excess = problem.L * problem.delta0 / problem.sigma2 / self.usual_gap
        for name, factor in (("delta0", 1 / excess), ("L", 1 / excess), ("sigma2", excess)):
            if getattr(request, name) is None:
                return self.sweep(replace(request, **{name: scaling.six_digits(factor * getattr(problem, name))}), long)  # type: ignore[arg-type]
        raise InputError(
            f"at {problem.class_text}, noise does not dominate on enough of the links of {self.name} for a sweep; "
            f"sigma2 = {excess * problem.sigma2:.3g} works, or give eps"
        )


class SmoothNoiseFamily(NonconvexFamily):
    """The same with a mean-squared-smooth oracle, whose constant is `L`. Link i takes i times the first one's steps."""

    name = "nonconvex-mss"
    title = "non-convex chain, smooth noise"
    summary = "the same, with mean-squared smooth noise"
    mean_squared_smooth = True
    usual_gap = 100.0
    noise_slope = -3
    sweep_end = 200


class RotatedTaperedFamily(Rotated, TaperedFamily):
    name = "tapered-rotated"
    title = "tapered chain, rotated"
    rotated = None


class RotatedNonconvexFamily(Rotated, NonconvexFamily):
    name = "nonconvex-rotated"
    title = "non-convex chain, rotated"
    rotated = None


class RotatedSmoothNoiseFamily(Rotated, SmoothNoiseFamily):
    name = "nonconvex-mss-rotated"
    title = "non-convex chain, smooth noise, rotated"
    rotated = None
    sweep_end = 50


TaperedFamily.rotated = RotatedTaperedFamily()
NonconvexFamily.rotated = RotatedNonconvexFamily()
SmoothNoiseFamily.rotated = RotatedSmoothNoiseFamily()
