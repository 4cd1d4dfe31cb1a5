"""The tuner of `--best` and of `compare`. It scores settings on seeds that no reported row can have.

A grid proposes all its settings at once, and a scan (`scan.py`) proposes steps as it goes.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from plb_cli.analysis.results import Starts, final_error
from plb_cli.core import Goal, Instance, Run
from plb_cli.core.run import MAX_SEED
from plb_cli.engine.measure import measure_trial
from plb_cli.engine.runner import Finished, Runner, to_row
from plb_cli.engine.starts import starts_of
from plb_cli.engine.tasks import Job, Task
from plb_cli.engine.winner import winner
from plb_cli.store.schema import Row

TUNING_SEEDS = 3


def tuning_seeds(first_reported: int = 0) -> tuple[int, ...]:
    """Seeds that no reported row can have. They are even, so that doubles tell them apart.

    Comparisons whose reported seeds start elsewhere get others, and so are independent.
    """
    numbers = range(TUNING_SEEDS * first_reported, TUNING_SEEDS * (first_reported + 1))
    return tuple(MAX_SEED + 2 * number % MAX_SEED for number in numbers)


@dataclass(frozen=True)
class Tuner:
    """Tunes one method. A *candidate* is a run with one setting, and its *trials* are that run on the tuning seeds."""

    runner: Runner
    """It makes the trials, with `measure_trial`."""
    seeds: Sequence[int] = tuning_seeds()
    failures: list[str] = field(default_factory=list)
    """The errors of the user's code for which trials count as diverged."""
    failed: list[Run] = field(default_factory=list)
    """Those trials."""

    def seeds_for(self, instance: Instance) -> Sequence[int]:
        """One is enough where the instance is not random, or where a run is itself a mean."""
        if instance.objective.random and not instance.mean_over():
            return self.seeds
        return self.seeds[:1]

    def trials(self, candidate: Run) -> list[Run]:
        """A run that has no seed is its own only trial."""
        if candidate.seed is None:
            return [candidate]
        return [replace(candidate, seed=seed) for seed in self.seeds_for(candidate.instance)]

    def start(self, instance: Instance) -> Task[Starts]:
        """That of the first tuning seed."""
        return starts_of(instance, self.seeds[:1])

    def errors(self, trials: Sequence[Run], rounding: float) -> Task[list[float]]:
        """The final error of each. It is infinite where a run diverged, and never below the level of rounding."""
        finished = yield from self.runner.run(trials)
        self.failures.extend(failures_of(finished))
        self.failed.extend(run for run, each in zip(trials, finished, strict=True) if each.failure)
        return [max(final_error(each.row), rounding) for each in finished]

    def winner(self, candidates: Sequence[Run], favourite: int) -> Task[int | None]:
        """The place of the candidate that wins for a budget, or that has the fewest calls to a target.

        There is no winner if all diverge.
        """
        instance = candidates[0].instance
        if instance.goal is Goal.TARGET:
            return (yield from self._quickest(candidates, favourite))
        start = yield from self.start(instance)
        errors = yield [self.errors(self.trials(each), start.rounding_level(instance)) for each in candidates]
        place = winner(candidates, errors)
        return place if max(errors[place]) < math.inf else None

    def _quickest(self, candidates: Sequence[Run], favourite: int) -> Task[int | None]:
        """Nothing says how long a good candidate takes. So all get a short allowance, and then four times as much.

        The favourite goes first, so that the others are cut off early. That never changes who wins. A tie goes to
        the first.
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
                errors[index] = final_error(last)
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
            (outcome,) = yield [Job(partial(measure_trial, trial, cutoff=limit - total), trial.title)]
            row = to_row(trial, outcome)
            self.failures.extend(failures_of([Finished(row, [], failure=outcome.failure)]))
            total += outcome.oracle_calls
            if row["status"] != "reached":
                break
        return total, row


def failures_of(finished: Sequence[Finished]) -> list[str]:
    """The errors of the user's code in some runs, each with the setting at which it came."""
    return [f"{each.failure}, at {each.row['params'] or 'its defaults'}" for each in finished if each.failure]


def _least(errors: list[float]) -> int | None:
    if min(errors) < math.inf:
        return errors.index(min(errors))
    return None
