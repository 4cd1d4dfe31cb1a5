"""How `compare` tunes a step: scan by decades, refine to a quarter of a decade, and take the middle of a plateau.

A step is named by its *place* k, a whole number: it is 10^(k/20) to three digits, so that it can be typed again.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, stdev

from plb_cli.analysis.line import half_width
from plb_cli.analysis.results import NEAR
from plb_cli.engine.tasks import Task

DECADE = 20
"""The places in one decade."""

QUARTER = DECADE // 4

REACH = 15 * DECADE
"""How far from its start a scan may go."""

LOST_PROGRESS = 0.1
"""A loss need not fall towards 0. So a step is also hopeless if it makes so much less progress than the best."""

AS_GOOD = 1.1
"""Away from a cliff, a step or a schedule can win only if its mean is at most this multiple of the least."""

Measure = Callable[[list[tuple[float, int]]], Task[list[float]]]
"""From pairs of a step and a tuning seed's number to final errors. They are infinite where a run diverged."""


def step_at(place: int) -> float:
    """The step of a place."""
    return float(f"{10 ** (place / DECADE):.3g}")


def place_of(step: float) -> int:
    """The nearest place."""
    return round(DECADE * math.log10(step))


def is_within_noise(errors: Sequence[float], least: Sequence[float]) -> bool:
    """Whether the tuning seeds cannot tell some errors from those with the least mean, by a paired t-test at 5%."""
    if not fmean(errors) <= NEAR * fmean(least) < math.inf:
        return False
    differences = [own - other for own, other in zip(errors, least, strict=True)]
    count = len(differences)
    margin = half_width(stdev(differences) / math.sqrt(count), count - 1) if count > 1 else 0
    return fmean(differences) <= margin


class Profile:
    """The errors that one setting of a method has shown at each step.

    Every step gets the first tuning seed. It is *confirmed* on the others only if it was not hopeless there.
    """

    def __init__(self, measure: Measure, seeds: int, initial_error: float) -> None:
        self.measure = measure
        self.seeds = seeds
        self.initial_error = initial_error
        """That of the first tuning seed."""
        self.errors: dict[float, list[float]] = {}
        """At each step, the errors on the seeds that it has had."""

    def mean(self, step: float) -> float:
        """The mean error at a step that has been tried."""
        return fmean(self.errors[step])

    def is_confirmed(self, step: float) -> bool:
        """Whether a step has had all the tuning seeds."""
        return len(self.errors.get(step, ())) == self.seeds

    @property
    def best(self) -> float:
        """The step with the least mean, among the confirmed ones if there are any. A tie goes to the smaller."""
        return min(sorted(self.errors), key=self._rank)

    def _rank(self, step: float) -> tuple[bool, float]:
        return not self.is_confirmed(step), self.mean(step)

    def try_steps(self, steps: Iterable[float]) -> Task[None]:
        """Give each new step the first seed."""
        new = [step for step in steps if step not in self.errors]
        errors = yield from self.measure([(step, 0) for step in new])
        for step, error in zip(new, errors, strict=True):
            self.errors[step] = [error]

    def confirm(self, steps: Iterable[float]) -> Task[None]:
        """Give steps that have been tried the other seeds."""
        trials = [(step, seed) for step in steps for seed in range(len(self.errors[step]), self.seeds)]
        errors = yield from self.measure(trials)
        for (step, _), error in zip(trials, errors, strict=True):
            self.errors[step].append(error)

    def confirm_hopeful(self, rival: float = math.inf) -> Task[None]:
        """Confirm steps until all others are hopeless. `rival` is the least error of any setting on the first seed."""
        while hopeful := self._hopeful(rival):
            yield from self.confirm(hopeful)

    @property
    def first_error(self) -> float:
        """That of the best step on the first seed."""
        return self.errors[self.best][0]

    def is_hopeless(self, error: float, least: float) -> bool:
        """Whether an error on the first seed is twice the least, or has lost a marked share of its progress."""
        progress = self.initial_error - least
        limit = min(NEAR * least, least + LOST_PROGRESS * progress)
        return error > max(least, limit)

    def _hopeful(self, rival: float) -> list[float]:
        """A step whose first error is below the best one's mean has hope too, as the best may have failed on a seed."""
        least = min(self.first_error, rival)
        best_mean = self.mean(self.best) if self.is_confirmed(self.best) else 0
        hopeful = []
        for step, errors in sorted(self.errors.items()):
            has_hope = errors[0] <= best_mean or not self.is_hopeless(errors[0], least)
            if has_hope and errors[0] < math.inf and not self.is_confirmed(step):
                hopeful.append(step)
        return hopeful

    def plateau(self) -> list[float]:
        """The steps around the best that the tuning seeds cannot tell from it."""
        best = self.best
        steps = sorted(self.errors)
        low = high = steps.index(best)
        while low > 0 and self._is_within_noise(steps[low - 1], best):
            low -= 1
        while high + 1 < len(steps) and self._is_within_noise(steps[high + 1], best):
            high += 1
        return steps[low : high + 1]

    @property
    def is_beside_a_cliff(self) -> bool:
        """Whether a step that is larger than the best by half a decade at most has ended above the initial error."""
        best = place_of(self.best)
        larger = [step for step in self.errors if 0 < place_of(step) - best <= 2 * QUARTER]
        return any(max(self.errors[step]) > self.initial_error for step in larger)

    def is_as_good(self, errors: Sequence[float]) -> bool:
        """Whether another step or schedule with these errors may win in place of the best step.

        Three seeds can tell little apart. So the means must be close as well, unless the best is beside a cliff.
        """
        if not is_within_noise(errors, self.errors[self.best]):
            return False
        return self.is_beside_a_cliff or fmean(errors) <= AS_GOOD * self.mean(self.best)

    def _is_within_noise(self, step: float, best: float) -> bool:
        return self.is_confirmed(step) and is_within_noise(self.errors[step], self.errors[best])

    @property
    def winner(self) -> float:
        """The step nearest to the plateau's middle, among those that are as good as the best.

        A plateau may end at a cliff, so a tie goes to the smaller.
        """
        plateau = self.plateau()
        twice_the_middle = place_of(plateau[0]) + place_of(plateau[-1])
        good = [step for step in plateau if self.is_as_good(self.errors[step])]
        return min(good or plateau, key=lambda step: abs(2 * place_of(step) - twice_the_middle))

    @property
    def neighbours(self) -> list[float]:
        """The steps that were tried next to the winner, the better one first."""
        steps = sorted(self.errors)
        index = steps.index(self.winner)
        beside = steps[max(index - 1, 0) : index] + steps[index + 1 : index + 2]
        return sorted(beside, key=self._rank)


