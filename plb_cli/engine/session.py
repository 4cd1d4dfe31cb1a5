"""How one command is carried out: where it stores its rows, who does the work, and who hears of it."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from pathlib import Path

from plb_cli.core import Instance, Method
from plb_cli.engine.notes import Notes
from plb_cli.engine.runner import Runner
from plb_cli.engine.tasks import Watcher
from plb_cli.engine.workers import Workers
from plb_cli.store.schema import Row


@dataclass(frozen=True)
class Session:
    """None of this changes a result."""

    out: Path | None = None
    """The file of results, or the folder of a comparison."""
    trace: Path | None = None
    resume: bool = False
    jobs: int = 1
    executor: Executor | None = None
    on_row: Callable[[Row], None] = lambda row: None
    """Hears of each new row."""
    watcher: Watcher = field(default_factory=Watcher)
    notes: Notes = field(default_factory=Notes)
    superseded: set[str] = field(default_factory=set)
    """The stored versions of the user's code that a repeat has shown to be earlier ones."""

    @property
    def files(self) -> list[Path]:
        """Those that `runner` adds to."""
        return [path for path in (self.out, self.trace) if path]

    def workers(self, shared: Sequence[Instance | Method], has_short_jobs: bool = False) -> Workers:
        """Those who make this command's runs, of these instances and methods."""
        return Workers(self.jobs, self.executor, shared, has_short_jobs)

    def runner(self, planned_runs: int) -> Runner:
        """The runner that stores this command's runs."""
        return Runner(self.notes, self.out, self.trace, self.resume, self.on_row, planned_runs=planned_runs)
