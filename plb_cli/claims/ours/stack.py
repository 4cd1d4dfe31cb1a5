"""`yfl-stack` is in its class, and has its floor. docs/instances.md has the proofs."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from plb_cli.claims.evidence import cases, search
from plb_cli.claims.evidence.base import Extreme, Finding, Scope, Section, all_of, at_least, at_most
from plb_cli.claims.sublevel.yfl_chain import stalled_head
from plb_cli.core import Instance, Vector
from plb_cli.families import request
from plb_cli.families.yfl.stack import Stack

SECTION = Section("Ours: yfl-stack")


def _stacks(scope: Scope) -> Iterator[tuple[Instance, Stack]]:
    """At a random L. Beyond α = 1.9 doubles do not hold its scales."""
    for alpha in dict.fromkeys(min(alpha, 1.9) for alpha in scope.alphas):
        instance = request("yfl-stack", alpha, L=scope.rng.uniform(10, 100), delta0=1e6).for_budget(16)
        assert isinstance(instance.objective, Stack)
        yield instance, instance.objective


def _finished_up_to(instance: Instance, stack: Stack, index: int, head: Vector) -> Vector:
    """The x at which the chains before one are finished, and it and the later ones start with `head`."""
    y = np.zeros(stack.length)
    for j, (part, _, unit) in enumerate(stack.parts()):
        if j < index:
            y[part] = unit
        else:
            y[part][: len(head)] = unit * head[: stack.lengths[j]]
    return instance.radius * y


@SECTION.claim(
    "ours:stack-smooth",
    "sampled",
    found="the largest secant ratio of its gradient over L, along each chain's stiffest direction",
)
def _smooth(scope: Scope) -> Finding:
    """yfl-stack is L-smooth."""
    shares = []
    for instance, stack in _stacks(scope):
        for part, chain, unit in stack.parts()[:: scope.pick(11, 1)]:
            x = instance.x0
            move = instance.x0
            x[part] = -instance.radius * unit / 64
            move[part] = 1e-4 * instance.radius * unit * (-1.0) ** np.arange(chain.length)
            change = instance.gradient(x + move) - instance.gradient(x)
            share = np.linalg.norm(change) / np.linalg.norm(move) / instance.problem.L
            shares.append(Extreme(float(share), f"N = {chain.length} in {cases.label(instance)}"))
    return at_most(1, *shares)


def _pl_share(instance: Instance, stack: Stack, initial_gap: float, index: int, head: Vector) -> float:
    """gap/(τ‖∇f‖^α) at a point of `_finished_up_to`, if that lies in the sublevel set and above rounding."""
    x = _finished_up_to(instance, stack, index, head)
    problem = instance.problem
    gap = instance.error(x)
    slope = float(np.linalg.norm(instance.gradient(x)))
    if not instance.resolution < gap <= initial_gap:
        return -math.inf
    return gap / max(problem.tau * slope**problem.alpha, 1e-300)


@SECTION.claim(
    "ours:stack-tau", "search", found="the largest gap/‖∇f‖^α over τ, with some chains finished and the rest stalled"
)
def _tau(scope: Scope) -> Finding:
    """On its sublevel set yfl-stack is α-PŁ with the class's τ, and its initial gap is at most Δ₀."""
    shares = []
    for instance, stack in _stacks(scope):
        problem = instance.problem
        start = instance.error(instance.x0)
        for index in scope.pick((0, 2), (0, 1, 2)):
            heads = [stalled_head(6), np.zeros(8)]
            found = search.maximise(scope, partial(_pl_share, instance, stack, start, index), heads, cost=60)
            shares.append(found.on(f"α = {problem.alpha:g}, {index} chains finished"))
    capped = request("yfl-stack", 1, delta0=0.01).for_budget(16)
    return all_of(at_most(1, *shares), at_most(0.01, Extreme(capped.error(capped.x0), "the initial gap at Δ₀ = 0.01")))


@SECTION.claim("ours:stack-floor", "sampled", found="the least gap over that floor, along runs")
def _floor(scope: Scope) -> Finding:
    """After k calls, a zero-respecting method's gap on yfl-stack is at least (31/64)·Σ S_j·max(0, N_j − k)."""
    shares = []
    for instance, _ in _stacks(scope):
        spending = request("yfl-stack", instance.problem.alpha).for_budget(scope.pick(20, 60))
        for method in scope.pick(("ideal",), ("ideal", "polyak", "nesterov")):
            for calls, gap in cases.outcomes(spending, method)[0].trace:
                floor = float(spending.family.floor(spending.problem, calls))
                shares.append(Extreme(gap / floor, f"{method} after {calls} calls, α = {spending.problem.alpha:g}"))
    return at_least(1, *shares)
