"""One method on one problem of a comparison. Every method gets the same batch, the same schedules and the same scan."""

import math
import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any, NamedTuple

from plb_cli.analysis.results import NEAR, Freedom, Luck, StepSource, rounding_level, step_range
from plb_cli.core import Instance, Params, Run
from plb_cli.core.method import REQUIRED
from plb_cli.core.schedules import OWN_SCHEDULE, STEP_NAMES, GrowingBatch, TakesNoSchedule
from plb_cli.engine import roster, scan
from plb_cli.engine.measure import initial_error, measure
from plb_cli.engine.plan import NamedInstance, Options, label_of, plan_entries
from plb_cli.engine.profile import Profile, factor_between, is_within_noise
from plb_cli.engine.roster import Entry
from plb_cli.engine.steps import DECADE, QUARTER, place_of, step_at
from plb_cli.engine.tasks import Job, Task
from plb_cli.engine.tuner import Tuner
from plb_cli.errors import Failure, Rejected

SCHEDULES = ("constant", "linear")
GROWING_BATCH = "growing:40"
CONSTANT_BATCH = 32

SHIFTS = 5
"""Where nothing is random, the step is scanned on so many grids, each shifted by a fifth of a decade."""

NO_STEP = (
    "no step was tuned, as no open parameter is called step, lr or learning_rate. To search another, list its values."
)
REFUSES_A_STEP = "it fails when it is given {}, so that stays None and no step was tuned."
IGNORES_ITS_STEP = "its {} changes nothing, so no step was tuned."
OWN_BATCH = "the batch is the method's own, as it has no open parameter called batch, so the terms are not equal."
ALL_DIVERGED = (
    "every setting that was tried diverged or failed. Check the sign of the update, and the other parameters."
)
OPEN_RANGE = (
    "the error is still within twice its least at the end of the scan, so the step range is at least that shown."
)

UNTUNED = 1.0
"""Stands for the step in the profile of a method whose step is not tuned."""


def shared_batch(instance: Instance) -> int | str:
    """The batch that every method gets, unless the user gives one."""
    if instance.exact:
        return 1
    return GROWING_BATCH if isinstance(instance.hints().growing_batch, GrowingBatch) else CONSTANT_BATCH


class Scanned(NamedTuple):
    """One setting of the parameters other than the step, on one grid of steps."""

    setting: Params
    shift: int
    profile: Profile

    @property
    def error(self) -> float:
        """The mean at its best step."""
        return self.profile.mean(self.profile.best)

    @property
    def errors(self) -> list[float]:
        """The same, seed by seed."""
        return self.profile.errors[self.profile.best]

    def differs_in_schedule_at_most(self, other: "Scanned") -> bool:
        """Whether the two have the same values otherwise."""
        return all(value is other.setting[name] for name, value in self.setting.items() if name != "schedule")


@dataclass(frozen=True)
class Tuned:
    """What the tuning for one budget has found."""

    winner: Params
    seeds: int = 0
    luck: Luck | None = None
    by_step: dict[float, float] = field(default_factory=dict)
    step_range: float = math.nan
    trials: int = 1
    notes: Sequence[str] = ()


