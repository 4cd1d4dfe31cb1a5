"""What `compare` may choose for one method on one problem. Every method gets the same batch, schedules and scan."""

import math
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

from plb_cli.analysis.results import Freedom, StepSource
from plb_cli.core import Instance, Params, Run, notation
from plb_cli.core.method import REQUIRED
from plb_cli.core.schedules import OWN_SCHEDULE, STEP_NAMES, GrowingBatch, TakesNoSchedule
from plb_cli.engine import method_entries
from plb_cli.engine.measure import measure
from plb_cli.engine.method_entries import Entry, Grid
from plb_cli.engine.plan import NamedInstance, Options, label_of, plan_entries
from plb_cli.engine.steps import DECADE, place_of, step_at
from plb_cli.errors import Failure, Rejected

SCHEDULES = ("constant", "linear")
GROWING_BATCH = "growing:40"
CONSTANT_BATCH = 32

SHIFTS = 5
"""With exact gradients, the step is scanned on so many grids, each shifted by a fifth of a decade."""

NO_STEP = (
    "no step was tuned, as no open parameter is called step, lr or learning_rate. To search another, list its values."
)
REFUSES_A_STEP = "it fails when it is given {}, so that stays None and no step was tuned."
IGNORES_ITS_STEP = "its {} changes nothing, so no step was tuned."
OWN_BATCH = "it chose its own batch, as it has no open parameter called batch."


class Setting(NamedTuple):
    """One point of a search space."""

    combination: int
    """The place of its other values in `SearchSpace.combinations`."""
    step: float | None
    """None where the step is not tuned."""


@dataclass(frozen=True)
class SearchSpace:
    """A method with all the values that it may have. What the user gave stays, and the rule fills in the rest."""

    places: Sequence[NamedInstance]
    """The problem's instances, from the smallest budget to the largest."""
    entry: Entry
    grid: Grid
    """The values of each parameter, apart from a step that is scanned."""
    step_name: str | None
    code: str
    """The version of its rows."""
    notes: tuple[str, ...] = ()
    has_own_schedule: bool = False

    @property
    def instance(self) -> Instance:
        """That of the smallest budget."""
        return self.places[0].instance

    @cached_property
    def step_source(self) -> StepSource:
        """How its step is chosen."""
        if self.step_name is None:
            return "none"
        if self.step_name not in self.grid:
            return "scanned"
        steps = self.grid[self.step_name]
        are_steps = all(isinstance(step, int | float) and step > 0 for step in steps)
        return "listed" if are_steps and len(set(steps)) > 1 else "fixed"

    @property
    def tunes_step(self) -> bool:
        """Whether it has several steps to choose from."""
        return self.step_source in ("scanned", "listed")

    @property
    def listed_steps(self) -> list[float]:
        """The steps that the user has listed, from the smallest."""
        return sorted(set(self.grid[str(self.step_name)]))

    @cached_property
    def combinations(self) -> list[Params]:
        """Every combination of the values in the grid, apart from a step that is tuned."""
        grid = dict(self.grid)
        if self.step_source == "listed":
            del grid[str(self.step_name)]
        return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]

    @property
    def first_place(self) -> int:
        """The scan starts at the decade below the instance's own step, or at 0.1."""
        step = self.instance.hints().step
        return DECADE * (round(math.log10(step)) - 1 if step > 0 else -1)

    @property
    def first_settings(self) -> list[Setting]:
        """All its settings. Where the step is scanned, that is each combination with the scan's first step."""
        steps: Sequence[float | None] = [None]
        if self.step_source == "listed":
            steps = self.listed_steps
        elif self.step_source == "scanned":
            steps = [step_at(self.first_place)]
        return [Setting(combination, step) for combination in range(len(self.combinations)) for step in steps]

    @property
    def scans(self) -> int:
        """On how many shifted grids the step is scanned."""
        return SHIFTS if self.step_source == "scanned" and self.instance.exact else 1

    @property
    def searched(self) -> list[str]:
        """The parameters that the tuning chooses. One that the user has listed comes as `step:0.1|0.3`."""
        found = [str(self.step_name)] if self.step_source == "scanned" else []
        for name, values in self.grid.items():
            if len(values) > 1 and name in self.entry.grid:
                listed = "|".join(sorted(self._texts(name)))
                found.append(name + ":" + re.sub(r"""[,\s'"]""", "_", listed))
            elif len(values) > 1:
                found.append(name)
        return found

    def neighbour(self, setting: Setting, places: int) -> Setting | None:
        """The same with a step that lies so many places above, or below. Of listed steps, the next one if any."""
        assert setting.step is not None
        if self.step_source == "scanned":
            return setting._replace(step=step_at(place_of(setting.step) + places))
        steps = self.listed_steps
        index = steps.index(setting.step) + (1 if places > 0 else -1)
        return setting._replace(step=steps[index]) if 0 <= index < len(steps) else None

    def values(self, setting: Setting) -> Params:
        """The value of each parameter."""
        step = {} if setting.step is None else {str(self.step_name): setting.step}
        return self.combinations[setting.combination] | step

    def runs(self, place: NamedInstance, setting: Setting, seed: int = 0, seeds: int = 1) -> list[Run]:
        """The runs of one setting, as `plb run` would plan them."""
        entry = replace(self.entry, grid={name: [value] for name, value in self.values(setting).items()})
        planned = plan_entries([place], [entry], Options(seed=seed, seeds=seeds))
        return [run.with_code(self.code) for run in planned]

    def texts(self, setting: Setting) -> dict[str, str]:
        """The text of each value, as the rows have it."""
        (run,) = self.runs(self.places[0], setting)
        given = notation.parse(run.names.params).given
        return {name: given[name] for name in self.values(setting)}

    def first_runs(self) -> list[Run]:
        """For each budget, a run of each of the first settings. Planning them refuses what cannot run."""
        return [self.runs(place, setting)[0] for place in self.places for setting in self.first_settings]

    def ignoring_its_step(self) -> "SearchSpace":
        """The same for a method on which the step has no effect."""
        name = str(self.step_name)
        grid = dict(self.grid)
        if self.entry.method.parameters[name] is REQUIRED:
            grid[name] = [step_at(self.first_place)]
        return replace(self, grid=grid, step_name=None, notes=(*self.notes, IGNORES_ITS_STEP.format(name)))

    def freedom(self, tuning_seeds: int) -> Freedom:
        """What it was allowed, for the lines that state the rule."""
        chosen = [name for name, values in self.grid.items() if len(values) > 1]
        return Freedom(
            step=self.step_source,
            batches=self._texts("batch"),
            schedules=self._texts("schedule"),
            others=tuple(name for name in chosen if name not in ("batch", "schedule", self.step_name)),
            seeds=tuning_seeds,
            scans=self.scans,
        )

    def _texts(self, name: str) -> tuple[str, ...]:
        return tuple(map(method_entries.as_text, self.grid.get(name, ())))


