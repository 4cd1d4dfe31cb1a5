"""`skewed`: a bowl with lopsided noise. It has no floor, and is there to refute rates that a hard chain cannot.

Nine samples in ten err on the same side, so a method that follows their signs stops at a gap of σ²/(18L).
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np

from plb_cli import theory
from plb_cli.core import Evaluator, Family, Hints, Instance, Objective, Regime, Request, Vector, sampling
from plb_cli.core.purpose import Purpose
from plb_cli.core.schedules import RisingBatch
from plb_cli.errors import InputError
from plb_cli.families import scaling
from plb_cli.families.tapered.classes import NonconvexFamily, TaperedFamily
from plb_cli.theory import Problem

DIMENSION = 16

RARE = 0.1
"""The probability of z = 1."""

CLOSEST = 1e-13
"""The smallest distance from the minimiser that is trusted, as a share of the start's."""

MOST_STEPS = 5000
"""Tuned SGD takes a batch above 1 where it would need more steps than this."""

BLOCK = 64
"""The minibatches that are drawn at once."""


@dataclass(frozen=True)
class Bowl(Objective):
    """‖y − u‖²/2 for a unit vector u that each seed draws."""

    deviation: float
    """The standard deviation of one coordinate of one sample."""
    measures: Literal["gap", "gradient norm"]
    direction_seed: int = 0

    length = DIMENSION
    random = True

    @cached_property
    def minimiser(self) -> Vector:
        """u."""
        normal = np.random.default_rng(self.direction_seed).standard_normal(DIMENSION)
        return normal / np.linalg.norm(normal)

    def fresh(self, rng: np.random.Generator) -> Self:
        return replace(self, direction_seed=int(rng.integers(2**63)))

    def value(self, y: Vector) -> float:
        offset = y - self.minimiser
        return float(offset @ offset) / 2

    def gradient(self, y: Vector) -> Vector:
        return y - self.minimiser

    def noise(self, rng: np.random.Generator, batch: int, count: int) -> Vector:
        """For `count` minibatches, the mean of deviation·(z − 0.1)/0.3 in each coordinate, with z ~ Bernoulli(0.1)."""
        shares = RARE * sampling.reveal_weights(rng, batch, RARE, count * DIMENSION).reshape(count, DIMENSION)
        return self.deviation * (shares - RARE) / math.sqrt(RARE * (1 - RARE))

    def draw(self, rng: np.random.Generator, batch: int) -> Vector:
        return self.noise(rng, batch, 1)[0]

    def noisy_gradient(self, y: Vector, draw: Any) -> Vector:
        return self.gradient(y) + draw


class BowlEvaluator(Evaluator):
    """The same answers in fewer NumPy calls. It draws minibatches of one size in blocks."""

    def __init__(self, instance: Instance, bowl: Bowl, seed: int) -> None:
        super().__init__(instance, seed)
        self.bowl = bowl
        self.rng = instance.stream(seed, "oracle")
        self.minimiser = instance.radius * bowl.minimiser
        self.L = instance.gradient_unit / instance.radius
        self.draw = self._draw
        self.batch = 0
        self.ahead: list[Vector] = []

    def _draw(self, batch: int) -> Vector:
        if batch != self.batch or not self.ahead:
            self.batch = batch
            self.ahead = list(self.bowl.noise(self.rng, batch, BLOCK))
        return self.ahead.pop()

    def query(self, x: Any, draw: Any) -> tuple[float, Vector]:
        if type(x) is not np.ndarray or x.shape != (DIMENSION,) or x.dtype != float:
            x = self.instance.point(x)
        offset = x - self.minimiser
        distance = math.hypot(*offset.tolist()) / self.instance.radius
        if not distance < 1e40:
            return super().query(x, draw)
        error = distance * distance / 2 if self.bowl.measures == "gap" else distance
        return error, self.L * offset + self.instance.gradient_unit * draw


