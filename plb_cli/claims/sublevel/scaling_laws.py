"""The checks that Lemmas C.10 and D.19 share. Each compares a scaled instance with the chain that it came from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from plb_cli.claims.evidence import search
from plb_cli.claims.evidence.base import Extreme, Finding, Scope, Section, at_most, point
from plb_cli.core import Instance, Oracle, Vector
from plb_cli.theory import Problem

Law = Callable[[Instance, float, float, Vector], tuple[float, float]]
"""From (S_(λ,ρ)f, λ, ρ, y) to a quantity measured at y/ρ, and what the lemma makes of the same for f at y."""


def add(
    section: Section, lemma: str, make: Callable[[], Instance], levels: Sequence[float], *items: tuple[Law, str]
) -> None:
    """Add a scaling lemma's items in order, each as a law and its statement."""
    for number, (law, statement) in enumerate(items, 1):
        claim = section.claim(
            f"{lemma}({number})", "sampled", statement=statement, found="the largest relative mismatch"
        )
        claim(partial(_mismatch, law, make, levels))


def _mismatch(law: Law, make: Callable[[], Instance], levels: Sequence[float], scope: Scope) -> Finding:
    """The largest relative difference between the two sides of a law, on S_(λ,ρ) of a chain for random λ and ρ."""
    plain = make()
    differences = []
    for alpha in scope.alphas:
        lam, rho = 10 ** scope.rng.uniform(-3, 3, 2)
        problem = Problem(alpha=alpha, eps=1e-30, L=1, tau=1, delta0=1, sigma2=1)
        instance = replace(plain, problem=problem, scale=lam, radius=1 / rho, lower_bound=None)
        for y in scope.rng.choice(levels, (scope.pick(1, 8), plain.dimension)) + 0.01:
            measured, predicted = law(instance, lam, rho, y)
            differences.append(Extreme(abs(measured / predicted - 1), f"λ = {lam}, ρ = {rho}, y = {point(y)}"))
    return at_most(1e-6, *differences)


def gap(instance: Instance, lam: float, rho: float, y: Vector) -> tuple[float, float]:
    """Gaps are multiplied by λ, so the minimum and the sublevel set follow."""
    return instance.value(y / rho) - instance.minimum, lam * instance.objective.error(y)


def smoothness(instance: Instance, lam: float, rho: float, y: Vector) -> tuple[float, float]:
    """Secant ratios of the gradient are multiplied by λρ²."""
    measured = rho * search.stretch(lambda z: instance.gradient(z / rho), y)
    return measured, lam * rho**2 * search.stretch(instance.objective.gradient, y)


def pl(instance: Instance, lam: float, rho: float, y: Vector) -> tuple[float, float]:
    """PŁ ratios are multiplied by λ^(1−α)·ρ^−α."""
    alpha = instance.problem.alpha
    measured = instance.error(y / rho) / float(np.linalg.norm(instance.gradient(y / rho))) ** alpha
    return measured, lam ** (1 - alpha) * rho**-alpha * search.pl_ratio(instance.objective, y, alpha, everywhere=True)


def trajectory(instance: Instance, lam: float, rho: float, y: Vector) -> tuple[float, float]:
    """A method on the scaled oracle is a method on the plain one, draw for draw, with λ times the gap."""
    chain = instance.objective
    draws = instance.stream(0, "oracle")
    x = y / rho
    with Oracle(instance, budget=100) as oracle:
        for _ in range(5):
            x = x - oracle.gradient(x) / (100 * lam * rho**2)
            y = y - chain.noisy_gradient(y, chain.draw(draws, 1)) / 100
    return instance.error(x), lam * chain.error(y)
