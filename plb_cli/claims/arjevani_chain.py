"""Arjevani et al.: the building blocks, the chain, and the compression map."""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
from flint import arb

from plb_cli.claims import cases, interval, search
from plb_cli.claims.base import Extreme, Finding, Scope, Section, all_of, at_least, at_most, never, point
from plb_cli.claims.interval import derivative
from plb_cli.core.objective import Vector, prog
from plb_cli.families.arjevani import family as arjevani_scaling
from plb_cli.families.arjevani import function as arjevani
from plb_cli.families.clipping import Clipped

SECTION = Section("Arjevani et al.")
LEVELS = (0.0, 0.3654, 0.65, 0.76, 0.782, 0.908, -0.9043, 5.0, -8.0)
PSI_PIECES = (-math.inf, 65 / 128, 1, math.inf)
LINE = (-math.inf, 0, math.inf)
RISING = (1 / 4 + 2**-14, 3 / 8, 1 / 2 - 2**-14)
"""Λ's support, less two slivers on which Λ is below exp(−655)."""


def rotated(scope: Scope, oracle: type[arjevani.BoundedVariance] = arjevani.BoundedVariance, p: float = 1) -> Clipped:
    """F̂_(T,U) with T = 3 in dimension 4."""
    return replace(arjevani_scaling.clipped(oracle(3, p)), ambient=4).fresh(scope.rng)


def _gamma_bound(stated: float, function: interval.Function) -> Finding:
    """A bound on a derivative of Γ, against a lower Riemann sum for Z."""
    cuts = np.linspace(RISING[0], RISING[1], 513).tolist()
    heights = [interval.terms_at(arjevani.bump, arb(t), t + 1e-9)[0] * (arb(end) - t) for t, end in pairwise(cuts)]
    finding = interval.bounded(stated * float((2 * sum(heights, arb(0))).lower()), function, RISING)
    return replace(finding, stated=stated, found=float(finding.found) / arjevani.bump_area())


SECTION.inequality("arjevani:Obs1:slope", "Γ′ ≤ 6.", lambda: _gamma_bound(6, arjevani.bump))
SECTION.inequality("arjevani:Obs1:curvature", "|Γ″| ≤ 128.", lambda: _gamma_bound(128, derivative(arjevani.bump)))
SECTION.inequality(
    "arjevani:Obs2:psi",
    "0 ≤ Ψ ≤ e.",
    lambda: all_of(interval.below(math.e, arjevani.psi, PSI_PIECES), interval.above(0, arjevani.psi, PSI_PIECES)),
)
SECTION.inequality(
    "arjevani:Obs2:psi-slope",
    "|Ψ′| ≤ √(54/e).",
    lambda: interval.bounded(math.sqrt(54 / math.e), arjevani.psi_slope, PSI_PIECES),
)
SECTION.inequality(
    "arjevani:Obs2:psi-curvature",
    "|Ψ″| ≤ 32.5.",
    lambda: interval.bounded(32.5, derivative(arjevani.psi_slope), PSI_PIECES),
)
SECTION.inequality(
    "arjevani:Obs2:phi-slope", "|Φ′| ≤ √e.", lambda: interval.bounded(math.sqrt(math.e), arjevani.phi_slope, LINE)
)
SECTION.inequality(
    "arjevani:Obs2:phi-curvature", "|Φ″| ≤ 1.", lambda: interval.bounded(1, derivative(arjevani.phi_slope), LINE)
)


@SECTION.claim("arjevani:Obs2:phi", "0 ≤ Φ ≤ √(2πe).", "sampled")
def _phi(scope: Scope) -> Finding:
    values = arjevani.phi(np.linspace(-50, 50, 1001))
    return all_of(at_most(math.sqrt(2 * math.pi * math.e), Extreme(values.max())), at_least(0, Extreme(values.min())))


@SECTION.claim("arjevani:2:gradient", "The gradients of F_T, f_T and F̂ match finite differences.", "sampled")
def _gradients(scope: Scope) -> Finding:
    chain, clipped = arjevani.StatisticalLearning(3, 0.25), rotated(scope)
    points = search.starts(scope, 3, LEVELS)[:: scope.pick(3, 1)]
    return cases.worst(
        [
            search.matches_differences(chain.value, chain.gradient, points),
            search.matches_differences(lambda x: chain.noisy_value(x, 4), lambda x: chain.noisy_gradient(x, 4), points),
            search.matches_differences(
                clipped.value, clipped.gradient, cases.points_around(scope, clipped, LEVELS)[::4]
            ),
        ]
    )


