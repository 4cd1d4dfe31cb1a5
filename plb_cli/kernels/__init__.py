"""Compiled loops for the built-in methods on the unrotated chains. numba is imported only when one is needed."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from plb_cli.instances.arjevani import BoundedVariance
from plb_cli.instances.base import Instance, Vector
from plb_cli.instances.clipping import Clipped
from plb_cli.instances.gated import Gated
from plb_cli.kernels.driver import Loop
from plb_cli.methods import stochastic
from plb_cli.methods.tunings import Settings


def accelerated(instance: Instance) -> Instance:
    """The same instance, with the gated chain's value and gradient compiled."""
    chain = instance.chain
    if not (isinstance(chain, Clipped) and isinstance(chain.inner, Gated)):
        return instance
    from plb_cli.kernels import gated

    return replace(instance, chain=replace(chain, inner=gated.Compiled(chain.length, chain.inner.q)))


def loop_for(instance: Instance, method: str, settings: Settings, seed: int) -> Loop | None:
    """The compiled form of a built-in method on an instance, if there is one. It meets the oracle's own draws."""
    chain, noise = instance.chain, instance.stream(seed, "oracle")
    step, batch = settings.get("step", 0) / instance.step_unit, settings.get("batch", 1)
    coins = instance.stream(seed, "method")
    refreshes: dict[str, Callable[[Vector], Vector]] = {
        "sgd": lambda steps: np.ones(len(steps), bool),
        "page": lambda steps: coins.random(len(steps)) < stochastic.refresh_probability(batch),
        "spider": lambda steps: steps % min(stochastic.refresh_period(batch), 2**62) == 0,
    }
    if (instance.name, method) == ("yfl", "gd"):
        from plb_cli.kernels import yfl

        return yfl.GD(chain.length, step)
    if (instance.name, method) == ("gated", "sgd") and isinstance(chain, Clipped):
        from plb_cli.kernels import gated

        return gated.SGD(chain, step, batch, noise)
    if isinstance(chain, BoundedVariance) and method in refreshes:
        from plb_cli.kernels import arjevani

        return arjevani.Recursive(chain, step, batch, noise, refreshes[method])
    return None
