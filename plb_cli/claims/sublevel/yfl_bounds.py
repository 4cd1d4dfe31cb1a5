"""Appendix C: GD's upper bound, and the lower bound from Proposition C.9 on."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from plb_cli import theory
from plb_cli.claims.evidence import cases, search
from plb_cli.claims.evidence.base import CONSTRUCTION, Extreme, Finding, Scope, Section, all_of, at_least, at_most
from plb_cli.claims.evidence.cases import YFL_LEVELS
from plb_cli.claims.sublevel import scaling_laws
from plb_cli.claims.sublevel.main_text import log_zero_respecting_constant
from plb_cli.core import Instance, Oracle, Outcome
from plb_cli.families import request
from plb_cli.families.clipping import random_rotation
from plb_cli.families.yfl import function as yfl
from plb_cli.families.yfl.family import YFLFamily
from plb_cli.families.yfl.resisting import Resisting

SECTION = Section("Appendix C")


def _gd_runs(scope: Scope) -> Iterator[tuple[Instance, Outcome]]:
    """GD on the hard instances and on the examples. On B.1 the bound is nearly tight."""
    examples = [cases.example(alpha, scope.pick(1e-3, 1e-4)) for alpha in scope.alphas]
    for instance in (*cases.hard_instances(scope, "yfl", (8, 256)), *examples):
        yield instance, cases.outcomes(instance, "gd")[0]


def _under_gap_bound(scope: Scope, own_gap: bool) -> Finding:
    shares = []
    for instance, run in _gd_runs(scope):
        problem = replace(instance.problem, delta0=run.trace[0][1]) if own_gap else instance.problem
        for calls, gap in run.trace[1:]:
            share = math.nan if run.left_sublevel else gap / theory.gd_gap_bound(problem, calls)
            shares.append(Extreme(share, f"step {calls} on {instance.name}, α = {problem.alpha:g}"))
    return at_most(1, *shares)


@SECTION.claim("C.1", "sampled", found="the largest gap over that bound, along real trajectories")
def _c_1(scope: Scope) -> Finding:
    """GD stays in the sublevel set, and its gap stays under (Δ₀^(−1/p) + k/(2p·L·τ^(2/α)))^−p with Δ₀ its own initial
    gap. The case α = 2 is outside plb.
    """
    return _under_gap_bound(scope, own_gap=True)


@SECTION.claim("C.2", "sampled", found="the largest gap over that bound")
def _c_2(scope: Scope) -> Finding:
    """The same bound holds with the class's Δ₀."""
    return _under_gap_bound(scope, own_gap=False)


@SECTION.claim("C.3", "sampled", found="the largest share of that count that GD used")
def _c_3(scope: Scope) -> Finding:
    """GD reaches ε within the corollary's explicit count."""
    shares = []
    for instance, run in _gd_runs(scope):
        calls = run.oracle_calls if run.status == "reached" else math.nan
        shares.append(Extreme(calls / (instance.upper_bound or math.nan), cases.label(instance)))
    return at_most(1, *shares)


@SECTION.claim("C.9", "search", found="the least gap over the first of these, on points with support T")
def _c_9(scope: Scope) -> Finding:
    """After T zero-respecting steps the gap is at least (31/64)(T+1)·a_T², which is at least 62/125 of the initial gap
    and at least 31·T^−p/(64·3^(p+1)).
    """
    ladder = YFLFamily()

    def least_gap(T: int) -> Extreme:
        def share(head: np.ndarray) -> float:
            return yfl.YFL(2 * T + 1).value(np.concatenate([head, np.zeros(T + 1)])) / ladder.floor_at(T)

        return search.minimise(scope, share, search.starts(scope, T, YFL_LEVELS), cost=2).on(f"T = {T}")

    shares = [Fraction(ladder.floor_at(T)) / Fraction(ladder.initial_gap(T)) for T in range(1, 200)]
    logs = [
        Extreme(math.log(ladder.floor_at(T) * 64 / 31) + (p + 1) * math.log(3 / ladder.links(T)) + p * math.log(T))
        for p in map(theory.exponent, scope.alphas)
        for T in range(1, 200)
    ]
    return all_of(
        at_least(1, *map(least_gap, (1, 4, 50))),
        Finding(
            holds=min(shares) >= Fraction(62, 125),
            stated="62/125",
            found=str(min(shares)),
            witness="",
            relation="at least",
            what="the least share of the initial gap",
        ),
        at_least(0, *logs),
    )