class SkewedFamily(Family):
    """In the α-PŁ class or, without α, in the smooth one."""

    name = "skewed"
    title = "bowl with skewed noise"
    purpose = Purpose.TEST_OF_A_CLAIM
    summary = "a bowl with lopsided noise, without a floor"
    is_fixed = True
    mean_squared_smooth = True

    def alpha(self, given: float | None) -> float:
        if given is not None and not (math.isnan(given) or 1 <= given <= 2):
            raise InputError(f"alpha must lie in [1, 2], not {given}")
        return math.nan if given is None else given

    def error_label_in(self, alpha: float) -> str:
        return NonconvexFamily.error_label if math.isnan(alpha) else self.error_label

    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        chain = NonconvexFamily() if math.isnan(alpha) else TaperedFamily()
        return chain.defaults(alpha, constants)

    def build(self, problem: Problem, request: Request) -> Instance:
        """f(x) = (L/2)·‖x − x*‖², where ‖x*‖ = r gives the initial gap."""
        scale = 2 * scaling.require_double(
            "the initial gap", initial_gap(problem), 1e100, "bring the class nearer to 1"
        )
        radius = scaling.require_double("‖x*‖", math.sqrt(scale / problem.L), 1e100, "bring L nearer to 1")
        deviation = math.sqrt(problem.sigma2 / DIMENSION) / (scale / radius)
        bowl = Bowl(deviation, "gradient norm" if math.isnan(problem.alpha) else "gap")
        instance = Instance(self, problem, bowl, scale=scale, radius=radius, seeds=None if problem.sigma2 else 1)
        initial_error = scale / 2 if bowl.measures == "gap" else scale / radius
        scaling.require_above_target(self.name, initial_error, problem.eps)
        closest = CLOSEST**2 / 2 if bowl.measures == "gap" else CLOSEST
        return replace(instance, resolution=instance.error_unit * closest)

    def for_budget(self, request: Request, budget: int) -> Instance:
        return self.build(request.problem(), request)

    def assumptions(self, problem: Problem) -> list[str]:
        found = [*theory.assumptions(problem), "it is a convex quadratic with the Hessian L·I"]
        if problem.sigma2:
            found.append("the noise is bounded, does not depend on x, and is not symmetric")
        return found

    def tunings(self, instance: Instance) -> tuple[str, ...]:
        return ("tuned", "textbook")

    def hints(self, instance: Instance, batch: int | None = None) -> Hints:
        """The step 1/(Lt) at step t puts SGD at the mean of its samples, which is the best estimate of x*."""
        step = 1 / instance.problem.L
        hints = Hints(step, batch or 1, length=instance.radius / math.e)
        if instance.exact:
            return hints
        return hints._replace(
            step=step / 40,
            decaying_step=step,
            decaying_batch=math.ceil(_calls_of_sgd(instance) / MOST_STEPS),
            growing_batch=RisingBatch(),
        )

    def evaluator(self, instance: Instance, seed: int) -> Evaluator:
        bowl = instance.objective
        return BowlEvaluator(instance, bowl, seed) if type(bowl) is Bowl else super().evaluator(instance, seed)

    def regime(self, row: dict[str, Any]) -> Regime:
        """The slope that is the best possible over the whole class."""
        alpha = row["alpha"]
        is_noisy = row["sigma2"] > 0
        if alpha == 2 and not is_noisy:
            return Regime(note=theory.GEOMETRIC, is_geometric=True)
        if math.isnan(alpha):
            slope = -4.0 if is_noisy else -2.0
        else:
            slope = theory.noise_slope(alpha) if is_noisy else theory.exact_slope(alpha)
        return Regime(slope, note="the predicted slope is that of the class's hardest functions, and this one is easy.")

    def least_budget_for_a_rate(self, instance: Instance) -> float:
        """The mean of n samples leaves a gap of σ²/(2Ln). That must be a tenth of the initial gap at most."""
        problem = instance.problem
        return 10 * problem.sigma2 / (2 * problem.L * initial_gap(problem))


def _calls_of_sgd(instance: Instance) -> float:
    """Its budget, or about what it needs: after n samples, the mean of ‖∇f‖² is σ²/n."""
    problem = instance.problem
    if not problem.has_eps:
        return instance.budget or 1
    return problem.sigma2 / (problem.eps**2 if math.isnan(problem.alpha) else 2 * problem.L * problem.eps)


def initial_gap(problem: Problem) -> float:
    """min(Δ₀, τ·(2Lτ)^(α/(2−α))), the largest on whose sublevel set the bowl obeys the PŁ inequality."""
    if math.isnan(problem.alpha):
        return problem.delta0
    if problem.alpha == 2 and 2 * problem.L * problem.tau < 1:
        raise InputError(f"at alpha = 2, no function has 2·L·tau below 1; at L = {problem.L:g}, raise tau")
    return min(problem.delta0, math.exp(theory.log_largest_gap(replace(problem, delta0=2 * problem.delta0))))
