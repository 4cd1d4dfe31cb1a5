"""`compare`: tune each method for each problem and budget, and run the winners on fresh seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from plb_cli.analysis import legend
from plb_cli.analysis.results import Comparison, Contest, Result
from plb_cli.core import Goal, Run, notation
from plb_cli.engine import refuted, repeats
from plb_cli.engine.entrants import Entrant, Tuned
from plb_cli.engine.experiment import Experiment
from plb_cli.engine.measure import measure_leniently, measure_trial
from plb_cli.engine.notes import Notes
from plb_cli.engine.plan import NamedInstance, require_few
from plb_cli.engine.runner import Finished, Runner
from plb_cli.engine.session import Session
from plb_cli.engine.tasks import Task, complete, together
from plb_cli.engine.tuner import Tuner, failures_of, tuning_seeds
from plb_cli.errors import InputError, require_count
from plb_cli.store import layout
from plb_cli.store.keys import CLASS_COLUMNS

SEEDS = 10
MAX_PROBLEMS = 24

BELOW_THE_FLOOR = "The floor bounds the expected error, so the mean of a few seeds can lie below it."


def compare(experiment: Experiment, session: Session, labels: legend.Labels = ()) -> Comparison:
    """Whatever can be refused is refused before the first run. The runs are stored if the session has a folder."""
    files = [session.out / name for name in layout.RUN_FILES] if session.out else []
    return refuted.attempts(experiment, lambda asked: _Comparer(asked, session, labels).compare(), files, session)


class _Reported(NamedTuple):
    """One method's tuning and its reported runs, for one problem and budget."""

    entrant: Entrant
    place: NamedInstance
    tuned: Tuned
    runs: list[Run]
    finished: list[Finished]
    failures: list[str]


@dataclass(frozen=True)
class _Runners:
    """One for each file of runs."""

    trials: Runner
    reported: Runner

    @classmethod
    def of(cls, session: Session) -> "_Runners":
        out = session.out
        runner = partial(Runner, session.notes, resume=session.resume)
        return cls(
            trials=runner(_within(out, layout.TUNING), measure=measure_trial),
            reported=runner(_within(out, layout.RUNS), _within(out, layout.TRACE), measure=measure_leniently),
        )


def _within(folder: Path | None, name: str) -> Path | None:
    return folder / name if folder else None


class _Comparer:
    """One comparison, from its plan to its results."""

    def __init__(self, experiment: Experiment, session: Session, labels: legend.Labels) -> None:
        entries = list({(entry.method.name, entry.details): entry for entry in experiment.entries}.values())
        if not entries:
            raise InputError("there is nothing to compare: give at least one method")
        self.session = session
        self.parts = experiment.parts
        self.seed = require_count("seed", experiment.seed, 0)
        self.seeds = require_count("seeds", SEEDS if experiment.seeds is None else experiment.seeds)
        method_names = [each.plain_name for each in entries]
        details = [each.details for each in entries]
        self.names = legend.of_entrants(method_names, details, labels)
        problems = _problems(experiment)
        require_few(len(experiment.built) * len(entries) * self.seeds)
        self.entrants = [[Entrant(places, entry) for entry in entries] for places in problems]
        """For each problem, its methods."""
        self.runners = _Runners.of(session)

    def compare(self) -> Comparison:
        with self.session.workers(self.parts, has_short_jobs=True) as workers:
            complete(self._settle_versions(), workers, self.session.watcher)
            problems = complete(together(list(map(self._problem, self.entrants))), workers, self.session.watcher)
        comparison = []
        for by_budget in problems:
            contests = list(map(self._contest, by_budget))
            for contest, reports in zip(contests, by_budget, strict=True):
                self._add_notes(contest, reports)
            comparison.append(contests)
        self._add_failures([reports for by_budget in problems for reports in by_budget])
        return comparison

    def _settle_versions(self) -> Task[None]:
        entrants = [entrant for own in self.entrants for entrant in own]
        planned = [entrant.first_runs() for entrant in entrants]
        runners = [self.runners.reported, self.runners.trials]
        runs = yield from repeats.settled([run for own in planned for run in own], runners, self.session)
        first = 0
        for entrant, own in zip(entrants, planned, strict=True):
            entrant.code = runs[first].names.code
            first += len(own)

    def _problem(self, entrants: list[Entrant]) -> Task[list[Sequence[_Reported]]]:
        """For each budget, what each method has reported."""
        by_method = yield list(map(self._all_budgets, entrants))
        return list(zip(*by_method, strict=True))

    def _all_budgets(self, entrant: Entrant) -> Task[list[_Reported]]:
        """A method's rows for one budget are stored before it is tuned for the next."""
        reports: list[_Reported] = []
        for place in entrant.places:
            tuner = Tuner(self.runners.trials, tuning_seeds(self.seed))
            tuned = yield from entrant.tune(place, tuner, last=reports[-1].tuned if reports else None)
            runs = entrant.runs(place, tuned.winner, self.seed, self.seeds)
            if len(entrant.places) > 1 and entrant.searched:  # so that the winners form one curve
                runs = [run.as_winner(entrant.searched) for run in runs]
            finished = yield from self.runners.reported.run(runs)
            reports.append(
                _Reported(
                    entrant=entrant,
                    place=place,
                    tuned=tuned,
                    runs=runs,
                    finished=finished,
                    failures=tuner.failures + failures_of(finished),
                )
            )
        return reports

    def _contest(self, reports: Sequence[_Reported]) -> Contest:
        return Contest(reports[0].place.instance, list(map(_result, self.names, reports)))

    def _add_notes(self, contest: Contest, reports: Sequence[_Reported]) -> None:
        notes = self.session.notes
        notes.add(*(each.note for reported in reports for each in reported.finished))
        notes.add_caveats(reports[0].runs)
        notes.add_unfinished([row for result in contest.results for row in result.rows])
        _add_by_cause(notes, self.names, [[*each.entrant.notes, *each.tuned.notes] for each in reports])
        if len(reports) == 1 and len(reports[0].entrant.places) == 1:
            notes.add("One method has nothing to be compared with; add another, as in --method sgd.")
        if self.seeds == 1 and contest.is_random:
            notes.add("One seed cannot tell a difference from noise, so no method is called worse; raise --seeds.")
        if any(result.point.ratio < 1 for result in contest.results):
            notes.add(BELOW_THE_FLOOR)
        rounded = [result.name for result in contest.results if result.errors.max() <= contest.rounding]
        if len(rounded) > 1:
            notes.add(f"{', '.join(rounded)}: rounding decides these errors, so they tie; use a smaller budget.")

    def _add_failures(self, contests: Sequence[Sequence[_Reported]]) -> None:
        for index, name in enumerate(self.names):
            self.session.notes.add_failure(name, [each for reports in contests for each in reports[index].failures])


