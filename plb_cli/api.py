"""The public functions. docs/python.md shows them at work."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack

import numpy as np
import pandas as pd

from plb_cli.analysis import fit_rate
from plb_cli.analysis.legend import Labels
from plb_cli.core import Family, Instance, Request
from plb_cli.engine.experiment import ERROR_NEEDS_A_BUDGET, Experiment, InstanceGrid, grids_to_compare_on
from plb_cli.engine.method_entries import as_python, is_pair, listed
from plb_cli.engine.session import Session
from plb_cli.errors import DataWarning, InputError, Interruption
from plb_cli.store import schema
from plb_cli.user import estimate as estimating
from plb_cli.user import loading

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
    error: str


def build(
    name: str | Family, *, eps: float | None = None, budget: float | None = None, **options: Unpack[ClassOptions]
) -> Instance:
    """The instance for one target accuracy, or for one budget. A rotation or a hidden sign is that of seed 0.

    Args:
        name: A name in `FAMILIES`, `"file.py:name"`, a `Function` or a `Family`.
        eps: The target for the error.
        budget: In place of `eps`, the calls to spend. The instance's `eps` is then the proved floor.
        **options: The class: `alpha`, `L`, `tau`, `delta0` and `sigma2`, each with the family's default. Also
            `constants` ("paper" or "certified"), `rotate` to hide the coordinates, and a rotation's `dimension`.
            With a budget, `error` is one of the values of `--error`.
    """
    request = loading.request(name, **_known(options))
    if request.error and budget is None:
        raise InputError(ERROR_NEEDS_A_BUDGET)
    if eps is not None and budget is None:
        return request.build(eps).for_seed(0)
    if budget is not None and eps is None:
        return request.for_budget(budget).for_seed(0)
    raise InputError("build takes either eps or budget; to limit a run to eps, give the budget to run")


def sweep(name: str | Family, *, long: bool = False, **options: Unpack[ClassOptions]) -> list[Instance]:
    """Instances at several ε on which the predicted slope shows, as with `--sweep`.

    Args:
        name: As for `build`.
        long: The longer chains of `run-gd` and `run-sgd`, which are slow for a method written in Python.
        **options: As for `build`.
    """
    request = loading.request(name, **_known(options))
    if request.error:
        raise InputError(ERROR_NEEDS_A_BUDGET)
    return [instance.for_seed(0) for instance in request.sweep(long)]


def run(
    instances: Instance | Family | Iterable[Instance],
    method: Any,
    *,
    name: str | None = None,
    tuning: str | None = None,
    params: Mapping[str, Any] | None = None,
    step: float | Sequence[float] | None = None,
    batch: int | str | Sequence[int | str] | None = None,
    schedule: str | Sequence[str] | None = None,
    best: bool = False,
    budget: float | Sequence[float] | None = None,
    error: str | None = None,
    seed: int = 0,
    seeds: int | None = None,
    jobs: int = 1,
    executor: Executor | None = None,
    out: File | None = None,
    trace: File | None = None,
    resume: bool = False,
) -> pd.DataFrame:
    """Run methods on instances, as `plb run` does, and return one row a run. Its notes are `DataWarning`s.

    Args:
        instances: What `build` or `sweep` returns, a list of such instances, or a `Function` with a `budget`.
        method: A name in `METHODS`, `"file.py:name"`, a function of the oracle, a `Method`, or an optimizer of
            PyTorch, Optax or SciPy; a pair of one and its own `params`; or a list of them.
        name: What the rows call a single method of your own.
        tuning: How a built-in stochastic method picks its step and batch: "tuned", "textbook" or "proved".
        params: The methods' keyword arguments by name. A list is a grid, and every combination runs.
        step, batch, schedule: Short for those `params`. A batch may be "growing" or "growing:S".
        best: Search the grid on each instance, and report only the winner.
        budget: The most calls of a run, or several. A `Function` has no target, and spends them all.
        error: What a run for a budget is measured by: one of the values of `--error`.
        seed, seeds: The first seed, and how many. By default the family says how many.
        jobs: How many runs go at once, each in a process of its own.
        executor: In place of `jobs`, an `Executor` with processes of its own, such as a Dask client's. It stays yours.
        out: A CSV file to add the rows to. Without it, or `trace`, nothing is written.
        trace: A CSV file to add each run's error against calls to.
        resume: Skip the runs of your code that `out` has already, if one of them gives the same result again.

    Raises:
        InputError: For a request that cannot be served.
        RunError: If a method or a function raises an error. Finished rows are in `out`.
    """
    budgets = [] if budget is None else _numbers(budget)
    chosen: InstanceGrid | list[Instance]
    if isinstance(instances, Family):
        if not budgets:
            raise InputError("give a budget to spend on this function, or run plb_cli.build(function, eps=...)")
        chosen = InstanceGrid(instances, error=error or "")
    else:
        chosen = list(instances) if isinstance(instances, Iterable) else [instances]
        if not all(isinstance(instance, Instance) for instance in chosen):
            raise InputError("run takes what plb_cli.build or plb_cli.sweep returns, or a plb_cli.Function")
        chosen = [_measured_by(error, instance) for instance in chosen]
    values = _parameters(params, step=step, batch=batch, schedule=schedule)
    experiment = Experiment(
        instances=chosen,
        methods=_methods(method),
        name=name,
        tuning=tuning,
        params=values,
        best=best,
        budgets=budgets,
        seed=seed,
        seeds=seeds,
    )
    session = Session(out=_path("out", out), trace=_path("trace", trace), resume=resume, jobs=jobs, executor=executor)
    with _advising_resume(session):
        rows = experiment.run(session)
    _warn(session.notes)
    return pd.DataFrame(rows, columns=schema.RESULT_COLUMNS)


def compare(
    instance: Instance | Family | str | Sequence[Instance | Family | str] | None,
    methods: Any,
    *,
    budget: float | Sequence[float] | None = None,
    params: Mapping[str, Any] | None = None,
    step: float | Sequence[float] | None = None,
    batch: int | str | Sequence[int | str] | None = None,
    schedule: str | Sequence[str] | None = None,
    seed: int = 0,
    seeds: int | None = None,
    jobs: int = 1,
    executor: Executor | None = None,
    out: File | None = None,
    resume: bool = False,
    labels: Labels = (),
    size: tuple[float, float] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Tune methods by one rule and run them on fresh seeds, as `plb compare` does. Returns its table.

    Args:
        instance: One fixed function: a name such as "tapered", a `Function`, or what `build` returns for a budget.
            Or a list of them. None takes the instances that the command takes by default.
        methods: A list of what `run` takes as a method.
        budget: The calls of each run, unless the instance was built for them. Three or more give `rates`.
        params, step, batch, schedule: As for `run`. One value is kept fixed, and several are searched.
        seed, seeds: The first of the reported seeds, and how many: 10 by default.
        jobs, executor, resume: As for `run`.
        out: The folder for the runs, the figure and the table. Without it, nothing is written.
        labels, size: As for `plot`.
        **options: As for `build`, if the instance is not built yet. Each number may be a list.
    """
    from plb_cli.analysis import folder
    from plb_cli.analysis.plots.layout import PlotOptions
    from plb_cli.engine import comparison

    budgets = [] if budget is None else _numbers(budget)
    experiment = Experiment(
        instances=_to_compare_on(instance, _known(options), budgets),
        methods=_methods(methods),
        params=_parameters(params, step=step, batch=batch, schedule=schedule),
        budgets=budgets,
        seed=seed,
        seeds=seeds,
    )
    session = Session(out=_path("out", out), resume=resume, jobs=jobs, executor=executor)
    plot = PlotOptions(size)
    if session.out:
        folder.require_replaceable(session.out)
    with _advising_resume(session):
        summary = folder.Summary.of(comparison.compare(experiment, session, labels))
    session.notes.add(*summary.notes, *summary.smaller_steps)
    if session.out:
        session.notes.add(*folder.write(summary, session.out, plot)[1])
    _warn(session.notes)
    return summary.table


