"""Every computer step in the proofs of `--constants certified`. docs/constants.md has the arguments around them."""

import math
from typing import Any

import numpy as np
from flint import arb

from plb_cli.claims.evidence import interval
from plb_cli.claims.evidence.base import CONSTRUCTION, Finding, Scope, Section, all_of, at_least, at_most, in_use
from plb_cli.claims.evidence.interval import derivative
from plb_cli.claims.evidence.jets import Branches
from plb_cli.claims.evidence.pieces import Function, evaluate
from plb_cli.claims.sublevel import gated_chain
from plb_cli.claims.sublevel.gated_chain import PIECES
from plb_cli.families import clipping
from plb_cli.families.gated import constants as gated_constants
from plb_cli.families.gated import function as gated
from plb_cli.families.gated.constants import certified

SECTION = Section("Ours: the certified constants")
GATE = (1 / 2, 1)
BOX = (0.98, 1, 1.25)
OUTSIDE = (1, 3, math.inf)
"""t = ‖x‖/R."""

OPEN_GATE = 0.995328
"""Θ(0.98)."""


def _theta_slope(t: Any) -> Any:
    return derivative(gated.theta)(t)


def _phi_slope(t: Any) -> Any:
    return derivative(gated.phi)(t)


def _well_slope(t: Any) -> Any:
    return derivative(gated.well)(t)


def _curvature(t: Any) -> Any:
    return derivative(gated.phi, 2)(t)


def _arithmetic(bound: Any, stated: float) -> Finding:
    return Finding(
        holds=bool(bound <= stated),
        stated=stated,
        found=float(bound.mid()),
        witness="",
        relation="at most",
        what="the value of a number in the proof",
    )


def _gate_row(sign: int) -> Finding:
    return interval.below(48, lambda t: sign * 2 * derivative(gated.theta, 2)(t) + _theta_slope(t) ** 2, GATE)


SECTION.proved("D.3(2):certified-gate", "2|Θ″| + Θ′² ≤ 48 on [1/2, 1].", lambda: all_of(_gate_row(1), _gate_row(-1)))
SECTION.proved(
    "D.3(2):certified-link",
    "φ″ + φ′² ≤ 1 and φ″ − φ′² ≥ −1 everywhere; on [1/2, 1], φ″ ≥ 0 and φ′² ≤ 0.2.",
    lambda: all_of(
        interval.below(1, lambda t: _curvature(t) + _phi_slope(t) ** 2, PIECES),
        interval.above(-1, lambda t: _curvature(t) - _phi_slope(t) ** 2, PIECES),
        interval.above(0, _curvature, GATE),
        interval.below(0.2, lambda t: _phi_slope(t) ** 2, GATE),
    ),
)


@SECTION.claim(
    "D.3(2):certified", "search", found="the largest secant ratio of the gradient", constant="L of F_N, certified"
)
def _base_smoothness(scope: Scope) -> Finding:
    """∇F_N is 49-Lipschitz."""
    return at_most(49, gated_chain.base_smoothness(scope))


def _partials() -> Finding:
    """|∂_i F| ≤ |φ′| + |B′|, as Θ′φ lies between 0 and −B′. Outside [1/2, 1], B′ is t's distance from [−1/2, 1]."""
    size = 6.61
    return all_of(
        interval.bounded(size - math.exp(-1 / 2), _well_slope, GATE),
        interval.above(0, lambda t: t * _well_slope(t), PIECES[:4]),
        interval.above(0, lambda t: t * _well_slope(t), PIECES[4:]),
        interval.below(0, lambda t: t * _well_slope(t) - t * t, PIECES[:4]),
        interval.below(0, lambda t: t * _well_slope(t) - t * t, PIECES[4:]),
        interval.above(-math.exp(-1 / 2), lambda t: t * _phi_slope(t), PIECES),
        _arithmetic(size * arb(2).sqrt() / 16, 0.6),
        _arithmetic(2 * arb(size) / 256, 0.052),
    )


SECTION.proved(
    "D.16(3):certified-partials",
    "On [1/2, 1], |B′| ≤ 6.61 − e^(−1/2). Elsewhere 0 ≤ t·B′ ≤ t². Everywhere t·φ′ ≥ −e^(−1/2).",
    _partials,
)


def _shrink(t: Any) -> Any:
    return clipping.exponential_profile(t)[0]


