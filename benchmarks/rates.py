"""How often the table of rates calls a method `slower`. Run it as `python -m benchmarks.rates`.

It prints the table of docs/rates.md, and exits with status 1 if a figure is past its limit.
"""

import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import numpy as np

import plb_cli
from benchmarks.timing import header, row
from plb_cli import Oracle
from plb_cli.core.schedules import Schedule

COMPARISONS = 20


def sgd(oracle: Oracle, step: float, batch: int, schedule: Schedule, cost: int = 1) -> None:
    """It pays `cost` calls for each sample that it uses."""
    x = oracle.x0
    while True:
        rate = step * schedule()
        if cost > 1:
            oracle.gradient(x, (cost - 1) * batch)
        x = x - rate * oracle.gradient(x, batch)


def normalised(oracle: Oracle, step: float, batch: int, schedule: Schedule) -> None:
    """With a batch of 1 it does not converge."""
    x = oracle.x0
    while True:
        rate = step * schedule()
        gradient = oracle.gradient(x, batch)
        x = x - rate * gradient / (np.linalg.norm(gradient) or 1)


METHODS = {"SGD": sgd, "SGD that pays ten calls for a sample": partial(sgd, cost=10), "Normalised SGD": normalised}
LIMITS = [(0, 1), (0, 1), (COMPARISONS, COMPARISONS)]
"""For each method, the least and the most comparisons in which it may be called `slower`."""


def verdicts(number: int) -> list[list[str]]:
    """For each method, its verdicts on the two default problems. The class, the noise and the budgets are random."""
    rng = np.random.default_rng([2027, number])
    alpha = [1, 1.25, 1.5, 1.75, 2, None][number % 6]
    options: dict[str, Any] = {"sigma2": round(10 ** rng.uniform(-1, 0.5), 2), "alpha": alpha}
    first = round(10 ** rng.uniform(2.2, 2.7))
    with warnings.catch_warnings(action="ignore"):
        table = plb_cli.compare(
            None, list(METHODS.values()), budget=[first, 6 * first, 36 * first], batch=1, seed=10 * number, **options
        )
        found = plb_cli.rates(table)["verdict"].fillna("").tolist()
    return [found[index :: len(METHODS)] for index in range(len(METHODS))]


def main() -> None:
    """Measure every method."""
    with ProcessPoolExecutor() as pool:
        comparisons = list(pool.map(verdicts, range(COMPARISONS)))
    header(
        "Method, with a batch of 1", f"Called `slower`, of {COMPARISONS}", "Limit", f"No verdict, of {2 * COMPARISONS}"
    )
    all_met = True
    for index, (name, (least, most)) in enumerate(zip(METHODS, LIMITS, strict=True)):
        count = sum("slower" in each[index] for each in comparisons)
        is_met = least <= count <= most
        limit = f"at least {least}" if least else f"at most {most}"
        row(name, count, limit if is_met else f"{limit}, MISSED", sum(each[index].count("") for each in comparisons))
        all_met &= is_met
    sys.exit(0 if all_met else 1)


if __name__ == "__main__":
    main()
