"""How often `compare` calls an equal method `worse`, and how often it finds one that is worse.

Run it as `python -m benchmarks.verdicts`. It prints the table of docs/compare.md, and exits with status 1 if a figure
is past its limit. No two comparisons share a problem's data, a factor, a tuning seed or a reported seed.
"""

import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import plb_cli
from benchmarks import problems
from benchmarks.timing import header, row
from plb_cli import Oracle
from plb_cli.core import Vector
from plb_cli.core.schedules import Batch, Schedule

COMPARISONS = 40

Setup = Callable[[np.random.Generator], dict[str, Any]]
"""Draws the arguments of one comparison."""


def sgd(oracle: Oracle, step: float, batch: Batch, schedule: Schedule, factor: float = 1, cost: float = 1) -> None:
    """SGD with its step in other units. It needs `cost` times the calls, as it throws the others away at the start."""
    x = oracle.x0
    if cost > 1:
        oracle.gradient(x, round(oracle.budget * (1 - 1 / cost)))
    while True:
        x = x - factor * step * schedule() * oracle.gradient(x, batch)


def lagging(oracle: Oracle, step: float, schedule: Schedule, factor: float) -> Iterator[Vector]:
    """GD that answers with the latest of its points whose gap is five times its least or more. The minimum is 0."""
    x = oracle.x0
    records: deque[tuple[float, Vector]] = deque()
    while True:
        rate = factor * step * schedule()
        value, gradient = oracle.value_and_gradient(x)
        if not records or value < records[-1][0]:
            records.append((value, x))
        while len(records) > 1 and records[1][0] >= 5 * records[-1][0]:
            records.popleft()
        yield records[0][1]
        x = x - rate * gradient


def tapered(alphas: tuple[float, float], budgets: tuple[float, float], sigma2: float) -> Setup:
    """A class and a budget between these ends."""

    def setup(rng: np.random.Generator) -> dict[str, Any]:
        alpha = round(rng.uniform(*alphas), 2)
        return {"instance": "tapered", "alpha": alpha, "sigma2": sigma2, "budget": round(rng.uniform(*budgets))}

    return setup


def on(make: Callable[[np.random.Generator], plb_cli.Function], budget: int) -> Setup:
    """A problem with new data."""
    return lambda rng: {"instance": make(rng), "budget": budget}


class Case(NamedTuple):
    """One line of the table."""

    setup: Setup
    worse: Callable[..., Any] | None = None
    """The method that stands against `sgd`. Without one, there are three copies of `sgd`."""
    limit: float = 0.1
    """The most that the share of `worse` may be among copies, and otherwise the least."""


CASES = {
    "Three copies, exact `tapered`": Case(tapered((1, 1.9), (150, 400), 0)),
    "Three copies, exact quadratic": Case(on(problems.quadratic, 300)),
    "Three copies, noisy `tapered`": Case(tapered((1.1, 1.8), (3e4, 1e5), 1)),
    "Three copies, logistic regression": Case(on(problems.logistic, 6400)),
    "Three copies, network with drawn starts": Case(on(problems.network, 6400)),
    "Twice the error, noisy `tapered`": Case(tapered((1.4, 1.4), (5e4, 1e5), 1), partial(sgd, cost=3.7), 0.8),
    "Twice the error, logistic regression": Case(on(problems.logistic, 9600), partial(sgd, cost=2.2), 0.8),
    "Five times the error, exact `tapered`, α ≤ 1.5": Case(tapered((1, 1.5), (300, 700), 0), lagging, 1),
    "Three times the calls, exact quadratic": Case(on(problems.quadratic, 450), partial(sgd, cost=3), 1),
    "Three times the calls, exact `tapered`, α = 2": Case(tapered((2, 2), (400, 700), 0), partial(sgd, cost=3), 1),
}


def compared(name: str, number: int) -> pd.DataFrame:
    """The table of one comparison."""
    case = CASES[name]
    place = list(CASES).index(name) * COMPARISONS + number
    rng = np.random.default_rng([61, place])
    kinds: list[Any] = [sgd, case.worse] if case.worse else [sgd, sgd, sgd]
    methods = [partial(kind, factor=10 ** rng.uniform(-1, 1)) for kind in kinds]
    with warnings.catch_warnings(action="ignore"):
        return plb_cli.compare(methods=methods, seed=40_000 + 10 * place, **case.setup(rng))


def over_the_floor(number: int) -> float:
    """Tuned SGD with a batch of 1 at 1e4 calls."""
    with warnings.catch_warnings(action="ignore"):
        table = plb_cli.compare("tapered", ["sgd"], alpha=1.5, budget=1e4, batch=1, seed=10_000 + 10 * number)
    return float(table["ratio"].item())


def main() -> None:
    """Measure every case."""
    header("Methods and problem", f"Called `worse`, of {COMPARISONS}", "Limit", "Diverged", "Ratio of the errors")
    all_met = True
    with ProcessPoolExecutor() as pool:
        for name, case in CASES.items():
            tables = list(pool.map(partial(compared, name), range(COMPARISONS)))
            if case.worse is None:
                count = sum((table["verdict"] == "worse").any() for table in tables)
                is_met = count <= case.limit * COMPARISONS
            else:
                count = sum(table["verdict"][1] == "worse" for table in tables)
                is_met = count >= case.limit * COMPARISONS
            ratio = geometric_mean(table["error"].max() / table["error"].min() for table in tables)
            diverged = sum((table["verdict"] == "diverged").any() for table in tables)
            limit = f"{'at least' if case.worse else 'at most'} {case.limit * COMPARISONS:g}"
            row(name, count, limit if is_met else f"{limit}, MISSED", diverged, ratio)
            all_met &= is_met
        worst = max(pool.map(over_the_floor, range(10)))
    print(f"\nTuned SGD with a batch of 1 ends at {worst:.2f} times the floor at most, in ten comparisons (limit 1.3).")
    sys.exit(0 if all_met and worst <= 1.3 else 1)


if __name__ == "__main__":
    main()
