"""Tuning one method of a comparison. Every method gets the same batch, the same schedules and the same scan."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product

from plb_cli.core import Instance, Params, Run
from plb_cli.core.schedules import GrowingBatch, TakesNoSchedule
from plb_cli.engine import scan
from plb_cli.engine.measure import measure_leniently
from plb_cli.engine.plan import NamedInstance, Options, plan_entries
from plb_cli.engine.roster import Entry
from plb_cli.engine.tasks import Task
from plb_cli.engine.tuner import Tuner

STEP_NAMES = ("step", "lr", "learning_rate")
SCHEDULES = ("constant", "linear")
GROWING_BATCH, CONSTANT_BATCH = "growing:40", 32


def shared_batch(instance: Instance) -> int | str:
    """The batch that every method gets, unless the user gives one."""
    if instance.exact:
        return 1
    return GROWING_BATCH if isinstance(instance.hints().growing_batch, GrowingBatch) else CONSTANT_BATCH


@dataclass
class Entrant:
    """A method in a comparison, with all the values that it may have. `tune` fills in what was found."""

    place: NamedInstance
    entry: Entry
    grid: dict[str, list[object]]
    step_name: str | None
    """Its parameter that is a step, if it has one."""
    tried: list[tuple[Params, float]] = field(default_factory=list)
    """Each setting with its mean error on the tuning seeds."""
    step_range: float = math.nan
    code: str | None = None
    """The version of its rows, once that is settled."""
    first_run: Run = field(init=False)

    @classmethod
    def of(cls, place: NamedInstance, entry: Entry) -> "Entrant":
        """What the user gave stays as it is, and the rule fills in the batch and the schedules."""
        instance = place.instance
        method = entry.method
        given = entry.grid
        open_names = method.parameters.keys() - method.bound_params.keys()
        rule: dict[str, list[object]] = {"batch": [shared_batch(instance)]} if "batch" in open_names else {}
        if method.takes_schedule and "schedule" in open_names:
            rule["schedule"] = list(SCHEDULES)
        grid = rule | {name: list(values) for name, values in given.items()}
        entrant = cls(place, entry, grid, next((name for name in STEP_NAMES if name in open_names), None))
        first_step = {str(entrant.step_name): scan.step_at(entrant.first_place)} if entrant.is_scanned else {}
        runs = [entrant.runs(setting | first_step, seeds=1)[0] for setting in entrant.settings]  # it may be refused
        entrant.first_run = runs[0]
        try:
            measure_leniently(runs[-1], cutoff=0)  # so a method that cannot start fails now, before any other has run
        except TakesNoSchedule:
            if "schedule" in given:
                raise
            del grid["schedule"]
        return entrant

    @property
    def instance(self) -> Instance:
        """What it runs on."""
        return self.place.instance

    @property
    def is_scanned(self) -> bool:
        """Whether it has a step that the user has left open."""
        return self.step_name is not None and self.step_name not in self.grid

    @property
    def settings(self) -> list[Params]:
        """Every combination of the values in the grid."""
        return [dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values())]

    @property
    def first_place(self) -> int:
        """The scan starts at the decade below the instance's own step, or at 0.1."""
        step = self.instance.hints().step
        return scan.DECADE * (round(math.log10(step)) - 1 if step > 0 else -1)

    @property
    def winner(self) -> Params:
        """The setting with the least error. A tie goes to the first."""
        return min(self.tried, key=lambda trial: trial[1])[0] if self.tried else self.settings[0]

    @property
    def by_step(self) -> dict[float, float]:
        """The error at each step that was tried with the winner's other values."""
        others = {name: value for name, value in self.winner.items() if name != self.step_name}
        alike = [trial for trial in self.tried if all(trial[0][name] is value for name, value in others.items())]
        steps = [(setting.get(self.step_name or ""), error) for setting, error in alike]
        return dict(sorted((step, error) for step, error in steps if isinstance(step, int | float) and step > 0))

    def runs(self, setting: Params, seed: int = 0, seeds: int | None = None) -> list[Run]:
        """The runs of one setting, as `plb run` would plan them."""
        entry = replace(self.entry, grid={name: [value] for name, value in setting.items()})
        runs = plan_entries([self.place], [entry], Options(seed=seed, seeds=seeds))
        return runs if self.code is None else [run.with_code(self.code) for run in runs]

    def tune(self, tuner: Tuner) -> Task[None]:
        """Try every setting, each with a scan of its own if the step is open. A scan starts where the last ended."""
        settings = self.settings
        if not self.is_scanned:
            if len(settings) > 1:
                yield from self._errors(tuner, settings)
            return
        start = self.first_place
        scans = []
        for setting in settings:
            errors = yield from scan.scan(partial(self._at, tuner, setting), start, self.instance.initial_error)
            scans.append(errors)
            if min(errors.values()) < math.inf:
                start = scan.DECADE * round(scan.least(errors) / scan.DECADE)
        self.step_range = scan.step_range(min(scans, key=lambda errors: min(errors.values())))

    def _at(self, tuner: Tuner, setting: Params, places: list[int]) -> Task[list[float]]:
        return self._errors(tuner, [setting | {str(self.step_name): scan.step_at(place)} for place in places])

    def _errors(self, tuner: Tuner, settings: list[Params]) -> Task[list[float]]:
        errors = yield from tuner.errors([self.runs(setting, seeds=1)[0] for setting in settings])
        self.tried += zip(settings, errors, strict=True)
        return errors
