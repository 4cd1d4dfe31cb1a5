"""How often `compare` calls an equal method `worse`, how often it finds one that is worse, and how well it tunes.

Run it as `python -m benchmarks.verdicts`, with the names of some parts if not all are wanted. It prints the figures of
docs/benchmark.md, and exits with status 1 if one is past its limit. No two comparisons share a problem's data, a
factor, a tuning seed or a reported seed. SGD, momentum and Adam take turns.
"""

import sys
import warnings
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from functools import partial
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import plb_cli
from benchmarks import copies, problems
from benchmarks.copies import KINDS, copy_of
from benchmarks.timing import Limit, header, require, row
from plb_cli import Function, Instance
from plb_cli.core import notation
from plb_cli.engine.search_space import SCHEDULES
from plb_cli.engine.steps import HALF, place_of, step_at

COMPARISONS = 42

Setup = Callable[[np.random.Generator], Instance]
"""Draws the problem of one comparison."""


def tapered(alphas: tuple[float, float], budgets: tuple[float, float], sigma2: float) -> Setup:
    """A class and a budget between these ends."""

    def setup(rng: np.random.Generator) -> Instance:
        alpha = round(rng.uniform(*alphas), 2)
        return plb_cli.build("tapered", alpha=alpha, sigma2=sigma2, budget=round(rng.uniform(*budgets)))

    return setup


def on(make: Callable[[np.random.Generator], Function], budget: int) -> Setup:
    """A problem with new data."""
    return lambda rng: plb_cli.build(make(rng), budget=budget)


FAR_ABOVE_ZERO = "logistic regression, measured as a loss"
NOISY = {
    "noisy `tapered`": tapered((1.1, 1.8), (1e4, 3e4), 1),
    "logistic regression": on(problems.logistic, 6400),
    FAR_ABOVE_ZERO: on(partial(problems.logistic, minimum="unknown"), 6400),
    "a network with drawn starts": on(problems.network, 6400),
}
DRAWN = {
    "an exact quadratic with drawn starts": on(problems.drawn_quadratic, 60),
    "an exact quartic with drawn starts": on(problems.quartic, 50),
    "Rosenbrock's function with drawn starts": on(problems.rosenbrock, 100),
}
EXACT = {"exact `tapered`": tapered((1, 1.9), (150, 400), 0), "an exact quadratic": on(problems.quadratic, 300)}
PROBLEMS = NOISY | DRAWN | EXACT


class Handicap(NamedTuple):
    """A copy that is worse than the method itself, on some problem."""

    setup: Setup
    gap: float = 1
    """It answers with a point that has so many times the gap."""
    cost: float = 1
    """It needs so many times the calls."""
    is_lagging: bool = False
    least: float = 0
    """The share of comparisons in which it must be found."""


TWICE_THE_GAP = {
    f"Twice the gap, {name}": Handicap(NOISY[name], gap=2, least=0.75 if name == FAR_ABOVE_ZERO else 0)
    for name in ("noisy `tapered`", "logistic regression", FAR_ABOVE_ZERO)
}
FAR_WORSE = {
    f"100 times the error, {name}": Handicap(DRAWN[name], gap=100)
    for name in ("an exact quadratic with drawn starts", "an exact quartic with drawn starts")
}
OF_SGD = {
    "SGD with 3.7 times the calls, noisy `tapered`": Handicap(tapered((1.4, 1.4), (5e4, 1e5), 1), cost=3.7, least=0.8),
    "SGD with 2.2 times the calls, logistic regression": Handicap(on(problems.logistic, 9600), cost=2.2, least=0.8),
    "GD with five times the error, exact `tapered`": Handicap(
        tapered((1, 1.5), (300, 700), 0), is_lagging=True, least=1
    ),
    "GD with three times the calls, an exact quadratic": Handicap(on(problems.quadratic, 450), cost=3, least=1),
    "GD with three times the calls, exact `tapered`, α = 2": Handicap(tapered((2, 2), (400, 700), 0), cost=3, least=1),
}
HANDICAPS = TWICE_THE_GAP | FAR_WORSE | OF_SGD


def _randomness(name: str, number: int) -> tuple[np.random.Generator, int]:
    """A generator for one comparison, and its first seed."""
    warnings.simplefilter("ignore")
    label = zlib.crc32(name.encode())
    return np.random.default_rng([2027, label, number]), 10 * (COMPARISONS * label + number)


def _factor(rng: np.random.Generator) -> float:
    return float(10 ** rng.uniform(-1, 1))


def among_copies(name: str, number: int) -> list[str]:
    """The verdicts on three equal methods."""
    rng, seed = _randomness(name, number)
    methods = [copy_of(KINDS[number % 3], _factor(rng)) for _ in range(3)]
    return list(plb_cli.compare(PROBLEMS[name](rng), methods, seed=seed)["verdict"])