def search_space(places: Sequence[NamedInstance], entry: Entry) -> SearchSpace:
    """A method's space on one problem. A method that cannot start fails here, before any other has run."""
    method = entry.method
    instance = places[0].instance
    open_names = method.parameters.keys() - method.bound_params.keys()
    step_name = next((name for name in STEP_NAMES if name in open_names), None)
    grid: dict[str, Sequence[object]] = {}
    if "batch" in open_names:
        grid["batch"] = [shared_batch(instance)]
    if method.takes_schedule and "schedule" in open_names:
        grid["schedule"] = SCHEDULES
    grid |= entry.grid

    notes = []
    if step_name is None:
        notes.append(NO_STEP)
    if "batch" not in grid and not instance.exact:
        notes.append(OWN_BATCH)
    space = SearchSpace(places, entry, grid, step_name, code=label_of(entry, places[0]), notes=tuple(notes))
    try:
        return _started(space)
    except (Failure, Rejected) as error:
        if without_a_step := _started_without_a_step(space):
            return without_a_step
        if isinstance(error, Rejected):
            raise
        return space  # another step may mend it


def shared_batch(instance: Instance) -> int | str:
    """The batch that every method gets, unless the user gives one."""
    if instance.exact:
        return 1
    return GROWING_BATCH if isinstance(instance.hints().growing_batch, GrowingBatch) else CONSTANT_BATCH


def _started(space: SearchSpace) -> SearchSpace:
    """Start one run, and return the space with what that has shown. A library's optimizer makes a first step."""
    space.first_runs()
    with_last_schedule = space.first_settings[0]._replace(combination=len(space.combinations) - 1)
    (run,) = space.runs(space.places[0], with_last_schedule)
    batch = run.arguments.get("batch", 1)
    first_batch = batch(1) if isinstance(batch, GrowingBatch) else batch
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            outcome = measure(run, cutoff=3 * first_batch if run.method.library else 0, is_trial=True)
    except TakesNoSchedule:
        if "schedule" in space.entry.grid or "schedule" not in space.grid:
            raise
        grid = {name: values for name, values in space.grid.items() if name != "schedule"}
        return _started(replace(space, grid=grid))
    return replace(space, has_own_schedule=OWN_SCHEDULE in outcome.declared)


def _started_without_a_step(space: SearchSpace) -> SearchSpace | None:
    """Some optimizers choose their own step, and refuse to be given one. None unless this is one of them."""
    name = str(space.step_name)
    if space.step_source == "scanned" and space.entry.method.parameters[name] is None:
        with suppress(Failure, Rejected):
            return _started(replace(space, step_name=None, notes=(*space.notes, REFUSES_A_STEP.format(name))))
    return None
