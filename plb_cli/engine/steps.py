"""The steps that a scan can try.

A step is named by its *place* k, a whole number: it is 10^(k/20) to three digits, so that it can be typed again.
"""

import math

DECADE = 20
"""The places in one decade."""

HALF = DECADE // 2
QUARTER = DECADE // 4


def step_at(place: int) -> float:
    """The step of a place."""
    return float(f"{10 ** (place / DECADE):.3g}")


def place_of(step: float) -> int:
    """The nearest place."""
    return round(DECADE * math.log10(step))