def changes_nothing(profile: Profile, start: int) -> Task[bool]:
    """Whether a method makes progress, but the very same at the first three steps and at one that is next to 0."""
    yield from _try_around(profile, step_at(start), DECADE)
    yield from profile.try_steps([step_at(start)])
    errors = {own[0] for own in profile.errors.values()}
    if len(errors) > 1 or not min(errors) < 0.999 * profile.initial_error:
        return False
    tiny_steps_error = yield from profile.measure([(step_at(start - REACH), 0)])
    return errors == set(tiny_steps_error)


def explore(profile: Profile, start: int) -> Task[int]:
    """Try the decades around `start`, and go on while an edge is about as good as the best. Returns the best place."""
    errors: dict[int, float] = {}
    places = [start - DECADE, start, start + DECADE]
    while places := [place for place in places if abs(place - start) <= REACH]:
        yield from profile.try_steps(map(step_at, places))
        errors |= {place: profile.errors[step_at(place)][0] for place in places}
        places = _beyond_the_edges(errors, profile.initial_error)
    if min(errors.values()) == math.inf:
        return start
    return min(sorted(errors), key=errors.__getitem__)


def scan(profiles: Sequence[Profile], start: int) -> Task[None]:
    """Explore and refine the profiles of some settings, side by side. A setting that is hopeless gets no other seed."""
    yield [_locate(profile, start) for profile in profiles]
    rival = min(profile.first_error for profile in profiles)
    yield [_settle(profile, start, rival) for profile in profiles]
    # Where the steps that looked best have failed on another seed, the other settings have hope again.
    confirmed = [profile.mean(profile.best) for profile in profiles if profile.is_confirmed(profile.best)]
    least_mean = min(confirmed, default=math.inf)
    overlooked = [each for each in profiles if not each.is_confirmed(each.best) and each.first_error <= least_mean]
    yield [_settle(profile, start, math.inf) for profile in overlooked]


def _locate(profile: Profile, start: int) -> Task[None]:
    """Find the best step on the first seed, to half a decade."""
    best = yield from explore(profile, start)
    if profile.mean(step_at(best)) < math.inf:
        yield from _try_around(profile, step_at(best), 2 * QUARTER)


def _settle(profile: Profile, start: int, rival: float) -> Task[None]:
    """Refine and confirm until the best step and the winner each have both their neighbours."""
    if profile.mean(profile.best) == math.inf:
        return
    yield from _try_around(profile, profile.best, QUARTER)
    tried = 0
    while tried < len(profile.errors):
        tried = len(profile.errors)
        yield from profile.confirm_hopeful(rival)
        if profile.mean(profile.best) == math.inf or abs(place_of(profile.best) - start) > REACH:
            return
        yield from _try_around(profile, profile.best, QUARTER)
        yield from _try_around(profile, profile.winner, QUARTER)


def _try_around(profile: Profile, step: float, distance: int) -> Task[None]:
    place = place_of(step)
    return profile.try_steps([step_at(place - distance), step_at(place + distance)])


def _beyond_the_edges(errors: dict[int, float], initial_error: float) -> list[int]:
    """The next decades to try. An edge that is nearly as good as the best may lie on a plateau, so the scan goes on.

    It ends at a small step that does next to nothing where another does better, and at a large step that does harm.
    """
    low = min(errors)
    high = max(errors)
    least = min(errors.values())
    negligible = max(0.01 * (initial_error - least), 1e-6 * initial_error)
    makes_progress = least < initial_error - negligible
    low_does_nothing = makes_progress and abs(errors[low] - initial_error) <= negligible
    high_does_harm = errors[high] > initial_error + negligible and errors[high] > least

    places = []
    if errors[low] <= NEAR * least and not low_does_nothing:
        places.append(low - DECADE)
    if errors[high] <= NEAR * least < math.inf and not high_does_harm:
        places.append(high + DECADE)
    return places
