"""Appendix C: the Yue–Fang–Lin chain, equation (11) and Lemmas C.4 to C.8."""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from flint import arb

from plb_cli.claims.evidence import interval, search
from plb_cli.claims.evidence.base import (
    PROVED,
    Extreme,
    Finding,
    Scope,
    Section,
    all_of,
    at_least,
    at_most,
    in_use,
    never,
    point,
)
from plb_cli.claims.evidence.cases import YFL_LEVELS
from plb_cli.claims.evidence.exact import Exact, equals, rationals
from plb_cli.core import Vector, prog
from plb_cli.families.yfl import function as yfl

SECTION = Section("Appendix C")
PIECES = (-math.inf, 31 / 32, 1, 33 / 32, math.inf)


def _v(s: Any) -> Any:
    return yfl.v_sum(np.array([s]))


def _v_slope(s: Any) -> Any:
    return yfl.v_slope(1 - s)


def _is_slope_of_v() -> Finding:
    return interval.bounded(0, lambda s: interval.derivative(_v)(s) - _v_slope(s), PIECES)


def _lengths(scope: Scope) -> range:
    return range(1, scope.pick(8, 33))


def _hessian(m: int) -> Vector:
    """B_m, read off the gradient in exact arithmetic."""
    origin = yfl.quadratic_gradient(rationals([0] * m))
    return np.array([yfl.quadratic_gradient(rationals(unit)) - origin for unit in np.eye(m)])


def stalled_head(steps: int) -> Vector:
    """The front in y that stops on the bump after some steps and has the least gradient, by least squares."""
    matrix = _hessian(steps + 2).astype(float)[: steps + 1] + np.eye(steps + 1, steps + 2)
    on_bump = matrix[:, steps:].sum(axis=1) - np.eye(steps + 1)[steps]
    return np.concatenate([1 - np.linalg.lstsq(matrix[:, :steps], -on_bump)[0], [0, -4e-4]])


@SECTION.claim("C.2(A)", "search", found="the largest g_m/(m‖∇g_m‖²)", constant="C_PL of equation (11)")
def _equation_11(scope: Scope) -> Finding:
    """Equation (11): g_m ≤ C_PL·m·‖∇g_m‖² everywhere. The paper gives no C_PL; docs/constants.md proves 1.488."""

    def ratio(m: int) -> Extreme:
        def objective(head: Vector) -> float:
            y = np.concatenate([head, np.zeros(m)])[:m]
            return search.pl_ratio(yfl.YFL(m), y, 2, everywhere=True) / m

        heads = [stalled_head(7), *search.starts(scope, 9, YFL_LEVELS)]
        return search.maximise(scope, objective, heads, cost=2).on(f"m = {m}, u = 1 − x padded with ones")

    ratios = map(ratio, scope.pick((3, 10001), (1, 3, 21, 101, 10001)))
    return all_of(at_most(1.488, *ratios), in_use(1.488, yfl.PL))


@SECTION.claim("C.2(A):proof", "interval", PROVED)
def _proof_of_11(scope: Scope) -> Finding:
    """v(s) − s·v′(s)/2 ≤ 31/64 everywhere, v(s) − (s − 1)·v′(s)/2 ≤ 31/64 up to s = 33/32, and the bounds of the three
    cases in the proof of C_PL in docs/constants.md are below 1.488.
    """
    lam = (3 - arb(5).sqrt()) / 2
    rho = arb(4) / 5
    gamma = (1 - lam) ** 2 / (1 / (1 - lam**2) + arb(1) / 33**2)
    large = arb(1) / 4 + 1 / (2 * rho * arb(2).sqrt()) + 31 / (64 * rho**2)
    bound = (31 / (64 * gamma) + arb(1) / 512).max(large).max(arb(95) / 64)
    return all_of(
        Finding(
            holds=bool(bound < 1.488),
            stated=1.488,
            found=float(bound.mid()),
            witness="",
            relation="at most",
            what="the largest of the three cases' bounds",
        ),
        interval.below(31 / 64, lambda s: _v(s) - s * _v_slope(s) / 2, PIECES),
        interval.below(31 / 64, lambda s: _v(s) - (s - 1) * _v_slope(s) / 2, PIECES[:-1]),
        _is_slope_of_v(),
        in_use(1.488, yfl.PL),
    )


@SECTION.claim("C.4(1)", "interval", PROVED)
def _c_4_1(scope: Scope) -> Finding:
    """v ≥ 0."""
    return interval.above(0, _v, PIECES)


@SECTION.claim("C.4(2)", "exact", PROVED)
def _c_4_2(scope: Scope) -> Finding:
    """v(1) = 31/64."""
    return all_of(equals(Fraction(31, 64), _v(Exact(1))), equals(Fraction(31, 64), yfl.V_AT_ONE))


@SECTION.claim("C.4(3)", "exact", PROVED)
def _c_4_3(scope: Scope) -> Finding:
    """v′(1) = 0."""
    return all_of(equals(0, _v_slope(Exact(1))), _is_slope_of_v())


