"""`compare`: tune each method for each problem and budget, run the winners on fresh seeds, and judge them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from plb_cli.analysis import legend, verdicts
from plb_cli.analysis.results import Comparison, Contest, Result, Starts
from plb_cli.analysis.verdicts import Judgement, Standing, TTest
from plb_cli.core import Goal, notation
from plb_cli.engine import repeats, wrong_minimum
from plb_cli.engine.experiment import Experiment
from plb_cli.engine.notes import Notes
from plb_cli.engine.plan import NamedInstance, require_few
from plb_cli.engine.reported import ReportedSeeds, Runners
from plb_cli.engine.runner import Finished
from plb_cli.engine.search_space import SearchSpace, search_space
from plb_cli.engine.second_chance import second_chance
from plb_cli.engine.session import Session
from plb_cli.engine.smaller_step import Reported, reported_setting
from plb_cli.engine.starts import starts_of
from plb_cli.engine.tasks import Task, complete, together
from plb_cli.engine.tuner import Tuner, tuning_seeds
from plb_cli.engine.tuning import Tuning, tune
from plb_cli.errors import InputError, require_count
from plb_cli.store import layout
from plb_cli.store.keys import CLASS_COLUMNS

SEEDS = 10
MAX_PROBLEMS = 24

ROUNDED = "rounding decides these errors, so they tie; use a harder function, or fewer calls."
BELOW_THE_FLOOR = "The floor bounds the expected error, so the mean of a few seeds can lie below it."


def compare(experiment: Experiment, session: Session, labels: legend.Labels = ()) -> Comparison:
    """Whatever can be refused is refused before the first run. The runs are stored if the session has a folder."""
    files = [session.out / name for name in layout.RUN_FILES] if session.out else []
    return wrong_minimum.attempts(experiment, lambda asked: _Comparer(asked, session, labels).compare(), files, session)


class _Entrant(NamedTuple):
    """One method after its tuning and its reported runs, on one problem and for one budget."""

    tuning: Tuning
    seeds: ReportedSeeds
    reported: Reported
    finished: list[Finished]
    settings: dict[str, str]
    """The text of each value that it ran with."""


class _Comparer:
    """One comparison, from its plan to its results."""

    def __init__(self, experiment: Experiment, session: Session, labels: legend.Labels) -> None:
        entries = list({(entry.method.name, entry.details): entry for entry in experiment.entries}.values())
        if not entries:
            raise InputError("there is nothing to compare: give at least one method")
        self.session = session
        self.parts = experiment.parts
        first_seed = require_count("seed", experiment.seed, 0)
        count = require_count("seeds", SEEDS if experiment.seeds is None else experiment.seeds)
        method_names = [each.plain_name for each in entries]
        details = [each.details for each in entries]
        self.names = legend.of_entrants(method_names, details, labels)
        problems = _problems(experiment)
        shown_runs = len(experiment.built) * len(entries) * count
        require_few(shown_runs)
        self.seeds = range(first_seed, first_seed + count)
        self.spaces = [[search_space(places, entry) for entry in entries] for places in problems]
        """For each problem, those of its methods."""
        self.runners = Runners.of(session, shown_runs)

    def compare(self) -> Comparison:
        watcher = self.session.watcher
        with self.session.workers(self.parts, has_short_jobs=True) as workers:
            spaces = complete(self._with_their_versions(), workers, watcher)
            problems = complete(together(list(map(self._problem, spaces))), workers, watcher)
        all_entrants = []
        for by_budget in problems:
            for contest, entrants in by_budget:
                self._add_notes(contest, entrants)
                all_entrants.append(entrants)
        self._add_failures(all_entrants)
        return [[contest for contest, _ in by_budget] for by_budget in problems]

    def _with_their_versions(self) -> Task[list[list[SearchSpace]]]:
        planned = [space.first_runs() for spaces in self.spaces for space in spaces]
        runners = [self.runners.shown, self.runners.others]
        runs = yield from repeats.settled([run for own in planned for run in own], runners, self.session)
        codes = []
        for own in planned:
            codes.append(runs[0].names.code)
            runs = runs[len(own) :]
        return [[replace(space, code=codes.pop(0)) for space in spaces] for spaces in self.spaces]

    def _problem(self, spaces: list[SearchSpace]) -> Task[list[tuple[Contest, Sequence[_Entrant]]]]:
        """For each budget, its contest and what lies behind that."""
        starts = yield from starts_of(spaces[0].instance, self.seeds)
        by_method = yield list(map(partial(self._all_budgets, starts), spaces))
        by_budget = list(zip(*by_method, strict=True))
        contests = yield list(map(self._contest, by_budget))
        return list(zip(contests, by_budget, strict=True))

    def _all_budgets(self, starts: Starts, space: SearchSpace) -> Task[list[_Entrant]]:
        """A method's rows for one budget are stored before it is tuned for the next."""
        entrants = []
        tuning = None
        for place in space.places:
            tuner = Tuner(self.runners.others, tuning_seeds(self.seeds.start))
            tuning = yield from tune(space, place, tuner, last=tuning)
            space = tuning.space
            seeds = ReportedSeeds(space, place, self.seeds, starts, self.runners, tuner.failures)
            reported = yield from reported_setting(tuning, seeds.errors_of_a_candidate)
            finished = yield from seeds.store(reported.setting)
            entrants.append(_Entrant(tuning, seeds, reported, finished, space.texts(reported.setting)))
        return entrants

    def _contest(self, entrants: Sequence[_Entrant]) -> Task[Contest]:
        instance = entrants[0].seeds.place.instance
        standings = []
        for each in entrants:
            standings.append(
                Standing(each.reported.errors, notation.params_text(each.settings), each.tuning.scan_factor)
            )
        test = TTest.among(standings, instance.objective.random)
        judgements = yield list(map(partial(_judged, test), entrants, standings))
        return Contest(instance, entrants[0].seeds.starts, list(map(_result, self.names, entrants, judgements)))

    def _add_notes(self, contest: Contest, entrants: Sequence[_Entrant]) -> None:
        notes = self.session.notes
        first = entrants[0]
        notes.add(*(each.note for entrant in entrants for each in entrant.finished))
        notes.add_caveats(first.seeds.as_shown(first.reported.setting))
        notes.add_unfinished([row for result in contest.results for row in result.rows])
        _add_by_cause(notes, self.names, [each.tuning.notes for each in entrants])
        if len(entrants) == 1 and len(first.tuning.space.places) == 1:
            notes.add("One method has nothing to be compared with; add another, as in --method sgd.")
        if len(self.seeds) == 1 and contest.is_random:
            notes.add("One seed cannot tell a difference from noise, so no method is called worse; raise --seeds.")
        if any(result.point.ratio < 1 for result in contest.results):
            notes.add(BELOW_THE_FLOOR)
        rounded = [result.name for result in contest.results if result.errors.max() <= contest.rounding]
        if len(rounded) > 1:
            notes.add(f"{', '.join(rounded)}: {ROUNDED}")

    def _add_failures(self, contests: Sequence[Sequence[_Entrant]]) -> None:
        for index, name in enumerate(self.names):
            failures = [failure for entrants in contests for failure in entrants[index].seeds.failures]
            self.session.notes.add_failure(name, failures)


