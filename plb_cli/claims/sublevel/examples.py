"""Appendices A and B."""

import math

import numpy as np

from plb_cli.claims.evidence import cases, interval, search
from plb_cli.claims.evidence.base import PROVED, Extreme, Finding, Scope, Section, all_of, at_most, in_use
from plb_cli.claims.evidence.exact import Exact
from plb_cli.claims.evidence.pieces import Function
from plb_cli.families import examples, request

SECTION = Section("Appendices A, B")


def _powers(scope: Scope) -> list[examples.Power]:
    """Example B.1 has no member at α = 1; α = 3/2 stands in where that is the only α asked for."""
    alphas = [alpha for alpha in scope.alphas if alpha > 1]
    return list(map(examples.power, alphas or [1.5]))


@SECTION.claim("A.1:smooth", "interval", PROVED)
def _smooth(scope: Scope) -> Finding:
    """f_a is globally smooth: |f_a″| ≤ 2, for every a."""
    chain = examples.nonconvex()
    bounded = interval.curvature_bounded(2, chain.profile, lambda r: r * chain.pull(r), interval.LINE)
    return all_of(bounded, in_use(2, chain.smoothness))


@SECTION.claim("A.1:pl", "interval", PROVED)
def _pl(scope: Scope) -> Finding:
    """On its sublevel set |x − a| ≤ a, f_a ≤ (a(1+a²)/2)·|f_a′|; here a = 5/4."""
    chain = examples.nonconvex()
    slopes = interval.derivative(chain.profile), lambda r: r * chain.pull(r)
    findings = []
    a = chain.centre[0]
    for slope in slopes:  # the profile's own derivative, and the formula that runs use
        findings += [_under_slope(chain, slope), interval.above(0, slope, (0, a))]
    beyond = interval.above(chain.profile(a), chain.profile, (a, math.inf))
    return all_of(*findings, beyond, in_use(a * (1 + a * a) / 2, chain.tau))


def _under_slope(chain: examples.Radial, slope: Function) -> Finding:
    return interval.below(0, lambda r: chain.profile(r) - chain.tau * slope(r), (0, chain.centre[0]))


@SECTION.claim("A.1:nonconvex", "interval", PROVED)
def _nonconvex(scope: Scope) -> Finding:
    """f_a is not convex on its sublevel set: f_a″ < 0 at x = 0; here a = 5/4."""
    chain = examples.nonconvex()
    return interval.below(-0.1, interval.derivative(chain.profile, 2), (1, chain.centre[0]))


@SECTION.claim("A.1:class", "search", found="the largest share of L, τ or Δ₀ that it uses")
def _nonconvex_class(scope: Scope) -> Finding:
    """example-A.1 is in the class that it is built for, at other L and τ too."""
    instances = [request("example-A.1", 1, L=L, tau=tau).build(1e-9) for L, tau in ((None, None), (5, 0.3))]
    return cases.worst([cases.in_class(scope, each, search.starts(scope, 1, (0, 1, 2.5))) for each in instances])


@SECTION.claim("B.1:pieces", "exact", found="the largest jump over a step of 1e-30")
def _pieces(scope: Scope) -> Finding:
    """The pieces of φ_p agree at r = 1 in value and slope; checked for whole p."""
    jumps = []
    for p in range(3, 12):
        chain = examples.Power((1.0,), p - 1, 1 / p, Exact(p))  # type: ignore[arg-type]
        for function in (chain.profile, chain.pull):
            left = function(Exact(1))
            right = function(Exact(1) + Exact(1, 10**30))
            jumps.append(Extreme(float(abs(right - left)), f"p = {p}"))
    return at_most(1e-28, *jumps)


@SECTION.claim("B.1:identity", "search", found="the largest relative mismatch")
def _identity(scope: Scope) -> Finding:
    """On the sublevel set f − f* = ‖∇f‖^α/p exactly."""

    def mismatch(chain: examples.Power) -> Extreme:
        def objective(y: np.ndarray) -> float:
            ratio = search.pl_ratio(chain, y, chain.p / (chain.p - 1))
            return ratio if math.isinf(ratio) else abs(ratio / chain.tau - 1)

        return search.maximise(scope, objective, search.starts(scope, 2, (0, 0.3, 1)), cost=4).on(f"p = {chain.p:g}")

    return at_most(1e-9, *map(mismatch, _powers(scope)))


@SECTION.claim("B.1:class", "search", found="the largest share of L, τ or Δ₀ that it uses")
def _power_class(scope: Scope) -> Finding:
    """f is in the class with L = p − 1 and τ = 1/p."""
    instances = [cases.example(chain.p / (chain.p - 1)) for chain in _powers(scope)]
    return cases.worst([cases.in_class(scope, each, search.starts(scope, 2, (0, 0.3, 2))) for each in instances])


@SECTION.claim("B.1:gradient", "sampled", found="the largest difference from a central quotient")
def _gradients(scope: Scope) -> Finding:
    """The gradients of the three examples match finite differences."""
    return cases.worst(
        [
            search.matches_differences(chain.value, chain.gradient, search.starts(scope, chain.length, (0.1, 1, 2)))
            for chain in (examples.convex(), examples.nonconvex(), *_powers(scope))
        ]
    )
