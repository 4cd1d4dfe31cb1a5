"""The tuner of `--best` and of `compare`. It scores settings on seeds that no reported row can have.

A grid proposes all its settings at once, and a scan (`scan.py`) proposes steps as it goes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from statistics import fmean

from plb_cli.core import Goal, Run
from plb_cli.engine.measure import measure_leniently
from plb_cli.engine.plan import MAX_SEED
from plb_cli.engine.runner import Finished, Runner, to_row
from plb_cli.engine.tasks import Job, Task
from plb_cli.store.schema import Row

TUNING_SEEDS = (MAX_SEED, MAX_SEED + 2, MAX_SEED + 4)
"""No reported row can have these. They are even, so that doubles tell them apart."""


@dataclass(frozen=True)
class Tuner:
    """Tunes one method. A *candidate* is a run with one setting, and its *trials* are that run on the tuning seeds."""

    runner: Runner
    """It makes the trials, with `measure_leniently`."""
    seeds: Sequence[int] = TUNING_SEEDS
    failures: list[str] = field(default_factory=list)
    """The errors of the user's code for which trials count as diverged."""

    def trials(self, candidate: Run) -> list[Run]:
        """One seed is enough where the instance is not random, or where a run is itself a mean."""
        if candidate.seed is None:
            return [candidate]
        instance = candidate.instance
        count = len(self.seeds) if instance.objective.random and not instance.mean_over() else 1
        return [replace(candidate, seed=seed) for seed in self.seeds[:count]]

    def errors(self, candidates: Sequence[Run]) -> Task[list[float]]:
        """The mean final error of each. Below the instance's resolution, rounding decides, so all there are equal."""
        groups = [self.trials(candidate) for candidate in candidates]
        finished: list[Finished] = yield from self.runner.run([trial for group in groups for trial in group])
        self.failures.extend(failures_of(finished))
        rows = (each.row for each in finished)
        errors = []
        for group in groups:
            mean = fmean([_error(next(rows)) for _ in group])
            errors.append(max(mean, group[0].instance.resolution))
        return errors

    def winner(self, candidates: Sequence[Run], favourite: int) -> Task[int | None]:
        """The place of the candidate with the least error for a budget, or with the fewest calls to a target.

        A tie goes to the first. There is no winner if all diverge.
        """
        if candidates[0].instance.goal is Goal.BUDGET:
            errors = yield from self.errors(candidates)
            return _least(errors)
        return (yield from self._quickest(candidates, favourite))

    def _quickest(self, candidates: Sequence[Run], favourite: int) -> Task[int | None]:
        """Nothing says how long a good candidate takes. So all get a short allowance, and then four times as much.

        The favourite goes first, so that the others are cut off early. That never changes who wins.
        """
        instance = candidates[0].instance
        ten_bounds = math.ceil(10 * (instance.lower_bound or 0))
        allowance = ten_bounds + 256 * instance.hints().batch
        alive = sorted(range(len(candidates)), key=lambda index: index != favourite)
        errors = [math.inf] * len(candidates)
        while alive:
            totals: dict[int, int] = {}
            for index in list(alive):
                trials = self.trials(candidates[index])
                limit = min(totals.values(), default=allowance * len(trials))
                total, last = yield from self._race(trials, limit)
                errors[index] = _error(last)
                had_whole_budget = limit >= len(trials) * candidates[index].budget
                if last["status"] == "reached":
                    totals[index] = total
                elif last["status"] != "budget" or had_whole_budget:
                    alive.remove(index)
            if totals:
                return min(sorted(totals), key=totals.__getitem__)
            allowance *= 4
        return _least(errors)  # none reaches ε, so the rows will show how the nearest falls short

    def _race(self, trials: list[Run], limit: int) -> Task[tuple[int, Row]]:
        """The calls of the trials together, and the last one's row. They stop as soon as they would pass the limit."""
        total = 0
        for trial in trials:
            (outcome,) = yield [Job(partial(measure_leniently, trial, cutoff=limit - total), trial.title)]
            row = to_row(trial, outcome)
            self.failures.extend(failures_of([Finished(row, [], failure=outcome.failure)]))
            total += outcome.oracle_calls
            if row["status"] != "reached":
                break
        return total, row


def failures_of(finished: Sequence[Finished]) -> list[str]:
    """The errors of the user's code in some runs, each with the setting at which it came."""
    return [f"{each.failure}, at {each.row['params'] or 'its defaults'}" for each in finished if each.failure]


def _error(row: Row) -> float:
    return math.inf if row["status"] == "diverged" else row["final_error"]


def _least(errors: list[float]) -> int | None:
    return errors.index(min(errors)) if min(errors) < math.inf else None
