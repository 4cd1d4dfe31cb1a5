"""`ideal`, the yardstick for how tight a lower bound is."""

import numpy as np

from plb_cli.core.instance import Instance
from plb_cli.core.method import Pace, Params
from plb_cli.core.objective import Vector
from plb_cli.core.oracle import Oracle
from plb_cli.errors import InputError
from plb_cli.methods.tuning import stochastic_method


def ideal(oracle: Oracle, optimum: Vector, batch: int) -> Vector:
    """It knows the chain, and sets each coordinate to its optimum once an answer reveals it."""
    x = oracle.x0
    while not x.all():
        x = np.where(oracle.gradient(x, batch) != 0, optimum, x)
    return x


def _tune(instance: Instance, tuning: str | None, given: Params) -> Params:
    if (optimum := instance.objective.optimum) is None:
        raise InputError(f"ideal needs to see a chain's own coordinates, and {instance.name} does not show any")
    return {"optimum": instance.radius * optimum, "batch": instance.family.hints(instance).waiting_batch}


def _pace(instance: Instance, arguments: Params) -> Pace:
    return Pace(instance.family.hints(instance).step, arguments["batch"], calls=arguments["batch"])


IDEAL = stochastic_method("ideal", "ideal", ideal, tune=_tune, pace=_pace, tunings=(), parameters={"batch": 1})
