"""Tune one method of a comparison for one budget: try the settings of its search space, and find the winner."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, partial
from statistics import fmean

from plb_cli.analysis.results import NEAR, Starts, step_range
from plb_cli.core import Run
from plb_cli.engine import scan
from plb_cli.engine.measure import measure
from plb_cli.engine.plan import NamedInstance
from plb_cli.engine.profile import Profile
from plb_cli.engine.search_space import SearchSpace, Setting
from plb_cli.engine.steps import DECADE, QUARTER, place_of
from plb_cli.engine.tasks import Job, Task
from plb_cli.engine.tuner import Tuner
from plb_cli.engine.winner import winner

ALL_DIVERGED = (
    "every setting that was tried diverged or failed. Check the sign of the update, and the other parameters."
)
OPEN_RANGE = (
    "the error is still within twice its least at the end of the scan, so the step range is at least that shown."
)

Errors = dict[Setting, list[float]]
"""For each setting that was tried, its errors on the tuning seeds that it has had."""


@dataclass(frozen=True)
class Tuning:
    """What the tuning for one budget has found."""

    space: SearchSpace
    winner: Setting
    errors: Errors
    """Empty if there was nothing to choose."""
    initial_error: float = math.nan
    """That of the first tuning seed."""
    scan_factor: float = math.nan
    """The greatest over the least of the errors that the five shifted scans ended with, if there were five."""

    def mean(self, setting: Setting) -> float:
        """The mean error of a setting that was tried."""
        return fmean(self.errors[setting])

    @property
    def seeds(self) -> int:
        """The most tuning seeds that a setting has had."""
        return max(map(len, self.errors.values()), default=0)

    @property
    def has_diverged(self) -> bool:
        """Whether even the winner has."""
        return bool(self.errors) and self.mean(self.winner) == math.inf

    def by_step(self, combination: int) -> dict[float, float]:
        """The mean error of one combination at each step, from the smallest."""
        means = {}
        for setting in self.errors:
            if setting.combination == combination and setting.step is not None:
                means[setting.step] = self.mean(setting)
        return dict(sorted(means.items()))

    def best_of(self, combination: int) -> Setting:
        """Its step with the least mean, among those that have had the most seeds."""
        own = [setting for setting in self.errors if setting.combination == combination]
        return min(own, key=lambda setting: (-len(self.errors[setting]), self.mean(setting), setting.step))

    def step_range(self) -> tuple[float, bool]:
        """The widest range that one schedule has with the winner's other values, and whether the scan ended within it.

        It is NaN unless the error has been halved, since a step that does nothing would then lie within it.
        """
        if self.space.step_source != "scanned":
            return math.nan, False
        group = next(each for each in _by_all_but_schedule(self.space) if self.winner.combination in each)
        least = min(self.mean(self.best_of(combination)) for combination in group)
        if not NEAR * least < self.initial_error:
            return math.nan, False
        widest = max(map(self.by_step, group), key=lambda by_step: step_range(by_step, least))
        error_at_the_ends = min(widest[min(widest)], widest[max(widest)])
        return step_range(widest, least), error_at_the_ends <= NEAR * least

    @property
    def notes(self) -> list[str]:
        """What a reader must be told."""
        _, is_open = self.step_range()
        found = list(self.space.notes)
        if self.has_diverged:
            found.append(ALL_DIVERGED)
        if is_open:
            found.append(OPEN_RANGE)
        return found


class _Trials:
    """The runs of one tuning."""

    def __init__(self, space: SearchSpace, place: NamedInstance, tuner: Tuner, start: Starts) -> None:
        self.space = space
        self.tuner = tuner
        self.start = start
        self.rounding = start.rounding_level(place.instance)
        self.seeds = len(tuner.seeds_for(place.instance))
        self.candidate = cache(lambda setting: space.runs(place, setting)[0])

    def errors(self, pairs: list[tuple[Setting, int]]) -> Task[list[float]]:
        """From pairs of a setting and a tuning seed's number to final errors."""
        runs = [self.tuner.trials(self.candidate(setting))[seed] for setting, seed in pairs]
        return self.tuner.errors(runs, self.rounding)

    def of_all(self, settings: list[Setting]) -> Task[Errors]:
        """Give each setting all the tuning seeds."""
        errors = yield [self.errors([(setting, seed) for seed in range(self.seeds)]) for setting in settings]
        return dict(zip(settings, errors, strict=True))

    def profile(self, combination: int) -> Profile:
        """One that has no step yet."""

        def errors(pairs: list[tuple[float, int]]) -> Task[list[float]]:
            return self.errors([(Setting(combination, step), seed) for step, seed in pairs])

        return Profile(errors, self.seeds, self.start.errors[0])

    def winner(self, errors: Errors) -> Setting:
        """Among some settings that have been tried."""
        settings = list(errors)
        return settings[winner(list(map(self.candidate, settings)), list(errors.values()))]


