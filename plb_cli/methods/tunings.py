"""The default step and batch of each built-in method on each instance, in the user's units."""

import math
from dataclasses import dataclass
from decimal import localcontext
from typing import Any

import numpy as np

from plb_cli.errors import InputError
from plb_cli.instances import gated, scaling
from plb_cli.instances.base import Instance

TUNINGS = ("tuned", "textbook")
MOMENTUM = 0.9

STEPS_PER_REVEAL = 158
"""Tuned SGD on `gated` sizes its batch for this many. For q above the reciprocal, its step limit binds instead."""

Settings = dict[str, Any]
"""The keyword arguments of a method's function."""


@dataclass(frozen=True)
class Choice:
    """What the user asked for. None leaves a value to the tuning."""

    tuning: str = "tuned"
    step: float | None = None
    batch: int | None = None


def textbook_batch(instance: Instance) -> int:
    """⌈2σ²(τ/ε)^(2/α)⌉ for a gap, and ⌈σ²/ε²⌉ for a gradient norm."""
    problem, typed = instance.problem, scaling.typed
    with localcontext(scaling.PRECISE):
        if instance.chain.measures == "gap":
            batch = 2 * typed(problem.sigma2) * (typed(problem.tau) / typed(problem.eps)) ** (2 / typed(problem.alpha))
        else:
            batch = typed(problem.sigma2) / typed(problem.eps) ** 2
    return math.ceil(scaling.require_double("the textbook batch", max(1, float(batch)), 1e280))


def sgd(instance: Instance, choice: Choice) -> Settings:
    """`tuned` knows the instance; `textbook` knows only the class. A tuned step follows the batch in use."""
    q = instance.q
    if choice.tuning == "textbook" or q is None:
        decay = choice.tuning == "tuned" and instance.name == "quadratic"  # the sample mean
        step, batch = 1 / instance.problem.L, choice.batch or (1 if decay else textbook_batch(instance))
        return {"step": choice.step or step, "batch": batch} | ({"decay": True} if decay else {})
    if instance.chain.measures == "gap":  # 79 is the smoothness of F_N (Lemma D.3); a reveal then jumps by 1.2
        batch = choice.batch or max(1, math.floor(1 / (STEPS_PER_REVEAL * q)))
        return {"step": choice.step or min(1 / 79, 2 * q * batch) * instance.step_unit, "batch": batch}
    # 15/L, where L = ℓ₁/step_unit is the function's own smoothness even if `--L` means L̄
    step = 15 / (155 if instance.rotated else 152) * instance.step_unit
    return {"step": choice.step or step, "batch": choice.batch or math.ceil(0.1 / q)}


def sgd_momentum(instance: Instance, choice: Choice) -> Settings:
    """SGD's batch, and a step that moves as far in the end as SGD's does."""
    plain = sgd(instance, choice)
    return {"step": choice.step or (1 - MOMENTUM) * plain["step"], "batch": plain["batch"], "momentum": MOMENTUM}


def adam(instance: Instance, choice: Choice) -> Settings:
    """SGD's batch. Adam's step is a length: 0.03 in chain units, where its floor is 1e-8."""
    batch = sgd(instance, choice)["batch"]
    return {"step": choice.step or 0.03 * instance.radius, "batch": batch, "floor": 1e-8 * instance.gradient_unit}


def recursive(instance: Instance, choice: Choice) -> Settings:
    """PAGE and SPIDER: b = ⌈1/p⌉ and step 300/L̄, at most SGD's. Tuned on arjevani-mss; other chains borrow it."""
    if choice.tuning == "textbook" or instance.q is None or instance.chain.measures == "gap":
        return sgd(instance, Choice("textbook", choice.step, choice.batch))
    borrowed = 300 / 328 * math.sqrt(instance.q) * instance.step_unit
    step = 300 / instance.problem.L if instance.name.startswith("arjevani-mss") else borrowed
    step = min(step, sgd(instance, Choice())["step"])
    return {"step": choice.step or step, "batch": choice.batch or math.ceil(1 / instance.q)}


def inverse_smoothness(instance: Instance, choice: Choice) -> Settings:
    """Step 1/L."""
    return {"step": choice.step or 1 / instance.problem.L}


def chain_units(instance: Instance, choice: Choice) -> Settings:
    """S and r."""
    return {"scale": instance.scale, "radius": instance.radius}


def known_minimum(instance: Instance, choice: Choice) -> Settings:
    """f*."""
    if math.isnan(instance.minimum):
        raise InputError(f"polyak needs the minimum value, which {instance.name} does not attain")
    return {"minimum": instance.minimum}


def known_optimum(instance: Instance, choice: Choice) -> Settings:
    """The chain's minimiser, and a batch b so small that waiting for its end wastes only a share bq/2 of calls."""
    length = instance.chain.length
    if instance.lower_bound is None or instance.covers != "zero-respecting methods":
        raise InputError(f"ideal needs to see a chain's own coordinates, and {instance.name} does not show any")
    if instance.chain.measures == "gap":
        optimum, reveals = np.ones(length) if instance.q is None else gated.minimiser(length), 0.01
    else:
        optimum, reveals = np.full(length, 1e3), 0.1  # the infimum lies at infinity; here the gradient is 6e-9
    batch = choice.batch or max(1, math.floor(reveals / (instance.q or 1)))
    return {"optimum": instance.radius * optimum, "batch": batch}