class Entrant:
    """A method with all the values that it may have. What the user gave stays, and the rule fills in the rest."""

    def __init__(self, places: Sequence[NamedInstance], entry: Entry) -> None:
        """`places` are the problem's instances, from the smallest budget to the largest."""
        method = entry.method
        self.places = places
        self.entry = entry
        self.code = label_of(entry, places[0])
        """The version of its rows. It starts as their label."""
        self.notes: list[str] = []
        self.has_own_schedule = False
        self.has_started = False
        self.roundings = {place.instance.budget: rounding_level(place.instance) for place in places}

        open_names = method.parameters.keys() - method.bound_params.keys()
        self.step_name = next((name for name in STEP_NAMES if name in open_names), None)
        self.grid: dict[str, list[Any]] = {}
        if "batch" in open_names:
            self.grid["batch"] = [shared_batch(self.instance)]
        if method.takes_schedule and "schedule" in open_names:
            self.grid["schedule"] = list(SCHEDULES)
        self.grid |= {name: list(values) for name, values in entry.grid.items()}

        if self.step_name is None:
            self.notes.append(NO_STEP)
        if "batch" not in self.grid and not self.instance.exact:
            self.notes.append(OWN_BATCH)
        self._try_to_start()

    @property
    def instance(self) -> Instance:
        """That of the smallest budget."""
        return self.places[0].instance

    @property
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
        """Whether its profiles have real steps."""
        return self.step_source in ("scanned", "listed")

    @property
    def settings(self) -> list[Params]:
        """Every combination of the values in the grid, apart from a step that is tuned."""
        grid = {name: values for name, values in self.grid.items() if not (self.tunes_step and name == self.step_name)}
        return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]

    @property
    def searched(self) -> list[str]:
        """The parameters that the tuning chooses."""
        names = [name for name, values in self.grid.items() if len(values) > 1]
        return [*names, str(self.step_name)] if self.step_source == "scanned" else names

    @property
    def first_place(self) -> int:
        """The scan starts at the decade below the instance's own step, or at 0.1."""
        step = self.instance.hints().step
        return DECADE * (round(math.log10(step)) - 1 if step > 0 else -1)

    def runs(self, place: NamedInstance, setting: Params, seed: int = 0, seeds: int | None = 1) -> list[Run]:
        """The runs of one setting, as `plb run` would plan them."""
        entry = replace(self.entry, grid={name: [value] for name, value in setting.items()})
        planned = plan_entries([place], [entry], Options(seed=seed, seeds=seeds))
        return [run.with_code(self.code) for run in planned]

    def first_runs(self) -> list[Run]:
        """For each budget, a run of each setting. Planning them refuses what cannot run."""
        steps = self.grid[str(self.step_name)] if self.step_source == "listed" else [step_at(self.first_place)]
        settings = [self._with_step(setting, step) for setting in self.settings for step in steps]
        return [self.runs(place, setting)[0] for place in self.places for setting in settings]

    def _with_step(self, setting: Params, step: float) -> Params:
        return setting | {str(self.step_name): step} if self.tunes_step else setting

    def _try_to_start(self) -> None:
        """A method that cannot start fails now, before any other has run. A library's optimizer makes a first step."""
        run = self.first_runs()[len(self.settings) - 1]
        batch = run.arguments.get("batch", 1)
        first_batch = batch(1) if isinstance(batch, GrowingBatch) else batch
        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                outcome = measure(run, cutoff=3 * first_batch if run.method.library else 0, is_trial=True)
        except TakesNoSchedule:
            if "schedule" in self.entry.grid or "schedule" not in self.grid:
                raise
            del self.grid["schedule"]
            self._try_to_start()
        except (Failure, Rejected) as error:
            if self._starts_without_a_step():
                return
            if isinstance(error, Rejected):
                raise
        else:
            self.has_started = True
            self.has_own_schedule = OWN_SCHEDULE in outcome.declared

    def _starts_without_a_step(self) -> bool:
        """Some optimizers choose their own step, and refuse to be given one. If this is one, it stays untuned."""
        name = self.step_name
        if self.step_source != "scanned" or self.entry.method.parameters[str(name)] is not None:
            return False
        self.step_name = None
        with suppress(Rejected):
            self._try_to_start()
        if self.has_started:
            self.notes.append(REFUSES_A_STEP.format(name))
        else:
            self.step_name = name
        return self.has_started

    def freedom(self, tuned: Tuned) -> Freedom:
        """What it was allowed, for the lines that state the rule."""
        chosen = self.searched
        return Freedom(
            step=self.step_source,
            batches=self._texts("batch"),
            schedules=self._texts("schedule"),
            others=tuple(name for name in chosen if name not in ("batch", "schedule", self.step_name)),
            seeds=tuned.seeds,
            scans=self._shifts,
        )

    def _texts(self, name: str) -> tuple[str, ...]:
        return tuple(map(roster.as_text, self.grid.get(name, ())))

    @property
    def _shifts(self) -> int:
        return SHIFTS if self.step_source == "scanned" and not self.instance.objective.random else 1

    def tune(self, place: NamedInstance, tuner: Tuner, last: Tuned | None) -> Task[Tuned]:
        """Try every setting for one budget. A scan starts from the winner for the last budget, if there is one."""
        if not self.tunes_step and len(self.settings) == 1:
            return Tuned(self.settings[0])
        seeds = tuner.seeds_for(place.instance)
        start_error = place.instance.initial_error
        if place.instance.objective.draws_start:
            (start_error,) = yield [Job(partial(initial_error, place.instance, seeds[0]))]
        scans = []
        for setting, shift in product(self.settings, range(self._shifts)):
            profile = Profile(partial(self._errors, place, tuner, setting), len(seeds), start_error)
            scans.append(Scanned(setting, shift, profile))

        if self.step_source == "scanned":
            lead = _groups(scans, shift=0)[0][0]
            if last is None and (yield from scan.changes_nothing(lead, self.first_place)):
                self._leave_step_untuned()
                return (yield from self.tune(place, tuner, last))
            start = yield from self._start(lead, last)
            shifts = range(self._shifts)
            yield [scan.scan(_groups(scans, shift), start + shift * DECADE // SHIFTS) for shift in shifts]
        else:
            steps = self.grid[str(self.step_name)] if self.tunes_step else [UNTUNED]
            yield [_try_all(each.profile, steps) for each in scans]
        return self._summary(scans, len(seeds))

    def _leave_step_untuned(self) -> None:
        name = str(self.step_name)
        self.notes.append(IGNORES_ITS_STEP.format(name))
        if self.entry.method.parameters[name] is REQUIRED:
            self.grid[name] = [step_at(self.first_place)]
        self.step_name = None

    def _start(self, first: Profile, last: Tuned | None) -> Task[int]:
        """The place from which all the scans start. It lies on the grid that is not shifted."""
        if last is None or ALL_DIVERGED in last.notes:
            return (yield from scan.explore(first, self.first_place))
        place = place_of(last.winner[str(self.step_name)])
        return QUARTER * round(place / QUARTER)

    def _errors(
        self, place: NamedInstance, tuner: Tuner, setting: Params, trials: list[tuple[float, int]]
    ) -> Task[list[float]]:
        """Below the level of rounding, all errors count as equal."""
        runs = [tuner.trials(self.runs(place, self._with_step(setting, step))[0])[seed] for step, seed in trials]
        errors = yield from tuner.errors(runs)
        return [max(error, self.roundings[place.instance.budget]) for error in errors]

    def _summary(self, scans: list[Scanned], seeds: int) -> Tuned:
        best = _winning(scans, self.instance.family.has_rare_large_samples)
        tuned = Tuned(
            winner=self._with_step(best.setting, best.profile.winner),
            seeds=seeds,
            trials=sum(len(each.profile.errors) for each in scans),
            notes=[ALL_DIVERGED] if best.error == math.inf else [],
        )
        if not self.tunes_step:
            return tuned
        tuned = replace(tuned, by_step=_by_step(scans, best.setting))
        if best.error == math.inf:
            return tuned
        if self.step_source == "scanned":
            tuned = self._with_step_range(tuned, scans, best)
        if self._shifts > 1:
            by_shift = [_least_error(scans, shift) for shift in range(SHIFTS)]
            return replace(tuned, luck=Luck(bad=max(by_shift) / min(by_shift), good=1.0))
        luck = _luck(scans, best)
        return replace(tuned, luck=Luck(bad=luck, good=luck))

    def _with_step_range(self, tuned: Tuned, scans: list[Scanned], winning: Scanned) -> Tuned:
        """The widest range that any one schedule has, with the winner's other values."""
        alike = [each for each in scans if each.differs_in_schedule_at_most(winning)]
        least = min(each.error for each in alike)
        by_schedule = [_by_step(alike, each.setting) for each in alike if each.shift == 0]
        widest = max(by_schedule, key=lambda by_step: step_range(by_step, least))
        is_open = min(widest[min(widest)], widest[max(widest)]) <= NEAR * least
        return replace(tuned, step_range=step_range(widest, least), notes=[OPEN_RANGE] if is_open else [])


def _winning(scans: Sequence[Scanned], has_rare_large_samples: bool) -> Scanned:
    """The one with the least error. Where a constant step is a risk, a schedule that decays and is as good wins.

    It is a risk beside a cliff, and where a large sample near the end can throw the last point far off. Three seeds
    seldom show either.
    """
    best = min(scans, key=lambda each: each.error)
    if best.setting.get("schedule") != "constant" or len(best.errors) == 1:
        return best
    if not (has_rare_large_samples or best.profile.is_beside_a_cliff):
        return best
    as_good = [each for each in _other_schedules(scans, best) if best.profile.is_as_good(each.errors)]
    return min(as_good, key=lambda each: each.error, default=best)


def _other_schedules(scans: Sequence[Scanned], best: Scanned) -> list[Scanned]:
    """Those that differ from the best in their schedule alone, and have had the same seeds."""
    others = [each for each in scans if each is not best and each.differs_in_schedule_at_most(best)]
    return [each for each in others if len(each.errors) == len(best.errors)]


def _luck(scans: Sequence[Scanned], winning: Scanned) -> float:
    """The luck of its step, raised to the factor to any schedule that the tuning seeds cannot tell from its own."""
    profile = winning.profile
    close = [each for each in _other_schedules(scans, winning) if is_within_noise(each.errors, winning.errors)]
    factors = [factor_between(each.errors, profile.errors[profile.winner]) for each in close]
    return max([profile.luck, *factors])


def _groups(scans: Sequence[Scanned], shift: int) -> list[list[Profile]]:
    """The profiles on one grid, grouped by all but their schedule. The last schedule leads, as by default it decays."""
    groups: list[list[Scanned]] = []
    on_this_grid = [each for each in scans if each.shift == shift]
    for scanned in on_this_grid:
        group = next((group for group in groups if scanned.differs_in_schedule_at_most(group[0])), None)
        if group is None:
            groups.append([scanned])
        else:
            group.insert(0, scanned)
    return [[each.profile for each in group] for group in groups]


def _least_error(scans: Sequence[Scanned], shift: int) -> float:
    return min(each.error for each in scans if each.shift == shift)


def _try_all(profile: Profile, steps: Sequence[float]) -> Task[None]:
    yield from profile.try_steps(dict.fromkeys(steps))
    yield from profile.confirm_hopeful()


def _by_step(scans: Sequence[Scanned], setting: Params) -> dict[float, float]:
    """The mean error of one setting at each step, on all the grids."""
    profiles = [each.profile for each in scans if each.setting is setting]
    means = {step: profile.mean(step) for profile in profiles for step in profile.errors}
    return dict(sorted(means.items()))
