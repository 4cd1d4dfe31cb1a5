"""Two methods with proved upper bounds. docs/open-questions.md has the statements and their proofs.

Write p = α/(2−α).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import localcontext
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from plb_cli import theory
from plb_cli.core import Instance, Method, Oracle, Pace, Params, Vector
from plb_cli.core.method import requiring
from plb_cli.errors import InputError, require_positive
from plb_cli.methods import recursive
from plb_cli.theory import Problem, typed


@dataclass(frozen=True)
class Batches:
    """The batches with which SGD at step 1/L has a mean gap of at most ε after K steps, wherever its iterates go."""

    kappa: float
    """κ = 2L·τ^(2/α)·(ε/2)^(−1/p)."""
    steps: int
    """K = ⌈pκ⌉."""
    weight: float
    """σ²A/(Lε), where A = √2·K + 2√(κK) bounds the sum of the √(2 + κ/j)."""
    calls: float
    """K + σ²A²/(Lε), which bounds the sum of the batches."""

    @classmethod
    def of(cls, problem: Problem) -> "Batches":
        """The schedule of a class and a target."""
        with localcontext(theory.PRECISE):
            alpha = typed(problem.alpha)
            p = alpha / (2 - alpha)
            kappa = 2 * typed(problem.L) * typed(problem.tau) ** (2 / alpha) * (typed(problem.eps) / 2) ** (-1 / p)
            steps = theory.require_batch(p * kappa)
            total = typed(2).sqrt() * steps + 2 * (kappa * steps).sqrt()
            weight = typed(problem.sigma2) * total / (typed(problem.L) * typed(problem.eps))
            theory.require_batch(steps + weight * total)
            return cls(float(kappa), steps, float(weight), float(steps + weight * total))

    def __call__(self, j: Any) -> Any:
        """b_j, for a step j = 1, 2, ... or for an array of them. The early ones are larger."""
        return np.maximum(1, np.ceil(self.weight * np.sqrt(2 + self.kappa / j)))


def aimed(name: str, instance: Instance, cost: Callable[[Problem], float]) -> Problem:
    """The instance's class and target. Without a target, the smallest one that its budget affords."""
    problem = instance.problem
    if problem.alpha == 2:
        raise InputError(f"{name} rests on a theorem for alpha below 2, and there is none at alpha = 2; use tuned sgd")
    if not (problem.is_pl_class and problem.sigma2 >= 0):
        raise InputError(f"{name} needs L, tau, sigma2 and an alpha below 2, which {instance.name} does not give")
    if not problem.has_eps:
        return theory.affordable(problem, instance.budget or 1, cost)
    return problem


class Stage(NamedTuple):
    """One run of PAGE, which halves the mean gap from a level D."""

    small_batch: int
    """n. The large batch is n², and the estimate is refreshed with probability 1/n."""
    steps: int
    """T."""
    step: float
    """γ."""


def stages(problem: Problem) -> list[Stage]:
    """Those of the levels D = 2^J·2ε, ..., 4ε, 2ε, from the first that no gap in the class can exceed."""
    log_highest = theory.log_largest_gap(problem)
    doublings = max(0, math.ceil((log_highest - math.log(2 * problem.eps)) / math.log(2)))
    found = []
    for level in (math.ldexp(2 * problem.eps, j) for j in range(doublings, -1, -1)):
        gradient = (level / problem.tau) ** (1 / problem.alpha)  # G, the least gradient norm at this gap
        n = max(1, math.ceil(9 * math.sqrt(problem.sigma2) / gradient))
        steps = n + math.ceil(27 * problem.L * (level / gradient) / gradient)
        found.append(Stage(n, steps, 9 * (level / gradient) / gradient / steps))
    return found


def restarted_calls(problem: Problem) -> float:
    """8p(1 + 9√B)(35K + 9√B), with K = L·τ^(2/α)·ε^(−1/p) and B = σ²(τ/ε)^(2/α): a bound on the expected calls."""
    exact = math.exp(min(theory.log_rate(problem), 300))
    root = math.sqrt(problem.sigma2) * min((problem.tau / problem.eps) ** (1 / problem.alpha), 1e130)
    return 8 * theory.exponent(problem.alpha) * (1 + 9 * root) * (35 * exact + 9 * root)


def page_restarted(oracle: Oracle, target: float) -> Vector:
    """PAGE in stages. Each starts from a uniformly random iterate of the one before."""
    x = oracle.x0
    for n, steps, step in stages(replace(oracle.problem, eps=target)):
        chosen = int(oracle.rng.random() * steps)
        refreshes = (oracle.rng.random() < 1 / n for _ in count())
        iterates = recursive.recursive_steps(oracle, x, step, (n * n, n), refreshes)
        for number, iterate in zip(range(steps), iterates, strict=False):
            if number == chosen:
                x = iterate
    return x


def _tune(instance: Instance, tuning: str | None, given: Params) -> Params:
    target = aimed("page-restarted", instance, restarted_calls).eps
    if not (instance.exact or instance.family.mean_squared_smooth):
        raise InputError(f"page-restarted needs a mean-squared-smooth oracle, and that of {instance.name} is not")
    return {"target": target}


def _pace(instance: Instance, arguments: Params) -> Pace:
    """It ends by itself. The bound is on the mean cost, so the budget is twice that."""
    calls = restarted_calls(replace(instance.problem, eps=arguments["target"]))
    return Pace(1 / instance.problem.L, batch=1, calls=1, total=2 * calls + 10)


PAGE_RESTARTED = Method(
    name="page-restarted",
    function=page_restarted,
    tune=_tune,
    title="restarted PAGE",
    coordinatewise=True,
    pace=_pace,
    check=requiring(target=require_positive),
)