def on_a_handicap(name: str, number: int) -> str:
    """The verdict on the handicapped one of two copies."""
    rng, seed = _randomness(name, number)
    handicap = HANDICAPS[name]
    instance = handicap.setup(rng)
    kind = copies.sgd if name in OF_SGD else KINDS[number % 3]
    spoil = _spoiler(instance, handicap.gap) if handicap.gap > 1 else None
    worse = copy_of(kind, _factor(rng), handicap.cost, spoil)
    if handicap.is_lagging:
        worse = partial(copies.lagging, factor=_factor(rng))
    return str(plb_cli.compare(instance, [copy_of(kind, _factor(rng)), worse], seed=seed)["verdict"][1])


def _spoiler(instance: Instance, multiple: float) -> Callable[[Any], Any]:
    """Where the comparison measures a loss, the gap is still that above the minimum."""
    family = instance.family
    if not isinstance(family, Function):
        return copies.times_the_gap(multiple, instance.error, instance.x0)
    least = instance.minimum
    if instance.objective.measures == "loss":
        least = plb_cli.build(Function(family.value, family.gradient, instance.x0, "find"), budget=1).minimum
    return copies.times_the_gap(multiple, lambda x: family.value(x) - least, instance.x0 + 10)


def over_a_fine_grid(name: str, number: int) -> float:
    """The reported error over the least that any step within half a decade has on those seeds, with either schedule."""
    rng, seed = _randomness(f"the grid on {name}", number)
    instance = NOISY[name](rng)
    method = copy_of(KINDS[number % 3], _factor(rng))
    table = plb_cli.compare(instance, [method], seed=seed)
    settings = notation.parse(table["settings"].item()).given
    middle = place_of(float(settings["step"]))
    steps = [step_at(place) for place in range(middle - HALF, middle + HALF + 1, 2)]
    batch = notation.read_value(settings["batch"])
    grid = plb_cli.run(instance, method, step=steps, schedule=SCHEDULES, batch=batch, seed=seed, seeds=10)
    errors = grid["final_error"].where(grid["status"] != "diverged", np.inf)
    return float(table["error"].item() / errors.groupby(grid["params"]).mean().min())


def over_the_floor(number: int) -> float:
    """Tuned SGD with a batch of 1 at 1e4 calls."""
    _, seed = _randomness("the floor", number)
    table: pd.DataFrame = plb_cli.compare("tapered", ["sgd"], alpha=1.5, budget=1e4, batch=1, seed=seed)
    return float(table["ratio"].item())


def false_alarms(pool: Executor) -> Iterator[Limit]:
    """Three equal methods."""
    header("Three copies on", f"One is `worse`, of {COMPARISONS}", "One is `diverged`")
    total = 0
    for name in PROBLEMS:
        found = list(pool.map(partial(among_copies, name), range(COMPARISONS)))
        worse = sum("worse" in each for each in found)
        diverged = sum("diverged" in each for each in found)
        row(name, worse, diverged)
        total += worse
        yield Limit(f"false alarms on {name}", worse / COMPARISONS, most=0.15)
        yield Limit(f"diverged on {name}", diverged, most=0)
    yield Limit("false alarms in all", total / COMPARISONS / len(PROBLEMS), most=0.05)


def power(pool: Executor) -> Iterator[Limit]:
    """Two copies, of which one is handicapped."""
    header("The handicap", f"Called `worse`, of {COMPARISONS}")
    shares = {}
    for name, handicap in HANDICAPS.items():
        count = list(pool.map(partial(on_a_handicap, name), range(COMPARISONS))).count("worse")
        row(name, count)
        shares[name] = count / COMPARISONS
        yield Limit(name, shares[name], least=handicap.least)
    yield Limit("twice the gap, in all", float(np.mean([shares[name] for name in TWICE_THE_GAP])), least=0.8)
    yield Limit("100 times the error, in all", float(np.mean([shares[name] for name in FAR_WORSE])), least=0.95)


def tuning(pool: Executor) -> Iterator[Limit]:
    """One method."""
    header("The tuned error over the least on a fine grid, on", f"Median of {COMPARISONS}", "Greatest")
    for name in NOISY:
        ratios = list(pool.map(partial(over_a_fine_grid, name), range(COMPARISONS)))
        row(name, median(ratios), max(ratios))
        yield Limit(f"the winner on {name}", median(ratios), most=1.25)
    near = sum(ratio <= 1.3 for ratio in pool.map(over_the_floor, range(COMPARISONS)))
    print(f"\nTuned SGD with a batch of 1 ends within 1.3 times the floor in {near} of {COMPARISONS} comparisons.")
    yield Limit("SGD near the floor", near / COMPARISONS, least=0.9)


PARTS = {part.__name__: part for part in (false_alarms, power, tuning)}


def main() -> None:
    """Measure the parts."""
    with ProcessPoolExecutor() as pool:
        require([limit for name in sys.argv[1:] or PARTS for limit in PARTS[name](pool)])


if __name__ == "__main__":
    main()
