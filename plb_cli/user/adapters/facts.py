"""What a `torch_method` or an `optax_method` is told of its run, if it has a parameter of that name."""

from collections.abc import Callable
from typing import Any

from plb_cli.core import Oracle, Params
from plb_cli.core.method import keyword_parameters
from plb_cli.core.schedules import Batch


def facts_for(make: Callable[..., Any], oracle: Oracle, batch: Batch) -> Params:
    """The budget counts calls, so a scheduler's number of steps is `budget // batch`."""
    names = keyword_parameters(make, skip=0)
    facts = {"budget": oracle.budget, "batch": batch}
    return {name: value for name, value in facts.items() if name in names}


def open_parameters(make: Callable[..., Any], skip: int) -> Params:
    """Those that a user can set. The budget is the run's."""
    parameters = keyword_parameters(make, skip)
    parameters.pop("budget", None)
    return parameters
