"""`compare`: tune each method, and run the winners on fresh seeds."""

import math
from dataclasses import replace
from pathlib import Path

from plb_cli.analysis import legend, verdicts
from plb_cli.analysis.verdicts import Comparison, Result
from plb_cli.core import Goal, Instance, Run, notation
from plb_cli.engine import entrants as tuning
from plb_cli.engine import refuted, repeats, scan
from plb_cli.engine.entrants import Entrant
from plb_cli.engine.experiment import Experiment
from plb_cli.engine.measure import measure_leniently
from plb_cli.engine.plan import Options
from plb_cli.engine.runner import Finished, Runner
from plb_cli.engine.session import Session
from plb_cli.engine.tasks import Task, complete, together
from plb_cli.engine.tuner import Tuner, failures_of
from plb_cli.engine.workers import Workers
from plb_cli.errors import InputError, require_count

SEEDS = 10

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


def compare(experiment: Experiment, session: Session, labels: legend.Labels = ()) -> Comparison:
    """Whatever can be refused is refused before the first run. The runs are stored if the session has a folder."""
    files = [path for path in _run_files(session.out) if path]
    return refuted.attempts(experiment, lambda asked: _compare(asked, session, labels), files, session)


def _run_files(out: Path | None) -> list[Path | None]:
    return [out and out / name for name in ("tuning.csv", "runs.csv", "trace.csv")]


def _compare(experiment: Experiment, session: Session, labels: legend.Labels) -> Comparison:
    entrants, options = _entered(experiment)
    instance = entrants[0].instance
    notes = session.notes
    tuning_file, runs_file, trace_file = _run_files(session.out)
    entries = [entrant.entry for entrant in entrants]
    names = legend.of_entrants([each.method.name for each in entries], [each.details for each in entries], labels)
    trial_runner = Runner(notes, tuning_file, resume=session.resume, measure=measure_leniently)
    runner = Runner(notes, runs_file, trace_file, session.resume, measure=measure_leniently)
    tuners = [Tuner(trial_runner) for _ in entrants]
    with Workers(session.jobs) as workers:
        first_runs = [entrant.first_run for entrant in entrants]
        first_runs = complete(repeats.settled(first_runs, [runner, trial_runner], session), workers, session.watcher)
        for entrant, run in zip(entrants, first_runs, strict=True):
            entrant.code = run.names.code
        tasks = [_tuned_and_run(each, options, tuner, runner) for each, tuner in zip(entrants, tuners, strict=True)]
        reported = complete(together(tasks), workers, session.watcher)

    results = []
    for entrant, tuner, name, (runs, finished) in zip(entrants, tuners, names, reported, strict=True):
        notes.add_failure(name, tuner.failures + failures_of(finished))
        texts = notation.parse(runs[0].names.params).given
        result = Result(
            name=name,
            rows=[each.row for each in finished],
            traces=[row for each in finished for row in each.trace],
            settings={key: texts[key] for key in entrant.winner},
            step_name=entrant.step_name,
            by_step=entrant.by_step,
            step_range=entrant.step_range,
            trials=max(len(entrant.tried), 1),
        )
        results.append(result)
        notes.add(*(each.note for each in finished))
    notes.add_caveats(reported[0][0])
    notes.add_unfinished([row for result in results for row in result.rows])
    notes.add(*_notes(entrants, results, options))
    table = verdicts.table(results, instance.resolution, instance.objective.random)
    return Comparison(
        heading=_heading(instance),
        rule=_rule(instance, experiment, options, len(tuner.trials(replace(reported[0][0][0], seed=0)))),
        results=results,
        table=table,
        for_readers=verdicts.for_readers(results, table, instance.objective.measures),
    )


def _entered(experiment: Experiment) -> tuple[list[Entrant], Options]:
    """The methods on the one instance, each with the values that it may have."""
    options = experiment.options
    if not experiment.entries:
        raise InputError("there is nothing to compare: give at least one method")
    place, *others = experiment.built
    instance = place.instance
    if others or instance.goal is not Goal.BUDGET or set(options.budgets) - {instance.budget}:
        raise InputError("compare takes one class and one budget, and no eps; run it once for each")
    if not instance.family.is_fixed:
        raise InputError(
            f"{instance.name} is rebuilt for each budget, so its error says little of a method. Compare on one fixed "
            "function: tapered, nonconvex, or one of your own as file.py:name"
        )
    distinct = {(entry.method.name, entry.details): entry for entry in experiment.entries}
    entrants = [Entrant.of(place, entry) for entry in distinct.values()]
    options = replace(options, seeds=require_count("seeds", SEEDS if options.seeds is None else options.seeds))
    require_count("seed", options.seed, 0)
    return entrants, options


def _tuned_and_run(
    entrant: Entrant, options: Options, tuner: Tuner, runner: Runner
) -> Task[tuple[list[Run], list[Finished]]]:
    yield from entrant.tune(tuner)
    runs = entrant.runs(entrant.winner, options.seed, options.seeds)
    finished = yield from runner.run(runs)
    return runs, finished


def _heading(instance: Instance) -> str:
    floor = f"; the proved floor is {instance.problem.eps:.3g}" if instance.problem.has_eps else ""
    known = f" ({instance.problem.class_text})" if instance.problem.class_text else ""
    return f"{instance.budget:.6g} calls on {instance.name}{known}{floor}."


def _rule(instance: Instance, experiment: Experiment, options: Options, seeds: int) -> list[str]:
    """The freedom that every method had, in two lines."""
    grid = dict(experiment.params)
    batches = " or ".join(map(str, grid.get("batch", [tuning.shared_batch(instance)])))
    schedules = " and ".join(map(str, grid.get("schedule", tuning.SCHEDULES)))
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