@SECTION.claim("C.4(4)", "interval", PROVED)
def _c_4_4(scope: Scope) -> Finding:
    """v is C¹ and v′ is 33-Lipschitz."""
    return all_of(interval.curvature_bounded(33, _v, _v_slope, PIECES), _is_slope_of_v())


@SECTION.claim("C.5(1)", "search", found="the least q_m")
def _c_5_1(scope: Scope) -> Finding:
    """q_m ≥ 0."""
    return at_least(0, search.minimise(scope, yfl.quadratic, search.starts(scope, 6, YFL_LEVELS)))


@SECTION.claim("C.5(2)", "exact")
def _c_5_2(scope: Scope) -> Finding:
    """q_m(1) = 1/2; checked for small m."""
    return all_of(*(equals(Fraction(1, 2), yfl.quadratic(rationals([1] * m))) for m in _lengths(scope)))


@SECTION.claim("C.5(3)", "search", found="the largest secant ratio of the gradient")
def _c_5_3(scope: Scope) -> Finding:
    """∇q_m is 4-Lipschitz."""
    return at_most(4, *(Extreme(search.stretch(yfl.quadratic_gradient, np.zeros(m)), f"m = {m}") for m in (1, 2, 100)))


@SECTION.claim("C.5(4)", "exact", found="the highest reach of a disc")
def _c_5_4(scope: Scope) -> Finding:
    """0 ⪯ B_m ⪯ 4I, by symmetry and Gershgorin's discs; checked for small m."""
    discs = []
    for m in _lengths(scope):
        hessian = _hessian(m)
        sums = np.abs(hessian).sum(axis=1)
        inside = (hessian == hessian.T).all() and (2 * hessian.diagonal() >= sums).all()
        discs.append(Extreme(float(sums.max()) if inside else math.nan, f"m = {m}"))
    return at_most(4, *discs)


@SECTION.claim("C.7", "exact")
def _c_7(scope: Scope) -> Finding:
    """h_m is a zero-chain: a gradient reaches one coordinate past the point's support."""
    points = search.starts(scope, 7, YFL_LEVELS, scope.pick(20, 300))
    leaks = [x for x in points if prog(yfl.YFL(7).gradient(rationals(x)), 0) > prog(x, 0) + 1]
    return never([f"x = {point(x)}" for x in leaks], len(points))


@SECTION.claim("C.7:gradient", "sampled", found="the largest difference from a central quotient")
def _gradient(scope: Scope) -> Finding:
    """The gradient of h_m matches finite differences."""
    return search.matches_differences(yfl.YFL(5).value, yfl.YFL(5).gradient, search.starts(scope, 5, YFL_LEVELS))


@SECTION.claim("C.8(1)", "exact")
def _c_8_1(scope: Scope) -> Finding:
    """Φ_T has minimum 0 at a_T·1; checked for small T, with C.4(1) and C.5(1) below it."""
    chains = [yfl.YFL(2 * T + 1) for T in _lengths(scope)]
    return all_of(*(equals(chain.minimum, chain.value(rationals([1] * chain.length))) for chain in chains))


@SECTION.claim("C.8(2)", "search", found="the largest secant ratio of the gradient", constant="L, deterministic chain")
def _c_8_2(scope: Scope) -> Finding:
    """∇Φ_T is 37-Lipschitz."""
    length = scope.pick(9, 31)
    found = search.lipschitz(scope, yfl.YFL(length).gradient, search.starts(scope, length, YFL_LEVELS))
    return all_of(at_most(37, found), in_use(37, yfl.SMOOTHNESS))


@SECTION.claim("C.8(3)", "search", found="the largest gap/‖∇Φ_T‖^α", constant="τ, deterministic chain")
def _c_8_3(scope: Scope) -> Finding:
    """On its sublevel set Φ_T − Φ_T* ≤ C_PL·‖∇Φ_T‖^α."""
    found = []
    for alpha in scope.alphas:
        for length in scope.pick((41,), (3, 41)):
            heads = [np.concatenate([head, np.zeros(length)])[:length] for head in map(stalled_head, (1, 7))]
            points = heads + search.starts(scope, length, YFL_LEVELS)
            found.append(search.pl_constant(scope, yfl.YFL(length), alpha, length, points))
    return at_most(1.488, *found)


@SECTION.claim("C.8(4)", "exact", found="the largest Δ_T·m^p")
def _c_8_4(scope: Scope) -> Finding:
    """Δ_T = a_T²·(1/2 + 31m/64) ≤ (63/64)·m^−p, with m = 2T+1; checked for small T."""
    gaps = {T: yfl.YFL(2 * T + 1).value(rationals([0] * (2 * T + 1))) for T in _lengths(scope)}
    return all_of(
        at_most(63 / 64, *(Extreme(float(gap / (2 * T + 1)), f"T = {T}") for T, gap in gaps.items())),
        *(equals(Fraction(1, 2) + Fraction(31, 64) * (2 * T + 1), gap) for T, gap in gaps.items()),
        *(equals(yfl.initial_gap(2 * T + 1), gap) for T, gap in gaps.items()),
    )
