"""Planned runs in, rows out: skip what is stored, measure the rest, and store each run as it ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from plb_cli.errors import InputError, require_count
from plb_cli.experiments.plan import Run
from plb_cli.experiments.workers import measure_all
from plb_cli.recorder import Outcome, Progress
from plb_cli.results import schema
from plb_cli.results.schema import Row
from plb_cli.results.store import Store


@dataclass
class Report:
    """What `perform` did."""

    rows: list[Row] = field(default_factory=list)
    """One row a planned run, in the order of the plan."""
    skipped: int = 0
    """How many of the rows were in the file already."""
    notes: list[str] = field(default_factory=list)


def perform(
    runs: Sequence[Run],
    out: Path | None = None,
    trace: Path | None = None,
    jobs: int = 1,
    progress: Progress | None = None,
    on_row: Callable[[Row], None] | None = None,
) -> Report:
    """Carry out `runs`, adding rows to `out` and traces to `trace`. `progress` hears the share that is done."""
    jobs = require_count("jobs", jobs)
    if out and trace and out.resolve() == trace.resolve():
        raise InputError(f"results and traces cannot share the file {out}")
    results = Store(out, schema.RESULT_COLUMNS)
    traces = Store(trace, schema.TRACE_COLUMNS)
    report = Report(notes=results.notes + traces.notes)
    keys = {id(run): schema.run_key(run.parameters()) for run in runs}
    rows = {
        id(run): results.runs[keys[id(run)]] for run in runs if run.method.built_in and keys[id(run)] in results.runs
    }
    report.skipped = len(rows)

    def deliver(run: Run, outcome: Outcome) -> None:
        row = to_row(run, outcome)
        if id(run) not in rows:
            rows[id(run)] = row
            results.add([row])
            if on_row:
                on_row(row)
        if trace:
            traces.add(to_trace(row, outcome))
        report.notes.append(outcome.note)

    pending = [run for run in runs if id(run) not in rows or (trace and keys[id(run)] not in traces.runs)]
    measure_all(pending, deliver, jobs, progress and (lambda done: progress(done / len(pending))))
    report.rows = [rows[id(run)] for run in runs]
    report.notes = [note for note in dict.fromkeys(report.notes) if note]
    return report


def to_row(run: Run, outcome: Outcome) -> Row:
    """The results row of a finished run."""
    values = vars(outcome) | run.parameters()
    return {column: schema.stored(values[column]) for column in schema.RESULT_COLUMNS}


def to_trace(row: Row, outcome: Outcome) -> list[Row]:
    """The trace rows of a finished run. Only the last carries the status, which marks the trace as whole."""
    shared = {column: row.get(column) for column in schema.TRACE_COLUMNS} | {"status": None}
    curve = [shared | {"calls": schema.stored(calls), "error": schema.stored(error)} for calls, error in outcome.trace]
    curve[-1]["status"] = row["status"]
    return curve
