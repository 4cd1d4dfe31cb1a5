"""`--best`: find the combination of parameters that does best at one ε, on seeds that no row will ever have."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from plb_cli.core import Goal, Instance, Outcome, Progress, Run
from plb_cli.core.notation import value_text
from plb_cli.engine.measure import measure
from plb_cli.engine.plan import MAX_SEED
from plb_cli.errors import InputError

SEARCH_SEEDS = (MAX_SEED, MAX_SEED + 1, MAX_SEED + 2)


@dataclass(frozen=True)
class Search:
    """The runs of one method on one instance, for each candidate combination of parameters."""

    candidates: list[list[Run]]
    favourite: int = 0
    """The candidate to try first, so that the others are cut off early. It never changes who wins."""

    @property
    def first_run(self) -> Run:
        """It has the method and the instance that all the runs share."""
        return self.candidates[0][0]

    def edges(self, index: int) -> list[str]:
        """The parameters in which a winner has the least or the greatest value that was tried. Below 0 lies nothing."""
        winner, found = self.candidates[index][0], []
        for name, value in winner.params.items():
            tried = [runs[0].params.get(name) for runs in self.candidates]
            numbers = [other for other in tried if isinstance(other, int | float) and not isinstance(other, bool)]
            if len(numbers) == len(tried) and len(set(numbers)) > 1 and value != 0:
                sides = {min(numbers): "smaller", max(numbers): "larger"}
                if value in sides:
                    found.append(f"{winner.names.method} at {name} = {value_text(value)} (try a {sides[value]} one)")
        return found


def notes(winners: Sequence[tuple[Search, int | None]]) -> list[str]:
    """One note on all the winners that lie on a grid's edge, and one on the searches that have no winner."""
    edges = dict.fromkeys(edge for each, index in winners if index is not None for edge in each.edges(index))
    lost = dict.fromkeys(each.first_run.names.method for each, index in winners if index is None)
    return [
        f"Some winners lie on the grid's edge, so a value beyond it may do better: {'; '.join(edges)}."
        if edges
        else "",
        f"{', '.join(lost)}: in some searches all candidates diverged; the first is reported." if lost else "",
    ]


def marked(runs: Sequence[Run]) -> list[Run]:
    """The runs, with the tuning `best` wherever a search has several candidates."""
    for instance in {id(run.instance): run.instance for run in runs}.values():
        if instance.goal is Goal.BUDGET and instance.family.no_ranking:
            raise InputError(f"best cannot choose on {instance.name} for a budget. {instance.family.no_ranking}")
    rivals = [search for search in searches(runs) if len(search.candidates) > 1]
    searched = {id(run) for search in rivals for candidate in search.candidates for run in candidate}
    return [replace(run, tuning="best") if id(run) in searched else run for run in runs]


def searches(runs: Sequence[Run]) -> list[Search]:
    """Group planned runs into one search for each method and instance."""
    groups: defaultdict[object, defaultdict[str, list[Run]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        groups[id(run.method), id(run.instance)][run.names.params].append(run)
    if any(len({run.budget for run in same}) > 1 for candidates in groups.values() for same in candidates.values()):
        raise InputError("best takes one budget for each eps")
    if all(len(candidates) == 1 for candidates in groups.values()):
        raise InputError("best needs a grid to search: give some parameter several values, as in --param beta=0.9,0.99")
    return [Search(list(candidates.values())) for candidates in groups.values()]


def choose(search: Search, progress: Progress | None = None) -> int | None:
    """The candidate with the fewest calls to ε, or with the least error for a budget. A tie goes to the first.

    None if every candidate diverges.
    """
    runs = [candidate[0] for candidate in search.candidates]
    if len(runs) == 1:
        return 0
    if runs[0].instance.goal is Goal.BUDGET:
        errors = []
        for run in runs:
            errors.append(fmean(_error(measure(trial)) for trial in trial_runs(run)))
            if progress:
                progress(len(errors) / len(runs))
        return _least(errors)

    # Nothing says how long a good candidate takes, so all get a short allowance first, and then four times as much.
    instance = runs[0].instance
    ten_bounds, some_steps = math.ceil(10 * (instance.lower_bound or 0)), 256 * instance.hints().batch
    allowance = ten_bounds + some_steps
    alive = sorted(range(len(runs)), key=lambda index: index != search.favourite)
    errors = [math.inf] * len(runs)
    while alive:
        totals: dict[int, int] = {}
        for place, index in enumerate(list(alive), 1):
            trials = trial_runs(runs[index])
            limit = min(totals.values(), default=allowance * len(trials))
            total, last = _race(trials, limit)
            errors[index] = _error(last)
            ended_by_itself, had_whole_budget = last.status != "budget", limit >= len(trials) * runs[index].budget
            if last.status == "reached":
                totals[index] = total
            elif ended_by_itself or had_whole_budget:
                alive.remove(index)
            if progress and totals:
                progress(min(place / len(runs), 1))
        if totals:
            return min(totals, key=lambda index: (totals[index], index))
        allowance *= 4
    return _least(errors)  # none reaches ε, so the rows will show how the nearest falls short


def _least(errors: list[float]) -> int | None:
    return errors.index(min(errors)) if min(errors) < math.inf else None


def trial_seeds(instance: Instance, seeds: Sequence[int]) -> Sequence[int]:
    """Those that a search uses. One is enough where the instance is not random, or a run is itself a mean."""
    return seeds if instance.objective.random and not instance.mean_over() else seeds[:1]


def trial_runs(run: Run, seeds: Sequence[int] = SEARCH_SEEDS) -> list[Run]:
    """A run on the seeds of a search."""
    instance = run.instance
    if run.seed is None:
        return [run]
    return [replace(run, seed=seed) for seed in trial_seeds(instance, seeds)]


def _race(trials: list[Run], limit: int) -> tuple[int, Outcome]:
    """The calls of the trials together, and the last outcome. They stop as soon as they would pass the limit."""
    total = 0
    for trial in trials:
        outcome = measure(trial, cutoff=limit - total)
        total += outcome.oracle_calls
        if outcome.status != "reached":
            break
    return total, outcome


def _error(outcome: Outcome) -> float:
    return math.inf if outcome.status == "diverged" else outcome.final_error
