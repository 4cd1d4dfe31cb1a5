"""The public functions. docs/python.md shows them at work."""

import warnings
from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path
from typing import Literal, TypedDict, Unpack

import pandas as pd
from matplotlib.figure import Figure

from plb_cli import experiments, methods, rates
from plb_cli.errors import DataWarning
from plb_cli.experiments.plan import Options, plan
from plb_cli.instances import Request
from plb_cli.instances.base import Instance
from plb_cli.oracle import Oracle
from plb_cli.plots import plot_table
from plb_cli.results import frames, schema

File = str | PathLike[str]


class ClassOptions(TypedDict, total=False):
    """The options of `plb describe`, with the same defaults."""

    alpha: float
    L: float
    tau: float
    delta0: float
    sigma2: float
    constants: Literal["paper", "certified"]
    rotate: bool
    dimension: int


def build(name: str, *, eps: float, **options: Unpack[ClassOptions]) -> Instance:
    """The instance for one target accuracy. A rotation or a hidden sign is the one that seed 0 meets."""
    return Request(name, **options).build(eps).for_seed(0)


def sweep(name: str, *, long: bool = False, **options: Unpack[ClassOptions]) -> list[Instance]:
    """The instances of `--sweep`: short chains for a Python method, or with `long` those of `run-gd` and `run-sgd`."""
    request = Request(name, **options)
    return [request.build(eps).for_seed(0) for eps in request.sweep(long)]


def run(
    instances: Instance | Iterable[Instance],
    method: str | Callable[[Oracle], object],
    *,
    name: str | None = None,
    tuning: Literal["tuned", "textbook"] | None = None,
    step: float | None = None,
    batch: int | None = None,
    budget: int | None = None,
    seed: int = 0,
    seeds: int | None = None,
    jobs: int = 1,
    out: File | None = None,
    trace: File | None = None,
) -> pd.DataFrame:
    """Run a method as `plb run` does, and return one row a run. Nothing is written unless `out` or `trace` is given."""
    runs = plan(
        [instances] if isinstance(instances, Instance) else instances,
        methods.resolve(method, name),
        Options(tuning, step, batch, budget, seed, seeds),
    )
    report = experiments.perform(runs, Path(out) if out else None, Path(trace) if trace else None, jobs)
    _warn(report.notes)
    return pd.DataFrame(report.rows, columns=schema.RESULT_COLUMNS)


def read(*paths: File) -> pd.DataFrame:
    """The rows of results files, or of trace files. `source` names the file and line of each."""
    frame, notes = frames.load(paths)
    _warn(notes)
    return frame


def fit(results: pd.DataFrame) -> pd.DataFrame:
    """The table of `plb fit-rate`."""
    found, notes = rates.curves(results)
    table = rates.fit_table(found)
    _warn(notes)
    return table


def plot(table: pd.DataFrame, path: File | None = None) -> Figure:
    """The figure of `plb plot`, saved if a path is given."""
    figure, notes = plot_table(table, Path(path) if path else None)
    _warn(notes)
    return figure


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=3)
