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
import torch

import plb_cli
from benchmarks import networks
from benchmarks.networks import BATCH, Network
from benchmarks.timing import Target, seconds
from plb_cli.core import notation
from plb_cli.store import layout

RATES = [10 ** (half_decades / 2) for half_decades in range(-10, 3)]
"""The script's grid: each half decade over six decades."""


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
        ours = seconds(partial(network.compare, out=folder), 1)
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


def targets() -> Iterator[Target]:
    """Each comparison has SGD and Adam of the model's own library. The loops get one thread, as our runs do."""
    torch.set_num_threads(1)
    with warnings.catch_warnings(action="ignore"):
        for network in networks.networks():
            yield from _against_loops(network)
