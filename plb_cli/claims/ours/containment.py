"""The paper's first open question: SGD reaches the rate without any assumption that it stays in the sublevel set."""

import math
from dataclasses import replace

import numpy as np

from plb_cli import theory
from plb_cli.claims.evidence import cases
from plb_cli.claims.evidence.base import Extreme, Finding, Scope, Section, all_of, at_least, at_most
from plb_cli.claims.ours import perturbed
from plb_cli.core import Instance
from plb_cli.families import request
from plb_cli.methods.proved import Batches

SECTION = Section("Ours: SGD without containment")


def _star(scope: Scope, instance: Instance, errors: perturbed.Errors) -> tuple[list[Extreme], Extreme]:
    """The largest ratio of the two sides of (★) and of Δ to Z at an exit, and the share of runs that left the set."""
    runs = scope.pick(500, 20_000)
    L = instance.problem.L
    start = instance.error(instance.x0)
    own = replace(instance.problem, eps=start, delta0=start)
    kappa = 2 * math.exp(theory.log_rate(own))
    name = f"{errors.__name__} errors on {instance.name}, α = {own.alpha:g}"
    plain = np.zeros(runs)
    weighted = np.zeros(runs)
    left = np.zeros(runs, bool)
    ratios: list[Extreme] = []
    exits: list[Extreme] = []

    def watch(step: perturbed.Step) -> None:
        k = len(ratios) + 1
        w = step.squared_errors / (2 * L)
        plain[:] = plain + w
        weighted[:] = weighted + w * (1 + kappa / k)
        left[:] = left | (step.gaps > start)
        bound = plain + np.maximum(theory.gd_gap_bound(own, k), weighted)
        ratios.append(Extreme(float((step.gaps / bound).max()), f"step {k}, {name}"))
        exits.append(Extreme(start / weighted[left].min(initial=math.inf), f"Δ/Z after an exit, step {k}, {name}"))

    perturbed.follow(instance, errors, scope.rng, runs, 40, 1, watch)
    return ratios + exits, Extreme(float(left.mean()), f"the share of runs that left the set, {name}")


@SECTION.claim(
    "ours:star",
    "sampled",
    found="the largest ratio of a left side to its right side, along runs of which many leave the set",
)
def _inequality(scope: Scope) -> Finding:
    """(★) For SGD with step 1/L and any errors at all, u_k ≤ W_k + max(g_k, Z_k), and an exit from the sublevel set by
    step k implies Z_k > Δ.
    """
    examples = [request("example-A.1", 1, sigma2=2), request("example-B.1", 1.5, sigma2=2)]
    kinds = perturbed.heavy_tailed, perturbed.uphill, perturbed.rare_kicks
    found = [_star(scope, example.build(0.1), errors) for example in examples for errors in kinds]
    ratios = [ratio for each, _ in found for ratio in each]
    return all_of(at_most(1, *ratios), at_least(0.02, *(left for _, left in found)))


@SECTION.claim("ours:schedule", "sampled", found="the largest of the three over its bound, on random classes")
def _schedule(scope: Scope) -> Finding:
    """The proved schedule has g_K ≤ ε/2 and Σ σ²(2 + κ/j)/(2L·b_j) ≤ ε/2, within K + σ²A²/(Lε) calls."""
    shares = []
    for alpha in (min(alpha, 1.99) for alpha in scope.alphas):
        for L, tau, sigma2 in (10 ** scope.rng.uniform(-1, 0.5, (scope.pick(2, 20), 3))).tolist():
            problem = theory.Problem(alpha, 0.01, L, tau, 1e6, sigma2)
            schedule = Batches.of(problem)
            j = np.arange(1, schedule.steps + 1)
            kappa = 2 * math.exp(theory.log_rate(replace(problem, eps=problem.eps / 2)))
            noise = (sigma2 * (2 + kappa / j) / (2 * L * schedule(j))).sum()
            shares += [
                Extreme(2 * theory.gd_gap_bound(problem, schedule.steps) / problem.eps, f"g_K, {problem}"),
                Extreme(2 * noise / problem.eps, f"the noise's sum, {problem}"),
                Extreme(schedule(j).sum() / schedule.calls, f"the calls, {problem}"),
            ]
    return at_most(1, *shares)


@SECTION.claim(
    "ours:proved-sgd",
    "sampled",
    found="the largest mean gap over ε, with Gaussian errors, heavy-tailed ones and rare kicks",
)
def _proved_sgd(scope: Scope) -> Finding:
    """After the K steps of the proved schedule the mean gap is at most ε, and a run has left the sublevel set with
    probability at most ε/(2Δ).
    """
    gaps = []
    exits = []
    runs = scope.pick(300, 4000)
    for instance in (request("example-A.1", 1, sigma2=4).build(0.2), request("example-B.1", 1.5, sigma2=4).build(1e-3)):
        eps = instance.problem.eps
        start = instance.error(instance.x0)
        for errors in (perturbed.gaussian, perturbed.heavy_tailed, perturbed.rare_kicks):
            mean, left = perturbed.whole_schedule(instance, errors, scope.rng, runs)
            name = f"{errors.__name__} errors on {cases.label(instance)}"
            gaps.append(Extreme(mean / eps, name))
            exits.append(Extreme(left / runs / (eps / (2 * start)), f"the chance of leaving over its bound, {name}"))
    return all_of(at_most(1, *gaps), at_most(1, *exits))
