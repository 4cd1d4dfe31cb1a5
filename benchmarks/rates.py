"""How often the table of rates calls a method `slower`. Run it as `python -m benchmarks.rates`.

It prints the table of docs/benchmark.md, and exits with status 1 if a figure is past its limit.
"""

import math
import re
import warnings
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np

import plb_cli
from benchmarks import theorems
from benchmarks.timing import Limit, header, require, row
from plb_cli import Oracle
from plb_cli.core.schedules import Schedule

COMPARISONS = 20


def decaying(oracle: Oracle) -> None:
    """SGD with the step that balances progress and noise under α-PŁ. At α = 2 that is min(1/L, 2τ/t)."""
    p = oracle.problem
    scale = 2 * p.tau * (p.L * p.sigma2) ** (p.alpha / 2 - 1)
    power = 2 / (4 - p.alpha)
    largest = 1 / p.L
    x = oracle.x0
    for t in count(1):
        x = x - min(largest, (scale / t) ** power) * oracle.gradient(x)


def adagrad_norm(oracle: Oracle) -> None:
    """Its step is 1 over the root of the squared norms so far."""
    x = oracle.x0
    squares = 1.0
    while True:
        gradient = oracle.gradient(x)
        squares += gradient @ gradient
        x = x - gradient / math.sqrt(squares)


def normalised_momentum(oracle: Oracle) -> None:
    """The weight and the step balance the four terms Δ₀/(γT), σ/(wT), σ√w and Lγ/w of its bound."""
    p = oracle.problem
    weight = min(1, math.sqrt(p.L * p.delta0 / (p.sigma2 * oracle.budget)))
    step = math.sqrt(p.delta0 * weight / (p.L * oracle.budget))
    x = oracle.x0
    mean = oracle.gradient(x)
    while True:
        x = x - step * mean / (np.linalg.norm(mean) or 1)
        mean = (1 - weight) * mean + weight * oracle.gradient(x)


def sign(oracle: Oracle, step: float, schedule: Schedule) -> None:
    """With a batch of 1 it does not converge."""
    x = oracle.x0
    while True:
        x = x - step * schedule() * np.sign(oracle.gradient(x))


class Case(NamedTuple):
    """One line of the table."""

    method: Any
    alphas: Sequence[float | None]
    """The classes take turns. None is the smooth one."""
    log_noises: tuple[float, float] | None = (-2, 0.5)
    """The range of log₁₀(σ²). None for exact gradients."""
    has_the_rate: bool = True


ALL_CLASSES = (1, 1.25, 1.5, 1.75, 2, None)
CASES = {
    "SGD with the step min(1/L, 2τ/t), at α = 2": Case(decaying, [2]),
    "SGD with the decaying step for α < 2": Case(decaying, [1, 1.25, 1.5, 1.75]),
    "SGD with its step for the smooth class": Case(theorems.sgd, [None]),
    "AdaGrad-norm": Case(adagrad_norm, [None]),
    "Normalised momentum": Case(normalised_momentum, [None]),
    "Tuned GD, with exact gradients": Case("gd", [1, 1.25, 1.5, None], log_noises=None),
    "Tuned SGD with a batch of 1": Case("sgd batch=1", ALL_CLASSES),
    "Tuned signSGD with a batch of 1": Case(sign, ALL_CLASSES, log_noises=(-0.3, 0.5), has_the_rate=False),
}


def verdicts(name: str, number: int) -> tuple[list[str], bool]:
    """Those on the default problems, and whether a note asked for larger budgets. signSGD is given those.

    The noise and the budgets are random. signSGD runs on the bowl alone, where it stalls.
    """
    case = CASES[name]
    rng = np.random.default_rng([2027, list(CASES).index(name), number])
    sigma2 = round(10 ** rng.uniform(*case.log_noises), 3) if case.log_noises else 0
    options: dict[str, Any] = {"alpha": case.alphas[number % len(case.alphas)], "sigma2": sigma2, "seed": 10 * number}
    first = round(10 ** rng.uniform(1.7, 2.2)) if case.log_noises else round(10 ** rng.uniform(1, 1.4))
    budgets = [first, 10 * first, 100 * first]
    was_asked = False
    while True:
        with warnings.catch_warnings(record=True) as notes:
            warnings.simplefilter("always")
            table = plb_cli.compare(None if case.has_the_rate else "skewed", [case.method], budget=budgets, **options)
            found = list(plb_cli.rates(table)["verdict"].fillna(""))
        advice = re.search(r"--budget (\S+) would do", " ".join(str(note.message) for note in notes))
        was_asked |= bool(advice)
        if case.has_the_rate or not advice:
            return found, was_asked
        budgets = [int(float(each)) for each in advice[1].split(",")]


def main() -> None:
    """Measure every method."""
    header("Method", f"Called `slower`, of {COMPARISONS}", "A note asks for larger budgets")
    limits = []
    with ProcessPoolExecutor() as pool:
        for name, case in CASES.items():
            found = list(pool.map(partial(verdicts, name), range(COMPARISONS)))
            slower = sum("slower" in each for each, _ in found)
            row(name, slower, sum(was_asked for _, was_asked in found))
            limits.append(Limit(name, slower, most=1) if case.has_the_rate else Limit(name, slower, least=19))
    require(limits)


if __name__ == "__main__":
    main()