def _judged(test: TTest | None, entrant: _Entrant, standing: Standing) -> Task[Judgement]:
    judgement = verdicts.judge(standing, test)
    space = entrant.tuning.space
    if test is None or judgement.verdict != "worse" or space.instance.exact or not space.tunes_step:
        return judgement
    return (
        yield from second_chance(judgement, test, entrant.tuning, entrant.reported, entrant.seeds.errors_in_hindsight)
    )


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


def _result(name: str, entrant: _Entrant, judgement: Judgement) -> Result:
    tuning = entrant.tuning
    space = tuning.space
    rows = [each.row for each in entrant.finished]
    step_range, _ = tuning.step_range()
    return Result(
        name=name,
        rows=rows,
        traces=[row for each in entrant.finished for row in each.trace],
        errors=entrant.seeds.starts.errors_of(rows),
        settings=entrant.settings,
        freedom=space.freedom(tuning.seeds),
        judgement=judgement,
        has_own_schedule=space.has_own_schedule,
        step_name=space.step_name,
        rejected_step=None if entrant.reported.setting == tuning.winner else tuning.winner.step,
        by_step=tuning.by_step(tuning.winner.combination),
        step_range=step_range,
        trials=max(len(tuning.errors), 1),
    )


def _add_by_cause(notes: Notes, names: Sequence[str], causes: Sequence[Sequence[str]]) -> None:
    """One note for each cause, which names all the methods that have it."""
    named = defaultdict(list)
    for name, own in zip(names, causes, strict=True):
        for cause in own:
            named[cause].append(name)
    notes.add(*(f"{', '.join(own)}: {cause}" for cause, own in named.items()))
