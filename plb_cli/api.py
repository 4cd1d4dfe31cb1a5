"""The public functions. docs/python.md shows them at work."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import numpy as np
import pandas as pd

from plb_cli import families, methods
from plb_cli.core.family import Family, Request
from plb_cli.core.instance import Instance
from plb_cli.engine import estimate as estimating
from plb_cli.engine.perform import Performer
from plb_cli.engine.plan import Options, plan
from plb_cli.engine.search import searches
from plb_cli.errors import DataWarning, InputError
from plb_cli.results import frames, schema
from plb_cli.results.curves import curves
from plb_cli.results.fit import fit_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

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


def build(
    name: str | Family, *, eps: float | None = None, budget: float | None = None, **options: Unpack[ClassOptions]
) -> Instance:
    """The instance for one target accuracy, or for one budget. A rotation or a hidden sign is that of seed 0."""
    request = _request(name, options)
    if eps is not None and budget is None:
        return request.build(eps).for_seed(0)
    if budget is not None and eps is None:
        return request.for_budget(budget).for_seed(0)
    raise InputError("build takes either eps or budget; to limit a run to eps, give the budget to run")


def sweep(name: str | Family, *, long: bool = False, **options: Unpack[ClassOptions]) -> list[Instance]:
    """The instances of `--sweep`: short chains for a Python method, or with `long` those of `run-gd` and `run-sgd`."""
    return [instance.for_seed(0) for instance in _request(name, options).sweep(long)]


def run(
    instances: Instance | Family | Iterable[Instance],
    method: Any,
    *,
    name: str | None = None,
    tuning: str | None = None,
    params: Mapping[str, Any] | None = None,
    step: float | Sequence[float] | None = None,
    batch: int | Sequence[int] | None = None,
    best: bool = False,
    budget: float | Sequence[float] | None = None,
    seed: int = 0,
    seeds: int | None = None,
    jobs: int = 1,
    out: File | None = None,
    trace: File | None = None,
) -> pd.DataFrame:
    """Run a method, or a list of them, as `plb run` does, and return one row a run.

    A list of values for a parameter is a grid. Nothing is written unless `out` or `trace` is given.
    """
    budgets = [] if budget is None else _numbers(budget)
    if isinstance(instances, Family):
        if not budgets:
            raise InputError("give a budget to spend on this function, or run plb_cli.build(function, eps=...)")
        instances, budgets = [Request(instances).for_budget(each) for each in budgets], []
    instances = list(instances) if isinstance(instances, Iterable) else [instances]
    if not all(isinstance(instance, Instance) for instance in instances):
        raise InputError("run takes what plb_cli.build or plb_cli.sweep returns, or a plb_cli.Function")
    wanted = method if type(method) in (list, tuple) else [method]
    if name is not None and len(wanted) > 1:
        raise InputError("name applies to a single method")
    if not isinstance(params, Mapping | None):
        raise InputError(f"params maps names to values, as in params={{'beta': 0.9}}, not {params!r}")
    grid = {key: _listed(value) for key, value in (params or {}).items()}
    for key, value in (("step", step), ("batch", batch)):
        if value is not None:
            grid[key] = grid.get(key, []) + _numbers(value)
    resolved = [methods.resolve(each, name) for each in wanted]
    runs = plan(instances, resolved, Options(tuning, grid, budgets, seed, seeds))
    performer = Performer(_path("out", out), _path("trace", trace), jobs)
    report = performer.perform_best(searches(runs)) if best else performer.perform(runs)
    _warn(report.notes)
    return pd.DataFrame(report.rows, columns=schema.RESULT_COLUMNS)


def read(*paths: File) -> pd.DataFrame:
    """The rows of results files, or of trace files. `source` names the file and line of each."""
    frame, notes = frames.load([_path("read", path) or "" for path in paths])
    _warn(notes)
    return frame


def fit(results: pd.DataFrame) -> pd.DataFrame:
    """The table of `plb fit-rate`."""
    found, notes = curves(_table(results))
    table = fit_table(found)
    _warn(notes)
    return table


def plot(
    table: pd.DataFrame,
    path: File | None = None,
    *,
    size: tuple[float, float] | None = None,
    title: str | None = None,
    labels: Sequence[str] | Mapping[str, str] = (),
    ratio: bool = False,
    ax: Axes | None = None,
) -> Figure:
    """The figure of `plb plot`, saved if a path is given. With `ax`, all is drawn on those axes."""
    from plb_cli.plots import plot_table
    from plb_cli.plots.layout import Wishes

    figure, notes = plot_table(_table(table), _path("path", path), Wishes(size, title, labels, ratio, ax))
    _warn(notes)
    return figure


def estimate(function: Family | Instance) -> pd.DataFrame:
    """The table of `plb estimate`. A refuted constant is a `DataWarning` that names the point."""
    if not isinstance(function, Instance):
        request = families.request(function)
        function = request.family.typical(request)
    found = estimating.estimate(function)
    _warn(filter(None, (text for each in found for text in (each.note, each.refutation))))
    return pd.DataFrame([each.row() for each in found])


def verify(
    claims: str | Sequence[str] = (),
    *,
    alpha: float | Sequence[float] = (),
    constants: Literal["paper", "certified"] = "paper",
    quick: bool = False,
    jobs: int = 1,
) -> pd.DataFrame:
    """The table of `plb verify --out`, for all claims or for those named. A claim that fails has that `status`."""
    from plb_cli.claims import checking, table

    chosen = table.select([claims] if isinstance(claims, str) else claims)
    results = checking.verify(chosen, np.atleast_1d(alpha).tolist(), constants, quick, jobs)
    return pd.DataFrame([result.row() for result in results], columns=checking.COLUMNS)


def _request(name: str | Family, options: Mapping[str, Any]) -> Request:
    if strange := options.keys() - ClassOptions.__annotations__.keys():
        raise InputError(f"{min(strange)} is not an option; choose from {', '.join(ClassOptions.__annotations__)}")
    return families.request(name, **options)


def _listed(value: Any) -> list[Any]:
    """A list, range or array is several values. A tuple is one, as in `betas=(0.9, 0.99)`."""
    if isinstance(value, np.ndarray) and value.ndim:
        return value.tolist()
    return list(value) if isinstance(value, list | range) else [value]


def _numbers(value: Any) -> list[Any]:
    """The values of an option that takes numbers, where a tuple too is several."""
    return list(value) if isinstance(value, tuple) else _listed(value)


def _path(option: str, file: object) -> Path | None:
    if file is not None and not isinstance(file, str | PathLike):
        raise InputError(f"{option} takes the name of a file, such as 'runs.csv', not {file!r}")
    return Path(file).expanduser() if file else None


def _table(table: object) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"expected a table, as plb_cli.run or plb_cli.read returns, not a {type(table).__name__}")
    return table


def _warn(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=3)
