"""Arjevani et al.: the building blocks, the chain, and the compression map."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from plb_cli.claims.evidence import cases, interval, search
from plb_cli.claims.evidence.base import Extreme, Finding, Scope, Section, all_of, at_least, at_most, never, point
from plb_cli.claims.evidence.cases import ARJEVANI_LEVELS
from plb_cli.claims.evidence.exact import equals
from plb_cli.claims.evidence.interval import derivative
from plb_cli.claims.evidence.pieces import Function
from plb_cli.core import Vector, prog
from plb_cli.families.arjevani import family as arjevani_scaling
from plb_cli.families.arjevani import function as arjevani
from plb_cli.families.clipping import Clipped

SECTION = Section("Arjevani et al.")
PSI_PIECES = (-math.inf, 65 / 128, 1, math.inf)
STEP_PIECES = (-math.inf, 1 / 4 + 2**-15, 3 / 8, 1 / 2 - 2**-15, math.inf)


def rotated(scope: Scope, oracle: type[arjevani.BoundedVariance] = arjevani.BoundedVariance, p: float = 1) -> Clipped:
    """F̂_(T,U) with T = 3 in dimension 4."""
    return replace(arjevani_scaling.clipped(oracle(3, p)), ambient=4).fresh(scope.rng)


def _is_integral_of_its_slope() -> Finding:
    """Γ is computed by quadrature, which intervals cannot follow. So it is held to Γ′ on a grid."""
    t = np.linspace(0.2, 0.55, 701)
    quotients = (arjevani.gamma(t + 1e-6) - arjevani.gamma(t - 1e-6)) / 2e-6
    mismatch = np.abs(quotients - arjevani.gamma_slope(t))
    return at_most(1e-6, Extreme(mismatch.max(), f"the quotient of Γ against Γ′ at t = {t[mismatch.argmax()]:g}"))


def _step_bound(stated: float, function: Function) -> Finding:
    return all_of(interval.bounded(stated, function, STEP_PIECES), _is_integral_of_its_slope())


def _range(block: Function, top: float, edges: Sequence[float]) -> Finding:
    return all_of(interval.below(top, block, edges), interval.above(0, block, edges))


SECTION.proved(
    "arjevani:Obs1:slope",
    "Γ′ = Λ/Z is at most 6, with Z as the code's quadrature gives it.",
    lambda: _step_bound(6, arjevani.gamma_slope),
)
SECTION.proved(
    "arjevani:Obs1:curvature", "With that Z, |Γ″| ≤ 128.", lambda: _step_bound(128, derivative(arjevani.gamma_slope))
)


@SECTION.claim("arjevani:Obs1:step", "sampled", found="the largest difference between Γ′ and a central quotient of Γ")
def _step(scope: Scope) -> Finding:
    """Γ rises from exactly 0 at 1/4 to exactly 1 at 1/2, with slope Λ/Z."""
    low, high = arjevani.gamma(np.array([1 / 4, 1 / 2]))
    return all_of(_is_integral_of_its_slope(), equals(0, low), equals(1, high))


SECTION.proved("arjevani:Obs2:psi", "0 ≤ Ψ ≤ e.", lambda: _range(arjevani.psi, math.e, PSI_PIECES))
SECTION.proved(
    "arjevani:Obs2:psi-slope",
    "|Ψ′| ≤ √(54/e).",
    lambda: interval.slope_bounded(math.sqrt(54 / math.e), arjevani.psi, arjevani.psi_slope, PSI_PIECES),
)
SECTION.proved(
    "arjevani:Obs2:psi-curvature",
    "|Ψ″| ≤ 32.5.",
    lambda: interval.curvature_bounded(32.5, arjevani.psi, arjevani.psi_slope, PSI_PIECES),
)
SECTION.proved(
    "arjevani:Obs2:phi", "0 ≤ Φ ≤ √(2πe).", lambda: _range(arjevani.phi, math.sqrt(2 * math.pi * math.e), interval.LINE)
)
SECTION.proved(
    "arjevani:Obs2:phi-slope",
    "|Φ′| ≤ √e.",
    lambda: interval.slope_bounded(math.sqrt(math.e), arjevani.phi, arjevani.phi_slope, interval.LINE),
)
SECTION.proved(
    "arjevani:Obs2:phi-curvature",
    "|Φ″| ≤ 1.",
    lambda: interval.curvature_bounded(1, arjevani.phi, arjevani.phi_slope, interval.LINE),
)


@SECTION.claim("arjevani:2:gradient", "sampled", found="the largest difference from a central quotient")
def _gradients(scope: Scope) -> Finding:
    """The gradients of F_T, f_T and F̂ match finite differences."""
    chain = arjevani.StatisticalLearning(3, 0.25)
    clipped = rotated(scope)
    points = search.starts(scope, 3, ARJEVANI_LEVELS)[:: scope.pick(3, 1)]
    return cases.worst(
        [
            search.matches_differences(chain.value, chain.gradient, points),
            search.matches_differences(lambda x: chain.noisy_value(x, 4), lambda x: chain.noisy_gradient(x, 4), points),
            search.matches_differences(
                clipped.value, clipped.gradient, cases.points_around(scope, clipped, ARJEVANI_LEVELS)[::4]
            ),
        ]
    )


@SECTION.claim("arjevani:2(1)", "search", found="the largest fall in value, over T")
def _gap(scope: Scope) -> Finding:
    """F_T(0) − inf F_T ≤ 12T."""
    chain = arjevani.BoundedVariance(200)
    start = chain.value(np.zeros(200))
    points = search.starts(scope, 200, (1e4, 5, -8))
    falls = (Extreme((start - chain.value(x)) / 200, f"T = 200, x = {point(x)}") for x in points)
    return at_most(arjevani_scaling.GAP_PER_LINK, *falls)


@SECTION.claim(
    "arjevani:2(2)", "search", found="the largest secant ratio of the gradient", constant="ℓ₁ of Arjevani et al."
)
def _smoothness(scope: Scope) -> Finding:
    """∇F_T is 152-Lipschitz."""
    points = [np.array([0.7814, 0.782, 0.7604, 5]), *search.starts(scope, 4, ARJEVANI_LEVELS)[:: scope.pick(4, 1)]]
    return at_most(arjevani_scaling.BV.l1, search.lipschitz(scope, arjevani.BoundedVariance(4).gradient, points))


@SECTION.claim("arjevani:2(3)", "search", found="the largest entry")
def _gradient_size(scope: Scope) -> Finding:
    """No entry of ∇F_T exceeds 23 in size."""
    chain = arjevani.BoundedVariance(3)
    points = [np.array([-8, -0.9, -8]), *search.starts(scope, 3, ARJEVANI_LEVELS)]
    return at_most(23, search.maximise(scope, lambda x: float(np.abs(chain.gradient(x)).max()), points))


@SECTION.claim("arjevani:2(4)", "sampled")
def _zero_chain(scope: Scope) -> Finding:
    """prog_0(∇F_T(x)) ≤ prog_(1/2)(x) + 1."""
    chain = arjevani.BoundedVariance(6)
    points = search.starts(scope, 6, (*ARJEVANI_LEVELS, 0.5), scope.pick(40, 1000))
    return never([point(x) for x in points if prog(chain.gradient(x), 0) > prog(x, 1 / 2) + 1], len(points))


@SECTION.claim("arjevani:2(5)", "sampled")
def _local(scope: Scope) -> Finding:
    """∇F_T(x) does not depend on coordinates past prog_(1/2)(x) + 1."""
    chain = arjevani.BoundedVariance(6)
    points = search.starts(scope, 6, (0, 0.3, 0.5, 0.8), scope.pick(40, 1000))
    differing = [x for x in points if (chain.gradient(x) != chain.gradient(x * (np.arange(6) <= prog(x, 1 / 2)))).any()]
    return never([point(x) for x in differing], len(points))


@SECTION.claim("arjevani:2(6)", "search", found="the least size of that entry")
def _large_gradient(scope: Scope) -> Finding:
    """While prog_1(x) < T, the next entry of ∇F_T is at least 1 in size."""
    chain = arjevani.BoundedVariance(3)

    def entry(x: Vector) -> float:
        k = prog(x, 1)
        return abs(chain.gradient(x)[k]) if k < 3 else math.inf

    return at_least(1, search.minimise(scope, entry, search.starts(scope, 3, (*ARJEVANI_LEVELS, -1.0))))


@SECTION.claim("arjevani:6:gradient", "search", found="the least gradient norm")
def _rotated_gradient(scope: Scope) -> Finding:
    """While prog_(1/4)(Uᵀρ(x)) < T, ‖∇F̂(x)‖ ≥ 1/2."""
    chain = rotated(scope)

    def norm(x: Vector) -> float:
        return chain.error(x) if prog(chain.chain_point(x), 1 / 4) < 3 else math.inf

    return at_least(1 / 2, search.minimise(scope, norm, cases.points_around(scope, chain, (*ARJEVANI_LEVELS, 1.6))))


@SECTION.claim("arjevani:13", "search", found="R times the largest secant ratio of J")
def _compression(scope: Scope) -> Finding:
    """‖J‖ ≤ 1, ρ is 1-Lipschitz, and J is (3/R)-Lipschitz."""
    clip = rotated(scope).clip
    points = search.starts(scope, 2, (0.01, 0.5, 1, 3))

    def jacobian(x: Vector) -> Vector:
        """Flattened: the Frobenius norm is at least the operator norm."""
        return np.concatenate([clip.jacobian(clip.radius * x, unit) for unit in np.eye(2)])

    return all_of(
        at_most(3, search.lipschitz(scope, jacobian, points)),
        at_most(1, search.lipschitz(scope, lambda x: clip(clip.radius * x) / clip.radius, points)),
        at_most(1, *(Extreme(float(np.linalg.norm(jacobian(x).reshape(2, 2), 2))) for x in points)),
    )


def _first_hidden_gradient(x: Vector) -> Vector:
    return arjevani.hidden_gradient(x, np.eye(len(x))[0])


def steepest_indicator(scope: Scope) -> Extreme:
    """The largest ‖∇Θ_1‖ found."""
    points = search.starts(scope, 2, (0.3654, 0.3778, 0.3, 0.45))
    return search.maximise(scope, lambda x: float(np.linalg.norm(_first_hidden_gradient(x))), points, cost=3)


@SECTION.claim("arjevani:15(1)", "search", found="the largest ‖∇Θ_1‖")
def _indicator(scope: Scope) -> Finding:
    """‖∇Θ_j‖ ≤ 36."""
    return at_most(36, steepest_indicator(scope))


@SECTION.claim("arjevani:15(2)", "search", found="the largest secant ratio of the gradient")
def _indicator_gradient(scope: Scope) -> Finding:
    """∇Θ_j is 10⁴-Lipschitz."""
    return at_most(
        1e4, search.lipschitz(scope, _first_hidden_gradient, search.starts(scope, 2, (0.3654, 0.3778, 0.45)))
    )
