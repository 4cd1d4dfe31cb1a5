"""Every computer step in the proofs of `--constants certified`. docs/constants.md has the arguments around them."""

import math
from typing import Any

import numpy as np
from flint import arb

from plb_cli.claims import gated_chain, interval
from plb_cli.claims.base import CONSTRUCTION, Finding, Scope, Section, all_of, at_least, at_most
from plb_cli.claims.gated_chain import PIECES
from plb_cli.claims.interval import derivative
from plb_cli.families import clipping
from plb_cli.families.gated import constants as gated_constants
from plb_cli.families.gated import function as gated

SECTION = Section("Certified constants")
GATE = (1 / 2, 1)
BOX = (0.98, 1, 1.25)
OUTSIDE = (1 + 2**-40, 3, math.inf)
"""t = ‖x‖/R. The sliver left out at 1 is covered by continuity: each bound there has a margin of 0.01."""

OPEN_GATE = 0.995328
"""Θ(0.98)."""


def _constants() -> gated_constants.GatedConstants:
    return gated_constants.GATED_CONSTANTS["certified"]


def _curvature(t: Any) -> Any:
    return derivative(gated.phi_slope)(t)


def _arithmetic(bound: Any, stated: float) -> Finding:
    return Finding(bool(bound <= stated), stated, float(bound.mid()))


def _gate_row(sign: int) -> Finding:
    return interval.below(48, lambda t: sign * 2 * derivative(gated.theta_slope)(t) + gated.theta_slope(t) ** 2, GATE)


SECTION.inequality(
    "D.3(2):certified-gate", "2|Θ″| + Θ′² ≤ 48 on [1/2, 1].", lambda: all_of(_gate_row(1), _gate_row(-1))
)
SECTION.inequality(
    "D.3(2):certified-link",
    "φ″ + φ′² ≤ 1 and φ″ − φ′² ≥ −1 everywhere; on [1/2, 1], φ″ ≥ 0 and φ′² ≤ 0.2. So −48.2 ⪯ ∇²F_N ⪯ 49.",
    lambda: all_of(
        interval.below(1, lambda t: _curvature(t) + gated.phi_slope(t) ** 2, PIECES),
        interval.above(-1, lambda t: _curvature(t) - gated.phi_slope(t) ** 2, PIECES),
        interval.above(0, _curvature, GATE),
        interval.below(0.2, lambda t: gated.phi_slope(t) ** 2, GATE),
    ),
)


@SECTION.claim("D.3(2):certified", "∇F_N is 49-Lipschitz, and no less.", "search", constant="L of F_N, certified")
def _base_smoothness(scope: Scope) -> Finding:
    return at_most(49, gated_chain.base_smoothness(scope))


def _partials() -> Finding:
    """|∂_i F| ≤ |φ′| + |B′|, as Θ′φ lies between 0 and −B′. Outside [1/2, 1], B′ is t's distance from [−1/2, 1]."""
    size = 6.61
    return all_of(
        interval.bounded(size - math.exp(-1 / 2), gated.well_slope, GATE),
        interval.above(0, lambda t: t * gated.well_slope(t), PIECES[:4]),
        interval.above(0, lambda t: t * gated.well_slope(t), PIECES[4:]),
        interval.above(-math.exp(-1 / 2), lambda t: t * gated.phi_slope(t), PIECES),
        _arithmetic(size * arb(2).sqrt() / 16, 0.6),
        _arithmetic(2 * arb(size) / 256, 0.052),
    )


SECTION.inequality(
    "D.16(3):certified-partials",
    "|∂_i F| ≤ |y_i| + 6.61 and y_i·∂_i F ≥ −6.61. So ‖∇F‖ ≤ (h + 0.6)R, and its radial part is at least −0.052R.",
    _partials,
)


def _clipped_hessian() -> Finding:
    def bound(side: int) -> interval.Function:
        def function(t: Any) -> Any:
            a, radial = clipping.exponential_profile(t)
            k1, gradient = -a.derivative(), a * t + 0.6
            upward = 49 * a * a + k1 * gradient + 0.052
            return (upward, 48.2 * a * a + 2 * k1 * gradient, 48.2 * a * a + (k1 + radial) * gradient)[side]

        return function

    limit = _constants().smoothness
    return all_of(
        interval.below(min(49.9, limit), bound(2), OUTSIDE),
        interval.below(min(49.9, limit), bound(1), OUTSIDE),
        interval.below(min(49.08, limit - gated.ETA), bound(0), OUTSIDE),
        interval.below(0, lambda t: t * t * clipping.exponential_profile(t)[0].derivative(), OUTSIDE),  # k1 = |a′|
    )


