"""SGD, SGD with momentum and Adam, each with its tuning and its pace. g is the mean of a minibatch."""

from collections.abc import Callable
from itertools import count

import numpy as np

from plb_cli.core import Instance, Oracle, Pace, Params
from plb_cli.core.method import requiring
from plb_cli.errors import InputError, require_fraction, require_positive
from plb_cli.methods import proved
from plb_cli.methods.tuning import step_and_batch, stochastic_method

ADAM_STEP = 0.03
"""Adam's step is a length. This is its share of the length over which the function changes."""


def sgd(oracle: Oracle, step: float, batch: int | Callable[[int], float], decay: bool = False) -> None:
    """Robbins and Monro (1951): x ← x − step·g, or x ← x − (step/t)·g at step t with `decay`.

    A tuning may give the batch as a function of t.
    """
    x = oracle.x0
    for t in count(1):
        gradient = oracle.gradient(x, int(batch(t)) if callable(batch) else batch)
        x = x - (step / t if decay else step) * gradient


def _tune_sgd(instance: Instance, tuning: str | None, given: Params) -> Params:
    if tuning == "proved":
        problem = proved.aimed("sgd's tuning proved", instance, lambda aim: proved.Schedule.of(aim).calls)
        return {"step": 1 / problem.L, "batch": proved.Schedule.of(problem)}
    if tuning == "tuned":
        hints = instance.hints()
        if hints.decaying_step:
            return {"step": hints.decaying_step, "batch": 1, "decay": True}
        if hints.growing_batch:
            return {"step": hints.step, "batch": hints.growing_batch}
    return step_and_batch(instance, tuning, given)


def _sgd_pace(instance: Instance, arguments: Params) -> Pace:
    step, batch = arguments["step"], arguments["batch"]
    if isinstance(batch, proved.Schedule):
        return Pace(step, batch=1, calls=1, total=batch.calls)
    if callable(batch):  # it grows to about the hinted one
        batch = instance.hints().batch
    return Pace(step, batch, calls=batch)


def _sgd_calls_bound(instance: Instance, arguments: Params) -> float | None:
    """The theorem covers its own step and batches, and nothing else."""
    schedule = arguments["batch"]
    covered = isinstance(schedule, proved.Schedule) and arguments["step"] == 1 / instance.problem.L
    return schedule.calls if covered and not arguments.get("decay") and instance.problem.has_eps else None


SGD = stochastic_method(
    "sgd",
    "SGD",
    sgd,
    tune=_tune_sgd,
    pace=_sgd_pace,
    tunings=("tuned", "textbook", "proved"),
    calls_bound=_sgd_calls_bound,
)


def sgd_momentum(oracle: Oracle, step: float, batch: int, momentum: float = 0.9) -> None:
    """Classical momentum as in Sutskever et al. (2013): v ← momentum·v − step·g, then x ← x + v."""
    x = oracle.x0
    velocity = np.zeros_like(x)
    while True:
        velocity *= momentum
        velocity -= step * oracle.gradient(x, batch)
        x += velocity


def _tune_momentum(instance: Instance, tuning: str | None, given: Params) -> Params:
    """SGD's batch, and a step that moves as far in the end as SGD's does."""
    plain, momentum = step_and_batch(instance, tuning, given), given.get("momentum", 0.9)
    return plain | {"step": (1 - momentum) * plain["step"], "momentum": momentum}


MOMENTUM = stochastic_method(
    "sgd-momentum",
    "SGD with momentum",
    sgd_momentum,
    tune=_tune_momentum,
    pace=_sgd_pace,
    check=requiring(momentum=require_fraction),
)


def adam(oracle: Oracle, step: float, batch: int, eps: float = 1e-8, beta1: float = 0.9, beta2: float = 0.999) -> None:
    """Kingma and Ba (2015): x ← x − step·m̂/(√v̂ + eps), with m̂ and v̂ the bias-corrected averages of g and g²."""
    x = oracle.x0
    mean, square = np.zeros_like(x), np.zeros_like(x)
    for t in count(1):
        gradient = oracle.gradient(x, batch)
        mean = beta1 * mean + (1 - beta1) * gradient
        square = beta2 * square + (1 - beta2) * gradient**2
        x = x - step * mean / (1 - beta1**t) / (np.sqrt(square / (1 - beta2**t)) + eps)


def _tune_adam(instance: Instance, tuning: str | None, given: Params) -> Params:
    hints = instance.hints()
    if not (hints.has_one_length or "step" in given):
        raise InputError(f"the step of adam is a length, and no one length suits all of {instance.name}; set step")
    own = {"step": ADAM_STEP * hints.length, "eps": 1e-8 * instance.gradient_unit}
    return step_and_batch(instance, tuning, given) | own


def _adam_pace(instance: Instance, arguments: Params) -> Pace:
    hints = instance.hints()
    slowdown = max(1, ADAM_STEP * hints.length / arguments["step"])
    return Pace(hints.step / slowdown, arguments["batch"], calls=arguments["batch"])


ADAM = stochastic_method(
    "adam",
    "Adam",
    adam,
    tune=_tune_adam,
    pace=_adam_pace,
    check=requiring(beta1=require_fraction, beta2=require_fraction, eps=require_positive),
)
