"""Planned runs in, rows out: skip what is stored, measure the rest, and store each run as it ends."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from plb_cli.core import Outcome, Progress, Run
from plb_cli.engine import continuing, search
from plb_cli.engine.measure import measure
from plb_cli.engine.workers import Workers
from plb_cli.errors import InputError
from plb_cli.store import schema
from plb_cli.store.appending import Store
from plb_cli.store.schema import Row


@dataclass
class Report:
    """What was done."""

    rows: list[Row] = field(default_factory=list)
    """One row a run, in the order of the plan."""
    skipped: int = 0
    """How many of the rows were in the file already."""
    notes: list[str] = field(default_factory=list)
    """What a reader of the rows must be told."""

    def note(self, notes: Sequence[str]) -> None:
        """Add those that are new."""
        self.notes = list(dict.fromkeys(filter(None, [*self.notes, *notes])))


class Runner:
    """Makes runs, adding their rows to `out` and their traces to `trace`.

    A stored run is skipped if it is built in. Code from outside runs again, unless the user says `resume`.
    """

    def __init__(
        self,
        workers: Workers,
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
        self.workers, self.resume, self.on_row, self.measure = workers, resume, on_row, measure
        self.results, self.traces = Store(out, schema.RESULT_COLUMNS), Store(trace, schema.TRACE_COLUMNS)
        self.report = Report(notes=self.results.notes + self.traces.notes)
        self.known: dict[int, Outcome] = {}
        """By their `id`, the runs that were made already to settle their version."""

    def settled(self, runs: Sequence[Run]) -> list[Run]:
        """The runs, each with the version under which it is stored."""
        runs, self.known, notes = continuing.settle(runs, self.results, self.traces, self.resume, self.workers)
        self.report.note(notes)
        return runs

    def run(self, runs: Sequence[Run], progress: Progress | None = None) -> Report:
        """Every run. `progress` hears the share that is done."""
        rows = {id(run): row for run, row in zip(runs, self._stored(self.results, runs), strict=True) if row}
        self.report.skipped += len(rows)
        tracing, traced = self.traces.path is not None, self._stored(self.traces, runs)
        pending = [
            run for run, trace in zip(runs, traced, strict=True) if id(run) not in rows or (tracing and not trace)
        ]
        repeated = [(run, self.known[id(run)]) for run in pending if id(run) in self.known]
        fresh = self.workers.map(self.measure, [run for run in pending if id(run) not in self.known], progress, _effort)
        notes = {}
        for run, outcome in chain(repeated, fresh):
            row = to_row(run, outcome)
            if id(run) not in rows:
                self.results.add([row])
                rows[id(run)] = row
                self.on_row(row)
            if tracing:
                self.traces.add(to_trace(row, outcome))
            notes[id(run)] = outcome.note
        self.report.rows += [rows[id(run)] for run in runs]
        self.report.note([notes.get(id(run), "") for run in runs])
        return self.report

    def _stored(self, store: Store, runs: Sequence[Run]) -> list[Row | None]:
        """For each run that may be skipped, the stored row that shows it to be finished."""
        skippable = [run for run in runs if run.is_built_in or self.resume]
        found = zip(skippable, store.runs([run.columns() for run in skippable]), strict=True)
        last = {
            id(run): row
            for run, rows in found
            for row in rows
            if row["status"] and row.get("oracle_calls", 0) is not None
        }
        return [last.get(id(run)) for run in runs]

    def run_best(self, searches: Sequence[search.Search], progress: Progress | None = None) -> Report:
        """Each search, and then its winner. Rows are stored after every few searches, so an interruption loses none."""
        efforts = [_effort(each.first_run) * (len(each.candidates) + 1) for each in searches]  # + 1 for the winner
        total, end = sum(efforts), 0.0
        winners: list[tuple[search.Search, int | None]] = []
        last_winners: dict[int, int] = {}  # by method; the next search tries that candidate first
        for first in range(0, len(searches), self.workers.count):
            after = first + self.workers.count
            group = [
                replace(each, favourite=last_winners.get(id(each.first_run.method), 0))
                for each in searches[first:after]
            ]
            # The group's stretch of the progress bar: searching up to its middle, and then running the winners.
            start, end = end, end + sum(efforts[first:after]) / total
            middle = end - (end - start) / (len(group[0].candidates) + 1)
            chosen = {id(each): self._stored_winner(each) for each in group}
            open_searches = [each for each in group if chosen[id(each)] is None]
            choices = self.workers.map(search.choose, open_searches, part(progress, start, middle))
            chosen |= {id(each): index for each, index in choices}
            for each in group:  # in the order of the plan, whichever search ended first
                index = chosen[id(each)] or 0
                last_winners[id(each.first_run.method)] = index
                self.run(each.candidates[index], part(progress, middle, end))
                winners.append((each, chosen[id(each)]))
        self.report.note(search.notes(winners))
        return self.report

    def _stored_winner(self, each: search.Search) -> int | None:
        """With `resume`, the candidate that has a row already. Its search was finished."""
        if not self.resume:
            return None
        winners = [(index, run) for index, runs in enumerate(each.candidates) for run in runs]
        stored = self._stored(self.results, [run for _, run in winners])
        return next((index for (index, _), row in zip(winners, stored, strict=True) if row), None)


def _effort(run: Run) -> float:
    """A run's steps grow as its chain does."""
    return run.instance.objective.length


def part(progress: Progress | None, start: float, end: float) -> Progress | None:
    """The progress of work that fills one stretch of the whole."""
    return progress and (lambda share: progress(start + share * (end - start)))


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
