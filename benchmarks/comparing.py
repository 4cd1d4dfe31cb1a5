"""What a short instance saves, and how `compare` does against an exhaustive grid."""

import tempfile
import warnings
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

import plb_cli
from benchmarks.timing import Target, in_turns
from plb_cli import Oracle
from plb_cli.engine import search_space
from plb_cli.engine.steps import DECADE, QUARTER, step_at
from plb_cli.engine.tuner import TUNING_SEEDS

EXHAUSTIVE = [step_at(place) for place in range(-6 * DECADE, 2 * DECADE + 1, QUARTER)]


def adam(oracle: Oracle, step: float = 0.01, batch: int = 1) -> None:
    """As a user would write it."""
    x = oracle.x0
    mean = np.zeros_like(x)
    square = np.zeros_like(x)
    t = 0
    while True:
        gradient = oracle.gradient(x, batch)
        t = t + 1
        mean = 0.9 * mean + 0.1 * gradient
        square = 0.999 * square + 0.001 * gradient**2
        x = x - step * mean / (1 - 0.9**t) / (np.sqrt(square / (1 - 0.999**t)) + 1e-8)


def _short_over_full(name: str, method: object, limit: float) -> Target:
    short = plb_cli.build("tapered", alpha=1, budget=20_000)
    chain: Any = short.objective
    full = replace(short, objective=replace(chain, within_reach=None))
    run = partial(plb_cli.run, method=method, batch=1, seeds=1)
    times = in_turns(partial(run, short), partial(run, full), repeat=2)
    return Target(f"{name} at α = 1, on the short chain over the full one", *times, limit)


def _over_torchs_own_step() -> Target:
    """On the short chain, torch's own `step` takes most of the time. So that is what a run is measured against."""
    instance = plb_cli.build("tapered", alpha=1, budget=20_000)
    weights = torch.zeros(instance.dimension, dtype=torch.float64, requires_grad=True)
    weights.grad = torch.ones_like(weights)
    optimizer = torch.optim.Adam([weights])

    def steps_alone() -> None:
        for _ in range(instance.budget or 0):
            optimizer.step()

    times = in_turns(partial(plb_cli.run, instance, "torch.optim:Adam", batch=1, seeds=1), steps_alone)
    return Target("torch's Adam on the short chain, over its own `step` alone", *times, 2)


def _against_a_grid(method: str) -> list[Target]:
    """The grid has every quarter of a decade from 1e-6 to 100, with both schedules, and as many seeds as the scan."""
    instance = plb_cli.build("tapered", alpha=1.5, budget=1e7)
    with tempfile.TemporaryDirectory() as folder:
        error = plb_cli.compare(instance, [method], out=folder)["error"].item()
        runs = len(plb_cli.read(Path(folder, "tuning.csv")))
    grid = plb_cli.run(
        instance, method, step=EXHAUSTIVE, schedule=search_space.SCHEDULES, batch=search_space.GROWING_BATCH, seeds=10
    )
    errors = grid["final_error"].where(grid["status"] != "diverged", np.inf).groupby(grid["params"]).mean()
    return [
        Target(f"The error of `compare` for `{method}`, over the least on a grid", error, errors.min(), 1.1, False),
        Target("Its runs, over those of that grid", runs, len(errors) * TUNING_SEEDS, 1 / 3, False),
    ]


def targets() -> list[Target]:
    """The grid's least error is picked on the reported seeds themselves, which is in its favour."""
    with warnings.catch_warnings(action="ignore", category=plb_cli.DataWarning):
        speeds = [_short_over_full("A user's Adam", adam, 1 / 15), _over_torchs_own_step()]
        return [*speeds, *_against_a_grid("sgd"), *_against_a_grid("adam")]
