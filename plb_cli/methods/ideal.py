"""`ideal`, the yardstick for how tight a lower bound is."""

from collections.abc import Callable

import numpy as np

from plb_cli.core import Instance, Oracle, Pace, Params, Vector
from plb_cli.errors import InputError
from plb_cli.methods.tuning import stochastic_method


def ideal(oracle: Oracle, optimum: Vector, batch: int | Callable[[int], float]) -> Vector:
    """It knows the chain, and sets each coordinate to its optimum once an answer reveals it.

    A tuning may give the batch as a function of the first coordinate that is still hidden.
    """
    x, hidden = oracle.x0, 0
    while not x[hidden]:
        shown = oracle.gradient(x, int(batch(hidden)) if callable(batch) else batch) != 0
        if shown[hidden:].any():
            x[shown] = optimum[shown]
            hidden = int(np.argmax(x == 0))
    return x


def _tune(instance: Instance, tuning: str | None, given: Params) -> Params:
    if (optimum := instance.objective.optimum) is None:
        raise InputError(f"ideal needs to see a chain's own coordinates, and {instance.name} does not show any")
    return {"optimum": instance.radius * optimum, "batch": instance.hints().waiting_batch}


def _pace(instance: Instance, arguments: Params) -> Pace:
    hints = instance.hints()
    batch = hints.batch if callable(arguments["batch"]) else arguments["batch"]
    return Pace(hints.step, batch, calls=batch)


IDEAL = stochastic_method("ideal", "ideal", ideal, tune=_tune, pace=_pace, tunings=(), parameters={"batch": 1})
