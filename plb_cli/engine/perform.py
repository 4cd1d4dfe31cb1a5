"""Planned runs in, rows out: skip what is stored, measure the rest, and store each run as it ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from plb_cli.core.recorder import Outcome, Progress
from plb_cli.core.run import Run
from plb_cli.engine import search
from plb_cli.engine.measure import measure
from plb_cli.engine.workers import carry_out, worker_count
from plb_cli.errors import InputError
from plb_cli.results import schema
from plb_cli.results.schema import Row
from plb_cli.results.store import Store


@dataclass
class Report:
    """What was done."""

    rows: list[Row] = field(default_factory=list)
    """One row a run, in the order of the plan."""
    skipped: int = 0
    """How many of the rows were in the file already."""
    notes: list[str] = field(default_factory=list)


class Performer:
    """Carries out runs, adding their rows to `out` and their traces to `trace`."""

    def __init__(
        self,
        out: Path | None = None,
        trace: Path | None = None,
        jobs: int = 1,
        on_row: Callable[[Row], None] = lambda row: None,
    ) -> None:
        if out and trace and out.resolve() == trace.resolve():
            raise InputError(f"results and traces cannot share the file {out}")
        self.jobs, self.on_row = worker_count(jobs), on_row
        self.results, self.traces = Store(out, schema.RESULT_COLUMNS), Store(trace, schema.TRACE_COLUMNS)
        self.report = Report(notes=self.results.notes + self.traces.notes)

    def perform(self, runs: Sequence[Run], progress: Progress | None = None) -> Report:
        """Every run. `progress` hears the share that is done."""
        planned = [run.columns() for run in runs]
        stored, traced = self.results.find(planned), self.traces.find(planned)
        rows = {id(run): row for run, row in zip(runs, stored, strict=True) if row and run.repeatable}
        self.report.skipped += len(rows)
        tracing = self.traces.path is not None
        pending = [
            run for run, trace in zip(runs, traced, strict=True) if id(run) not in rows or (tracing and not trace)
        ]
        for run, outcome in carry_out(measure, pending, self.jobs, progress, _effort):
            row = to_row(run, outcome)
            if id(run) not in rows:
                self.results.add([row])
                rows[id(run)] = row
                self.on_row(row)
            if tracing:
                self.traces.add(to_trace(row, outcome))
            self._note([outcome.note])
        self.report.rows += [rows[id(run)] for run in runs]
        return self.report

    def perform_best(self, searches: Sequence[search.Search], progress: Progress | None = None) -> Report:
        """Each search, and then its winner. Rows are stored after every few searches, so an interruption loses none."""
        efforts = [_effort(each.first_run) * (len(each.candidates) + 1) for each in searches]  # + 1 for the winner
        total, end = sum(efforts), 0.0
        last_winners: dict[int, int] = {}  # by method; the next search tries that candidate first
        for first in range(0, len(searches), self.jobs):
            after = first + self.jobs
            group = [
                replace(each, favourite=last_winners.get(id(each.first_run.method), 0))
                for each in searches[first:after]
            ]
            # The group's stretch of the progress bar: searching up to its middle, and then running the winners.
            start, end = end, end + sum(efforts[first:after]) / total
            middle = end - (end - start) / (len(group[0].candidates) + 1)
            choices = carry_out(search.choose, group, self.jobs, _part(progress, start, middle))
            chosen = {id(each): index for each, index in choices}
            for each in group:  # in the order of the plan, whichever search ended first
                index = chosen[id(each)]
                last_winners[id(each.first_run.method)] = index
                self._note(each.edge_notes(index))
                self.perform(each.winners(index), _part(progress, middle, end))
        return self.report

    def _note(self, notes: Sequence[str]) -> None:
        self.report.notes += [note for note in notes if note and note not in self.report.notes]


def _effort(run: Run) -> float:
    """A run's steps grow as its chain does."""
    return run.instance.objective.length


def _part(progress: Progress | None, start: float, end: float) -> Progress | None:
    return progress and (lambda share: progress(start + share * (end - start)))


def to_row(run: Run, outcome: Outcome) -> Row:
    """The results row of a finished run."""
    values = vars(outcome) | run.columns()
    return {column: schema.stored(values[column]) for column in schema.RESULT_COLUMNS}


def to_trace(row: Row, outcome: Outcome) -> list[Row]:
    """The trace rows of a finished run. Only the last carries the status, which marks the trace as whole."""
    shared = {column: row.get(column) for column in schema.TRACE_COLUMNS} | {"status": None}
    curve = [shared | {"calls": schema.stored(calls), "error": schema.stored(error)} for calls, error in outcome.trace]
    curve[-1]["status"] = row["status"]
    return curve
