"""What the presets of the stochastic methods share. A preset sets the step and the batch, and `--tuning` names it.

`tuned` reads the family's hints, and so knows the instance. `textbook` knows only the class, and so does `proved`.
"""

from collections.abc import Callable
from typing import Any

from plb_cli.core import Instance, Method, Pace, Params
from plb_cli.core.schedules import Batch


def usual_batch(instance: Instance, given: Params) -> Batch:
    """The batch of tuned SGD. Every method that needs one gets it by default, a library's too."""
    hints = instance.hints()
    if hints.decaying_step and given.get("schedule") == "inverse":  # these steps average the samples by themselves
        return hints.decaying_batch
    return hints.growing_batch or hints.batch


def step_and_batch(instance: Instance, tuning: str | None, given: Params) -> Params:
    """A step and a batch for SGD. The tuned step follows a constant batch that the user has given."""
    if tuning == "textbook":
        return {"step": 1 / instance.problem.L, "batch": given.get("batch") or instance.textbook_batch}
    constant = given["batch"] if isinstance(given.get("batch"), int) else None
    return {"step": instance.hints(constant).step, "batch": usual_batch(instance, given)}


def pace_at(instance: Instance, step: float, batch: Batch | None) -> Pace:
    """The pace of plain SGD. A batch that is no number grows to about the hinted one."""
    size = batch if isinstance(batch, int) else instance.hints().batch
    return Pace(step, size, calls=size)


def stochastic_method(name: str, title: str, function: Callable[..., object], **declared: Any) -> Method:
    """A built-in method that has both tunings, is not randomised and treats each coordinate alone, unless declared."""
    usual: Params = {"tunings": ("tuned", "textbook"), "tosses_coins": False, "coordinatewise": True}
    return Method(name, function, title=title, **usual | declared)
