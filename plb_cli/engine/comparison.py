"""`compare`: tune each method, run the winners on fresh seeds, and write the table and the figure."""

import math
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from plb_cli.analysis import legend, tables, verdicts
from plb_cli.analysis.plots import comparison as drawing
from plb_cli.analysis.plots import style
from plb_cli.analysis.plots.layout import PlotOptions
from plb_cli.analysis.verdicts import Result
from plb_cli.core import Goal, Instance, Progress, Run, notation
from plb_cli.engine import refuted, scan, search, tuning
from plb_cli.engine.experiment import Experiment, advice, caveats
from plb_cli.engine.plan import Options, method_names, require_applicable
from plb_cli.engine.runner import Runner, part
from plb_cli.engine.tuning import Entrant
from plb_cli.engine.workers import Workers
from plb_cli.errors import InputError, require_count
from plb_cli.store import files, schema
from plb_cli.store.appending import Store
from plb_cli.user import versions

SEEDS = 10
FIGURES = ("figure.png", "figure.pdf")

NO_STEP = (
    "no step was tuned, as no open parameter is called step, lr or learning_rate. To search another, list its values."
)
OWN_BATCH = "the batch is the method's own, as it has no open parameter called batch, so the terms are not equal."
ALL_DIVERGED = (
    "every setting that was tried diverged or failed. Check the sign of the update, and the other parameters."
)
OPEN_RANGE = (
    "the error is still within twice its least at the end of the scan, so the step range is at least that shown."
)


class Comparison(NamedTuple):
    """What `compare` found."""

    heading: str
    rule: list[str]
    table: pd.DataFrame
    for_readers: tables.Columns
    notes: list[str]
    figure: Figure | None
    """None without a folder, as the traces are then not kept."""