def _clipped_hessian() -> Finding:
    def bound(side: int) -> Function:
        def function(t: Any) -> Any:
            a = _shrink(t)
            radial = derivative(lambda t: t * _shrink(t))(t)
            k1 = -derivative(_shrink)(t)
            gradient = a * t + 0.6
            upward = 49 * a * a + k1 * gradient + 0.052
            return (upward, 48.2 * a * a + 2 * k1 * gradient, 48.2 * a * a + (k1 + radial) * gradient)[side]

        return function

    limit = certified().smoothness
    return all_of(
        interval.below(min(49.9, limit), bound(2), OUTSIDE),
        interval.below(min(49.9, limit), bound(1), OUTSIDE),
        interval.below(min(49.08, limit - gated.ETA), bound(0), OUTSIDE),
        interval.below(0, lambda t: t * t * derivative(_shrink)(t), OUTSIDE),  # k1 = |a′|
    )


SECTION.proved(
    "D.16(3):certified-clipping",
    "For every t = ‖x‖/R ≥ 1, the expressions that docs/constants.md derives as bounds on the Hessian of F(Uᵀρ(x)) "
    "lie in [−49.9, 49.08]. The derivation is on paper; D.16(3) searches the Hessian itself.",
    _clipped_hessian,
)
SECTION.proved(
    "D.17(2):certified",
    "B(t) + ηt²/2 ≥ 0.02497, and 4 − 2·0.02497 + φ(0)/5 ≤ 4.03.",
    lambda: all_of(
        interval.above(0.02497, lambda t: gated.well(t) + gated.ETA / 2 * t * t, PIECES),
        _arithmetic(4 - 2 * arb(0.02497) + evaluate(gated.phi, arb(0), Branches())[0] / 5, 4.03),
        in_use(4.03, certified().gap),
    ),
)


def _floor() -> Finding:
    def partial(t: Any) -> Any:
        return OPEN_GATE * _phi_slope(t) + _theta_slope(t) + _well_slope(t) + gated.ETA * t

    floor = 0.414
    return all_of(
        interval.above(floor, lambda t: -partial(t), (*PIECES[:4], BOX[0])),
        interval.above(floor, partial, (BOX[2], math.inf)),
        interval.above(OPEN_GATE, gated.theta, BOX),
        in_use(floor, gated_constants.CERTIFIED_GRADIENT_FLOOR),
    )


SECTION.proved(
    "D.9:certified-floor",
    "Outside [0.98, 1.25], |0.995328·φ′ + Θ′ + B′ + ηt| ≥ 0.414, and inside it Θ ≥ 0.995328.",
    _floor,
)


@SECTION.claim("D.9:certified", "search", found="the least gradient norm")
def _gradient_floor(scope: Scope) -> Finding:
    """Outside the box [0.98, 1.25]^N, ‖∇Γ_N‖ ≥ 0.414."""
    found = gated_chain.gradient_floor(scope, gated_chain.regularised, (BOX[0], BOX[2]))
    return all_of(at_least(0.414, *found), in_use(0.414, gated_constants.CERTIFIED_GRADIENT_FLOOR))


@interval.failing_if_unproved
def _gershgorin() -> Finding:
    gate, link, slope = (interval.supremum(f, BOX)[2] for f in (_theta_slope, gated.phi, _phi_slope))

    def disc(t: Any) -> Any:
        diagonal = OPEN_GATE * _curvature(t) + derivative(gated.well, 2)(t) + gated.ETA
        return diagonal + link * derivative(gated.theta, 2)(t) - 2 * gate * slope

    return all_of(
        interval.above(1.6, disc, BOX),
        interval.bounded(slope, _phi_slope, BOX),
        interval.below(0, derivative(gated.theta, 2), BOX),
        interval.above(0, _curvature, BOX),
    )


SECTION.proved(
    "D.10:certified",
    "On [0.98, 1.25], the lower end of a Gershgorin disc of ∇²Γ_N, as docs/constants.md writes it, is above 1.6.",
    _gershgorin,
)


@SECTION.claim("D.17:certified", "interval", CONSTRUCTION)
def _assembly(scope: Scope) -> Finding:
    """The constants in use are those that the steps above give: C = 4.03/0.414², τ₀ = 4.03/0.414^α, variance
    (1−q)/(eq), and c₀ = (3 − η)/2 for zero-respecting methods.
    """
    constants = certified()
    floor = arb(gated_constants.CERTIFIED_GRADIENT_FLOOR)
    needed = [(constants.gap / floor**2, constants.quadratic_pl), (arb(10) / 5, constants.quadratic_pl)]
    needed += [(constants.gap / floor ** arb(alpha), constants.tau(alpha)) for alpha in np.linspace(1, 2, 21).tolist()]
    needed += [(arb(constants.c0), (4 - 1 / 20 - 1) / 2)]
    needed += [(arb(-1).exp() * (1 - q) / q, constants.variance(q)) for q in (0.5, 2.0**-20)]
    needed += [(arb(constants.variance(constants.reveal_probability(s))), s) for s in (1.0, 1e3, 1e30)]
    return all_of(*(_arithmetic(bound, stated * (1 + interval.TOLERANCE)) for bound, stated in needed))
