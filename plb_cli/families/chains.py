"""What the noisy chains share: an oracle that shows the next coordinate only with probability q."""

import math
from typing import Any

import numpy as np

from plb_cli.core import Instance, Objective, Pace, Vector, prog, sampling

RARE = 0.01
"""Up to this q the noise term is all of a bound, to within 1%."""


class BernoulliChain(Objective):
    """A probability-q zero-chain (Definition D.1). Its draw is the minibatch mean of z/q, for z ~ Bernoulli(q)."""

    q: float
    random = True

    def draw(self, rng: np.random.Generator, batch: int) -> Any:
        return sampling.reveal_weights(rng, batch, self.q, None)

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        """Section D.5: hidden coordinates are multiplied by z/q, so they are exactly zero when z = 0."""
        gradient = self.gradient(y)
        gradient[prog(y, 1 / 4) :] *= draw
        return gradient


def ample_steps(instance: Instance, pace: Pace) -> float:
    """Ten times the steps that it takes to wait for each coordinate's reveal, or to move it by 1 in chain units."""
    waiting = 1 / (pace.batch * (instance.q or 1))
    moving = 1 / max(pace.step / instance.step_unit, 1e-5)
    return 10 * (instance.objective.length + 20) * max(waiting, moving, 50)


def noise_share(row: dict[str, Any]) -> float:
    """How much of the noise's exponent shows at a stored row, where 1/q = 1 + (a multiple of σ²/G²).

    The slope of log(1/q) on log(1/G²) is then 1 − q. A row that gives no q is taken to be deep in the noise regime.
    """
    if row["sigma2"] == 0:
        return 0.0
    return 1.0 if math.isnan(row["q"]) or row["q"] <= RARE else 1 - row["q"]


def crossover_note(share: float) -> str:
    """What to say of a row between the two regimes."""
    if share in (0, 1):
        return ""
    return (
        f"where q > {RARE:g} the bound is turning from its exact-gradient slope to its noise slope, and the "
        "prediction is its slope on these eps; a method may turn elsewhere."
    )
