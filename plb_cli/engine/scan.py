"""Which steps `compare` tries: it scans by decades, and refines to a quarter of a decade."""

import math
from collections.abc import Sequence

from plb_cli.analysis.results import NEAR
from plb_cli.engine.profile import Profile
from plb_cli.engine.steps import DECADE, HALF, QUARTER, place_of, step_at
from plb_cli.engine.tasks import Task

REACH = 15 * DECADE
"""How far from its start a scan may go."""


def scan(groups: Sequence[Sequence[Profile]], start: int) -> Task[None]:
    """Tune the step of some settings. A *group* is one setting under each schedule.

    A group's first profile, its *lead*, gets the whole scan. The best step changes little with the schedule, so the
    others, its *followers*, only look near the lead's. A follower that turns out ahead gets the whole scan too.
    """
    leads = [group[0] for group in groups]
    followers = [profile for group in groups for profile in group[1:]]
    profiles = leads + followers

    # 1. Find the best step of each profile on the first seed.
    yield [_locate(group, start) for group in groups]

    # 2. Give the other seeds to what is not hopeless.
    rival = min(profile.first_error for profile in profiles)
    settling = [_settle(lead, start, rival) for lead in leads]
    confirming = [follower.confirm_best(rival) for follower in followers]
    yield settling + confirming

    # 3. A constant step must beat the decaying one by a margin, so a lead always gets the other seeds at its best step.
    yield [lead.confirm_best(math.inf) for lead in leads]

    # 4. Finish what is ahead now. That may have looked hopeless before its rival failed on another seed.
    confirmed = [profile.mean(profile.best) for profile in profiles if profile.is_confirmed(profile.best)]
    least_confirmed = min(confirmed, default=math.inf)
    yield [_finish(profile, start, least_confirmed) for profile in profiles]


def changes_nothing(profile: Profile, start: int) -> Task[bool]:
    """Whether a method makes progress, but the very same at the first three steps and at one that is next to 0."""
    yield from profile.try_steps(map(step_at, [start - DECADE, start, start + DECADE]))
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


def _locate(group: Sequence[Profile], start: int) -> Task[None]:
    """On the first seed: the lead, and then its followers."""
    lead = group[0]
    followers = group[1:]
    yield from _narrow_down(lead, start)
    if lead.first_error < math.inf:
        yield [_descend(follower, place_of(lead.best)) for follower in followers]
    else:
        yield [_narrow_down(follower, start) for follower in followers]


def _narrow_down(profile: Profile, start: int) -> Task[None]:
    """By decades, halves and quarters."""
    best_decade = yield from explore(profile, start)
    if profile.first_error < math.inf:
        yield from _try_around(profile, step_at(best_decade), HALF)
        yield from _try_around(profile, profile.best, QUARTER)


def _descend(profile: Profile, near: int) -> Task[None]:
    """Go by quarters of a decade until the best step has both its neighbours, or is two decades away.

    It starts just below `near`, since a constant step is best at about half of a decaying one.
    """
    yield from profile.try_steps([step_at(near - HALF), step_at(near - QUARTER)])
    tried = 0
    while tried < len(profile.errors) and abs(place_of(profile.best) - near) <= 2 * DECADE:
        tried = len(profile.errors)
        yield from _try_around(profile, profile.best, QUARTER)


def _settle(profile: Profile, start: int, rival: float) -> Task[None]:
    """Confirm and refine until the best step has both its neighbours. If every step fails on some seed, go down."""
    tried = 0
    while tried < len(profile.errors):
        tried = len(profile.errors)
        yield from profile.confirm_hopeful(rival)
        if abs(place_of(profile.best) - start) > REACH:
            return
        if profile.mean(profile.best) < math.inf:
            yield from _try_around(profile, profile.best, QUARTER)
        else:
            yield from profile.try_steps([step_at(place_of(min(profile.errors)) - DECADE)])
            if place_of(min(profile.errors)) < start - REACH:
                return


def _finish(profile: Profile, start: int, least_confirmed: float) -> Task[None]:
    """If it may be ahead, settle that. If it still is, give it the whole scan. No trial is made twice."""
    if profile.least_mean <= least_confirmed:
        yield from _settle(profile, start, math.inf)
    if profile.least_mean <= least_confirmed:
        yield from _narrow_down(profile, start)
        yield from _settle(profile, start, math.inf)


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