@SECTION.claim("arjevani:2(1)", "F_T(0) − inf F_T ≤ 12T.", "search")
def _gap(scope: Scope) -> Finding:
    chain = arjevani.BoundedVariance(200)
    start = chain.value(np.zeros(200))
    found = search.maximise(
        scope, lambda x: (start - chain.value(x)) / 200, search.starts(scope, 200, (1e4, 5, -8)), 20
    )
    return at_most(arjevani_scaling.GAP_PER_LINK, Extreme(found.value, "T = 200, every coordinate near 1e4"))


@SECTION.claim("arjevani:2(2)", "∇F_T is 152-Lipschitz.", "search", constant="ℓ₁ of Arjevani et al.")
def _smoothness(scope: Scope) -> Finding:
    points = [np.array([0.7814, 0.782, 0.7604, 5]), *search.starts(scope, 4, LEVELS)[:: scope.pick(4, 1)]]
    return at_most(arjevani_scaling.BV.l1, search.lipschitz(scope, arjevani.BoundedVariance(4).gradient, points))


@SECTION.claim("arjevani:2(3)", "No entry of ∇F_T exceeds 23 in size.", "search")
def _gradient_size(scope: Scope) -> Finding:
    chain, points = arjevani.BoundedVariance(3), [np.array([-8, -0.9, -8]), *search.starts(scope, 3, LEVELS)]
    return at_most(23, search.maximise(scope, lambda x: float(np.abs(chain.gradient(x)).max()), points))


@SECTION.claim("arjevani:2(4)", "prog_0(∇F_T(x)) ≤ prog_(1/2)(x) + 1.", "sampled")
def _zero_chain(scope: Scope) -> Finding:
    chain, points = arjevani.BoundedVariance(6), search.starts(scope, 6, (*LEVELS, 0.5), scope.pick(40, 1000))
    return never([point(x) for x in points if prog(chain.gradient(x), 0) > prog(x, 1 / 2) + 1], len(points))


@SECTION.claim("arjevani:2(5)", "∇F_T(x) does not depend on coordinates past prog_(1/2)(x) + 1.", "sampled")
def _local(scope: Scope) -> Finding:
    chain, points = arjevani.BoundedVariance(6), search.starts(scope, 6, (0, 0.3, 0.5, 0.8), scope.pick(40, 1000))
    differing = [x for x in points if (chain.gradient(x) != chain.gradient(x * (np.arange(6) <= prog(x, 1 / 2)))).any()]
    return never([point(x) for x in differing], len(points))


@SECTION.claim("arjevani:2(6)", "While prog_1(x) < T, the next entry of ∇F_T is at least 1 in size.", "search")
def _large_gradient(scope: Scope) -> Finding:
    chain = arjevani.BoundedVariance(3)

    def entry(x: Vector) -> float:
        return abs(chain.gradient(x)[k]) if (k := prog(x, 1)) < 3 else math.inf

    return at_least(1, search.minimise(scope, entry, search.starts(scope, 3, (*LEVELS, -1.0))))


@SECTION.claim("arjevani:6:gradient", "While prog_(1/4)(Uᵀρ(x)) < T, ‖∇F̂(x)‖ ≥ 1/2.", "search")
def _rotated_gradient(scope: Scope) -> Finding:
    chain = rotated(scope)

    def norm(x: Vector) -> float:
        return chain.error(x) if prog(chain.chain_point(x), 1 / 4) < 3 else math.inf

    return at_least(1 / 2, search.minimise(scope, norm, cases.points_around(scope, chain, (*LEVELS, 1.6))))


@SECTION.claim("arjevani:13", "‖J‖ ≤ 1, ρ is 1-Lipschitz, and J is (3/R)-Lipschitz.", "search")
def _compression(scope: Scope) -> Finding:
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


@SECTION.claim("arjevani:15(1)", "‖∇Θ_j‖ ≤ 36.", "search")
def _indicator(scope: Scope) -> Finding:
    return at_most(36, steepest_indicator(scope))


@SECTION.claim("arjevani:15(2)", "∇Θ_j is 10⁴-Lipschitz.", "search")
def _indicator_gradient(scope: Scope) -> Finding:
    return at_most(
        1e4, search.lipschitz(scope, _first_hidden_gradient, search.starts(scope, 2, (0.3654, 0.3778, 0.45)))
    )