def compare(
    experiment: Experiment,
    out: Path | None = None,
    jobs: int = 1,
    resume: bool = False,
    plot: PlotOptions | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Whatever can be refused is refused before the first run. Without `out`, nothing is written."""
    if out:
        _require_replaceable(out)

    def attempt(distrusted: Collection[str]) -> Comparison:
        return _compare(replace(experiment, distrusted=distrusted), out, jobs, resume, plot or PlotOptions(), progress)

    found, notes = refuted.attempts(attempt, _run_files(out))
    return found._replace(notes=notes + found.notes)


def _run_files(out: Path | None) -> list[Path | None]:
    return [out and out / name for name in ("tuning.csv", "runs.csv", "trace.csv")]


def _compare(
    experiment: Experiment, out: Path | None, jobs: int, resume: bool, plot: PlotOptions, progress: Progress | None
) -> Comparison:
    entrants, options = _entered(experiment)
    instance, figure = entrants[0].instance, None
    tuning_file, runs_file, trace_file = _run_files(out)
    refuted.require_unrefuted([instance], _run_files(out))
    names = legend.of_entrants([each.method.name for each in entrants], _distinctions(entrants), plot.labels)
    with Workers(jobs) as workers:
        tuner = Runner(workers, tuning_file, resume=resume, measure=tuning.measure_trial)
        runner = Runner(workers, runs_file, trace_file, resume)
        results, runs = _tuned_and_run(entrants, names, options, tuner, runner, progress)

    table = verdicts.table(results, instance.resolution, instance.objective.random)
    heading, rule = _heading(instance), _rule(entrants, options)
    for_readers = verdicts.for_readers(results, table, instance.objective.measures)
    if out:
        files.replace_file(out / "table.csv", schema.to_csv(table.to_dict("records"), verdicts.COLUMNS).encode())
        for suffix, kind in tables.FORMATS.items():
            text = kind.write(tables.OF_COMPARISON, for_readers, [heading, *rule])
            files.replace_file(out / f"table{suffix}", text.encode())
        stored = Store(trace_file, schema.TRACE_COLUMNS).runs([run.columns() for run in runs])
        with style.context(compact=plot.size is None or plot.size[0] < 8):
            figure = drawing.comparison_plot(pd.DataFrame(row for rows in stored for row in rows), results, plot)
            for name in FIGURES:
                style.save(figure, out / name)
    runner.report.note([*caveats(runs), *advice(runner.report.rows), *_notes(entrants, results, options)])
    return Comparison(heading, rule, table, for_readers, runner.report.notes, figure)


def _entered(experiment: Experiment) -> tuple[list[Entrant], Options]:
    """The methods on the one instance, each with the values that it may have."""
    methods, options = experiment.resolved()
    if not methods:
        raise InputError("there is nothing to compare: give at least one method")
    instance, *others = experiment.built()
    if others or instance.goal is not Goal.BUDGET or set(options.budgets) - {instance.budget}:
        raise InputError("compare takes one class and one budget, and no eps; run it once for each")
    if not instance.family.is_fixed:
        raise InputError(
            f"{instance.name} is rebuilt for each budget, so its error says little of a method. Compare on one fixed "
            "function: tapered, nonconvex, or one of your own as file.py:name"
        )
    require_applicable(methods, options)
    entrants: dict[object, Entrant] = {}
    for method, name, grid in zip(methods, method_names(methods), options.grids(methods), strict=True):
        entrants[id(method), repr(grid)] = Entrant.of(instance, replace(method, name=name), grid)
    options = replace(options, seeds=require_count("seeds", SEEDS if options.seeds is None else options.seeds))
    require_count("seed", options.seed, 0)
    return list(entrants.values()), options


def _tuned_and_run(
    entrants: list[Entrant],
    names: list[str],
    options: Options,
    tuner: Runner,
    runner: Runner,
    progress: Progress | None,
) -> tuple[list[Result], list[Run]]:
    """Each method's result, and all the reported runs. A method's rows are stored before the next is tuned."""
    results, reported = [], []
    for place, (entrant, name) in enumerate(zip(entrants, names, strict=True)):
        own = part(progress, place / len(entrants), (place + 1) / len(entrants))
        entrant.tune(tuner, part(own, 0, 0.85))
        runs = runner.settled(entrant.runs(entrant.winner, options.seed, options.seeds))
        rows = runner.run(runs, part(own, 0.85, 1)).rows[-len(runs) :]
        texts = notation.parse(runs[0].names.params).given
        settings = {key: texts[key] for key in entrant.winner}
        trials = max(len(entrant.tried), 1)
        results.append(Result(name, rows, settings, entrant.step_name, entrant.by_step, entrant.step_range, trials))
        reported += runs
    return results, reported


def _require_replaceable(out: Path) -> None:
    files.require_replaceable(out / "table.csv", ",".join(verdicts.COLUMNS))
    for suffix, kind in tables.FORMATS.items():
        files.require_replaceable(out / f"table{suffix}", kind.opening(tables.OF_COMPARISON))
    for figure in (out / name for name in FIGURES):
        files.require_writable(figure)
        if figure.exists() and not style.is_ours(figure):
            raise InputError(f"{figure} was not drawn by plb and would be overwritten; choose another folder")


def _distinctions(entrants: list[Entrant]) -> list[str]:
    """For each entrant, the values that set it apart from others of its method."""
    shown = []
    for entrant in entrants:
        values = {name: [value] for name, value in entrant.method.bound_params.items()} | entrant.grid
        shown.append({name: ",".join(map(versions.value_text, each)) for name, each in values.items()})
    texts = []
    for entrant, own in zip(entrants, shown, strict=True):
        rivals = [other for each, other in zip(entrants, shown, strict=True) if each.method.name == entrant.method.name]
        differing = {name: text for name, text in own.items() if any(other.get(name) != text for other in rivals)}
        texts.append(notation.params_text(differing))
    return texts


def _heading(instance: Instance) -> str:
    floor = f"; the proved floor is {instance.problem.eps:.3g}" if instance.problem.has_eps else ""
    known = f" ({instance.problem.class_text})" if instance.problem.class_text else ""
    return f"{instance.budget:.6g} calls on {instance.name}{known}{floor}."


def _rule(entrants: list[Entrant], options: Options) -> list[str]:
    """The freedom that every method had, in two lines."""
    instance = entrants[0].instance
    batches = " or ".join(map(str, options.grid.get("batch", [tuning.shared_batch(instance)])))
    schedules = " and ".join(map(str, options.grid.get("schedule", tuning.SCHEDULES)))
    seeds = len(search.trial_seeds(instance, tuning.TUNING_SEEDS))
    return [
        f"Tuning: batch {batches}; schedules {schedules}; steps to a quarter of a decade, on {seeds} seed(s).",
        f"Results: {options.seeds} other seed(s), the same for all; worse means by a paired t-test, 5% over all pairs.",
    ]


def _notes(entrants: list[Entrant], results: list[Result], options: Options) -> list[str]:
    """Where a method had less freedom than the rule gives, or the rule found nothing."""
    causes: dict[str, list[str]] = {}
    for entrant, result in zip(entrants, results, strict=True):
        steps, best = list(result.by_step), min(result.by_step.values(), default=math.nan)
        edges = [result.by_step[step] for step in steps[:1] + steps[-1:]]
        applies = {
            NO_STEP: entrant.step_name is None,
            OWN_BATCH: "batch" not in entrant.grid and not entrant.instance.exact,
            ALL_DIVERGED: bool(entrant.tried) and all(error == math.inf for _, error in entrant.tried),
            OPEN_RANGE: entrant.is_scanned and best < math.inf and min(edges) <= scan.NEAR * best,
        }
        for cause in filter(applies.__getitem__, applies):
            causes.setdefault(cause, []).append(result.name)
    notes = [f"{', '.join(names)}: {cause}" for cause, names in causes.items()]
    if len(results) == 1:
        notes.append("One method has nothing to be compared with; add another, as in --method sgd.")
    if options.seeds == 1 and entrants[0].instance.objective.random:
        notes.append("One seed cannot tell a difference from noise, so no method is called worse; raise --seeds.")
    return notes
