"""Whole runs as compiled loops, and the table that gives the loop for an objective and a method.

A loop stands for one update rule on one exact type of objective, so a subclass or another function never gets it.
numba takes long to import, so a loop's module is imported only when it is needed.
"""

from collections.abc import Callable
from typing import NamedTuple

from plb_cli.core import Instance, Loop, Method, Run
from plb_cli.families.arjevani import family as arjevani_family
from plb_cli.families.gated import function as gated_function
from plb_cli.families.yfl.function import YFL
from plb_cli.methods.deterministic import gd
from plb_cli.methods.recursive import page, spider
from plb_cli.methods.sgd import sgd


def _yfl(run: Run) -> Loop:
    from plb_cli.loops.yfl import GD

    return GD(run.instance.dimension, run.arguments["step"] / run.instance.step_unit)


def _gated(run: Run) -> Loop:
    from plb_cli.loops.gated import SGD, Recursive

    chain = gated_function.unrotated(run.instance.objective)
    assert chain is not None
    return SGD(run, chain) if run.method.function is sgd else Recursive(run, chain)


def _arjevani(run: Run) -> Loop:
    from plb_cli.loops.arjevani import Recursive

    return Recursive(run)


class Entry(NamedTuple):
    """A line of the table."""

    make: Callable[[Run], Loop]
    windowed: bool = False
    """Whether a step costs the same on a chain of any length."""


_GATED = gated_function.Gated, gated_function.SmoothlyGated
LOOPS: dict[tuple[type, object], Entry] = {
    (YFL, gd): Entry(_yfl, windowed=True),
    **{(kind, rule): Entry(_gated, windowed=rule is sgd) for kind in _GATED for rule in (sgd, page, spider)},
    **{(kind, rule): Entry(_arjevani) for kind in arjevani_family.COMPILED for rule in (sgd, page, spider)},
}


def entry(instance: Instance, method: Method) -> Entry | None:
    """The table's line for a pair. A gated chain is looked up by what its clipping holds."""
    clipped = gated_function.unrotated(instance.objective)
    kind = type(clipped.inner if clipped else instance.objective)
    if not clipped and kind in _GATED:
        return None
    return next((line for key, line in LOOPS.items() if key[0] is kind and key[1] is method.function), None)


def loop_for(run: Run) -> Loop | None:
    """The compiled loop of a run, if there is one. Ours take a constant step, and no value that is a user's code."""
    line = entry(run.instance, run.method)
    arguments = run.arguments
    is_constant = arguments.get("schedule") == "constant" and not any(map(callable, run.params.values()))
    return line.make(run) if line and is_constant else None
