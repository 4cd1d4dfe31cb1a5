"""Hold the bound against runs of its method: look at many cases on a few seeds, and test the worst on fresh ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from plb_cli.analysis.results import ROUNDED_AWAY, Starts
from plb_cli.core import Family, Instance, Params, Run, Vector
from plb_cli.core.method import REQUIRED
from plb_cli.engine import repeats
from plb_cli.engine.measure import measure_leniently
from plb_cli.engine.method_entries import Entry
from plb_cli.engine.plan import Options, named, plan_entries, require_few
from plb_cli.engine.runner import Finished, Runner
from plb_cli.engine.session import Session
from plb_cli.engine.tasks import Task, complete
from plb_cli.errors import InputError
from plb_cli.refuting import markov
from plb_cli.refuting.bound import Evaluate
from plb_cli.refuting.case import Case, Finding
from plb_cli.refuting.claim import Claim
from plb_cli.store import layout
from plb_cli.theory import CLASS_PARAMETERS, Problem

BUDGETS = (10, 100, 1000, 10_000)
FACTORS = (100, 0.01)
"""Each open constant is multiplied by these, while the others stay."""

FIRST_SEEDS = 5
FRESH_SEEDS = 30
MOST_TESTS = 3

MOST_WORK = 1e9
"""A budget that the user has not asked for is left out if, times the dimension, it exceeds this."""

EPSILON = 2.0**-52


class _Planned(NamedTuple):
    """A case that can be run, with the bound there."""

    case: Case
    bound: float
    runs: list[Run]
    """The first seeds, and then the fresh ones. One alone stands for all where nothing is random."""


@dataclass(frozen=True)
class Trials:
    """The runs of one command."""

    claim: Claim
    entry: Entry
    budgets: Sequence[int]
    """Those that the user gave."""
    seed: int
    skipped: list[tuple[Case, str]] = field(default_factory=list)
    """The cases that give no evidence, each with the cause."""

    def plan(self, evaluate: Evaluate) -> list[_Planned]:
        """The cases that can be run and in which the bound applies."""
        planned = []
        for family in self.claim.families:
            for problem in self._classes(family):
                for budget in self.budgets or BUDGETS:
                    planned += self._planned(Case(family, problem, budget), evaluate)
                    require_few(FIRST_SEEDS * len(planned))
        return planned

    def findings(self, planned: list[_Planned], session: Session) -> list[Finding]:
        """One for each case that has not been skipped. Only the tested ones have an `error_low`."""
        out = session.out / layout.RUNS if session.out else None
        runner = Runner(session.notes, out, resume=session.resume, measure=measure_leniently)
        shared = [each.runs[0].instance for each in planned]
        with session.workers([*shared, self.entry.method]) as workers:
            return complete(self._findings(planned, runner, session), workers, session.watcher)

    def _classes(self, family: Family) -> Iterator[Problem]:
        for usual in self.claim.usual_classes(family):
            yield usual
            for name in CLASS_PARAMETERS:
                for factor in FACTORS:
                    yield from self.claim.moved(usual, name, factor)
            yield from self.claim.moved(usual, "sigma2", 0)

    def _planned(self, case: Case, evaluate: Evaluate) -> list[_Planned]:
        """The case, unless it is skipped or the bound does not apply."""
        try:
            instance = case.family.whole(self.claim.request(case.family, case.problem).for_budget(case.calls))
            if not self.budgets and case.calls * instance.dimension > MOST_WORK:
                raise InputError("the chain is so long that this takes minutes; give --budget to run it all the same")
        except InputError as error:
            self.skipped.append((case, str(error)))
            return []
        case = case._replace(dimension=instance.dimension)
        bound = evaluate(case)
        if bound is None:
            return []
        try:
            options = Options(seed=self.seed, seeds=FIRST_SEEDS + FRESH_SEEDS)
            return [_Planned(case, bound, plan_entries(named([instance]), [self.entry], options))]
        except InputError as error:
            self.skipped.append((case, str(error)))
            return []

    def _findings(self, planned: list[_Planned], runner: Runner, session: Session) -> Task[list[Finding]]:
        versioned = yield from repeats.settled([each.runs[0] for each in planned], [runner], session)
        planned = list(map(_with_code, planned, versioned))

        session.watcher.expect(sum(len(each.runs[:FIRST_SEEDS]) for each in planned))
        first = yield [self._first_look(each, runner) for each in planned]
        found = {place: finding for place, finding in enumerate(first) if finding}
        above = [place for place, finding in found.items() if finding.is_above_the_bound]
        tested = sorted(above, key=lambda place: -found[place].ratio)[:MOST_TESTS]

        session.watcher.expect(sum(len(planned[place].runs[FIRST_SEEDS:]) for place in tested))
        results = yield [self._tested(planned[place], found[place], len(tested), runner) for place in tested]
        found |= dict(zip(tested, results, strict=True))
        return [finding for finding in found.values() if finding]

    def _first_look(self, planned: _Planned, runner: Runner) -> Task[Finding | None]:
        errors = yield from self._errors(planned.case, planned.runs[:FIRST_SEEDS], runner)
        if errors is None:
            return None
        return Finding(planned.case, "runs", planned.bound, error=float(errors.mean()), by_seed=errors.tolist())

    def _tested(self, planned: _Planned, first: Finding, tests: int, runner: Runner) -> Task[Finding | None]:
        """The seeds that picked the case do not count."""
        if len(planned.runs) == 1:  # every fresh seed would give the same error
            return replace(first, error_low=markov.largest_refuted_bound(np.full(FRESH_SEEDS, first.error), tests))
        errors = yield from self._errors(planned.case, planned.runs[FIRST_SEEDS:], runner)
        if errors is None:
            return None
        error_low = markov.largest_refuted_bound(errors, tests)
        return replace(first, error=float(errors.mean()), error_low=error_low, by_seed=errors.tolist())

    def _errors(self, case: Case, runs: list[Run], runner: Runner) -> Task[Vector | None]:
        """An error at the level of rounding counts as 0. There are none if the case must be skipped."""
        finished = yield from runner.run(runs)
        if cause := next(filter(None, map(_why_no_evidence, finished)), None):
            self.skipped.append((case, cause))
            return None
        errors = np.array([each.row["final_error"] for each in finished], float)
        return np.where(errors > _rounding_level(runs[0].instance), errors, 0)


def without_presets(entry: Entry) -> Entry:
    """A method that gets only what the user has given it, and its own defaults."""
    method = replace(entry.method, tune=_nothing, tunings=())
    for name, values in entry.grid.items():
        if len(values) > 1:
            raise InputError(f"a theorem is about one method, and nothing is tuned, so give one value for {name}")
    for name, default in method.parameters.items():
        if default is REQUIRED and name not in entry.grid and not (name == "schedule" and method.takes_schedule):
            raise InputError(
                f"{method.name} needs its {name}, as nothing is tuned and no preset applies. Give a value, as in "
                f"--param {name}=1, or write a method that computes it from oracle.problem and oracle.budget"
            )
    return replace(entry, method=method)


def _nothing(instance: Instance, tuning: str | None, given: Params) -> Params:
    return {}


def _with_code(planned: _Planned, versioned: Run) -> _Planned:
    return planned._replace(runs=[run.with_code(versioned.names.code) for run in planned.runs])


def _why_no_evidence(finished: Finished) -> str:
    """A run that overflows may recover on paper, as with a step of 1/√t and a large L."""
    if finished.failure:
        return f"a run failed with {finished.failure}"
    if finished.row["status"] == "diverged":
        return "a run diverged"
    return "" if finished.row["oracle_calls"] else "a run paid for no call"


def _rounding_level(instance: Instance) -> float:
    """Each step may round, so a method that takes many small ones stalls further from the minimum."""
    level = Starts([instance.initial_error], are_drawn=False).rounding_level(instance)
    return level * max(1, EPSILON * (instance.budget or 1) / ROUNDED_AWAY) ** 2
