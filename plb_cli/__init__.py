"""Optimization lower bounds that run. The names load on first use, which keeps `plb --help` quick."""

from importlib import import_module
from typing import TYPE_CHECKING

from plb_cli.errors import DataWarning, InputError, RunError
from plb_cli.version import __version__

if TYPE_CHECKING:
    from plb_cli.api import build, fit, plot, read, run, sweep
    from plb_cli.instances.base import Instance
    from plb_cli.oracle import Oracle
    from plb_cli.recorder import Outcome
    from plb_cli.theory import Problem

__all__ = [
    "DataWarning",
    "InputError",
    "Instance",
    "Oracle",
    "Outcome",
    "Problem",
    "RunError",
    "__version__",
    "build",
    "fit",
    "plot",
    "read",
    "run",
    "sweep",
]

_HOMES = {"Instance": "instances.base", "Oracle": "oracle", "Outcome": "recorder", "Problem": "theory"}


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
