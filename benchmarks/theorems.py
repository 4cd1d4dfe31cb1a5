"""True theorems, each with its method, its bound and its proof.

All proofs start from one step x′ = x − γv on an L-smooth f. With e = v − ∇f(x):

    (A)  f(x′) ≤ f(x) − γ⟨∇f, v⟩ + (Lγ²/2)‖v‖²,
    (B)  f(x′) ≤ f(x) − (γ/2)‖∇f‖² − (γ/2)(1 − γL)‖v‖² + (γ/2)‖e‖²,

where (B) is (A) with the inner product written out. For an unbiased sample and γ ≤ 1/L, the mean of (A) is

    (C)  E f(x′) ≤ f(x) − (γ/2)‖∇f‖² + γ²Lσ²/2.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from plb_cli import Oracle
from plb_cli.core import Vector
from plb_cli.core.told import ToldProblem as Problem


def _descend(oracle: Oracle, step: float, batch: int = 1, direction: Callable[[Vector], Vector] = np.asarray) -> None:
    x = oracle.x0
    while True:
        x = x - step * direction(oracle.gradient(x, batch))


def gd(oracle: Oracle) -> None:
    """With the step 1/L."""
    _descend(oracle, 1 / oracle.problem.L)


def gd_smooth(p: Problem, calls: float) -> float:
    """Sum (C) with σ² = 0 and γ = 1/L."""
    return 2 * p.L * p.delta0 / calls


def gd_pl(p: Problem, calls: float) -> float | None:
    """In (C), ‖∇f‖² ≥ gap/τ. So each step multiplies the gap by 1 − 1/(2Lτ) at most."""
    return p.delta0 * math.exp(-calls / (2 * p.L * p.tau))


def proposition_c1(p: Problem, calls: float) -> float:
    """By (C), each step takes at least gap^(2/α)/(2Lτ^(2/α)) off the gap. That adds 1/(2qLτ^(2/α)) to gap^(−1/q)."""
    q = p.alpha / (2 - p.alpha)
    return float((p.delta0 ** (-1 / q) + calls / (2 * q * p.L * p.tau ** (2 / p.alpha))) ** -q)


def sgd(oracle: Oracle) -> None:
    """With the step that balances the two terms of its bound."""
    p = oracle.problem
    _descend(oracle, 1 / max(p.L, math.sqrt(p.L * p.sigma2 * oracle.budget / (2 * p.delta0))))


def sgd_smooth(p: Problem, calls: float) -> float:
    """The sum of (C) over n steps gives 2Δ₀/(γn) + γLσ², and 1/γ is at most the sum of its two candidates."""
    return 2 * p.L * p.delta0 / calls + 2 * math.sqrt(2 * p.L * p.delta0 * p.sigma2 / calls)


def _step_under_pl(p: Problem, calls: float) -> float:
    return min(1 / p.L, 2 * p.tau * math.log(calls + 1) / calls)


def sgd_under_pl(oracle: Oracle) -> None:
    """With one step for the whole budget."""
    _descend(oracle, _step_under_pl(oracle.problem, oracle.budget))


def sgd_pl(p: Problem, calls: float) -> float:
    """By (C) the mean gap u obeys u′ ≤ (1 − γ/(2τ))·u + γ²Lσ²/2, whose fixed point is γLτσ²."""
    step = _step_under_pl(p, calls)
    return p.delta0 * math.exp(-step * calls / (2 * p.tau)) + step * p.L * p.tau * p.sigma2


def _batch_and_steps(calls: float) -> tuple[int, float]:
    batch = math.isqrt(int(calls))
    return batch, calls // batch


def _unit(gradient: Vector) -> Vector:
    return gradient / (np.linalg.norm(gradient) or 1)


def normalised(oracle: Oracle) -> None:
    """T steps of length √(2Δ₀/(LT))."""
    batch, steps = _batch_and_steps(oracle.budget)
    _descend(oracle, math.sqrt(2 * oracle.problem.delta0 / (oracle.problem.L * steps)), batch, _unit)


def normalised_smooth(p: Problem, calls: float) -> float:
    """For v = g/‖g‖, ⟨∇f, v⟩ ≥ ‖∇f‖ − 2‖g − ∇f‖. So the sum of (A) gives Δ₀/(γT) + Lγ/2 + 2σ/√b."""
    batch, steps = _batch_and_steps(calls)
    return math.sqrt(2 * p.L * p.delta0 / steps) + 2 * math.sqrt(p.sigma2 / batch)


def blind(oracle: Oracle) -> None:
    """T steps of length 1/√T. It knows nothing of L."""
    batch, steps = _batch_and_steps(oracle.budget)
    _descend(oracle, 1 / math.sqrt(steps), batch, _unit)


def blind_smooth(p: Problem, calls: float) -> float:
    """The same sum as for `normalised_smooth`, with γ = 1/√T."""
    batch, steps = _batch_and_steps(calls)
    return (p.delta0 + p.L / 2) / math.sqrt(steps) + 2 * math.sqrt(p.sigma2 / batch)


def sign(oracle: Oracle) -> None:
    """signSGD with a batch."""
    p = oracle.problem
    batch, steps = _batch_and_steps(oracle.budget)
    _descend(oracle, math.sqrt(2 * p.delta0 / (p.L * p.dimension * steps)), batch, np.sign)


def sign_smooth(p: Problem, calls: float) -> float:
    """For v = sign(g), ⟨∇f, v⟩ ≥ ‖∇f‖₁ − 2‖g − ∇f‖₁ and ‖v‖² ≤ d. And ‖·‖ ≤ ‖·‖₁ ≤ √d·‖·‖, so √d joins both terms."""
    return math.sqrt(p.dimension) * normalised_smooth(p, calls)


def _epochs(p: Problem, calls: float) -> tuple[int, float]:
    """The steps m of an epoch, which costs at most 3m² calls, and the number of epochs."""
    wanted = (calls * p.sigma2 / (p.L * p.delta0)) ** (1 / 3) / 2
    length = max(1, int(min(wanted, math.sqrt(calls / 4))))
    return length, calls // (length**2 + 2 * length * (length - 1))


def recursive(oracle: Oracle) -> Iterator[Vector]:
    """Each epoch starts from a batch of m², and then updates that estimate by differences on batches of m."""
    length, epochs = _epochs(oracle.problem, oracle.budget)
    previous = x = oracle.x0
    for step in range(int(epochs) * length):
        yield x
        if step % length == 0:
            estimate = oracle.gradient(x, length**2)
        else:
            old, new = oracle.gradients([previous, x], length)
            estimate = estimate + new - old
        previous = x
        x = x - estimate / (2 * oracle.problem.L)


def recursive_smooth(p: Problem, calls: float) -> float:
    """Each difference adds at most L²γ²‖v‖²/m to E‖e‖², for at most m steps. With γ = 1/(2L), that is below the
    (1 − γL)‖v‖² of (B). So the sum of (B) over T steps leaves 2Δ₀/(γT) + σ²/m².
    """
    length, epochs = _epochs(p, calls)
    return 4 * p.L * p.delta0 / (epochs * length) + p.sigma2 / length**2


class Theorem(NamedTuple):
    """The arguments of `plb_cli.refute`."""

    bound: Callable[[Problem, float], float | None]
    method: Callable[[Oracle], Any]
    options: dict[str, Any]


SQUARED = {"error": "mean-squared-norm"}
MEAN = {"error": "mean-norm"}

THEOREMS = {
    "GD, smooth": Theorem(gd_smooth, gd, SQUARED | {"sigma2": 0}),
    "SGD, smooth": Theorem(sgd_smooth, sgd, SQUARED),
    "GD under PŁ": Theorem(gd_pl, gd, {"alpha": 2, "sigma2": 0}),
    "SGD under PŁ": Theorem(sgd_pl, sgd_under_pl, {"alpha": 2}),
    "Proposition C.1, α = 1.5": Theorem(proposition_c1, gd, {"alpha": 1.5, "sigma2": 0}),
    "Normalised SGD": Theorem(normalised_smooth, normalised, MEAN),
    "The same with a step that knows nothing of L": Theorem(blind_smooth, blind, MEAN),
    "signSGD, whose bound has the dimension": Theorem(sign_smooth, sign, MEAN),
    "Variance reduction, mean-squared smooth": Theorem(
        recursive_smooth, recursive, SQUARED | {"instance": ["nonconvex-mss", "skewed"]}
    ),
}
