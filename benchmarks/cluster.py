"""Runs that only wait, on a Dask cluster of this machine. They show what the way of our data to the workers costs."""

import os
import time
import warnings
from collections.abc import Iterator
from functools import partial
from unittest import mock

import numpy as np
from distributed import LocalCluster

import plb_cli
from benchmarks.timing import Target, in_turns
from plb_cli import Oracle

WORKERS = 8
RUNS = 16
SECONDS = 3


def targets() -> Iterator[Target]:
    """With a small function, and with one that holds 8 MB of data. Each command sends its function anew."""

    def wait(oracle: Oracle) -> None:
        time.sleep(SECONDS * bool(oracle.gradient(oracle.x0).size))

    with (
        mock.patch.dict(os.environ),  # Dask sets variables here that would slow the commands timed afterwards
        warnings.catch_warnings(action="ignore"),
        LocalCluster(n_workers=WORKERS, threads_per_worker=1, dashboard_address=None, host="127.0.0.1") as cluster,
        cluster.get_client() as client,
    ):
        client.run(exec, "import jax, plb_cli.api, torch")  # or eight imports on few cores would be timed

        def plain() -> None:
            client.gather([client.submit(time.sleep, SECONDS, pure=False) for _ in range(RUNS)])

        for size in (1, 10**6):
            function = _holding(np.ones(size))
            ours = partial(plb_cli.run, function, wait, budget=1, seeds=RUNS, executor=client.get_executor())
            label = (
                f"{RUNS} runs of {SECONDS} s on {WORKERS} workers, with {8 * size:,} bytes of data, over plain tasks"
            )
            yield Target(label, *in_turns(ours, plain, repeat=1), 1.3)


def _holding(data: np.ndarray) -> plb_cli.Function:  # type: ignore[type-arg]
    return plb_cli.Function(lambda x: data[0] * x @ x, lambda x: 2 * x, [1.0], name="bowl")
