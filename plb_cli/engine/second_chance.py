"""With noise, a method that loses gets a *second chance*: a search on the reported seeds for a step that does not lose.

The search has hindsight, so it needs no margin: it only ever helps the loser. A *deficit* is the mean, over the seeds,
of the logarithm of an error over the best method's. A step's *rise* is the difference in deficit to the more alike of
its two neighbours. Steps between them are tried only if the deficit is within twice the rise.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from plb_cli.analysis.verdicts import Judgement, TTest, Verdict, Why
from plb_cli.core import Vector, notation
from plb_cli.engine.search_space import SearchSpace, Setting
from plb_cli.engine.smaller_step import Reported
from plb_cli.engine.steps import DECADE, QUARTER
from plb_cli.engine.tasks import Task
from plb_cli.engine.tuning import Tuning

FIRST_SEEDS = 3
"""Every step gets so many of the reported seeds. It gets the others only if it is ahead of the method's own there."""

DISTANCES = (QUARTER, 2, 1)
"""In places: a quarter of a decade, then two twentieths, and then one."""

WIDE_GAP = math.log(3)
"""A deficit that exceeds this, and twice the rise in the tuning runs, needs no second chance."""

MOST_MOVES = 4 * DECADE // QUARTER

ErrorsOf = Callable[[Setting, slice], Task[Vector]]
"""Runs a setting on some of the reported seeds."""


def second_chance(lost: Judgement, test: TTest, tuning: Tuning, own: Reported, errors_of: ErrorsOf) -> Task[Judgement]:
    """The final judgement on a method that has lost the t-test at its own step."""
    space = tuning.space
    tuning_rise = _rise(tuning.errors, tuning.winner, _neighbours(space, tuning.winner, QUARTER))
    if test.deficit(own.errors).mean > WIDE_GAP + 2 * tuning_rise:
        return replace(lost, why="gap")

    search = _Search(test, space, own, errors_of)
    others = [tuning.best_of(each) for each in range(len(space.combinations)) if each != own.setting.combination]
    verdict: Verdict = "worse"
    why: Why = "hindsight"
    for start in (own.setting, *others):
        has_lost = yield from search.has_lost_from(start)
        if search.tying:
            verdict, why = "tie", "hindsight"
            break
        if not has_lost:
            verdict, why = "tie", "undecided"
    found = search.tying or search.least()
    return replace(
        lost,
        verdict=verdict,
        why=why,
        hindsight=math.exp(search.deficit(found)),
        hindsight_settings=notation.params_text(space.texts(found)),
    )


class _Search:
    """The steps that one method has tried on the reported seeds."""

    def __init__(self, test: TTest, space: SearchSpace, own: Reported, errors_of: ErrorsOf) -> None:
        self.test = test
        self.space = space
        self.own = own
        self.errors_of = errors_of
        self.errors: dict[Setting, Vector] = {own.setting: own.errors}
        self.tying: Setting | None = None
        """The first setting that was better than the method's own, and did not lose."""

    def has_lost_from(self, start: Setting) -> Task[bool]:
        """Search around one schedule's best step. Returns whether that has shown the schedule to lose."""
        setting = start
        for distance in DISTANCES:
            setting = yield from self._descend(setting, distance)
            if self.tying:
                return False
            if self.space.step_source == "listed" or self.deficit(setting) == math.inf:
                return True  # there is no step between listed ones, and none is sought among steps that blow up
            rise = _rise(self.errors, setting, _neighbours(self.space, setting, distance))
            if self.deficit(setting) > 2 * rise:
                return True
        return False

    def deficit(self, setting: Setting) -> float:
        """A step that has had only the first seeds is measured against the method's own step there."""
        return self.test.deficit(self.own.errors).mean + _log_ratio(self.errors[setting], self.own.errors)

    def least(self) -> Setting:
        """The setting with the least deficit."""
        return min(self.errors, key=self.deficit)

    def _descend(self, setting: Setting, distance: int) -> Task[Setting]:
        """Try both neighbours, and move while one is better."""
        for _ in range(MOST_MOVES):
            around = [setting, *_neighbours(self.space, setting, distance)]
            yield [self._try(each) for each in around if each not in self.errors]
            self.tying = min(filter(self._ties, around), key=self.deficit, default=None)
            best = min(around, key=self.deficit)
            if self.tying or best == setting:
                break
            setting = best
        return setting

    def _try(self, setting: Setting) -> Task[None]:
        errors = yield from self.errors_of(setting, slice(FIRST_SEEDS))
        if _log_ratio(errors, self.own.errors) < 0:
            others = yield from self.errors_of(setting, slice(FIRST_SEEDS, None))
            errors = np.concatenate([errors, others])
        self.errors[setting] = errors

    def _ties(self, setting: Setting) -> bool:
        errors = self.errors[setting]
        is_better = _log_ratio(errors, self.own.errors) < 0  # or it would pass the t-test by its spread alone
        return is_better and not self.test.deficit(errors).loses


def _neighbours(space: SearchSpace, setting: Setting, distance: int) -> list[Setting]:
    both = (space.neighbour(setting, -distance), space.neighbour(setting, distance))
    return [each for each in both if each]


def _rise(errors: Mapping[Setting, Sequence[float] | Vector], setting: Setting, neighbours: list[Setting]) -> float:
    """Infinite if no neighbour has been tried."""
    rises = [abs(_log_ratio(errors[each], errors[setting])) for each in neighbours if each in errors]
    return min(rises, default=math.inf)


def _log_ratio(errors: Sequence[float] | Vector, others: Sequence[float] | Vector) -> float:
    """The mean logarithm of some errors over others, on the seeds that both have had."""
    count = min(len(errors), len(others))
    with np.errstate(invalid="ignore"):  # both may have diverged
        return float(np.mean(np.log(errors[:count]) - np.log(others[:count])))