def _problems(experiment: Experiment) -> list[list[NamedInstance]]:
    """The instances of each problem, from the smallest budget to the largest."""
    problems = defaultdict(list)
    for place in experiment.built:
        instance = place.instance
        if instance.goal is not Goal.BUDGET:
            raise InputError("compare takes a budget, and no eps; build the instance for a budget")
        if set(experiment.options.budgets) - {instance.budget}:
            raise InputError(f"this instance was built for a budget of {instance.budget:g} calls, and takes no other")
        if not instance.family.is_fixed:
            raise InputError(
                f"{instance.name} is rebuilt for each budget, so its error says little of a method. Compare on one "
                "fixed function: tapered, nonconvex, skewed, or one of your own as file.py:name"
            )
        columns = instance.columns()
        problems[place.name, repr([columns[name] for name in CLASS_COLUMNS]), repr(instance.params)].append(place)
    if not problems:
        raise InputError("there is nothing to compare on: give at least one instance")
    if len(problems) > MAX_PROBLEMS:
        raise InputError(f"this asks for {len(problems)} problems, and one comparison takes {MAX_PROBLEMS} at most")
    return [sorted(places, key=lambda place: place.instance.budget or 0) for places in problems.values()]


def _result(name: str, reported: _Reported) -> Result:
    entrant = reported.entrant
    tuned = reported.tuned
    rows = [each.row for each in reported.finished]
    texts = notation.parse(reported.runs[0].names.params).given
    return Result(
        name=name,
        rows=rows,
        traces=[row for each in reported.finished for row in each.trace],
        settings={parameter: texts[parameter] for parameter in tuned.winner},
        freedom=entrant.freedom(tuned),
        initial_error=reported.place.instance.initial_error,
        has_own_schedule=entrant.has_own_schedule,
        step_name=entrant.step_name,
        by_step=tuned.by_step,
        step_range=tuned.step_range,
        trials=tuned.trials,
        luck=tuned.luck,
    )


def _add_by_cause(notes: Notes, names: Sequence[str], causes: Sequence[Sequence[str]]) -> None:
    """One note for each cause, which names all the methods that have it."""
    named = defaultdict(list)
    for name, own in zip(names, causes, strict=True):
        for cause in own:
            named[cause].append(name)
    notes.add(*(f"{', '.join(own)}: {cause}" for cause, own in named.items()))