def tune(space: SearchSpace, place: NamedInstance, tuner: Tuner, last: Tuning | None) -> Task[Tuning]:
    """`last` is the tuning for the budget before, if there is one. A scan starts from its winner."""
    settings = space.first_settings
    if not space.tunes_step and len(settings) == 1:
        return Tuning(space, settings[0], errors={})
    start = yield from tuner.start(place.instance)
    trials = _Trials(space, place, tuner, start)
    if space.step_source == "scanned":
        scans = yield from _scans(trials, last)
        if not scans:
            return (yield from tune(space.ignoring_its_step(), place, tuner, last))
    else:
        scans = [(yield from trials.of_all(settings))]

    errors = {setting: own for each in scans for setting, own in each.items()}
    if space.tunes_step:
        yield from _raise_if_all_have_failed(list(map(trials.candidate, errors)), tuner)
    ends = [fmean(each[trials.winner(each)]) for each in scans]
    scan_factor = max(ends) / min(ends) if len(ends) > 1 else math.nan
    return Tuning(space, trials.winner(errors), errors, start.errors[0], scan_factor)


def _scans(trials: _Trials, last: Tuning | None) -> Task[list[Errors]]:
    """What the scan has found on each shifted grid. There is none if the step turns out to change nothing."""
    space = trials.space
    groups = _by_all_but_schedule(space)
    grids = []
    for _ in range(space.scans):
        grids.append([trials.profile(combination) for combination in range(len(space.combinations))])

    lead = grids[0][groups[0][0]]
    if last is None and (yield from scan.changes_nothing(lead, space.first_place)):
        return []
    if last is None or last.has_diverged or last.winner.step is None:
        start = yield from scan.explore(lead, space.first_place)
    else:
        start = QUARTER * round(place_of(last.winner.step) / QUARTER)

    tasks = []
    for shift, profiles in enumerate(grids):
        grouped = [[profiles[combination] for combination in group] for group in groups]
        tasks.append(scan.scan(grouped, start + shift * DECADE // space.scans))
    yield tasks
    return list(map(_errors_in, grids))


def _errors_in(profiles: list[Profile]) -> Errors:
    """`profiles` has one for each combination."""
    errors: Errors = {}
    for combination, profile in enumerate(profiles):
        errors |= {Setting(combination, step): own for step, own in profile.errors.items()}
    return errors


def _by_all_but_schedule(space: SearchSpace) -> list[list[int]]:
    """The combinations that differ only in their schedule. The last schedule comes first, as by default it decays."""
    groups = defaultdict(list)
    for number, combination in enumerate(space.combinations):
        others = tuple(id(value) for name, value in combination.items() if name != "schedule")
        groups[others].append(number)
    return [group[::-1] for group in groups.values()]


def _raise_if_all_have_failed(candidates: list[Run], tuner: Tuner) -> Task[None]:
    """An error that comes at every step is no sign of a bad step. One such run is made again, to raise it."""
    failed = {run.names.params for run in tuner.failed}
    if all(candidate.names.params in failed for candidate in candidates):
        run = tuner.failed[0]
        yield [Job(partial(measure, run), run.title)]
