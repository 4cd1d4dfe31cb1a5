"""Why no slope may use a row of a comparison's table. These are the causes for which `fit-rate` censors a point."""

import math

from plb_cli.analysis.curves import NO_PROGRESS

DIVERGED = "diverged"
STOPPED = "stopped early"
ROUNDED = "reached rounding"
STUCK = "made no progress"


def cause(error: float, rounding: float, initial_error: float, has_stopped_early: bool = False) -> str:
    """It is empty for a row that can be used. The mean error is NaN if a run has diverged."""
    if math.isnan(error):
        return DIVERGED
    if error <= rounding:
        return ROUNDED
    if has_stopped_early:
        return STOPPED
    return STUCK if error >= NO_PROGRESS * initial_error else ""
