"""The runs of one method of a comparison on the reported seeds, and the file that each belongs in."""

from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from plb_cli.analysis.results import Starts
from plb_cli.core import Run, Vector
from plb_cli.engine.measure import measure_leniently, measure_trial
from plb_cli.engine.plan import NamedInstance
from plb_cli.engine.runner import Finished, Runner, to_row
from plb_cli.engine.search_space import SearchSpace, Setting
from plb_cli.engine.session import Session
from plb_cli.engine.tasks import Task
from plb_cli.engine.tuner import failures_of
from plb_cli.store import layout
from plb_cli.store.schema import Row


@dataclass(frozen=True)
class Runners:
    """One for the runs that the table shows, and one for all others."""

    shown: Runner
    others: Runner

    @classmethod
    def of(cls, session: Session, shown_runs: int) -> "Runners":
        """They store their rows in the session's folder, if it has one."""

        def file(name: str) -> Path | None:
            return session.out / name if session.out else None

        runner = partial(Runner, session.notes, resume=session.resume)
        return cls(
            shown=runner(file(layout.RUNS), file(layout.TRACE), measure=measure_leniently, planned_runs=shown_runs),
            others=runner(file(layout.TUNING), measure=measure_trial),
        )


@dataclass(frozen=True)
class ReportedSeeds:
    """One method, on one problem and for one budget. Errors are never below the level of rounding here."""

    space: SearchSpace
    place: NamedInstance
    seeds: range
    starts: Starts
    runners: Runners
    failures: list[str]
    """It adds the errors of the user's code that these runs meet."""
    candidates: dict[Setting, Vector] = field(default_factory=dict)
    """The errors of each setting that the table might have shown."""

    def errors_of_a_candidate(self, setting: Setting) -> Task[Vector]:
        """Run a setting that the table may show. Its rows wait for `store`, as their file is not known yet."""
        rows = yield list(map(self._row, self._runs(setting), self.as_shown(setting)))
        self.candidates[setting] = self._errors(rows)
        return self.candidates[setting]

    def store(self, shown: Setting) -> Task[list[Finished]]:
        """Store the runs of all candidates. Returns those of the one that the table shows."""
        for setting in self.candidates:
            if setting != shown:
                yield from self._run(self._runs(setting), self.runners.others)
        return (yield from self._run(self.as_shown(shown), self.runners.shown))

    def errors_in_hindsight(self, setting: Setting, seeds: slice) -> Task[Vector]:
        """Run a setting of the second chance on some of the seeds."""
        if setting in self.candidates:
            return self.candidates[setting][seeds]
        finished = yield from self._run(self._runs(setting)[seeds], self.runners.others)
        return self._errors([each.row for each in finished])

    def as_shown(self, setting: Setting) -> list[Run]:
        """With several budgets, the rows say that they are winners, so that they form one curve."""
        runs = self._runs(setting)
        searched = self.space.searched
        if len(self.space.places) > 1 and searched:
            return [run.as_winner(searched) for run in runs]
        return runs

    def _runs(self, setting: Setting) -> list[Run]:
        return self.space.runs(self.place, setting, self.seeds.start, len(self.seeds))

    def _row(self, run: Run, as_shown: Run) -> Task[Row]:
        shown = self.runners.shown
        others = self.runners.others
        if stored := shown.stored(as_shown) or others.stored(run):
            return stored
        outcome = yield from shown.outcome(as_shown)
        shown.keep(as_shown, outcome)
        others.keep(run, outcome)
        return to_row(run, outcome)

    def _run(self, runs: list[Run], runner: Runner) -> Task[list[Finished]]:
        finished = yield from runner.run(runs)
        self.failures.extend(failures_of(finished))
        return finished

    def _errors(self, rows: list[Row]) -> Vector:
        return np.maximum(self.starts.errors_of(rows), self.starts.rounding_level(self.place.instance))
