"""What the tunings of the stochastic methods share.

`tuned` reads the family's hints, and so knows the instance. `textbook` knows only the class, and so does `proved`.
"""

from collections.abc import Callable
from typing import Any

from plb_cli.core import Instance, Method, Params


def step_and_batch(instance: Instance, tuning: str | None, given: Params) -> Params:
    """A constant step and batch for SGD. The tuned step follows a batch that the user has given."""
    if tuning == "textbook":
        return {"step": 1 / instance.problem.L, "batch": given.get("batch") or instance.textbook_batch}
    hints = instance.hints(given.get("batch"))
    return {"step": hints.step, "batch": hints.batch}


def stochastic_method(name: str, title: str, function: Callable[..., object], **declared: Any) -> Method:
    """A built-in method that has both tunings, is not randomised and treats each coordinate alone, unless declared."""
    usual: Params = {"tunings": ("tuned", "textbook"), "tosses_coins": False, "coordinatewise": True}
    return Method(name, function, title=title, **usual | declared)
