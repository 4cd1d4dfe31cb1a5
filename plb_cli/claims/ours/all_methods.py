"""The floors that `plb refute` holds a bound against (docs/refute.md), each beside a chain that is worked out here."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from plb_cli.claims.evidence.base import Extreme, Finding, Scope, Section, all_of, at_least, at_most
from plb_cli.core import Request, Vector
from plb_cli.families import request
from plb_cli.families.tapered.sizes import Sizes
from plb_cli.theory import Problem

SECTION = Section("Ours: the floors of refute")

WITHOUT_PL = ("nonconvex", "nonconvex-mss")
MOST_LINKS = 20_000


def _classes(scope: Scope, alphas: tuple[float, ...], names: tuple[str, ...]) -> Iterator[Request]:
    """With random constants, each without noise and with it."""
    named = [*(("tapered", alpha) for alpha in alphas), *((name, None) for name in names)]
    for (name, alpha), sigma2 in product(named, (0.0, 0.3, 1e4)):
        asked = request(name, alpha, L=scope.rng.uniform(1, 3), delta0=scope.rng.uniform(1, 3), sigma2=sigma2)
        yield replace(asked, delta0=1e4 * asked.problem().delta0) if name in WITHOUT_PL else asked


def _luck(links: float, dimension: float, calls: float) -> float:
    """δ = N·Q·(12/13)^k, where the blocks share the dimension equally."""
    return links * max(calls + 1, 1e12) * (12 / 13) ** (dimension // links)


@SECTION.claim("ours:refute-built", "sampled", found="the largest δ")
def _built(scope: Scope) -> Finding:
    """A floor from a built chain is half of that instance's floor, in a dimension that makes δ ≤ 1/2."""
    lucks = []
    mismatches = []
    for asked, calls in product(_classes(scope, (1.5, 2), WITHOUT_PL), (1, 100)):
        instance = asked.for_budget(calls)
        floor = asked.family.floors_for_all_methods(asked.problem(), np.array([calls, 1e50]))[0]
        name = f"{instance.name} at {instance.problem.class_text}"
        mismatches.append(Extreme(abs(2 * floor.errors[0] / instance.floor - 1), name))
        for count, dimension in zip((calls, 1e50), floor.dimensions, strict=True):
            lucks.append(Extreme(_luck(instance.objective.length, dimension, count), name))
    return all_of(at_most(0.5, *lucks), at_most(1e-12, *mismatches))


def _pl_chain(problem: Problem, eps: float) -> tuple[Vector, float]:
    """The forces of the links until the gap left is ε, and the manual's count of calls for that ε."""
    alpha = problem.alpha
    gap = min(problem.delta0, problem.tau * (problem.L * problem.tau / 44) ** (alpha / (2 - alpha)))
    largest = gap / 16
    forces: list[float] = []
    while gap > eps and len(forces) <= MOST_LINKS:
        forces.append((gap / problem.tau) ** (1 / alpha))
        gap -= 22 * forces[-1] ** 2 / problem.L
    H = (32 * eps / problem.tau) ** (2 / alpha)
    count = 4 * problem.L * eps / (11 * H) * (1 + problem.sigma2 / (2 * H))
    return np.array(forces), count if eps <= largest else 0


def _equal_links(problem: Problem, eps: float, is_smooth: bool) -> tuple[Vector, float]:
    """The same for N = ⌊Δ₀/(22w)⌋ links with G = 8ε."""
    force = 8 * eps
    length = (max(math.sqrt(2) * force, 2 * math.sqrt(problem.sigma2)) if is_smooth else force) / problem.L
    links = math.floor(problem.delta0 / (22 * force * length))
    q = 2 * force**2 / (2 * force**2 + problem.sigma2)
    return np.full(min(links, MOST_LINKS + 1), force), 3 * links / (4 * q)


@SECTION.claim("ours:refute-closed", "sampled", found="the least ratio of half a chain's floor to the closed form")
def _closed(scope: Scope) -> Finding:
    """A closed form gives an ε that takes at least the calls by the manual's count. Half the floor of the chain that
    goes with this ε is at least ε there, and the dimension makes δ ≤ 1/2.
    """
    shares = []
    counts = []
    lucks = []
    all_calls = np.geomspace(1, 1e12, 13)
    for asked in _classes(scope, tuple(min(alpha, 1.9) for alpha in scope.alphas), WITHOUT_PL):
        problem = asked.problem()
        floor = asked.family.floors_for_all_methods(problem, all_calls)[-1]
        for calls, eps, dimension in zip(all_calls, floor.errors, floor.dimensions, strict=True):
            if asked.family.takes_alpha:
                forces, count = _pl_chain(problem, eps)
            else:
                forces, count = _equal_links(problem, eps, asked.family.mean_squared_smooth)
            name = f"{asked.family.name} at {problem.class_text}, {calls:g} calls"
            counts.append(Extreme(count / calls, name))
            if not 0 < len(forces) <= MOST_LINKS:
                break
            chain = Sizes(problem.L, problem.sigma2, problem.delta0, forces, slowness=np.ones(len(forces)))
            if not asked.family.takes_alpha:
                chain = replace(chain, measures="gradient norm")
            shares.append(Extreme(float(chain.floor(calls)) / 2 / eps, name))
            lucks.append(Extreme(_luck(len(forces), dimension, calls), name))
    return all_of(at_least(1, *shares), at_least(1, *counts), at_most(0.5, *lucks))
