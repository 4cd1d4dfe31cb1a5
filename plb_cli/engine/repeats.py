"""Whether new runs of a user's code continue a stored curve, or start a new version of it.

A run's *label* is a digest of the user's source text. It misses a change in a data file or in a global. So before a
command adds to a curve, it repeats the cheapest stored run of that curve's latest version. It continues that version
only if the result is the same.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from plb_cli.core import Outcome, Progress, Request, Run, notation
from plb_cli.engine.measure import measure
from plb_cli.engine.notes import Notes
from plb_cli.engine.plan import arguments_for
from plb_cli.engine.tasks import Job, Task
from plb_cli.errors import InputError, RunError
from plb_cli.store import schema
from plb_cli.store.appending import Store
from plb_cli.store.keys import CurveKey, RunKey, run_key
from plb_cli.store.schema import Row
from plb_cli.user import versions
from plb_cli.user.functions.given import BelowMinimum

SAME_RESULT = 1e-6
"""The relative difference up to which two errors are one. A library's threads can move the last digits."""

OTHER_RESULT = (
    "a stored run gave another result when it was repeated, so the new rows are a new version. If your code and its "
    "data are unchanged, it draws random numbers that plb has not seeded: take them from oracle.rng."
)


class _Curve(NamedTuple):
    """The planned runs and the stored rows of one curve. The last stored row has the latest version."""

    runs: list[Run]
    stored: list[Row]

    @property
    def cheapest(self) -> Row:
        """Of the latest version. A run that diverged or made no call would show little, so it comes last."""
        rows = [row for row in self.stored if row["code"] == self.stored[-1]["code"]]
        return min(reversed(rows), key=lambda row: (row["status"] == "diverged" or not _calls(row), _calls(row)))


class Versions:
    """Decides the version of each curve, before any of its rows is written. With `resume`, labels need not agree."""

    def __init__(self, results: Store, traces: Store, resume: bool, notes: Notes) -> None:
        self.results = results
        self.traces = traces
        self.resume = resume
        self.notes = notes
        self.codes: dict[CurveKey, str] = {}
        self.repeated: dict[RunKey, Outcome] = {}
        """The runs that were made to settle a version, and need not be made again."""

    def settled(self, runs: Sequence[Run]) -> Task[list[Run]]:
        """The runs, each with the version under which it is stored."""
        keys = [None if run.is_built_in else run_key(run.columns()).curve for run in runs]
        unsettled: dict[CurveKey, list[Run]] = {}
        for key, run in zip(keys, runs, strict=True):
            if key and key not in self.codes:
                unsettled.setdefault(key, []).append(run)
        planned = [own[0].columns() for own in unsettled.values()]
        stored = zip(unsettled.values(), self.traces.curves(planned), self.results.curves(planned), strict=True)
        codes = yield [self._code(_Curve(own, [*ends, *rows])) for own, ends, rows in stored]
        self.codes.update(zip(unsettled, codes, strict=True))
        return [
            replace(run, names=run.names._replace(code=self.codes[key])) if key else run
            for key, run in zip(keys, runs, strict=True)
        ]

    def _code(self, curve: _Curve) -> Task[str]:
        names = curve.runs[0].names
        stored_code = curve.stored[-1]["code"] if curve.stored else None
        may_continue = stored_code and (self.resume or versions.label_in(stored_code) == names.code)
        if may_continue and (repeat := _as_run(curve)):
            (outcome,) = yield [Job(partial(_repeat, repeat), repeat.title)]
            if outcome:
                self.repeated[run_key(repeat.columns())] = outcome
                if _is_same(outcome, curve.cheapest):
                    return str(stored_code)
                self.notes.add(f"{names.method} on {names.instance}: {OTHER_RESULT}")
        return versions.new_version(names.code, (row["code"] or "" for row in curve.stored))


def _as_run(curve: _Curve) -> Run | None:
    """The cheapest stored run. If it is among the planned ones it is that very one, and need not be made twice."""
    row, first = curve.cheapest, curve.runs[0]
    goal, texts = first.instance.goal, notation.parse(row["params"]).given
    if row["seed"] is None and first.seed is not None:
        return None
    alike = [run for run in curve.runs if _agrees(run, row, goal.given)]
    if planned := [run for run in alike if _agrees(run, row, "budget", "params") and run.seed == row["seed"]]:
        return planned[0]
    try:
        instance = alike[0].instance if alike else Request.behind(first.instance).for_goal(goal, row[goal.given])
        given = first.params
        if first.tuning == "best":  # the stored winner need not be in the present grid
            given = {name: first.method.accept(name, notation.read_value(texts[name])) for name in given}
        arguments = arguments_for(instance, first.method, first.chosen_tuning, given)
    except ValueError:  # what cannot be repeated is not continued
        return None
    seed = None if row["seed"] is None else int(row["seed"])
    return replace(first, instance=instance, params=given, arguments=arguments, seed=seed, budget=int(row["budget"]))


def _agrees(run: Run, row: Row, *columns: str) -> bool:
    planned = run.columns()
    return all(schema.rounded(planned[name]) == schema.rounded(row[name]) for name in columns)


def _repeat(run: Run, progress: Progress | None) -> Outcome | None:
    """Code that now fails on a stored run is another version. Its own runs will show whether it fails there too."""
    try:
        return measure(run)
    except BelowMinimum:
        raise
    except (InputError, RunError):
        return None


def _calls(row: Row) -> float:
    return row.get("oracle_calls", row.get("calls")) or 0


def _is_same(outcome: Outcome, row: Row) -> bool:
    """Whether an outcome is that of a row of results, or of the last row of a trace."""
    calls, error = (outcome.oracle_calls, outcome.final_error) if "oracle_calls" in row else outcome.trace[-1]
    stored_error = row.get("final_error", row.get("error"))
    is_close = math.isnan(error) if stored_error is None else math.isclose(error, stored_error, rel_tol=SAME_RESULT)
    return is_close and (outcome.status, schema.rounded(calls)) == (row["status"], schema.rounded(_calls(row)))