scaling_laws.add(
    SECTION,
    "C.10",
    lambda: replace(request("yfl", 1.5).build(1e-3), objective=yfl.YFL(5)),
    YFL_LEVELS,
    (scaling_laws.gap, "Scaling multiplies gaps by λ, and shrinks the sublevel set by ρ."),
    (scaling_laws.smoothness, "Scaling multiplies the smoothness constant by λρ²."),
    (scaling_laws.pl, "Scaling multiplies τ by λ^(1−α)·ρ^−α."),
    (scaling_laws.trajectory, "A method on the scaled function is one on the plain function, with λ times the gap."),
)


@SECTION.claim("C.11", "search", found="the largest share of L, τ or Δ₀ that f_T uses")
def _c_11(scope: Scope) -> Finding:
    """f_T is in the class, and after T zero-respecting calls its gap is at least c_zr·min{Δ₀, (L·τ^(2/α)/T)^p}."""
    members = []
    sizes = []
    gaps = []
    for alpha in scope.alphas:
        instance = cases.hard_instance(scope, "yfl", alpha, 3)
        p = theory.exponent(alpha)
        problem = instance.problem
        name = cases.label(instance)
        sizes.append(
            Extreme(abs(instance.scale / cases.SCALE - 1) + abs(instance.objective.length - 7), f"S of {name}")
        )
        members.append(cases.in_class(scope, instance, search.starts(scope, instance.dimension, YFL_LEVELS)))
        stated = log_zero_respecting_constant(p) + min(0, p * math.log(problem.L * problem.tau ** (2 / alpha) / 3))
        gaps.append(Extreme(math.log(cases.error_at_bound(instance, "ideal").value * problem.eps) - stated, name))
    capped = request("yfl", 1.5, delta0=0.01).build(4e-3)
    members.append(cases.in_class(scope, capped, search.starts(scope, capped.dimension, YFL_LEVELS, 2)))
    return all_of(cases.worst(members), at_most(1e-6, *sizes), at_least(0, *gaps))


@SECTION.claim("C.12", "sampled", found="the largest mismatch")
def _c_12(scope: Scope) -> Finding:
    """f(Uᵀz) has the same smoothness and PŁ ratio as f."""
    chain = yfl.YFL(5)
    mismatches = []
    for y in search.starts(scope, 5, YFL_LEVELS):
        lifted = Resisting(chain, spare=3)
        lifted.basis = random_rotation(scope.rng, 8, 8)
        lifted.chosen = 5
        lifted.turned = True
        z = np.concatenate([y + 0.003, scope.rng.standard_normal(3)]) @ lifted.basis
        ratios = [
            search.pl_ratio(lifted, z, 1.5, everywhere=True) / search.pl_ratio(chain, y + 0.003, 1.5, everywhere=True),
            search.stretch(lifted.gradient, z) / search.stretch(chain.gradient, y + 0.003),
        ]
        mismatches.append(Extreme(max(abs(ratio - 1) for ratio in ratios), "a random U in Ortho(8, 5)"))
    return at_most(1e-6, *mismatches)


def probing(oracle: Oracle) -> None:
    """A deterministic method that is not zero-respecting: erratum E1's, with a fixed sequence for its noise."""
    x = oracle.x0
    unit = math.sqrt(cases.SCALE * yfl.SMOOTHNESS / oracle.problem.L)
    for step in range(1, 10**6):
        shift = 1e5 * unit * np.sin(step * np.arange(1, len(x) + 1) ** 2)
        x = x - (oracle.gradient(x + shift) + oracle.gradient(x - shift)) * yfl.SMOOTHNESS / oracle.problem.L / 6
        oracle.gradient(x)


@SECTION.claim(
    "C.2(B)",
    "sampled",
    CONSTRUCTION,
    found="the largest relative difference between an answer and that function's gradient",
)
def _reduction(scope: Scope) -> Finding:
    """The reduction of Carmon et al.: the resisting oracle's answers all come from one function h(Uᵀx)."""
    chain = Resisting(yfl.YFL(17), spare=9)
    queries = scope.rng.standard_normal((12, chain.dimension))
    answers = []
    for x in queries:
        chain.meet(x)
        answers.append(chain.gradient(x))
    rows = chain.basis[:17]
    errors = [np.abs(yfl.YFL(17).gradient(rows @ x) @ rows - g).max() for x, g in zip(queries, answers, strict=True)]
    return at_most(1e-10, Extreme(max(errors), "T = 8"), Extreme(np.abs(rows @ rows.T - np.eye(17)).max(), "UᵀU"))


@SECTION.claim("C.13", "sampled", found="the least gap over ε")
def _c_13(scope: Scope) -> Finding:
    """Behind the resisting oracle a deterministic method is still above ε after T calls."""
    instances = list(cases.hard_instances(scope, "yfl", (12, 40), rotate=True))
    methods = scope.pick(("polyak", probing), ("gd", "nesterov", "polyak", "lbfgs", "adam", probing))
    return at_least(1, *(cases.error_at_bound(instance, method) for instance in instances for method in methods))
