"""Appendix D: the base chain F_N and its regularised form Γ_N, Lemmas D.2 to D.11."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from plb_cli.claims.evidence import interval, search
from plb_cli.claims.evidence.base import (
    CONSTRUCTION,
    PROVED,
    Extreme,
    Finding,
    Scope,
    Section,
    all_of,
    at_least,
    at_most,
    largest,
    never,
    point,
)
from plb_cli.claims.evidence.cases import GATED_LEVELS
from plb_cli.claims.evidence.exact import Exact, equals, rationals
from plb_cli.claims.evidence.interval import derivative
from plb_cli.claims.evidence.pieces import Function
from plb_cli.core import Objective, Vector, prog
from plb_cli.families.clipping import Clip, Clipped, exponential_profile
from plb_cli.families.gated import constants as gated_constants
from plb_cli.families.gated import function as gated

SECTION = Section("Appendix D")
PIECES = (-math.inf, -1 / 2, 0, 1 / 2, 1, math.inf)
BOX = (7 / 8, 1, 9 / 8)


def regularised(length: int) -> Clipped:
    """Γ_N: equation (14) with a ball so large that nothing is clipped."""
    return Clipped(
        inner=gated.Gated(length),
        clip=Clip(exponential_profile, math.inf),
        eta=gated.ETA,
        known_minimum=gated.minimum(length),
    )


def _over_lengths(scope: Scope, objective: Callable[[int, Vector], float], cost: int = 2) -> list[Extreme]:
    """The largest value of objective(N, x), for each of a few N."""

    def best(length: int) -> Extreme:
        points = search.starts(scope, length, (*GATED_LEVELS, 2.9, 5.0))
        return search.maximise(scope, lambda x: objective(length, x), points, cost).on(f"N = {length}")

    return [best(length) for length in scope.pick((3,), (1, 2, 5))]


@SECTION.claim("D.2:C1", "interval", PROVED)
def _d_2_smooth(scope: Scope) -> Finding:
    """Θ, φ and B are C¹."""
    return all_of(*(interval.joins(block, PIECES) for block in (gated.theta, gated.phi, gated.well)))


@SECTION.claim("D.2:gradient", "sampled", found="the largest difference from a central quotient")
def _gradient(scope: Scope) -> Finding:
    """The gradient of F_N matches finite differences."""
    chain = gated.Gated(3)
    return search.matches_differences(chain.value, chain.gradient, search.starts(scope, 3, (*GATED_LEVELS, -2, 3)))


def _unit_range(block: Function) -> Finding:
    return all_of(interval.below(1, block, PIECES), interval.above(0, block, PIECES))


def _slope(stated: float, name: str, edges: Sequence[float]) -> Finding:
    return interval.slope_bounded(stated, getattr(gated, name), getattr(gated, f"{name}_slope"), edges)


def _curvature(stated: float, name: str) -> Finding:
    return interval.curvature_bounded(stated, getattr(gated, name), getattr(gated, f"{name}_slope"), PIECES)


def _box_curvature() -> Finding:
    least = max(math.exp(-1 / 128) * 63 / 64, 1 / 2)
    return all_of(
        *(interval.above(least, second, BOX) for second in (derivative(gated.phi, 2), derivative(gated.phi_slope)))
    )


SECTION.proved("D.2:theta", "0 ≤ Θ ≤ 1.", lambda: _unit_range(gated.theta))
SECTION.proved("D.2:theta-slope", "sup |Θ′| = 3.", lambda: interval.attained(_slope(3, "theta", PIECES)))
SECTION.proved("D.2:theta-curvature", "Lip(Θ′) ≤ 24.", lambda: _curvature(24, "theta"))
SECTION.proved("D.2:phi", "0 ≤ φ ≤ 1.", lambda: _unit_range(gated.phi))
SECTION.proved(
    "D.2:phi-slope", "sup |φ′| = e^(−1/2).", lambda: interval.attained(_slope(math.exp(-0.5), "phi", PIECES))
)
SECTION.proved("D.2:phi-curvature", "Lip(φ′) ≤ 1.", lambda: _curvature(1, "phi"))
SECTION.proved("D.2:well-curvature", "Lip(B′) ≤ 48.", lambda: _curvature(48, "well"))
SECTION.proved("D.2:box-gate", "sup |Θ′| = 9/4 on [7/8, 1].", lambda: interval.attained(_slope(9 / 4, "theta", BOX)))
SECTION.proved("D.2:box-curvature", "φ″ ≥ e^(−1/128)·(63/64) > 1/2 on [7/8, 9/8].", _box_curvature)
SECTION.proved(
    "D.2:box-phi",
    "φ ≤ 1 − e^(−1/128) < 1/128 on [7/8, 9/8].",
    lambda: interval.below(min(-math.expm1(-1 / 128), 1 / 128), gated.phi, BOX),
)
SECTION.proved("D.2:box-slope", "|φ′| ≤ 1/8 on [7/8, 9/8].", lambda: _slope(1 / 8, "phi", BOX))
SECTION.proved(
    "D.2:coercive", "t² − 4B(t) ≤ 2.", lambda: interval.below(2, lambda t: t * t - 4 * gated.well(t), PIECES)
)


@SECTION.claim("D.2:gate-value", "exact", PROVED)
def _d_2_value(scope: Scope) -> Finding:
    """Θ(7/8) = 27/32."""
    return equals(Fraction(27, 32), gated.theta(rationals([7 / 8]))[0])


@SECTION.claim("D.3(1)", "search", found="the least F_N(x)/‖x − 1‖²")
def _d_3_1(scope: Scope) -> Finding:
    """F_N ≥ 0, and 0 only at 1."""

    def growth(length: int, x: Vector) -> float:
        squared = (x - 1) @ (x - 1)
        if squared > 1e-8:
            return -gated.Gated(length).value(x) / squared
        return -math.inf

    least = -largest(*_over_lengths(scope, growth))
    positive = Finding(holds=least.value > 0, stated=0, found=least.value, witness=least.where, relation="above")
    return all_of(positive, equals(0, gated.Gated(5).value(rationals([1] * 5))))


def base_smoothness(scope: Scope) -> Extreme:
    """The largest secant ratio of ∇F_N."""
    return search.lipschitz(scope, gated.Gated(4).gradient, search.starts(scope, 4, GATED_LEVELS))


@SECTION.claim("D.3(2)", "search", found="the largest secant ratio of the gradient", constant="L of F_N")
def _d_3_2(scope: Scope) -> Finding:
    """∇F_N is 79-Lipschitz."""
    return at_most(79, base_smoothness(scope))


def _initial_values(make: Callable[[int], Objective]) -> Finding:
    phi = gated.phi(rationals([0]))[0]
    values = {length: Exact(make(length).value(rationals([0] * length))) for length in range(1, 13)}
    shares = [Extreme(float(value / length), f"N = {length}") for length, value in values.items()]
    return all_of(at_most(3, *shares), *(equals(phi + 2 * length, value) for length, value in values.items()))


@SECTION.claim("D.3(3)", "exact", found="the largest F_N(0)/N")
def _d_3_3(scope: Scope) -> Finding:
    """F_N(0) = φ(0) + 2N ≤ 3N; checked for small N."""
    return _initial_values(gated.Gated)


@SECTION.claim("D.3(4)", "search", found="the largest ‖x‖²/N")
def _d_3_4(scope: Scope) -> Finding:
    """On the sublevel set of F_N, ‖x‖² ≤ 14N."""

    def radius(length: int, x: Vector) -> float:
        chain = gated.Gated(length)
        if chain.value(x) <= chain.value(np.zeros(length)):
            return float(x @ x) / length
        return -math.inf

    return at_most(14, *_over_lengths(scope, radius))


@SECTION.claim("D.3(5)", "exact")
def _d_3_5(scope: Scope) -> Finding:
    """F_N is a zero-chain: prog_0(∇F_N(x)) ≤ prog_(1/4)(x) + 1."""
    points = search.starts(scope, 5, (*GATED_LEVELS, -0.25, 0.1), scope.pick(10, 200))
    leaks = [x for x in points if prog(gated.Gated(5).gradient(rationals(x)), 0) > prog(x, 1 / 4) + 1]
    return never([f"x = {point(x)}" for x in leaks], len(points))


@SECTION.claim("D.3(6)", "search", found="the largest norm of the hidden part")
def _d_3_6(scope: Scope) -> Finding:
    """The hidden part of ∇F_N has size at most e^(−1/2)."""

    def hidden(length: int, x: Vector) -> float:
        return float(np.linalg.norm(gated.Gated(length).gradient(x)[prog(x, 1 / 4) :]))

    return at_most(math.exp(-1 / 2), *_over_lengths(scope, hidden))


@SECTION.claim("D.4", "search", found="the least F_2m/(2m)")
def _d_4(scope: Scope) -> Finding:
    """While prog_(1/4)(x) < m, F_2m(x) ≥ 2m."""

    def least(m: int) -> Extreme:
        def share(x: Vector) -> float:
            if prog(x, 1 / 4) < m:
                return gated.Gated(2 * m).value(x) / (2 * m)
            return math.inf

        points = [x * (np.arange(2 * m) < m - 1) for x in search.starts(scope, 2 * m, GATED_LEVELS)]
        return search.minimise(scope, share, points, cost=2).on(f"m = {m}")

    return at_least(1, least(1), least(20))


def gradient_floor(scope: Scope, make: Callable[[int], Objective], box: tuple[float, float]) -> list[Extreme]:
    """The smallest gradient norms outside a box, taken with its boundary since the gradient is continuous."""

    def smallest(length: int) -> Extreme:
        chain = make(length)

        def norm(x: Vector) -> float:
            if ((box[0] < x) & (x < box[1])).all():
                return math.inf
            return float(np.linalg.norm(chain.gradient(x)))

        edges = [np.concatenate([[edge], np.full(length - 1, 0.999)]) for edge in box]
        return search.minimise(scope, norm, edges + search.starts(scope, length, GATED_LEVELS), 2).on(f"N = {length}")

    return [smallest(length) for length in scope.pick((3,), (1, 2, 5))]


@SECTION.claim("D.6", "search", found="the least gradient norm")
def _d_6(scope: Scope) -> Finding:
    """Outside the box [7/8, 9/8]^N, ‖∇F_N‖ ≥ 1/10."""
    return at_least(1 / 10, *gradient_floor(scope, gated.Gated, (7 / 8, 9 / 8)))


def _convexity(scope: Scope, chain: Objective) -> Extreme:
    def curvature(x: Vector) -> float:
        if np.abs(x - 1).max() > 1 / 8 - 2 * search.DELTA:
            return math.inf
        hessian = search.jacobian(chain.gradient, x)
        direction = np.linalg.eigh(hessian + hessian.T)[1][:, 0]
        return float((chain.gradient(x + search.DELTA * direction) - chain.gradient(x)) @ direction) / search.DELTA

    corners = list(scope.rng.choice([0.87501, 0.99999, 1.00001, 1.12499], (scope.pick(12, 100), chain.length)))
    return search.minimise(scope, curvature, corners, cost=chain.length + 2)


@SECTION.claim("D.7", "search", found="the least curvature")
def _d_7(scope: Scope) -> Finding:
    """F_N is 1/2-strongly convex on the box."""
    return at_least(1 / 2, _convexity(scope, gated.Gated(4)))


@SECTION.claim("D.8(1)", "search", found="the most by which a value falls short of either")
def _d_8_1(scope: Scope) -> Finding:
    """Γ_N ≥ (η/2)‖x‖², so it attains its minimum, and no point is below ours."""

    def deficit(length: int, x: Vector) -> float:
        chain = regularised(length)
        return max(chain.minimum, float(x @ x) / 40) - chain.value(x)

    attained = [abs(regularised(length).error(gated.minimiser(length))) for length in (1, 10, 200)]
    return at_most(1e-12, *_over_lengths(scope, deficit, cost=3), Extreme(max(attained), "the computed minimiser"))


@SECTION.claim("D.8(2)", "exact", found="the largest Γ_N(0)/N")
def _d_8_2(scope: Scope) -> Finding:
    """Γ_N(0) = F_N(0) ≤ 3N; checked for small N."""
    return _initial_values(regularised)


@SECTION.claim("D.8(3)", "search", CONSTRUCTION, found="the largest F_N − Γ_N")
def _d_8_3(scope: Scope) -> Finding:
    """S₀(Γ_N) ⊆ S₀(F_N), as Γ_N ≥ F_N with equality at 0."""
    return at_most(0, *_over_lengths(scope, lambda n, x: gated.Gated(n).value(x) - regularised(n).value(x), cost=8))


@SECTION.claim("D.9", "search", found="the least gradient norm")
def _d_9(scope: Scope) -> Finding:
    """Outside the box, ‖∇Γ_N‖ ≥ 1/20."""
    return at_least(1 / 20, *gradient_floor(scope, regularised, (7 / 8, 9 / 8)))


@SECTION.claim("D.10", "search", found="the least curvature")
def _d_10(scope: Scope) -> Finding:
    """Γ_N is (1/2 + η)-strongly convex on the box."""
    return at_least(1 / 2 + 1 / 20, _convexity(scope, regularised(4)))


@SECTION.claim("D.11", "search", found="the largest gap/(N‖∇Γ_N‖²)")
def _d_11(scope: Scope) -> Finding:
    """On its sublevel set Γ_N − Γ_N* ≤ 1200·N·‖∇Γ_N‖²."""
    found = _over_lengths(scope, lambda length, x: search.pl_ratio(regularised(length), x, 2) / length, cost=4)
    return at_most(gated_constants.GATED_CONSTANTS["paper"].quadratic_pl / 2, *found)
