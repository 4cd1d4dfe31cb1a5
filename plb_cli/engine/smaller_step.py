"""Three tuning seeds can miss a step that blows up. The reported seeds then show it, and a smaller step is taken."""

import math
from collections.abc import Callable
from typing import NamedTuple

from plb_cli.core import Vector
from plb_cli.engine.search_space import Setting
from plb_cli.engine.steps import QUARTER
from plb_cli.engine.tasks import Task
from plb_cli.engine.tuning import Tuning

SUSPECT = 3
"""A reported mean above this multiple of the tuning mean shows that the tuning seeds have missed something."""

MOST_STEPS_DOWN = 16
"""Four decades."""


class Reported(NamedTuple):
    """The setting that a table shows, and its errors on the reported seeds."""

    setting: Setting
    errors: Vector


def reported_setting(tuning: Tuning, errors_of: Callable[[Setting], Task[Vector]]) -> Task[Reported]:
    """The winner, or a smaller step. `errors_of` runs a setting on the reported seeds, with infinity for a blow-up."""
    present = Reported(tuning.winner, (yield from errors_of(tuning.winner)))
    if not tuning.space.tunes_step:
        return present
    for _ in range(MOST_STEPS_DOWN):
        mean = present.errors.mean()
        smaller = tuning.space.neighbour(present.setting, -QUARTER)
        if mean <= SUSPECT * tuning.mean(tuning.winner) or smaller is None:
            break
        errors = yield from errors_of(smaller)
        if mean < math.inf and not errors.mean() < mean:
            break
        present = Reported(smaller, errors)
    return present