def _to_compare_on(
    wanted: Any, options: Mapping[str, Any], budgets: Sequence[float]
) -> list[Instance] | list[InstanceGrid]:
    given = [] if wanted is None else _numbers(wanted)
    built = [each for each in given if isinstance(each, Instance)]
    if built and len(built) < len(given):
        raise InputError("compare takes instances that are all built, or none of which is")
    built = [_measured_by(options.get("error"), instance) for instance in built]
    if built and (too_late := options.keys() - {"error"}):
        raise InputError(f"this instance is built already, so {min(too_late)} does not apply; give it to build")
    if not (built or budgets):
        raise InputError("compare needs a budget: the oracle calls of each run")
    return built or grids_to_compare_on(given, options, len(set(budgets)))


def _measured_by(error: str | None, instance: Instance) -> Instance:
    if not error or error == instance.error_kind.name:
        return instance
    if instance.budget is None:
        raise InputError(ERROR_NEEDS_A_BUDGET)
    request = Request.behind(instance)
    return replace(request, family=request.family.for_command(), error=error).for_budget(instance.budget)


def rates(table: pd.DataFrame) -> pd.DataFrame:
    """The table of rates: the slope of each method's tuned error on the budget, and whether it is `slower`.

    Args:
        table: What `compare` returns for three budgets or more, or its `table.csv` as pandas reads it.
    """
    from plb_cli.analysis import rates as fitting

    found = fitting.rates(_table(table))
    if not fitting.has_enough_budgets(table):
        raise InputError("rates needs three budgets or more; give compare a list, as in budget=[1e3, 1e4, 1e5]")
    _warn(dict.fromkeys(note for each in found for note in each.notes if note))
    return fitting.as_table(found)


