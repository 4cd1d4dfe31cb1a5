"""How the time of `compare` grows with a model's rows and with the budgets, and falls with a second job."""

import warnings
from collections.abc import Iterator
from functools import partial

import plb_cli
from benchmarks import networks
from benchmarks.networks import BATCH, Network
from benchmarks.timing import Target, in_turns
from plb_cli.engine import comparison
from plb_cli.engine.experiment import Experiment, InstanceGrid
from plb_cli.engine.session import Session
from plb_cli.engine.tasks import Watcher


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
    return Target(f"The time to the first run on {network.title}, over a full gradient", *times, 50)


def _two_jobs(network: Network, what: str, limit: float) -> Target:
    times = in_turns(partial(network.compare, jobs=2), network.compare, repeat=1)
    return Target(f"{what} comparison with two jobs, over one job", *times, limit)


def targets() -> Iterator[Target]:
    """Each comparison has SGD and Adam."""
    with warnings.catch_warnings(action="ignore"):
        on_rows = partial(networks.in_torch, make=networks.small, features=20, steps=100)
        yield _start_up(on_rows("1e3 weights and 1e5 rows", rows=100_000))
        yield _start_up(networks.in_torch("1e5 weights and 1e4 rows", networks.wide, 10_000, 33, steps=100))
        times = in_turns(on_rows("", rows=100_000).compare, on_rows("", rows=10_000).compare, repeat=1)
        yield Target("`compare` on 1e5 rows, over a tenth of the rows", *times, 10)
        yield _two_jobs(networks.in_torch("", networks.convolutional, 10_000, 36, steps=1200), "A long", 1 / 1.5)
        yield _two_jobs(on_rows("", rows=1000), "A short", 1.3)

        on_skewed = partial(plb_cli.compare, "skewed", ["sgd", "adam"], alpha=1.5, batch=1)
        times = in_turns(partial(on_skewed, budget=[1e2, 1e3, 1e4]), partial(on_skewed, budget=1e4), repeat=1)
        yield Target("`compare` with three budgets a decade apart, over the largest alone", *times, 1.5)
