"""Floors that hold for every method, which `plb refute` holds a bound against (docs/refute.md).

Each link is hidden in a block of so many dimensions that a method finds none by luck, except with a chance δ ≤ 1/2.
So half of a chain's floor remains. The chains that we build end early, and two closed forms go on beyond them.
"""

import math
from collections.abc import Callable

import numpy as np

from plb_cli import theory
from plb_cli.core import Vector
from plb_cli.core.hints import ProvedFloor
from plb_cli.families.tapered import sizes
from plb_cli.families.tapered.sizes import HEIGHT, Sizes
from plb_cli.theory import Problem

CERTAINTY = 0.5
"""1 − δ."""

MEASURED_POINTS = 1e12
"""Q is this many, or one more than the calls."""

BLIND = 12 / 13
"""In a block of k dimensions, one point sees the hidden direction with a chance of at most BLIND^k."""

SMALLEST = 1e-250
"""The closed forms end at this error."""


def dimensions(links: Vector | float, calls: Vector) -> Vector:
    """N·k, for the least k with δ = N·Q·(12/13)^k ≤ 1/2."""
    points = np.maximum(calls + 1, MEASURED_POINTS)
    log_chances = np.log(links) + np.log(points) - math.log(1 - CERTAINTY)
    return links * np.ceil(log_chances / -math.log(BLIND))


def of_a_built_chain(name: str, links: Sizes, calls: Vector) -> ProvedFloor:
    """Half the floor of the instance of this name."""
    proof = f"the chain {name} with its links hidden, which keeps half of that instance's floor"
    return ProvedFloor(CERTAINTY * links.floor(calls), dimensions(len(links.gradients), calls), proof)


def of_a_long_pl_chain(problem: Problem, calls: Vector) -> ProvedFloor:
    """docs/tapered.md, "Theorems 3.1 and 4.1 follow", for α < 2.

    For ε ≤ D_1/16 and H = (32ε/τ)^(2/α), the expected gap is above ε for (4Lε/(11H))·(1 + σ²/(2H)) calls.
    """
    log_noise = math.log(problem.sigma2 / 2) if problem.sigma2 else -math.inf

    def log_calls(log_eps: Vector) -> Vector:
        log_H = 2 / problem.alpha * (log_eps + math.log(32 / problem.tau))
        return math.log(4 * problem.L / 11) + log_eps - log_H + np.logaddexp(0, log_noise - log_H)

    log_first_gap = min(math.log(problem.delta0), sizes.log_natural_gap(problem))
    errors = _largest_errors(log_calls, calls, log_first_gap - math.log(16))
    proof = 'a tapered chain that goes on down to this error ("Theorems 3.1 and 4.1 follow" in docs/tapered.md)'
    return ProvedFloor(errors, dimensions(links_down_to(problem, np.maximum(errors, SMALLEST)), calls), proof)


def links_down_to(problem: Problem, eps: Vector) -> Vector:
    """An N with D_(N+1) ≤ ε. Each link adds at least 22/(p·L·τ^(2/α)) to D^(−1/p)."""
    p = theory.exponent(problem.alpha)
    return np.ceil(p * problem.L / HEIGHT * problem.tau ** (2 / problem.alpha) * eps ** (-1 / p))


def of_equal_links(problem: Problem, mean_squared_smooth: bool, calls: Vector) -> ProvedFloor:
    """docs/classes.md, "Theorem 3 of Arjevani et al.".

    On N = ⌊Δ₀/(22w)⌋ equal links with G = 8ε, the expected norm is at least ε for 3N/(4q) calls.
    """

    def links(eps: Vector) -> Vector:
        force = 8 * eps
        length = force / problem.L
        if mean_squared_smooth:
            length = np.maximum(math.sqrt(2) * force, 2 * math.sqrt(problem.sigma2)) / problem.L
        return np.floor(problem.delta0 / (HEIGHT * force) / length)

    def log_calls(log_eps: Vector) -> Vector:
        eps = np.exp(log_eps)
        wait = 1 + problem.sigma2 / (8 * eps) / (8 * eps) / 2  # 1/q
        return np.log(3 / 4 * links(eps) * wait)

    with np.errstate(over="ignore", divide="ignore"):
        errors = _largest_errors(log_calls, calls, math.log(problem.L * problem.delta0) / 2)
        counts = links(np.maximum(errors, SMALLEST))
    proof = 'a chain of equal links ("Theorem 3 of Arjevani et al." in docs/classes.md)'
    return ProvedFloor(errors, dimensions(counts, calls), proof)


def _largest_errors(log_calls: Callable[[Vector], Vector], calls: Vector, log_greatest: float) -> Vector:
    """For each number of calls, the largest ε up to a greatest one that takes at least so many. 0 if there is none.

    `log_calls` goes from log(ε) to the logarithm of the calls, and never rises. The bisection keeps the safe end.
    """
    wanted = np.log(calls)
    safe = np.full(len(calls), min(math.log(SMALLEST), log_greatest))
    unsafe = np.full(len(calls), log_greatest)
    is_covered = log_calls(safe) >= wanted
    for _ in range(40):
        middle = (safe + unsafe) / 2
        is_safe = log_calls(middle) >= wanted
        safe = np.where(is_safe, middle, safe)
        unsafe = np.where(is_safe, unsafe, middle)
    return np.where(is_covered, np.exp(safe), 0)
