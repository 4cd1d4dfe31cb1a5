"""What a user would write instead of a window kernel: dense loops in NumPy and in jitted float64 JAX.

Both take the kernel's own one-draw minibatch weights, and both measure the gap at every step, as the kernel does.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from plb_cli.core.objective import Objective, Vector
from plb_cli.families.clipping import Clipped

Dense = Callable[[Vector], tuple[Vector, Vector]]
"""From the weights of some steps to the last iterate and the gap after each step."""


def numpy_loop(chain: Objective, step: float) -> Dense:
    """The package's own NumPy definitions."""

    def run(weights: Vector) -> tuple[Vector, Vector]:
        y = np.zeros(chain.length)
        errors = []
        for weight in weights:
            y = y - step * chain.noisy_gradient(y, weight)
            errors.append(chain.error(y))
        return y, np.array(errors)

    return run


def jax_loop(chain: Objective, step: float) -> Dense:
    """One `lax.scan` over the steps, with explicit gradients. It omits the clipping, which these runs never meet."""
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def yfl(y: Any, weight: Any) -> tuple[Any, Any]:
        links = jnp.diff(y, prepend=1.0, append=y[-1])
        y = y - step * (links[:-1] - links[1:] - (jnp.minimum(32 * jnp.abs(y), 1) - y))
        c = jnp.clip(y, -1 / 32, 1 / 32)
        return y, jnp.sum((jnp.diff(y, prepend=1.0) ** 2 + (1 - y) ** 2) / 2 - 1 / 64 + c - 16 * c * jnp.abs(c))

    def blocks(y: Any) -> tuple[Any, ...]:
        u = jnp.clip(2 * y - 1, 0, 1)
        gate = u * u * (3 - 2 * u)
        before = jnp.concatenate([jnp.ones(1), gate[:-1]])
        return gate, 12 * u * (1 - u), before, jnp.exp(-((y - 1) ** 2) / 2), y - jnp.clip(y, -0.5, 1)

    def gated(y: Any, weight: Any) -> tuple[Any, Any]:
        _, slope, before, bell, beyond = blocks(y)
        gradient = before * (y - 1) * bell + slope * (jnp.append(1 - bell[1:], 0) - 2) + beyond
        index = jnp.arange(1, len(y) + 1)
        hidden = index > jnp.max(jnp.where(jnp.abs(y) > 0.25, index, 0))
        y = y - step * (jnp.where(hidden, weight, 1) * gradient + y / 20)
        gate, _, before, bell, beyond = blocks(y)
        return y, jnp.sum(before * (1 - bell) + 2 * (1 - gate) + beyond**2 / 2 + y * y / 40) - chain.minimum

    body = gated if isinstance(chain, Clipped) else yfl
    scan = jax.jit(lambda weights: jax.lax.scan(body, jnp.zeros(chain.length), weights))

    def run(weights: Vector) -> tuple[Vector, Vector]:
        y, errors = scan(weights)
        return np.asarray(y), np.asarray(errors)

    return run
