"""Appendix D: scaling the stochastic chain, and the lower bound, Lemma D.17 to Theorem D.21."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np

from plb_cli import theory
from plb_cli.claims.evidence import cases, search
from plb_cli.claims.evidence.base import Extreme, Finding, Scope, Section, all_of, at_least, at_most
from plb_cli.claims.evidence.cases import GATED_LEVELS
from plb_cli.claims.evidence.exact import moments
from plb_cli.claims.sublevel import scaling_laws
from plb_cli.claims.sublevel.gated_oracle import TOO_LARGE, noise, stalled_points
from plb_cli.core import Instance, Vector
from plb_cli.families import FAMILIES, request
from plb_cli.families.gated import constants as gated_constants
from plb_cli.families.gated import function as gated

SECTION = Section("Appendix D")


@SECTION.claim("D.17(1)", "search", found="the largest secant ratio of the gradient")
def _d_17_1(scope: Scope) -> Finding:
    """Scaling by a_m leaves the smoothness constant L₀ as it is."""
    a = 5 ** (-1 / (2 - min(*scope.alphas, 1.9)))
    psi = Instance(
        family=FAMILIES["gated"],
        problem=theory.Problem(1, 1, 1, 1, 1),
        objective=gated.clipped(5),
        scale=a * a,
        radius=a,
    )
    points = search.starts(scope, 10, (0.99999, 0.5), scope.pick(2, 20))
    return at_most(scope.constants.smoothness, search.lipschitz(scope, lambda y: psi.gradient(a * y) / a, points))


@SECTION.claim("D.17(2)", "sampled", found="the largest initial gap over a_m^α", constant="its initial gap over m")
def _d_17_2(scope: Scope) -> Finding:
    """The initial gap is at most Δ₀*·a_m^α for m ≥ 5."""
    gaps = {m: gated.clipped(m).error(np.zeros(2 * m)) for m in (5, 6, 7, 32, 33, 1000)}
    return all_of(
        at_most(scope.constants.gap, *(Extreme(gap / m, f"m = {m}") for m, gap in gaps.items())),
        at_most(1e-12, *(Extreme(abs(gated.initial_gap(m) / gap - 1), f"m = {m}") for m, gap in gaps.items())),
    )


@SECTION.claim("D.17(3)", "search", found="the largest gap/‖∇Ψ‖^α", constant="its τ₀")
def _d_17_3(scope: Scope) -> Finding:
    """On its sublevel set Ψ − Ψ* ≤ τ₀·‖∇Ψ‖^α."""
    findings = [
        at_most(
            scope.constants.tau(alpha), search.pl_constant(scope, gated.clipped(5), alpha, 5, stalled_points(scope, 5))
        )
        for alpha in scope.alphas
    ]
    return max(findings, key=lambda each: (not each.holds, float(each.found) / float(each.stated)))


@SECTION.claim("D.17(4)", "exact", found="the largest variance over σ²")
def _d_17_4(scope: Scope) -> Finding:
    """The scaled oracle is unbiased, and q keeps its variance within σ²."""
    shares = []
    for instance in cases.hard_instances(scope, "gated", (5,)):
        for y in (np.zeros(instance.dimension), 1.0 * (np.arange(instance.dimension) < 3)):
            bias, variance = noise(instance, y)
            shares.append(Extreme(math.nan if bias else variance / instance.problem.sigma2, cases.label(instance)))
    return at_most(1, *shares)


SECTION.not_checkable("D.17(5)", "Any method's expected gap is at least a_m^α through c₀·m/q calls.", TOO_LARGE)


@SECTION.claim("D.18", "sampled", found="the least ratio of the two")
def _d_18(scope: Scope) -> Finding:
    """In the normalised class, m = ⌊(2ε)^(−1/p)⌋ and q = 4a_m²/σ² put the lower bound above c_st·σ²·ε^−(4−α)/α. The
    paper's constants; α up to 1.9, beyond which ε leaves the doubles.
    """
    ratios = []
    paper = gated_constants.GATED_CONSTANTS["paper"]
    for alpha in (min(alpha, 1.9) for alpha in scope.alphas):
        p = theory.exponent(alpha)
        for size in (10.5, 99.99, 1000.01):
            eps = size**-p / 2
            instance = request("gated", alpha, L=paper.smoothness, tau=paper.tau(alpha)).build(eps)
            stated = paper.c0 / 4 * (2 ** (1 + p) * eps) ** theory.noise_slope(alpha)
            right_size = instance.objective.length == 2 * math.floor(size)
            ratios.append(
                Extreme((instance.lower_bound or 0) / stated if right_size else math.nan, cases.label(instance))
            )
    return at_least(1, *ratios)


def _variance_law(instance: Instance, lam: float, rho: float, y: Vector) -> tuple[float, float]:
    """Variances are multiplied by (λρ)²."""
    y = np.array([1, *np.zeros(len(y) - 1)]) + y / 10
    return noise(instance, y)[1], (lam * rho) ** 2 * float(moments(instance.objective, Fraction(1, 4), y)[1])


scaling_laws.add(
    SECTION,
    "D.19",
    lambda: replace(request("gated", 1.5).build(1e-3), objective=gated.clipped(2, 0.25), q=0.25),
    GATED_LEVELS,
    (scaling_laws.smoothness, "Scaling multiplies the smoothness constant by λρ²."),
    (scaling_laws.pl, "Scaling multiplies τ by λ^(1−α)·ρ^−α."),
    (_variance_law, "Scaling multiplies the oracle's variance by (λρ)²."),
    (scaling_laws.trajectory, "A method on the scaled pair is one on the plain pair, with λ times the gap."),
)


@SECTION.claim("D.20", "sampled", found="the least gap at the lower bound, over ε")
def _d_20(scope: Scope) -> Finding:
    """The exact-gradient rate also binds in the noisy model. The paper's proof fails (E1); this checks the repair, the
    gated chain at q = 1, without rotation.
    """
    gaps = []
    for noisy in cases.hard_instances(scope, "gated", (8, 64)):
        problem = noisy.problem
        exact = request("gated", problem.alpha, L=problem.L, tau=problem.tau, sigma2=0, constants=scope.constants.name)
        gaps += [cases.error_at_bound(exact.build(problem.eps), method) for method in ("ideal", "polyak")]
    return at_least(2, *gaps)


@SECTION.claim("D.21", "search", found="the largest share of L, τ or Δ₀ that it uses")
def _d_21(scope: Scope) -> Finding:
    """The scaled pair is in the class asked for, and SGD's mean gap at the lower bound is above ε (unrotated)."""
    members = []
    sizes = []
    gaps = []
    for instance in cases.hard_instances(scope, "gated", (5,)):
        mismatch = abs(instance.scale / cases.SCALE - 1) + abs(instance.objective.length - 10)
        sizes.append(Extreme(mismatch, f"S of {cases.label(instance)}"))
        members.append(
            cases.in_class(scope, instance, stalled_points(scope, instance.objective.length // 2)[:: scope.pick(2, 1)])
        )
        gaps.append(cases.error_at_bound(instance, "sgd", seeds=scope.pick(20, 100)))
    return all_of(cases.worst(members), at_most(1e-6, *sizes), at_least(1, *gaps))
