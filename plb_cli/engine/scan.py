"""The one rule by which `compare` tunes a step: scan by decades, and then refine to a quarter of a decade.

A step is named by its *place* k, a whole number: it is 10^(k/4) to three digits, so that it can be typed again.
"""

import math
from collections.abc import Callable

from plb_cli.engine.tasks import Task

DECADE = 4
"""The places in one decade."""

REACH = 15 * DECADE
"""How far from its start a scan may go."""

NEAR = 2
"""An error within this factor of the least is nearly as good."""

Errors = dict[int, float]
"""The mean error at each place that was tried. It is infinite where a run diverged."""


def step_at(place: int) -> float:
    """The step of a place."""
    return float(f"{10 ** (place / DECADE):.3g}")


def least(errors: Errors) -> int:
    """The place of the least error. A tie goes to the smaller step."""
    return min(sorted(errors), key=errors.__getitem__)


def scan(measure: Callable[[list[int]], Task[list[float]]], start: int, initial_error: float) -> Task[Errors]:
    """Try the decades around `start`, go on while an edge is about as good as the best, and refine around the best."""
    errors: Errors = {}
    places = [start - DECADE, start, start + DECADE]
    while places := [place for place in places if abs(place - start) <= REACH]:
        errors.update(zip(places, (yield from measure(places)), strict=True))
        places = _beyond_the_edges(errors, initial_error)
    for distance in (DECADE // 2, DECADE // 4):
        if errors[best := least(errors)] < math.inf:
            places = [best - distance, best + distance]
            errors.update(zip(places, (yield from measure(places)), strict=True))
    return errors


def _beyond_the_edges(errors: Errors, initial_error: float) -> list[int]:
    """The next decades to try. An edge that is nearly as good as the best may lie on a plateau, so the scan goes on.

    It ends at a small step that does next to nothing where another does better, and at a large step that does harm.
    """
    low, high, best = min(errors), max(errors), min(errors.values())
    negligible = max(0.01 * (initial_error - best), 1e-6 * initial_error)
    does_nothing = abs(errors[low] - initial_error) <= negligible and best < initial_error - negligible
    does_harm = errors[high] > initial_error + negligible
    places = [low - DECADE] if errors[low] <= NEAR * best and not does_nothing else []
    if errors[high] <= NEAR * best < math.inf and (errors[high] == best or not does_harm):
        places.append(high + DECADE)
    return places


def step_range(errors: Errors) -> float:
    """The decades of step around the best over which the error is within `NEAR` times the least.

    Between the last step within and the first beyond, the error is taken to be straight on log axes.
    """
    best = least(errors)
    if not 0 < (limit := NEAR * errors[best]) < math.inf:
        return math.nan
    ends = []
    for side in ([p for p in sorted(errors) if p > best], [p for p in sorted(errors, reverse=True) if p < best]):
        inside: float = best
        for place in side:
            if errors[place] > limit:
                share = math.log(limit / errors[int(inside)]) / math.log(errors[place] / errors[int(inside)])
                inside += share * (place - inside)
                break
            inside = place
        ends.append(inside)
    return (ends[0] - ends[1]) / DECADE