def refute(
    bound: Callable[[Any, float], float | None] | str,
    method: Any = None,
    *,
    error: str | None = None,
    instance: str | Sequence[str] | None = None,
    alpha: float | Sequence[float] | None = None,
    L: float | Sequence[float] | None = None,
    tau: float | Sequence[float] | None = None,
    delta0: float | Sequence[float] | None = None,
    sigma2: float | Sequence[float] | None = None,
    budget: float | Sequence[float] | None = None,
    params: Mapping[str, Any] | None = None,
    step: float | None = None,
    batch: int | str | None = None,
    schedule: str | None = None,
    seed: int = 0,
    jobs: int = 1,
    executor: Executor | None = None,
    out: File | None = None,
    resume: bool = False,
) -> pd.DataFrame:
    """Look for a witness against a claimed bound, as `plb refute` does. The table's first row has the verdict.

    Args:
        bound: `bound(p, calls)` is the claim's bound on the expected error, or None where it does not apply. `p` has
            alpha, L, tau, delta0, sigma2 and dimension.
        method: What `run` takes as one method. Without one, only the floors are searched.
        error: One of the values of `--error`. In the smooth class it must be given.
        instance: The names of the functions to search. By default they are the class's chain and "skewed".
        alpha, L, tau, delta0, sigma2: The class. Without alpha it is the smooth one. A constant that is None is varied.
        budget: The calls of the runs; by default 10, 100, 1000 and 10000.
        params, step, batch, schedule: The method's parameters, with one value each. Nothing is tuned.
        seed: The first seed.
        jobs, executor, resume: As for `run`.
        out: The folder for the runs, the figure and the table. Without it, nothing is written.
    """
    from plb_cli.refuting import folder, report
    from plb_cli.refuting.claim import Claim
    from plb_cli.refuting.search import method_of, search

    constants = {"alpha": alpha, "L": L, "tau": tau, "delta0": delta0, "sigma2": sigma2}
    claim = Claim.of(bound, [] if instance is None else _numbers(instance), error, constants)
    entry = method_of(method, _parameters(params, step=step, batch=batch, schedule=schedule))
    session = Session(out=_path("out", out), resume=resume, jobs=jobs, executor=executor)
    if session.out:
        folder.require_replaceable(session.out)
    with _advising_resume(session):
        found = search(claim, entry, [] if budget is None else _numbers(budget), seed, session)
    if session.out:
        folder.write(found, session.out)
    _warn([*session.notes, *report.skipped(found)])
    return report.table(found)


def read(*paths: File) -> pd.DataFrame:
    """The rows of results files, or of trace files, in any format. `source` names the file and line of each.

    Args:
        *paths: The files, which must be all of one kind.
    """
    frame, notes = fit_rate.read([_path("read", path) or Path() for path in paths])
    _warn(notes)
    return frame


