"""Planned runs in, rows out: skip what is stored, measure the rest, and store each run as it ends."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from plb_cli.core import Outcome, Progress, Run
from plb_cli.engine.measure import measure
from plb_cli.engine.notes import Notes
from plb_cli.engine.tasks import Job, Task
from plb_cli.errors import InputError
from plb_cli.store import schema
from plb_cli.store.appending import Store
from plb_cli.store.keys import RunKey, run_key
from plb_cli.store.schema import Row

STORED_FAILURE = "one that an earlier command met; leave out --resume to see it"


class Finished(NamedTuple):
    """A run that has been made, now or earlier."""

    row: Row
    trace: list[Row]
    """Empty unless traces are stored."""
    note: str = ""
    failure: str = ""
    """The error of the user's code for which it counts as diverged."""


class Runner:
    """Makes runs, adding their rows to `out` and their traces to `trace`.

    A stored run is skipped if it is built in. Code from outside runs again, unless the user says `resume`.
    """

    def __init__(
        self,
        notes: Notes,
        out: Path | None = None,
        trace: Path | None = None,
        resume: bool = False,
        on_row: Callable[[Row], None] = lambda row: None,
        measure: Callable[[Run, Progress | None], Outcome] = measure,
    ) -> None:
        if out and trace and out.resolve() == trace.resolve():
            raise InputError(f"results and traces cannot share the file {out}")
        if resume and not out:
            raise InputError("resume continues the rows in a file, so out must name one")
        self.resume = resume
        self.on_row = on_row
        self.measure = measure
        self.results = Store(out, schema.RESULT_COLUMNS)
        self.traces = Store(trace, schema.TRACE_COLUMNS)
        self.repeated: dict[RunKey, Outcome] = {}
        """The runs that were made to settle a version, and need not be made again."""
        notes.add(*self.results.notes, *self.traces.notes)

    def run(self, runs: Sequence[Run]) -> Task[list[Finished]]:
        """Each of these runs, in their order."""
        rows = self.stored(self.results, runs)
        traces = self.stored(self.traces, runs)
        finished = yield list(map(self._finish, runs, rows, traces))
        return finished

    def stored(self, store: Store, runs: Sequence[Run]) -> list[list[Row]]:
        """For each run, the rows of its last finished record in a file. There are none if it may not be skipped."""
        skippable = [index for index, run in enumerate(runs) if run.is_built_in or self.resume]
        found: list[list[Row]] = [[] for _ in runs]
        for index, rows in zip(skippable, store.runs([runs[index].columns() for index in skippable]), strict=True):
            found[index] = _last_record(rows)
        return found

    def _finish(self, run: Run, stored_rows: list[Row], stored_trace: list[Row]) -> Task[Finished]:
        is_tracing = self.traces.path is not None
        if stored_rows and (stored_trace or not is_tracing):
            row = stored_rows[-1]
            has_failed = row["status"] == "diverged" and row["oracle_calls"] == 0 and row["final_error"] is None
            return Finished(row, stored_trace, failure=STORED_FAILURE if has_failed else "")
        outcome = self.repeated.get(run_key(run.columns()))
        if outcome is None:
            (outcome,) = yield [Job(partial(self.measure, run), run.title)]
        row = to_row(run, outcome)
        if not stored_rows:
            self.results.add([row])
            self.on_row(row)
        trace = to_trace(row, outcome) if is_tracing else []
        self.traces.add(trace)
        return Finished(stored_rows[-1] if stored_rows else row, trace, note=outcome.note, failure=outcome.failure)


def _last_record(rows: list[Row]) -> list[Row]:
    """Of the rows of one run, the last finished one. For a trace, that is all its rows from 0 calls on."""
    ends = [index for index, row in enumerate(rows) if row["status"] and row.get("oracle_calls", 0) is not None]
    if not ends:
        return []
    starts = [index for index in range(ends[-1] + 1) if not rows[index].get("calls")]
    return rows[max(starts, default=0) : ends[-1] + 1]


def to_row(run: Run, outcome: Outcome) -> Row:
    """The results row of a finished run."""
    values = run.columns() | vars(outcome)
    return {column: schema.stored(values[column]) for column in schema.RESULT_COLUMNS}


def to_trace(row: Row, outcome: Outcome) -> list[Row]:
    """The trace rows of a finished run. Only the last carries the status, which marks the trace as whole."""
    shared = {column: row.get(column) for column in schema.TRACE_COLUMNS} | {"status": None}
    curve = [shared | {"calls": schema.stored(calls), "error": schema.stored(error)} for calls, error in outcome.trace]
    curve[-1]["status"] = row["status"]
    return curve
