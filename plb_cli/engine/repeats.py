"""Whether new runs of a user's code continue a stored version, or start a new one.

A run's *label* is a digest of the user's source text. It misses a change in a data file or in a global. So before a
command adds to a version, it *repeats* one stored run of it, and continues the version only if the result is the same.
A version belongs to a method on an instance, whatever its parameters.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from plb_cli.core import Goal, Outcome, Progress, Run, notation
from plb_cli.engine import method_entries
from plb_cli.engine.replanning import Replanner
from plb_cli.engine.runner import Runner
from plb_cli.engine.session import Session
from plb_cli.engine.tasks import Job, Task
from plb_cli.errors import InputError, RunError
from plb_cli.store import schema
from plb_cli.store.keys import RunKey, Subject, run_key
from plb_cli.store.schema import Row
from plb_cli.user.versions import Version

SAME_RESULT = 1e-6
"""The relative difference up to which two errors are one. A library's threads can move the last digits."""

OTHER_RESULT = (
    "a stored run gave another result when it was repeated, so the new rows are a new version. If your code and its "
    "data are unchanged, it draws random numbers that plb has not seeded: take them from oracle.rng."
)


class _Owner(NamedTuple):
    """What a version belongs to."""

    subject: Subject
    built_in_values: str
    label: str


class _Stored(NamedTuple):
    """A row of results, or the last row of a trace, with the runner whose file has it."""

    row: Row
    key: RunKey
    runner: Runner

    @property
    def calls(self) -> float:
        return self.row.get("oracle_calls", self.row.get("calls")) or 0

    @property
    def error(self) -> float:
        error = self.row.get("final_error", self.row.get("error"))
        return math.nan if error is None else error

    @property
    def version(self) -> Version:
        return Version.parse(self.row["code"] or "")


def settled(runs: Sequence[Run], runners: Sequence[Runner], session: Session) -> Task[list[Run]]:
    """The runs, each with the version under which it is stored. A later runner's rows count as the later ones."""
    owners = [None if run.is_built_in else _owner(run) for run in runs]
    planned: dict[_Owner, list[Run]] = {}
    for owner, run in zip(owners, runs, strict=True):
        if owner:
            planned.setdefault(owner, []).append(run)
    found = yield [_version(own, _stored(own[0], runners), session) for own in planned.values()]
    codes = dict(zip(planned, found, strict=True))
    return [run.with_code(codes[owner]) if owner else run for owner, run in zip(owners, runs, strict=True)]


def _owner(run: Run) -> _Owner:
    built_in_values = notation.params_text(method_entries.built_in_texts(run.method))
    return _Owner(run_key(run.columns()).curve.subject, built_in_values, run.names.code)


def _stored(run: Run, runners: Sequence[Runner]) -> list[_Stored]:
    """The finished runs of this method on this instance, of every version."""
    found = []
    for runner in runners:
        for store in (runner.traces, runner.results):
            found += [_Stored(row, run_key(row), runner) for row in store.of_subject(run.columns())]
    return found


def _version(planned: list[Run], stored: list[_Stored], session: Session) -> Task[str]:
    names = planned[0].names
    who = f"{names.method} on {names.instance}"
    own = Version.parse(names.code)
    new_code = own.unlike(each.version for each in stored).text
    chosen = _to_repeat(planned, stored)
    if chosen is None:
        return new_code
    earlier, repeat = chosen
    (outcome,) = yield [Job(partial(_repeat, earlier.runner.measure, repeat), repeat.title)]
    if isinstance(outcome, str):
        session.notes.add(f"{who}: a stored run failed when it was repeated, so this is a new version: {outcome}")
    else:
        earlier.runner.keep(repeat, outcome)
        if _is_same(outcome, earlier):
            return earlier.version.text
        session.notes.add(f"{who}: {outcome.failure or OTHER_RESULT}")
    session.superseded.update(each.version.text for each in stored if each.version.label == own.label)
    return new_code


def _to_repeat(planned: list[Run], stored: list[_Stored]) -> tuple[_Stored, Run] | None:
    """The stored run that is likeliest to show a change, and its plan. None if there is no version to continue."""
    label = Version.parse(planned[0].names.code).label
    planned_by_key = {run_key(run.columns()): run for run in planned}
    latest_labels = {each.key.curve: each.version.label for each in stored}
    if any(latest_labels.get(key.curve, label) != label for key in planned_by_key):
        return None

    replanner = Replanner(planned)
    candidates = [each for each in stored if each.version.label == label and replanner.entry_of(each.row)]
    candidates = [each for each in candidates if each.version == candidates[-1].version]
    for each in _most_telling_first(candidates, planned_by_key):
        repeat = planned_by_key.get(each.key) or replanner.run_of(each.row)
        if repeat:
            return each, repeat
    return None


def _hardness(key: RunKey) -> float:
    """A smaller ε or a larger budget is harder."""
    if key.curve.subject.goal is Goal.TARGET:
        return -(key.eps or 0)
    return key.budget or 0


def _most_telling_first(candidates: list[_Stored], planned: dict[RunKey, Run]) -> Iterator[_Stored]:
    """First the nearest goal that is as hard as all that is planned, or else the hardest. There, the longest run.

    Among equally long ones, a run that is planned anyway costs nothing, and the least error has got furthest.
    """
    asked = max(map(_hardness, planned))

    def rank(each: _Stored) -> tuple[object, ...]:
        shows_little = each.row["status"] == "diverged" or each.calls == 0
        hardness = _hardness(each.key)
        goal = (0, hardness) if hardness >= asked else (1, -hardness)
        return shows_little, goal, -each.calls, each.key not in planned, each.error

    return iter(sorted(candidates, key=rank))


def _repeat(measure: Callable[[Run, Progress | None], Outcome], run: Run, progress: Progress | None) -> Outcome | str:
    """The outcome or, if the code now fails on this run, the error. Its own runs will show whether they fail too."""
    try:
        return measure(run, None)
    except (InputError, RunError) as error:
        return str(error)


def _is_same(outcome: Outcome, stored: _Stored) -> bool:
    if "oracle_calls" in stored.row or not outcome.trace:
        calls = outcome.oracle_calls
        error = outcome.final_error
    else:
        calls, error = outcome.trace[-1]
    if outcome.status != stored.row["status"] or schema.rounded(calls) != schema.rounded(stored.calls):
        return False
    if math.isnan(stored.error):
        return math.isnan(error)
    return math.isclose(error, stored.error, rel_tol=SAME_RESULT)