def fit(results: pd.DataFrame, *, labels: Labels = (), start: float | None = None) -> pd.DataFrame:
    """The table of `plb fit-rate`: each curve's fitted slope, its 95% interval and the predicted slope.

    Args:
        results: What `run` or `read` returns: results, or traces.
        labels: A name for each series in the table's order, or for some by their method.
        start: The calls from which a trace is fitted. By default it is fitted over its later half, on a log scale.
    """
    table, notes = fit_rate.fit(_table(results), labels, start)
    _warn(notes)
    return table


def plot(
    table: pd.DataFrame,
    path: File | None = None,
    *,
    size: tuple[float, float] | None = None,
    title: str | None = None,
    labels: Labels = (),
    ratio: bool = False,
    ax: Axes | None = None,
    x: str | None = None,
    start: float | None = None,
    each_seed: bool = False,
) -> Figure:
    """The figure of `plb plot`: calls against ε from results, or error against calls from traces.

    Args:
        table: What `run` or `read` returns.
        path: A .png, .svg or .pdf file to save it to.
        size: Its width and height in inches.
        title: Its title; "" for none.
        labels: A name for each series in the legend's order, or for some by their method.
        ratio: Divide by the lower bound.
        ax: Your own axes, to draw everything on.
        x: A parameter of the method, to put on the x-axis.
        start: As for `fit`.
        each_seed: Draw every run of some traces, and not their mean.
    """
    from plb_cli.analysis.plots import plot_table
    from plb_cli.analysis.plots.layout import PlotOptions

    figure, notes = plot_table(
        _table(table), _path("path", path), PlotOptions(size, title, labels, ratio, ax, x, start, each_seed)
    )
    _warn(notes)
    return figure


def estimate(function: Family | Instance) -> pd.DataFrame:
    """The table of `plb estimate`: a check of the gradient, and the α, τ and L that a function shows.

    A refuted constant is a `DataWarning` that names the point.

    Args:
        function: A `Function`, or any instance.
    """
    instance = function if isinstance(function, Instance) else loading.request(function).typical()
    found = estimating.estimate(instance)
    notes = [estimating.caveat(instance), *(text for each in found for text in (each.note, each.refutation))]
    _warn(filter(None, notes))
    return pd.DataFrame([each.row() for each in found])


def verify(
    claims: str | Sequence[str] = (),
    *,
    alpha: float | Sequence[float] = (),
    constants: Literal["paper", "certified"] = "paper",
    quick: bool = False,
    jobs: int = 1,
) -> pd.DataFrame:
    """The table of `plb verify --out`: one row a claim. A claim that fails has that `status`.

    Args:
        claims: Ids such as "C.8(3)", or their starts such as "D". None picks all.
        alpha: The exponents to check; by default five from 1 to 1.9.
        constants: The constants that the gated chain is held to.
        quick: Shorter searches and fewer cases.
        jobs: How many checks go at once.
    """
    from plb_cli.claims import checking, table

    chosen = table.select([claims] if isinstance(claims, str) else claims)
    results = checking.verify(chosen, np.atleast_1d(alpha).tolist(), constants, quick, jobs)
    return pd.DataFrame([result.row() for result in results], columns=checking.COLUMNS)


@contextmanager
def _advising_resume(session: Session) -> Iterator[None]:
    try:
        yield
    except Interruption as error:
        if session.out:
            error.args = (f"{error}. Rows already written are kept, and the same call with resume=True skips them.",)
        raise


def _known(options: Mapping[str, Any]) -> Mapping[str, Any]:
    if strange := options.keys() - ClassOptions.__annotations__.keys():
        raise InputError(f"{min(strange)} is not an option; choose from {', '.join(ClassOptions.__annotations__)}")
    return {name: as_python(value) for name, value in options.items()}


def _methods(method: Any) -> Sequence[object]:
    if type(method) in (list, tuple) and not is_pair(method):
        return method
    return [method]


def _parameters(params: object, **short: Any) -> list[tuple[str, list[Any]]]:
    if not isinstance(params, Mapping | None):
        raise InputError(f"params maps names to values, as in params={{'beta': 0.9}}, not {params!r}")
    values = [(name, listed(value)) for name, value in (params or {}).items()]
    return values + [(name, _numbers(value)) for name, value in short.items() if value is not None]


def _numbers(value: Any) -> list[Any]:
    """The values of an option that takes numbers, where a tuple too is several."""
    return list(value) if isinstance(value, tuple) else listed(value)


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
