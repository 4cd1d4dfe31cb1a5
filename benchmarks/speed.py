"""A whole `compare`, against plain loops and against the script that a user would write."""

import math
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

import plb_cli
from benchmarks import networks
from benchmarks.networks import BATCH, Network
from benchmarks.timing import Target, in_turns, seconds
from plb_cli.core import notation
from plb_cli.engine import comparison
from plb_cli.engine.experiment import Experiment, InstanceGrid
from plb_cli.engine.session import Session
from plb_cli.engine.tasks import Watcher
from plb_cli.store import layout

RATES = [10 ** (half_decades / 2) for half_decades in range(-10, 3)]
"""The script's grid: each half decade over six decades."""


def _compare(network: Network, **options: Any) -> pd.DataFrame:
    return plb_cli.compare(network.function(), list(network.methods), budget=network.steps * BATCH, **options)


def _script(network: Network) -> list[tuple[str, dict[str, Any]]]:
    """Try the grid with both schedules and three seeds, and run the best on ten more. Returns the winners."""
    winners = []
    for method in network.methods:
        errors = {}
        for rate, schedule in product(RATES, ("constant", "linear")):
            mean = fmean(network.train(method, rate, schedule, network.steps, seed) for seed in range(3))
            errors[rate, schedule] = math.inf if math.isnan(mean) else mean
        rate, schedule = min(errors, key=errors.__getitem__)
        for seed in range(3, 13):
            network.train(method, rate, schedule, network.steps, seed)
        winners.append((method, {network.rate: rate, "schedule": schedule}))
    return winners


def _same_steps(network: Network, folder: Path) -> None:
    """A plain loop for each run that a comparison has made."""
    files = [folder / name for name in (layout.TUNING, layout.RUNS, layout.NEIGHBOURS) if (folder / name).exists()]
    for seed, row in enumerate(plb_cli.read(*files).to_dict("records")):
        given = notation.parse(row["params"]).given
        count = int(row["oracle_calls"]) // BATCH
        network.train(row["method"], float(given[network.rate]), given["schedule"], count, seed)


def _against_loops(network: Network) -> Iterator[Target]:
    """The script's winners are measured on the seeds of `compare`, so that luck does not enter the errors' ratio."""
    network.train(network.methods[1], 1e-3, "constant", 1, 0)  # so that neither side pays for the imports
    with tempfile.TemporaryDirectory() as folder:
        ours = seconds(partial(_compare, network, out=folder), 1)
        plain = seconds(partial(_same_steps, network, Path(folder)), 1)
        errors = pd.read_csv(Path(folder, "table.csv"))["error"]
    started = time.perf_counter()
    winners = _script(network)
    script = time.perf_counter() - started
    runs = plb_cli.run(network.function(), winners, budget=network.steps * BATCH, batch=BATCH, seeds=10)
    their_errors = runs.groupby("method", sort=False)["final_error"].mean().to_numpy()
    yield Target(f"`compare` on {network.title}, over plain loops", ours, plain, 1.5)
    yield Target("The same, over the script", ours, script, 0.5)
    yield Target("Its error over the script's, for the worse method", (errors / their_errors).max(), 1, 1.1, False)


class _FirstTrial(Watcher):
    """Ends a comparison when its first trial starts."""

    def start(self, title: str) -> None:
        if title:
            raise StopIteration


def _start_up(network: Network) -> Target:
    def until_the_first_trial() -> None:
        experiment = Experiment(InstanceGrid(network.function()), network.methods, budgets=[network.steps * BATCH])
        try:
            comparison.compare(experiment, Session(watcher=_FirstTrial()))
        except StopIteration:
            return

    times = in_turns(until_the_first_trial, network.full_gradient)
    return Target(f"The time to the first trial on {network.title}, over a full gradient", *times, 50)


def _two_jobs(network: Network, what: str, limit: float) -> Target:
    times = in_turns(partial(_compare, network, jobs=2), partial(_compare, network), repeat=1)
    return Target(f"{what} comparison with two jobs, over one job", *times, limit)


def targets() -> Iterator[Target]:
    """Each comparison has SGD and Adam of the model's own library."""
    with warnings.catch_warnings(action="ignore"):
        for network in networks.networks():
            yield from _against_loops(network)
        on_rows = partial(networks.in_torch, make=networks.small, features=20, steps=100)
        yield _start_up(on_rows("1e3 weights and 1e5 rows", rows=100_000))
        yield _start_up(networks.in_torch("1e5 weights and 1e4 rows", networks.wide, 10_000, 33, steps=100))
        many, few = (partial(_compare, on_rows("", rows=rows)) for rows in (100_000, 10_000))
        times = in_turns(many, few, repeat=1)
        yield Target("`compare` on 1e5 rows, over a tenth of the rows", *times, 10)
        yield _two_jobs(networks.in_torch("", networks.convolutional, 10_000, 36, steps=1000), "A long", 1 / 1.5)
        yield _two_jobs(on_rows("", rows=1000), "A short", 1.3)

        on_skewed = partial(plb_cli.compare, "skewed", ["sgd", "adam"], alpha=1.5, batch=1)
        times = in_turns(partial(on_skewed, budget=[1e2, 1e3, 1e4]), partial(on_skewed, budget=1e4), repeat=1)
        yield Target("`compare` with three budgets a decade apart, over the largest alone", *times, 1.5)
