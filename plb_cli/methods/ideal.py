"""`ideal`, the yardstick for how tight a lower bound is."""

import numpy as np

from plb_cli.core import Instance, Oracle, Pace, Params, Vector
from plb_cli.core.schedules import Batch
from plb_cli.errors import InputError
from plb_cli.methods.presets import pace_at, stochastic_method


def ideal(oracle: Oracle, optimum: Vector, batch: Batch | None, batches: Vector | None = None) -> Vector:
    """It knows the chain, and sets each coordinate to its optimum once an answer reveals it.

    Without a `batch`, it has one of `batches` for each coordinate that it waits for.
    """
    x = oracle.x0
    hidden = 0
    while not x[hidden]:
        size = batch or int(np.asarray(batches)[hidden])
        answer = oracle.gradient(x, size)
        while not np.count_nonzero(answer[hidden:]):
            answer = oracle.gradient(x, size)
        shown = answer != 0
        x[shown] = optimum[shown]
        hidden = int(np.argmax(x == 0))
    return x


def _tune(instance: Instance, tuning: str | None, given: Params) -> Params:
    optimum = instance.objective.optimum
    if optimum is None:
        raise InputError(f"ideal needs to see a chain's own coordinates, and {instance.name} does not show any")
    waiting = instance.hints().waiting_batch
    batch: Params = {"batch": None, "batches": waiting} if np.ndim(waiting) else {"batch": waiting}
    return {"optimum": instance.radius * optimum} | batch


def _pace(instance: Instance, arguments: Params) -> Pace:
    return pace_at(instance, instance.hints().step, arguments["batch"])


IDEAL = stochastic_method("ideal", "ideal", ideal, tune=_tune, pace=_pace, tunings=(), parameters={"batch": 1})
