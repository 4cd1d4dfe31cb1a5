"""The errata and remarks E1 to E6, each with a witness that runs. docs/constants.md discusses them."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
from flint import arb

from plb_cli import theory
from plb_cli.claims.evidence import cases
from plb_cli.claims.evidence.base import Extreme, Finding, Scope, Section, at_most
from plb_cli.claims.evidence.exact import rationals
from plb_cli.claims.sublevel import yfl_bounds
from plb_cli.core import Instance, Vector
from plb_cli.families import request, scaling
from plb_cli.families.clipping import random_rotation
from plb_cli.families.gated import constants as gated_constants
from plb_cli.families.gated import family as gated_family
from plb_cli.families.gated import function as gated
from plb_cli.families.yfl import function as yfl
from plb_cli.families.yfl.resisting import Resisting
from plb_cli.user.estimate import shown_alpha
from plb_cli.user.functions.function import Function

SECTION = Section("Errata")


@SECTION.claim("D.20:E1", "sampled", kind="erratum", found="the gap over the initial gap after 40 queries")
def _e1(scope: Scope) -> Finding:
    """The proof of Lemma D.20 fails, though the statement can be repaired. No random rotation of the YFL chain is hard
    for randomised methods: averaging the gradients at y ± ξ for a large Gaussian ξ removes the bump and leaves a
    quadratic of condition number 5. Theorem 3.1 stands. Repair, given D.13: the gated chain at q = 1.
    """
    T, dimension = scope.pick((64, 200), (512, 1600))
    chain = yfl.YFL(2 * T + 1)
    columns = random_rotation(scope.rng, dimension, chain.length)
    x = np.zeros(dimension)
    for shift in 1e6 * scope.rng.standard_normal((20, dimension)):
        x = x - sum(columns @ chain.gradient(query @ columns) for query in (x + shift, x - shift)) / 2 / 3
    ratio = chain.value(x @ columns) / chain.value(np.zeros(chain.length))
    return Finding(
        holds=ratio < 62 / 125,
        stated=62 / 125,
        found=ratio,
        witness=f"T = {T}, d = {dimension}, ξ of size 1e6, step 1/3",
        relation="at least",
    )


@SECTION.claim("D.13:E2", "interval", kind="erratum", found="a lower bound on the probability of failure")
def _e2(scope: Scope) -> Finding:
    """Lemma D.13 is false when D is much larger than M. Its bound on the dimension ignores D. Repair (suspected, not
    confirmed): put D for M in that bound. The paper applies it with D = 2m and M = m, and its d_(m,q) already has D.
    """
    M = 5
    radius = 1000
    delta = 1 / 4
    d = math.ceil(gated_family.lemma_dimension(M, 1, radius, delta))
    # A coordinate of a uniform unit vector has the falling density c·(1 − s²)^((d−3)/2): take a lower Riemann sum.
    c = ((arb(d) / 2).lgamma() - (arb(d - 1) / 2).lgamma()).exp() / arb.pi().sqrt()
    width = arb(1) / (4 * radius * 4000)
    heights = [((-((width * (4000 + k)) ** 2)).log1p() * (d - 3) / 2).exp() for k in range(1, 1500)]
    mean = 2 * (d - M) * c * width * sum(heights)
    chance = mean / (1 + mean)  # the second-moment bound: large coordinates on a sphere are negatively correlated
    covered = (M - math.log(2 / delta)) / 2 >= 1
    witness = (
        f"M = {M}, q = 1, δ = 1/4, R = {radius}, D = d = {d}: the first query of norm R has on average at least "
        f"{float(mean.lower()):.1f} coordinates above 1/4"
    )
    return Finding(
        holds=covered and bool(chance > delta),
        stated=delta,
        found=float(chance.lower()),
        witness=witness,
        relation="at most",
    )


@SECTION.claim("D.13:dimension", "sampled", found="the error of the recovered column, at m = 5 and d = 20")
def _small_rotation(scope: Scope) -> Finding:
    """A small rotation gives no lower bound: with z = 0 throughout, d finite differences at a half-open gate recover
    the next column of U.
    """
    chain = replace(gated.clipped(5, 0.01), ambient=20).fresh(scope.rng)
    assert chain.rotation is not None
    known, hidden = chain.rotation.T[:2]
    probes = 1e-6 * (np.eye(20) - np.outer(known, known))
    replies = [
        chain.noisy_gradient(0.75 * known + probe, 0) - chain.noisy_gradient(0.75 * known, 0) for probe in probes
    ]
    guess = -np.array(replies) @ known
    return at_most(1e-6, Extreme(float(np.linalg.norm(guess / np.linalg.norm(guess) - hidden)), "x = (3/4)·u_1"))


@SECTION.claim("D.18:E3", "exact", kind="remark", found="log₁₀ of the largest ε that works at L = τ = 1 and α = 3/2")
def _e3(scope: Scope) -> Finding:
    """Proposition D.18 is correct, but covers only tiny ε. Its words "sufficiently small" hide m ≥ 5 and the factor λ.
    Nothing fails; the certified constants widen the range.
    """
    paper, certified = gated_constants.GATED_CONSTANTS.values()
    lines = []

    def log_largest(alpha: float, constants: gated_constants.GatedConstants) -> float:
        p = theory.exponent(alpha)
        problem = theory.Problem(alpha, 1, 1, 1, 1)
        log_lambda = float(scaling.log_amplitude(problem, constants.smoothness, constants.tau(alpha)))
        by_gap = (1 + p) * math.log(2) + math.log(5) if constants is paper else 0
        return (log_lambda - max(p * math.log(5) + math.log(2), by_gap)) / math.log(10)

    for alpha in scope.alphas:
        lines.append(
            f"α = {alpha:g}: ε up to 10^{log_largest(alpha, paper):.1f}, "
            f"certified 10^{log_largest(alpha, certified):.1f}"
        )
    exact = Fraction(1, 2400) ** 4 * Fraction(1, 1829) ** 3 / 250
    found = log_largest(1.5, paper)
    return Finding(
        holds=math.isclose(found, math.log10(exact)) and found < -20,
        stated="sufficiently small",
        found=found,
        witness="\n".join(lines),
    )


@SECTION.claim("1:E4", "sampled", kind="remark", found="the α that plb estimate finds for (∏x_i − 1)² at d = 3")
def _e4(scope: Scope) -> Finding:
    """The deep linear example's local inequality is true, but not sharp. Near its minimisers (∏x_i − 1)² has α = 2,
    which implies the stated 2d/(2d−1). That exponent is sharp for (∏x_i)² at the origin.
    """

    def network(target: float, x0: list[float]) -> Instance:
        def gradient(x: Vector) -> Vector:
            return 2 * (x.prod() - target) * np.array([np.delete(x, i).prod() for i in range(len(x))])

        return request(Function(lambda x: (x.prod() - target) ** 2, gradient, x0)).for_budget(1)

    stated = network(1, [0.5, 0.8, 1.5])
    flatter = network(0, [0.9] * 3)
    alpha = shown_alpha(stated)
    flatter_alpha = shown_alpha(flatter)
    shown = abs(alpha - 2) < 0.02 and abs(flatter_alpha - 6 / 5) < 0.02
    witness = f"(∏x_i)² shows α = {flatter_alpha:.4g}"
    return Finding(holds=shown, stated=6 / 5, found=alpha, witness=witness, relation="2d/(2d−1) =")


@SECTION.claim(
    "C.14:E5",
    "sampled",
    kind="erratum",
    found="the gap over ε after T calls of one deterministic method in dimension 2T+1",
)
def _e5(scope: Scope) -> Finding:
    """Remark C.14's d ≥ 2T+1 is justified for zero-respecting methods only. Against others the unreached columns must
    also avoid the queries. The rate stands. Repair: d ≥ 3T+1.
    """
    roomy = cases.hard_instance(scope, "yfl", 1.5, 30, rotate=True)
    cramped = replace(roomy, objective=Resisting(yfl.YFL(61), spare=0))
    beaten, held = (cases.error_at_bound(instance, yfl_bounds.probing).value for instance in (cramped, roomy))
    return Finding(
        holds=beaten < 1 < held,
        stated=1,
        found=beaten,
        witness=f"T = 30; with room for the queries the same method is at {held:.3g}·ε",
        relation="above",
    )


@SECTION.claim("D.2:E6", "exact", kind="erratum", found="the second difference of B′ at 5/8, 3/4 and 7/8")
def _e6(scope: Scope) -> Finding:
    """A harmless slip of wording: B′ is not piecewise affine. It is quadratic on (1/2, 1). No bound changes."""
    left, middle, right = gated.well_slope(rationals([5 / 8, 3 / 4, 7 / 8]))
    bend = float(left - 2 * middle + right)
    return Finding(
        holds=bend != 0, stated=0, found=bend, witness=f"B′ is {left}, {middle} and {right} there", relation="exactly"
    )
