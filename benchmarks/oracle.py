"""What a method written in Python pays for the oracle."""

import time
import timeit
from functools import partial

import numpy as np

import plb_cli
from benchmarks.kernels import planned
from benchmarks.timing import Target, header, row, seconds
from plb_cli import Instance, Oracle

CHAINS = {
    "gated": (4, (1e-3, 1e-6)),
    "yfl": (4, (7e-5, 5.5e-8)),
    "arjevani-bv": (8, (1e-3, 3.13e-4)),
    "arjevani-mss": (8, (4.5e-4, 4.2e-5)),
    "arjevani-sl": (8, (1e-5, 9.4e-7)),
}
"""The limit, and the ε that give N near 130 and 1,400."""


def step_and_update(instance: Instance, repeat: int = 9) -> tuple[float, float]:
    """The mean time of a step over a whole run of SGD, and that of the bare update. The two are timed in turns."""
    step, batch, *_ = instance.family.hints(instance)
    names = {"x": np.ones(instance.dimension), "g": np.ones(instance.dimension), "step": step}
    steps, updates, number = [], [], min(20_000, 10**8 // instance.dimension)
    for _ in range(repeat):
        with Oracle(instance, 10**200) as oracle:
            x, start = oracle.x0, time.perf_counter()
            while True:
                x = x - step * oracle.gradient(x, batch)
        steps.append((time.perf_counter() - start) / (oracle.calls / batch))
        updates.append(timeit.timeit("x - step * g", globals=names, number=number) / number)
    return min(steps), min(updates)


def bookkeeping(name: str) -> Target:
    """What the oracle adds to the bare gradient at N = 1e4, at points all along a run of the ideal method."""
    instance = planned(name, 5000).instance
    bare = counted = 0.0
    with Oracle(instance, budget=10**200) as oracle:
        x, batch = oracle.x0, 1 if instance.exact else 10**30
        for revealed in range(5000):
            if revealed % 100 == 0:
                bare += seconds(partial(instance.gradient, x), 20)
                counted += seconds(partial(oracle.gradient, x, batch), 20)
            x = np.where(oracle.gradient(x, batch) != 0, instance.radius, x)
    assert oracle.outcome.lower_bound is not None
    return f"oracle bookkeeping over the gradient, {name}, N = 10,000", counted / bare - 1, "<", 1


def momentum(oracle: Oracle, beta: float = 0.9) -> None:
    """A method as a user would write it."""
    x, average, hints = oracle.x0, 0 * oracle.x0, oracle.hints
    while True:
        average = beta * average + (1 - beta) * oracle.gradient(x, hints.batch)
        x = x - hints.step * average


def _sweep(method: object, name: str, alpha: float) -> list[Target]:
    start = time.perf_counter()
    fit = plb_cli.fit(plb_cli.run(plb_cli.sweep("gated", alpha=alpha), method)).iloc[0]
    label, off = f"{name}, sweep of `gated` at α = {alpha:g}", 100 * abs(fit["slope"] / fit["predicted"] - 1)
    return [(f"{label} (s)", time.perf_counter() - start, "<", 60), (f"{label}: slope off by (%)", off, "<", 3)]


def targets() -> list[Target]:
    """Print the table of steps."""
    found = [bookkeeping("yfl"), bookkeeping("gated")]
    header("instance", "N", "SGD step (µs)", "bare update (µs)", "ratio")
    for name, (limit, accuracies) in CHAINS.items():
        options: dict[str, float] = {"alpha": 1.5} if plb_cli.FAMILIES[name].takes_alpha else {}
        ratios = []
        for instance in (plb_cli.build(name, eps=eps, **options) for eps in accuracies):  # type: ignore[arg-type]
            step, update = step_and_update(instance)
            ratios.append(step / update)
            row(f"`{name}`", f"{instance.dimension:,}", 1e6 * step, 1e6 * update, ratios[-1])
        found.append((f"Python step over the bare update, `{name}`", max(ratios), "<", limit))
    stack = plb_cli.build("yfl-stack", alpha=1.5, budget=8192)
    found.append(
        ("8192 steps of a Python method on `yfl-stack` (s)", seconds(partial(plb_cli.run, stack, momentum)), "<", 5)
    )
    return found + _sweep(momentum, "a user's momentum", 1) + _sweep("sgd-momentum", "`sgd-momentum`", 1.9)
