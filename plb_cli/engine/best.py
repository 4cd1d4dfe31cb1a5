"""`--best`: for each method and instance, search the grid that the user gave, and run the winner."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from plb_cli.core import Goal, Run, notation
from plb_cli.core.notation import value_text
from plb_cli.engine import method_entries
from plb_cli.engine.measure import measure_trial
from plb_cli.engine.notes import Notes
from plb_cli.engine.runner import Finished, Runner
from plb_cli.engine.tasks import Task
from plb_cli.engine.tuner import Tuner, tuning_seeds
from plb_cli.errors import InputError
from plb_cli.store.keys import run_key
from plb_cli.store.searches import SearchLog
from plb_cli.user import versions


@dataclass(frozen=True)
class Search:
    """The runs of one method on one instance, for each candidate combination of parameters."""

    candidates: list[list[Run]]

    @property
    def first_run(self) -> Run:
        """It has the method and the instance that all the runs share."""
        return self.candidates[0][0]

    @cached_property
    def searched(self) -> list[str]:
        """The parameters in which the candidates differ."""
        texts = [notation.parse(runs[0].names.params).given for runs in self.candidates]
        differences = [each.items() ^ texts[0].items() for each in texts]
        return list({name for pairs in differences for name, _ in pairs})

    @property
    def tuning_seeds(self) -> Sequence[int]:
        """For a budget they are those of a comparison with the same first seed, so that both find one winner."""
        run = self.first_run
        return tuning_seeds(run.seed or 0) if run.instance.goal is Goal.BUDGET else tuning_seeds()

    def record(self, index: int) -> str:
        """A digest which says that this candidate has won against these others, in this version of the code."""
        keys = sorted(repr(run_key(runs[0].columns())._replace(seed=None)) for runs in self.candidates)
        winner = self.candidates[index][0]
        return versions.digest(repr((keys, self.tuning_seeds, winner.names)))

    def edges(self, index: int) -> list[str]:
        """The parameters in which a winner has the least or the greatest value that was tried. Below 0 lies nothing."""
        winner = self.candidates[index][0]
        found = []
        for name, value in winner.params.items():
            tried = [runs[0].params.get(name) for runs in self.candidates]
            numbers = [other for other in tried if isinstance(other, int | float) and not isinstance(other, bool)]
            if len(numbers) < len(tried) or len(set(numbers)) == 1 or value == 0:
                continue
            sides = {min(numbers): "smaller", max(numbers): "larger"}
            if value in sides:
                found.append(f"{winner.names.method} at {name} = {value_text(value)} (try a {sides[value]} one)")
        return found


class _Found(NamedTuple):
    """How a search ended. Where all candidates diverged there is no winner, and the first is reported."""

    winner: int | None
    finished: list[Finished]
    failures: list[str]


def marked(runs: Sequence[Run]) -> list[Run]:
    """The runs, with the tuning `best` wherever a search has several candidates."""
    for run in runs:
        instance = run.instance
        if instance.goal is Goal.BUDGET and instance.family.no_ranking:
            raise InputError(f"best cannot choose on {instance.name} for a budget. {instance.family.no_ranking}")
    whole = []
    for search in _searches(runs):
        own = [run for candidate in search.candidates for run in candidate]
        if len(search.candidates) > 1:
            own = [run.as_winner(search.searched) for run in own]
        whole += own
    return whole


def _searches(runs: Sequence[Run]) -> list[Search]:
    groups: defaultdict[object, defaultdict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        key = run_key(run.columns())
        built_in = tuple(method_entries.built_in_texts(run.method).items())
        place = key.curve.subject, built_in, key.eps, run.instance.budget, run.instance.dimension
        groups[place][run.names.params].append(run)
    searches = [Search(list(candidates.values())) for candidates in groups.values()]
    for search in searches:
        budgets = [{run.budget for run in candidate} for candidate in search.candidates]
        if max(map(len, budgets)) > 1:
            raise InputError("best takes one budget for each eps")
    if all(len(search.candidates) == 1 for search in searches):
        raise InputError("best needs a grid to search: give some parameter several values, as in --param beta=0.9,0.99")
    return searches


def winners(runs: Sequence[Run], runner: Runner, notes: Notes) -> Task[list[Finished]]:
    """Each search, and then its winner. A winner's rows are stored at once, so an interruption loses none."""
    searches = _searches(runs)
    searcher = _Searcher(runner, Runner(notes, measure=measure_trial), SearchLog(runner.results.path))
    found: list[_Found] = yield list(map(searcher.search, searches))

    failures: defaultdict[str, list[str]] = defaultdict(list)
    edges = []
    lost = []
    for search, each in zip(searches, found, strict=True):
        failures[search.first_run.names.method] += each.failures
        if each.winner is None:
            lost.append(search.first_run.names.method)
        else:
            edges += search.edges(each.winner)
    for method, own in failures.items():
        notes.add_failure(method, own)
    if edges:
        listed = "; ".join(dict.fromkeys(edges))
        notes.add(f"Some winners lie on the grid's edge, so a value beyond it may do better: {listed}.")
    if lost:
        listed = ", ".join(dict.fromkeys(lost))
        notes.add(f"{listed}: in some searches all candidates diverged; the first is reported.")
    return [finished for each in found for finished in each.finished]


@dataclass(frozen=True)
class _Searcher:
    """What the searches of one command share."""

    runner: Runner
    trial_runner: Runner
    log: SearchLog
    last_winners: dict[str, int] = field(default_factory=dict)
    """The latest winner of each method, which is likely to win its next search too."""

    def search(self, search: Search) -> Task[_Found]:
        method = search.first_run.names.method
        tuner = Tuner(self.trial_runner, search.tuning_seeds)
        winner = 0 if len(search.candidates) == 1 else self._stored_winner(search)
        if winner is None:
            candidates = [runs[0] for runs in search.candidates]
            winner = yield from tuner.winner(candidates, favourite=self.last_winners.get(method, 0))
            if winner is not None:
                self.log.add(search.record(winner))
        self.last_winners[method] = winner or 0
        finished = yield from self.runner.run(search.candidates[winner or 0])
        return _Found(winner, finished, tuner.failures)

    def _stored_winner(self, search: Search) -> int | None:
        """With `resume`, the candidate that has won this very search before, and has a row."""
        if not self.runner.resume:
            return None
        for index, runs in enumerate(search.candidates):
            if any(map(self.runner.stored, runs)) and search.record(index) in self.log:
                return index
        return None