SECTION.inequality(
    "D.16(3):certified-clipping",
    "Outside the ball the Hessian of F(Uᵀρ(x)) lies in [−49.9, 49.08]. With η added, L₀ ≤ 50.",
    _clipped_hessian,
)
SECTION.inequality(
    "D.17(2):certified",
    "B(t) + ηt²/2 ≥ 0.02497. So h* ≥ 0.04994m, and the initial gap is at most 4.03m for m ≥ 5.",
    lambda: all_of(
        interval.above(0.02497, lambda t: gated.well(t) + gated.ETA / 2 * t * t, PIECES),
        _arithmetic(4 - 2 * arb(0.02497) + (1 - arb(-0.5).exp()) / 5, _constants().gap),
    ),
)


def _floor() -> Finding:
    def partial(t: Any) -> Any:
        return OPEN_GATE * gated.phi_slope(t) + gated.theta_slope(t) + gated.well_slope(t) + gated.ETA * t

    floor = gated_constants.CERTIFIED_GRADIENT_FLOOR
    return all_of(
        interval.above(floor, lambda t: -partial(t), (*PIECES[:4], BOX[0])),
        interval.above(floor, partial, (BOX[2], math.inf)),
        interval.above(OPEN_GATE, gated.theta, BOX),
    )


SECTION.inequality("D.9:certified-floor", "At the first coordinate outside [0.98, 1.25], |∂Γ_N| ≥ 0.414.", _floor)


@SECTION.claim("D.9:certified", "Outside the box [0.98, 1.25]^N, ‖∇Γ_N‖ ≥ 0.414.", "search")
def _gradient_floor(scope: Scope) -> Finding:
    found = gated_chain.gradient_floor(scope, gated_chain.regularised, (BOX[0], BOX[2]))
    return at_least(gated_constants.CERTIFIED_GRADIENT_FLOOR, *found)


def _gershgorin() -> Finding:
    gate, link, slope = (interval.supremum(f, BOX)[2] for f in (gated.theta_slope, gated.phi, gated.phi_slope))

    def disc(t: Any) -> Any:
        diagonal = OPEN_GATE * _curvature(t) + derivative(gated.well_slope)(t) + gated.ETA
        return diagonal + link * derivative(gated.theta_slope)(t) - 2 * gate * slope

    return all_of(
        interval.above(1.6, disc, BOX),
        interval.bounded(slope, gated.phi_slope, BOX),
        interval.below(0, derivative(gated.theta_slope), BOX),
        interval.above(0, _curvature, BOX),
    )


SECTION.inequality(
    "D.10:certified", "In the box [0.98, 1.25]^N every Gershgorin disc of ∇²Γ_N lies above 1.6.", _gershgorin
)


@SECTION.claim(
    "D.17:certified",
    "The constants in use are those that the steps above give: C = 4.03/0.414², τ₀ = 4.03/0.414^α, variance "
    "(1−q)/(eq), and c₀ = (3 − η)/2 for zero-respecting methods.",
    "interval",
    CONSTRUCTION,
)
def _assembly(scope: Scope) -> Finding:
    constants, floor = _constants(), arb(gated_constants.CERTIFIED_GRADIENT_FLOOR)
    needed = [(constants.gap / floor**2, constants.quadratic_pl), (arb(10) / 5, constants.quadratic_pl)]
    needed += [(constants.gap / floor ** arb(alpha), constants.tau(alpha)) for alpha in np.linspace(1, 2, 21).tolist()]
    needed += [(arb(constants.c0), (4 - 1 / 20 - 1) / 2)]
    needed += [(arb(-1).exp() * (1 - q) / q, constants.variance(q)) for q in (0.5, 2.0**-20)]
    needed += [(arb(constants.variance(constants.reveal_probability(s))), s) for s in (1.0, 1e3, 1e30)]
    return all_of(*(_arithmetic(bound, stated * (1 + interval.TOLERANCE)) for bound, stated in needed))
