"""Planned runs in, rows out: skip what is stored, measure the rest, and store each run as it ends."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from plb_cli.core import Outcome, Progress, Run
from plb_cli.engine.measure import measure
from plb_cli.engine.notes import Notes
from plb_cli.engine.tasks import Job, Task
from plb_cli.errors import InputError
from plb_cli.store import files, schema
from plb_cli.store.appending import Store
from plb_cli.store.keys import RunKey, run_key
from plb_cli.store.schema import Row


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
        planned_runs: int = 1,
    ) -> None:
        if out and trace and out.resolve() == trace.resolve():
            raise InputError(f"results and traces cannot share the file {out}")
        if resume and not out:
            raise InputError("resume continues the rows in a file, so out must name one")
        self.resume = resume
        self.on_row = on_row
        self.measure = measure
        self.bytes_per_trace = files.MAX_BYTES // (2 * planned_runs)
        """So that the traces of one command fill half of the largest file at most."""
        self.results = Store(out, schema.RESULT_COLUMNS)
        self.traces = Store(trace, schema.TRACE_COLUMNS)
        self.made: dict[RunKey, Outcome] = {}
        """The runs that have been made before they were asked for."""
        notes.add(*self.results.notes, *self.traces.notes)

    def run(self, runs: Sequence[Run]) -> Task[list[Finished]]:
        """Each of these runs, in their order."""
        finished = yield list(map(self._finish, runs))
        return finished

    def stored(self, run: Run) -> Row | None:
        """The row that stands for a run, if it may be skipped."""
        rows = self._record(self.results, run)
        return rows[-1] if rows and not _has_raised(rows[-1]) else None

    def keep(self, run: Run, outcome: Outcome) -> None:
        """Take note of a run that has been made, so that it is not made again. It is stored only if it is asked for."""
        self.made[run_key(run.columns())] = outcome

    def outcome(self, run: Run) -> Task[Outcome]:
        """Make a run, unless it has been kept. Nothing is stored."""
        outcome = self.made.get(run_key(run.columns()))
        if outcome is None:
            (outcome,) = yield [Job(partial(self.measure, run), run.title)]
        return outcome

    def _record(self, store: Store, run: Run) -> list[Row]:
        """The rows of a run's last finished record in a file. There are none if it may not be skipped."""
        if store.frame is None or not (run.is_built_in or self.resume):
            return []
        return _last_record(store.rows_of(run.columns()))

    def _finish(self, run: Run) -> Task[Finished]:
        is_tracing = self.traces.path is not None
        stored_row = self.stored(run)
        stored_trace = self._record(self.traces, run)
        if stored_row and (stored_trace or not is_tracing):
            return Finished(stored_row, stored_trace)
        outcome = yield from self.outcome(run)
        row = to_row(run, outcome)
        if not stored_row:
            self.results.add([row])
            self.on_row(row)
        trace = _thinned(to_trace(row, outcome), self.bytes_per_trace) if is_tracing else []
        self.traces.add(trace)
        return Finished(stored_row or row, trace, note=outcome.note, failure=outcome.failure)


def _has_raised(row: Row) -> bool:
    """Whether a row is that of a run which met an error. The error may have been a passing one."""
    return row["status"] == "diverged" and row["oracle_calls"] == 0 and row["final_error"] is None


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


def _thinned(trace: list[Row], most_bytes: int) -> list[Row]:
    """Every so many of its rows, if it is too large. The first and the last always stay."""
    line = schema.to_csv(trace[-1:], schema.TRACE_COLUMNS, header=False)
    room = max(most_bytes // len(line.encode(errors="backslashreplace")), 2)
    if len(trace) <= room:
        return trace
    stride = math.ceil((len(trace) - 1) / (room - 1))
    return [*trace[:-1:stride], trace[-1]]
