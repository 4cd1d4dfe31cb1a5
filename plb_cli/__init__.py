"""Optimization lower bounds that run. The names load on first use, which keeps `plb --help` quick."""

from importlib import import_module
from typing import TYPE_CHECKING

from plb_cli.errors import DataWarning, InputError, RunError
from plb_cli.version import __version__

if TYPE_CHECKING:
    from plb_cli.api import build, estimate, fit, plot, read, run, sweep, verify
    from plb_cli.core.family import Family, Hints, Regime
    from plb_cli.core.instance import Instance
    from plb_cli.core.method import Method
    from plb_cli.core.objective import Objective
    from plb_cli.core.oracle import Oracle
    from plb_cli.core.recorder import Outcome
    from plb_cli.families import FAMILIES
    from plb_cli.families.function import Function
    from plb_cli.methods import METHODS
    from plb_cli.theory import Problem

__all__ = [
    "FAMILIES",
    "METHODS",
    "DataWarning",
    "Family",
    "Function",
    "Hints",
    "InputError",
    "Instance",
    "Method",
    "Objective",
    "Oracle",
    "Outcome",
    "Problem",
    "Regime",
    "RunError",
    "__version__",
    "build",
    "estimate",
    "fit",
    "plot",
    "read",
    "run",
    "sweep",
    "verify",
]

_HOMES = {
    "FAMILIES": "families",
    "METHODS": "methods",
    "Family": "core.family",
    "Function": "families.function",
    "Hints": "core.family",
    "Instance": "core.instance",
    "Method": "core.method",
    "Objective": "core.objective",
    "Oracle": "core.oracle",
    "Outcome": "core.recorder",
    "Problem": "theory",
    "Regime": "core.family",
}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
