"""Which setting wins a tuning for a budget. `compare` and `--best` both ask here."""

import math
from collections.abc import Sequence
from numbers import Real
from statistics import fmean

from plb_cli.core import Run
from plb_cli.core.schedules import STEP_NAMES

CONSTANT_STEPS_SHARE = 0.9
"""With noise, a constant step wins only if its error is below this share of a decaying step's.

One large sample near the end can throw its last point far off, and three seeds seldom show that.
"""


def winner(candidates: Sequence[Run], errors: Sequence[Sequence[float]]) -> int:
    """The place of the candidate with the least mean error, among those that have had all the tuning seeds.

    `errors` has those of each candidate, seed by seed. A tie goes to the smaller step, and then to the first.
    """
    all_seeds = max(map(len, errors))

    def rank(place: int) -> tuple[float, float]:
        run = candidates[place]
        mean = fmean(errors[place]) if len(errors[place]) == all_seeds else math.inf
        has_constant_step = run.method.takes_schedule and run.arguments.get("schedule") == "constant"
        if has_constant_step and not run.instance.exact:
            mean /= CONSTANT_STEPS_SHARE
        return mean, _step_of(run)

    return min(range(len(candidates)), key=rank)


def _step_of(run: Run) -> float:
    """0 if it is given none."""
    given = [run.params.get(name) for name in STEP_NAMES]
    return next((float(step) for step in given if isinstance(step, Real)), 0.0)
