"""A whole `compare`, against plain loops and against the script that a user would write."""

import math
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean, median

import numpy as np
import pandas as pd
import torch

import plb_cli
from benchmarks import networks
from benchmarks.networks import BATCH, Draws, Network
from benchmarks.timing import Target, timed
from plb_cli.core import notation
from plb_cli.engine.comparison import SEEDS
from plb_cli.engine.search_space import SCHEDULES
from plb_cli.engine.tuner import tuning_seeds
from plb_cli.store import layout

RATES = [10 ** (half_decades / 2) for half_decades in range(-10, 3)]
"""The script's grid: each half decade over six decades."""


def _script(network: Network, draws: dict[int, Draws]) -> list[float]:
    """Try the grid with both schedules and three seeds, and run the best on ten more. Returns each method's error."""

    def mean_error(method: str, rate: float, schedule: str, seeds: Iterable[int]) -> float:
        mean = fmean(network.train(method, rate, schedule, draws[seed]) for seed in seeds)
        return math.inf if math.isnan(mean) else mean

    found = []
    for method in network.methods:
        errors = {setting: mean_error(method, *setting, tuning_seeds()) for setting in product(RATES, SCHEDULES)}
        winner = min(errors, key=errors.__getitem__)
        found.append(mean_error(method, *winner, range(SEEDS)))
    return found


def _same_steps(network: Network, draws: dict[int, Draws], rows: pd.DataFrame) -> list[float]:
    """A plain loop for each run that a comparison has made."""
    errors = []
    for row in rows.to_dict("records"):
        given = notation.parse(row["params"]).given
        start, batches = draws[int(row["seed"])]
        same = Draws(start, batches[: int(row["oracle_calls"]) // BATCH])
        errors.append(network.train(row["method"], float(given[network.rate]), given["schedule"], same))
    return errors


def _against_loops(network: Network) -> Iterator[Target]:
    """All three meet the same starts and minibatches, so that the luck of the seeds does not enter the errors."""
    draws = network.draws([*tuning_seeds(), *range(SEEDS)])
    network.train(network.methods[1], 1e-3, "constant", draws[0])  # so that no side pays for the library's imports
    with tempfile.TemporaryDirectory() as folder:
        table, ours = timed(partial(network.compare, out=folder))
        rows = plb_cli.read(Path(folder, layout.TUNING), Path(folder, layout.RUNS))
    plain_errors, plain = timed(partial(_same_steps, network, draws, rows))
    their_errors, script = timed(partial(_script, network, draws))

    differences = abs(rows["final_error"] / plain_errors - 1)
    typical = np.median(np.nan_to_num(differences))  # a run that diverged has no error to compare
    if not typical < 1e-4:  # Optax rounds its schedule
        raise RuntimeError("the plain loops have not made the same steps")
    worst = (table["error"] / their_errors).max()
    yield Target(f"`compare` on {network.title}, over plain loops", ours, plain, 1.5)
    had_second_chance = table["hindsight"].notna().any()
    runs = f"{len(rows)} runs {'with' if had_second_chance else 'without'} a second chance"
    yield Target(f"The same, in {runs}, over the script", ours, script, 0.7 if had_second_chance else 0.5)
    yield Target("Its error over the script's, for the worse method", worst, 1, math.inf, False)


def targets() -> Iterator[Target]:
    """Each comparison has SGD and Adam of the model's own library. The loops get one thread, as our runs do."""
    torch.set_num_threads(1)
    error_ratios = []
    with warnings.catch_warnings(action="ignore"):
        for network in networks.networks():
            found = list(_against_loops(network))
            error_ratios.append(found[-1].seconds)
            yield from found
    # One tuning on three seeds has its luck, as has the script's. So the limit is on the median.
    yield Target("The median of those four ratios of errors", median(error_ratios), 1, 1.1, False)
