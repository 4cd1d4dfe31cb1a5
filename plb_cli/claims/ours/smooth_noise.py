"""The paper's second open question: the complexity with a mean-squared-smooth oracle."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np
from flint import arb

from plb_cli import methods
from plb_cli.claims.evidence import cases, interval, search
from plb_cli.claims.evidence.base import PROVED, Extreme, Finding, Scope, Section, all_of, at_least, at_most, in_use
from plb_cli.claims.sublevel import gated_oracle
from plb_cli.core import Instance, Vector
from plb_cli.engine.measure import measure
from plb_cli.engine.plan import Options, plan
from plb_cli.families import request
from plb_cli.families.gated import function as gated
from plb_cli.families.gated import smooth
from plb_cli.methods import proved

SECTION = Section("Ours: mean-squared-smooth noise")
LEVELS = (0.0, 0.2, 0.26, 0.375, 0.49, 0.75, 0.99999, -0.3)


def _cases(scope: Scope) -> gated_oracle.Cases:
    """Points inside the clipping ball and outside it."""
    points = search.starts(scope, 4, LEVELS)[:: scope.pick(3, 1)]
    points += [np.array([40.0, 0.3, 0, 0]), np.array([0.9, 0.3, 0.2, 0])]
    return [
        (gated.clipped(2, float(q), gated.SmoothlyGated), q, x)
        for q in (Fraction(1, 3), Fraction(1, 1000))
        for x in points
    ]


@SECTION.claim("ours:mss-mean", "exact")
def _mean(scope: Scope) -> Finding:
    """The oracle of gated-mss is unbiased: summed over both values of z in rationals."""
    return gated_oracle.unbiased(_cases(scope))


@SECTION.claim("ours:mss-variance", "exact", found="the largest variance over that bound")
def _variance(scope: Scope) -> Finding:
    """Its variance is at most (1−q)/(eq)."""
    return gated_oracle.variance_share(_cases(scope), lambda q: (1 - q) / (math.e * q))


@SECTION.claim("ours:mss-chain", "sampled")
def _zero_chain(scope: Scope) -> Finding:
    """It is a probability-q zero-chain: prog_0(g) ≤ prog_(1/4)(y) + z."""
    points = search.starts(scope, 6, (*LEVELS, 0.25), scope.pick(40, 2000))
    return gated_oracle.zero_chain(gated.SmoothlyGated(6, 0.1), points, "y")


@SECTION.claim("ours:mss-numbers", "interval", PROVED)
def _numbers(scope: Scope) -> Finding:
    """On [−1/2, 1/2], |φ″| ≤ 2/3; and √(9/e + (2/3 + 4/√e)²), plus 11/(16√(5e)) for clipping, is below 4."""
    e = arb(1).exp()
    slope = (9 / e + (arb(2) / 3 + 4 / e.sqrt()) ** 2).sqrt() + 11 / (16 * (5 * e).sqrt())
    total = Finding(
        holds=bool(slope < 4), stated=4, found=float(slope.mid()), witness="", relation="at most", what="that sum"
    )
    return all_of(
        interval.curvature_bounded(2 / 3, gated.phi, gated.phi_slope, (-1 / 2, 1 / 2)),
        total,
        in_use(4, smooth.NOISE_SLOPE),
    )


@SECTION.claim("ours:mss-smooth", "search", found="the largest secant ratio of that field")
def _smooth(scope: Scope) -> Finding:
    """Its noise is (z/q − 1) times a 4-Lipschitz field, so it is mean-squared smooth with ℓ = √(2500 + 16(1−q)/q)."""
    chain = gated.clipped(5, 1e-4, gated.SmoothlyGated)

    def field(y: Vector) -> Vector:
        return chain.noisy_gradient(y, 1.0) - chain.noisy_gradient(y, 0.0)

    # The starts straddle the places where the indicator of the paper's oracle jumps.
    heads = [(0.75, 0.26), (1, 0.2501), (1, 0.25 - 5e-7), (1, 0.5 - 5e-7), (0.9, -0.3, 0.26), (36, 0.3)]
    points = [np.pad(head, (0, 10 - len(head))) for head in heads]
    points += search.starts(scope, 10, LEVELS)[:: scope.pick(8, 2)]
    whole = search.lipschitz(scope, lambda y: cases.both_answers(chain, chain.inner.q, y), points[:3])
    return all_of(
        at_most(smooth.NOISE_SLOPE, search.lipschitz(scope, field, points)), at_most(smooth.smoothness(1e-4), whole)
    )


def _chains(scope: Scope) -> Iterator[Instance]:
    """Short chains with q near 1/100, on random classes."""
    for alpha in scope.alphas:
        tau, sigma2 = scope.rng.uniform(0.5, 2, 2).tolist()
        unit = math.sqrt(sigma2) / 6
        eps = tau * (0.414 * unit) ** alpha / 8.06
        yield request("gated-mss", alpha, L=5.5 * unit**2 * 64 / (2 * eps), tau=tau, sigma2=sigma2).build(eps)


@SECTION.claim("ours:mss-scaling", "search", found="the largest share of L̄, τ or Δ₀ that its function uses")
def _scaling(scope: Scope) -> Finding:
    """gated-mss is in its class, and a zero-respecting method's mean gap is above ε through 1.475·m/q calls."""
    members = []
    shares = []
    gaps = []
    for instance in _chains(scope):
        problem = instance.problem
        q = instance.q or math.nan
        name = cases.label(instance)
        stalled = gated_oracle.stalled_points(scope, instance.dimension // 2)[:: scope.pick(6, 1)]
        members.append(cases.in_class(scope, instance, stalled))
        variance = gated_oracle.noise(instance, instance.x0)[1]
        shares.append(Extreme(variance / problem.sigma2, f"the variance over σ², {name}"))
        shares.append(Extreme(smooth.smoothness(q) / instance.step_unit / problem.L, f"ℓ·S/r² over L̄, {name}"))
        gaps.append(cases.error_at_bound(instance, "sgd", seeds=scope.pick(10, 100)))
    return all_of(cases.worst(members), at_most(1, *shares), at_least(1, *gaps))


@SECTION.claim(
    "ours:quadratic-pl", "sampled", found="the least mean gap over ε after so many calls, for the best possible rule"
)
def _quadratic(scope: Scope) -> Finding:
    """quadratic-pl is in its class, and every method's mean gap is above ε through ln 2·σ²/G² calls, which is at least
    0.173·σ²(τ/ε)^(2/α).
    """
    members = []
    sizes = []
    gaps = []
    for alpha in scope.alphas:
        tau, sigma2 = scope.rng.uniform(0.5, 2, 2).tolist()
        instance = request("quadratic-pl", alpha, L=3, tau=tau, sigma2=sigma2).for_budget(40)
        problem = instance.problem
        bound = instance.lower_bound or math.nan
        name = cases.label(instance)
        members.append(cases.in_class(scope, instance, [np.zeros(1), np.full(1, 0.5), np.full(1, 1.9)]))
        sizes.append(Extreme(bound / (sigma2 * (tau / problem.eps) ** (2 / alpha)), f"the bound over B, {name}"))
        # The best rule is the mean of s given the samples.
        copies = instance.objective.copies(scope.pick(4000, 100_000))
        assert copies is not None
        copies = copies.fresh(scope.rng)
        calls = math.floor(bound)
        mean = -copies.noisy_gradient(copies.start, copies.draw(scope.rng, calls))
        best = np.tanh(calls * mean * instance.gradient_unit**2 / sigma2)
        gaps.append(Extreme(instance.scale * copies.error(best) / problem.eps, name))
    return all_of(at_least(1, *gaps), cases.worst(members), at_least(0.173, *sizes))


@SECTION.claim(
    "ours:page-restarted", "sampled", found="the largest mean final gap over ε, when every stage is run to its end"
)
def _restarted(scope: Scope) -> Finding:
    """Restarted PAGE has E[gap·1{every stage's output lies in the sublevel set}] ≤ ε, after at most
    8p(1 + 9√B)(35K + 9√B) expected calls.
    """
    gaps = []
    costs = []
    tried = [
        request("quadratic-pl", 1.5, delta0=0.4).build(0.1),
        request("example-B.1", 1.5, sigma2=0.3).build(0.03),
        request("example-A.1", 1, sigma2=0.1).build(0.1),
    ]
    for instance in tried[: scope.pick(1, None)]:
        bound = proved.restarted_calls(instance.problem)
        name = cases.label(instance)
        to_the_end = replace(instance, budget=math.ceil(10 * bound))
        (run,) = plan([to_the_end], [methods.resolve("page-restarted")], Options())
        outcome = measure(run)
        gaps.append(
            Extreme(outcome.final_error / instance.problem.eps if outcome.status == "stopped" else math.nan, name)
        )
        costs.append(Extreme(outcome.oracle_calls / bound, f"the longest run's calls over the bound, {name}"))
    return all_of(at_most(1, *gaps), at_most(1, *costs))
