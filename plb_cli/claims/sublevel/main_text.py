"""Sections 2 to 4."""

import math
from bisect import bisect_left

import numpy as np

from plb_cli import theory
from plb_cli.claims.evidence import cases, search
from plb_cli.claims.evidence.base import CONSTRUCTION, Extreme, Finding, Scope, Section, all_of, at_least, at_most
from plb_cli.core import Instance
from plb_cli.families import request
from plb_cli.families.yfl import function as yfl

SECTION = Section("Sections 2-4")


def _first_failure(instance: Instance) -> tuple[float, float] | None:
    """Along x = −t·r·(1, ..., 1), from t = 1e-4: the first t found that breaks the α-PŁ inequality, and the gap."""

    def ray(log_t: float) -> np.ndarray:
        return np.full(instance.dimension, -(10.0**log_t) * instance.radius)

    def fails(log_t: float) -> bool:
        x = ray(log_t)
        problem = instance.problem
        return bool(
            instance.error(x) > (1 + 1e-9) * problem.tau * np.linalg.norm(instance.gradient(x)) ** problem.alpha
        )

    far = next((log_t for log_t in range(-3, 100) if fails(log_t)), None)
    if far is None:
        return None
    log_t = far - 1 + bisect_left(range(101), True, key=lambda k: fails(far - 1 + k / 100)) / 100
    return 10.0**log_t, instance.error(ray(log_t)) / instance.error(instance.x0)


@SECTION.claim("2.1", "search", found="the least gap, in initial gaps, at which one was seen to break it")
def _theorem_2_1(scope: Scope) -> Finding:
    """A non-constant smooth function cannot be α-PŁ everywhere. So each member of the class must break the inequality,
    and only outside its sublevel set.
    """
    failures = []
    lines = []
    for alpha in scope.alphas:
        example = cases.example(alpha)
        for instance in (example, *(cases.hard_instance(scope, name, alpha, 5) for name in ("yfl", "gated"))):
            failure = _first_failure(instance)
            name = f"{instance.name}, α = {alpha:g}"
            if failure or instance is example:  # near α = 2 a chain holds out beyond the range of doubles
                failures.append(Extreme(failure[1] if failure else math.nan))
            if failure:
                where = f"at t = {failure[0]:.3g}, where the gap is {failure[1]:.6g} initial gaps"
            else:
                where = "beyond t = 1e100"
            lines.append(f"{name}: fails {where}")
    least = min(failure.value for failure in failures)
    holds = all(failure.value > 1 for failure in failures)
    outside = Finding(
        holds=holds, stated=1, found=least, witness="\n".join(["along x = −t·r·(1, ..., 1):", *lines]), relation="above"
    )
    example = cases.example(scope.alphas[0])
    return all_of(outside, cases.in_class(scope, example, search.starts(scope, example.dimension, (0, 0.5, 1))))


@SECTION.claim("2.4", "search", found="the largest share of L, τ or Δ₀ that it uses")
def _example_2_4(scope: Scope) -> Finding:
    """A smooth convex function is 1-PŁ on its sublevel set with τ = D₀, here √(1 + r²) − 1."""
    return cases.in_class(scope, request("example-2.4", 1).build(1e-9), search.starts(scope, 2, (0, 0.6, 0.8, 1.2)))


SECTION.not_checkable(
    "2.5",
    "A subanalytic function whose sublevel set lies in a KŁ neighbourhood of its minimisers is in the class.",
    "it ranges over all such functions and names no constant. B.1 is one of them.",
)


@SECTION.claim("3.1", "sampled", found="the least ratio of the instance's lower bound T to that rate")
def _theorem_3_1(scope: Scope) -> Finding:
    """Deterministic methods need c·L·τ^(2/α)·ε^−(2−α)/α calls, with c = (c_zr)^(1/p) from Theorem C.11."""
    bounds = []
    counts = []
    for instance in cases.hard_instances(scope, "yfl", (8, 64, 4096)):
        p = theory.exponent(instance.problem.alpha)
        bound = instance.lower_bound or math.nan
        stated = math.exp(theory.log_rate(instance.problem) + log_zero_respecting_constant(p) / p)
        bounds.append(Extreme(bound / stated, cases.label(instance)))
        counts.append(Extreme(cases.outcomes(instance, "gd")[0].oracle_calls / (bound + 1), cases.label(instance)))
    return all_of(at_least(1, *bounds), at_least(1, *counts))


def log_zero_respecting_constant(p: float) -> float:
    """log c_zr of Theorem C.11. Its second branch is always the smaller."""
    return math.log(31 / 64) - (p + 1) * math.log(3 * yfl.PL) - p * math.log(yfl.SMOOTHNESS)


@SECTION.claim("3.2", "sampled", found="the largest share of that count that GD used")
def _proposition_3_2(scope: Scope) -> Finding:
    """GD with step 1/L needs at most C·L·τ^(2/α)·ε^−(2−α)/α calls, with C = 2p."""
    shares = []
    for instance in cases.hard_instances(scope, "yfl", (8, 512)):
        (run,) = cases.outcomes(instance, "gd")
        stated = 2 * theory.exponent(instance.problem.alpha) * math.exp(theory.log_rate(instance.problem))
        shares.append(
            Extreme(run.oracle_calls / stated if run.status == "reached" else math.nan, cases.label(instance))
        )
    return at_most(1, *shares)


@SECTION.claim(
    "4.1",
    "sampled",
    found="the least ratio of tuned SGD's mean calls to the instance's lower bound, over random classes",
)
def _theorem_4_1(scope: Scope) -> Finding:
    """With noise, a zero-respecting method needs of the order of L·σ²·τ^(4/α)·ε^−(4−α)/α calls."""
    counts = []
    for instance in cases.hard_instances(scope, "gated", (16, 64, 512)):
        runs = cases.outcomes(instance, "sgd", seeds=max(2, scope.pick(256, 1024) // instance.dimension))
        calls = np.mean([run.oracle_calls for run in runs])
        counts.append(Extreme(float(calls / (instance.lower_bound or math.nan)), cases.label(instance)))
    return at_least(1, *counts)


@SECTION.claim(
    "4.1:scaling",
    "sampled",
    CONSTRUCTION,
    found="the largest ratio between two such multiples, at one α over random classes",
)
def _scaling_4_1(scope: Scope) -> Finding:
    """The instance's lower bound is a fixed multiple of that rate."""
    spreads = []
    for alpha in scope.alphas:
        multiples = []
        for instance in (cases.hard_instance(scope, "gated", alpha, m) for m in (16, 64, 512)):
            problem = instance.problem
            rate = problem.L * problem.sigma2 * problem.tau ** (4 / alpha) * problem.eps ** theory.noise_slope(alpha)
            multiples.append((instance.lower_bound or math.nan) / rate)
        spreads.append(Extreme(max(multiples) / min(multiples), f"α = {alpha:g}"))
    return at_most(1.001, *spreads)
