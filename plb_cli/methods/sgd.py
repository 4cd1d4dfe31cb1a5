"""SGD, SGD with momentum and Adam, each with its tuning and its pace. g is the mean of a minibatch."""

from itertools import count

import numpy as np

from plb_cli.core import Instance, Oracle, Pace, Params
from plb_cli.core.method import requiring
from plb_cli.core.schedules import Batch, Schedule, constant
from plb_cli.errors import InputError, require_fraction, require_positive
from plb_cli.methods import proved
from plb_cli.methods.deterministic import has_textbook_step
from plb_cli.methods.presets import pace_at, step_and_batch, stochastic_method

ADAM_STEP = 0.03
"""Adam's step is a length. This is its share of the length over which the function changes."""


def sgd(oracle: Oracle, step: float, batch: Batch, schedule: Schedule = constant) -> None:
    """Robbins and Monro (1951): x ← x − step·g."""
    x = oracle.x0
    while True:
        x = x - step * schedule() * oracle.gradient(x, batch)


def _tune_sgd(instance: Instance, tuning: str | None, given: Params) -> Params:
    if tuning == "proved":
        problem = proved.aimed("sgd's tuning proved", instance, lambda aim: proved.Batches.of(aim).calls)
        return {"step": 1 / problem.L, "batch": proved.Batches.of(problem)}
    has_own_steps = "step" in given or given.get("schedule", "inverse") != "inverse"
    hints = instance.hints()
    if tuning == "tuned" and hints.decaying_step and not has_own_steps:
        return {"step": hints.decaying_step, "batch": hints.decaying_batch, "schedule": "inverse"}
    return step_and_batch(instance, tuning, given)


def _sgd_pace(instance: Instance, arguments: Params) -> Pace:
    step = arguments["step"]
    batch = arguments["batch"]
    if isinstance(batch, proved.Batches):
        return Pace(step, batch=1, calls=1, total=batch.calls)
    return pace_at(instance, step, batch)


def _sgd_calls_bound(instance: Instance, arguments: Params) -> float | None:
    """The theorem covers its own step and batches, and nothing else."""
    batches = arguments["batch"]
    covered = isinstance(batches, proved.Batches) and has_textbook_step(instance, arguments)
    return batches.calls if covered and instance.problem.has_eps else None


SGD = stochastic_method(
    "sgd",
    "SGD",
    sgd,
    tune=_tune_sgd,
    pace=_sgd_pace,
    tunings=("tuned", "textbook", "proved"),
    calls_bound=_sgd_calls_bound,
)


def sgd_momentum(
    oracle: Oracle, step: float, batch: Batch, momentum: float = 0.9, schedule: Schedule = constant
) -> None:
    """Classical momentum as in Sutskever et al. (2013): v ← momentum·v − step·g, then x ← x + v."""
    x = oracle.x0
    velocity = np.zeros_like(x)
    while True:
        velocity *= momentum
        velocity -= step * schedule() * oracle.gradient(x, batch)
        x += velocity


def _tune_momentum(instance: Instance, tuning: str | None, given: Params) -> Params:
    """SGD's batch, and a step that moves as far in the end as SGD's does, unless the family knows better."""
    plain = step_and_batch(instance, tuning, given)
    momentum = given.get("momentum", 0.9)
    gain = instance.hints().momentum_gain if tuning == "tuned" else 1
    return plain | {"step": gain * (1 - momentum) * plain["step"], "momentum": momentum}


MOMENTUM = stochastic_method(
    "sgd-momentum",
    "SGD with momentum",
    sgd_momentum,
    tune=_tune_momentum,
    pace=_sgd_pace,
    check=requiring(momentum=require_fraction),
)


def adam(
    oracle: Oracle,
    step: float,
    batch: Batch,
    eps: float = 1e-8,
    beta1: float = 0.9,
    beta2: float = 0.999,
    schedule: Schedule = constant,
) -> None:
    """Kingma and Ba (2015): x ← x − step·m̂/(√v̂ + eps), with m̂ and v̂ the bias-corrected averages of g and g²."""
    x = oracle.x0
    mean = np.zeros_like(x)
    square = np.zeros_like(x)
    for t in count(1):
        present_step = step * schedule()
        gradient = oracle.gradient(x, batch)
        mean = beta1 * mean + (1 - beta1) * gradient
        square = beta2 * square + (1 - beta2) * gradient**2
        x = x - present_step * mean / (1 - beta1**t) / (np.sqrt(square / (1 - beta2**t)) + eps)


def _tune_adam(instance: Instance, tuning: str | None, given: Params) -> Params:
    hints = instance.hints()
    if not (hints.has_one_length or "step" in given):
        raise InputError(f"the step of adam is a length, and no one length suits all of {instance.name}; set step")
    own = {"step": ADAM_STEP * hints.length, "eps": 1e-8 * instance.gradient_unit}
    if hints.adam and tuning == "tuned" and not {"step", "eps"} & given.keys():
        own["step"], own["eps"] = hints.adam
    return step_and_batch(instance, tuning, given) | own


def _adam_pace(instance: Instance, arguments: Params) -> Pace:
    hints = instance.hints()
    slowdown = max(1, ADAM_STEP * hints.length / arguments["step"])
    return pace_at(instance, hints.step / slowdown, arguments["batch"])


ADAM = stochastic_method(
    "adam",
    "Adam",
    adam,
    tune=_tune_adam,
    pace=_adam_pace,
    check=requiring(beta1=require_fraction, beta2=require_fraction, eps=require_positive),
)
