"""Quadratics with a hidden sign, on which finding the minimiser is estimating a Gaussian mean.

`quadratic` is Lemma 11 of Arjevani et al. `quadratic-pl` is the same idea in the PŁ class (docs/open-questions.md).
"""

import math
from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

import numpy as np

from plb_cli import theory
from plb_cli.core import Family, Hints, Instance, Objective, Pace, Regime, Request, Vector
from plb_cli.core.purpose import Purpose
from plb_cli.errors import InputError
from plb_cli.families import scaling
from plb_cli.families.arjevani.family import SeeksStationaryPoint
from plb_cli.families.noise import Gaussian
from plb_cli.theory import Problem

MOST_STEPS = 5000
"""Tuned SGD's batch is 1, unless the lower bound would then be more steps than this."""

MEAN_ERROR = "Each row counts the calls at which the mean error over many runs reaches eps; it is no hitting time."


@dataclass(frozen=True)
class Quadratic(Objective):
    """h(y) = (y − s)²/2 with a hidden sign s: equation (38) of Arjevani et al. in units of r.

    A `length` above 1 holds independent copies, one a coordinate, and `error` is the mean over them.
    """

    measures: Literal["gap", "gradient norm"]
    length: int = 1
    signs: Vector = field(default_factory=lambda: np.ones(1), compare=False)
    random = True

    def fresh(self, rng: np.random.Generator) -> Self:
        return replace(self, signs=rng.choice([-1.0, 1.0], self.length))

    def copies(self, count: int) -> Objective | None:
        return replace(self, length=count) if type(self) is Quadratic else None

    def value(self, y: Vector) -> float:
        distance = y - self.signs
        return distance @ distance / 2

    def gradient(self, y: Vector) -> Vector:
        return y - self.signs

    def error(self, y: Vector) -> float:
        total = self.value(y) if self.measures == "gap" else np.abs(self.gradient(y)).sum()
        return float(total / self.length)

    def errors(self, y: Vector) -> Vector:
        distances = np.abs(y - self.signs)
        return distances * distances / 2 if self.measures == "gap" else distances


class HiddenSign(Family):
    """What the two share. The oracle adds noise that does not depend on the point."""

    seeds = 1
    mean_squared_smooth = True
    measures: Literal["gap", "gradient norm"]

    @abstractmethod
    def largest_eps(self, problem: Problem) -> float:
        """The largest ε that the class allows."""

    @abstractmethod
    def units(self, problem: Problem) -> tuple[float, float]:
        """The gradient unit G and the length unit r."""

    @abstractmethod
    def calls(self, noise: float) -> float:
        """The lower bound, from σ/G."""

    def build(self, problem: Problem, request: Request) -> Instance:
        if problem.eps > self.largest_eps(problem):
            raise InputError(
                f"eps = {problem.eps:g} is too large for {self.name} in this class: "
                f"the largest eps that works is {scaling.round_down(self.largest_eps(problem)):g}"
            )
        unit, radius = self.units(problem)
        scaling.require_double("r", radius, 1e145)
        noise = math.sqrt(problem.sigma2) / unit
        scaling.require_double("σ/G", 1 + noise, 1e130)
        objective = Gaussian(Quadratic(self.measures), noise)
        bound = self.calls(noise)
        scale = unit * radius
        return Instance(
            family=self,
            problem=problem,
            objective=objective,
            scale=scale,
            radius=radius,
            lower_bound=bound,
            covers="all methods",
            caveat=MEAN_ERROR,
        )

    def for_budget(self, request: Request, budget: int) -> Instance:
        problem = request.problem()
        if problem.sigma2 == 0:
            raise InputError(f"without noise, {self.name} has no lower bound, so it has no floor for a budget")
        return request.build(min(self.eps_for(problem, budget), self.largest_eps(problem)))

    def eps_for(self, problem: Problem, calls: float) -> float:
        """The largest ε whose lower bound is at least `calls`."""

        def outlasts(eps: float) -> bool:
            try:
                return self.calls(math.sqrt(problem.sigma2) / self.units(replace(problem, eps=eps))[0]) >= calls
            except InputError:  # the unit has left the doubles
                return eps < 1

        return theory.boundary(outlasts, 1e-300, 1e300)[0]

    def hints(self, instance: Instance, batch: int | None = None) -> Hints:
        """Steps of 1/t in chain units make the iterate the sample mean, at any batch. So a long run gets few steps."""
        few_steps = max(1, math.ceil((instance.lower_bound or 0) / MOST_STEPS))
        return super().hints(instance, batch)._replace(decaying_step=instance.step_unit, decaying_batch=few_steps)

    def steps(self, instance: Instance, pace: Pace) -> float:
        return max(400 * (instance.lower_bound or 0) / pace.batch, 64 * min(instance.step_unit / pace.step, 1e5))

    def mean_over(self, instance: Instance) -> int:
        return 200


class QuadraticFamily(SeeksStationaryPoint, HiddenSign):
    """Section A.1 with r = 4ε/L̄, which puts the lower bound at σ²/(64ε²) samples."""

    name = "quadratic"
    title = "quadratic with a hidden sign"
    purpose = Purpose.ARJEVANI
    summary = "estimating a mean: eps^-2"
    measures = "gradient norm"

    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        return {"L": 1.0, "delta0": 1.0, "sigma2": 1.0}

    def largest_eps(self, problem: Problem) -> float:
        """Lemma 11 needs ε ≤ √(L̄Δ/8)."""
        return math.sqrt(problem.L * problem.delta0 / 8)

    def units(self, problem: Problem) -> tuple[float, float]:
        unit = scaling.require_double("eps", 4 * problem.eps, 1e145)
        return unit, unit / problem.L

    def calls(self, noise: float) -> float:
        return noise * noise / 4

    def sweep(self, request: Request, long: bool) -> list[Instance]:
        """ε halves from σ/10."""
        problem = request.problem()
        start = min(math.sqrt(problem.sigma2) / 10 or math.inf, self.largest_eps(problem) / 2)
        return [request.build(scaling.six_digits(start / 2**i)) for i in range(5 if long else 3)]

    def regime(self, row: dict[str, Any]) -> Regime:
        return Regime(math.nan if row["sigma2"] == 0 else -2)


class QuadraticPLFamily(HiddenSign):
    """G = (2ε/τ)^(1/α) and S = 4ε. On the sublevel set |y − s| ≤ 1, so the gap 2ε(y − s)² is at most τ‖∇f‖^α."""

    name = "quadratic-pl"
    title = "PŁ quadratic with a hidden sign"
    purpose = Purpose.SINGLE_QUESTION
    summary = "estimating a mean, within the alpha-PL class"
    measures = "gap"

    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        return {"L": 1.0, "tau": 1.0, "delta0": 1.0, "sigma2": 1.0}

    def largest_eps(self, problem: Problem) -> float:
        """The initial gap is 2ε ≤ Δ₀, and the curvature is G²/(4ε) ≤ L̄."""
        log_root = math.log(4 * problem.L) + 2 / problem.alpha * math.log(problem.tau / 2)
        return min(problem.delta0 / 2, math.exp(min(max(theory.exponent(problem.alpha) * log_root, -700), 700)))

    def units(self, problem: Problem) -> tuple[float, float]:
        unit = scaling.require_double(
            "the gradient unit G", (2 * problem.eps / problem.tau) ** (1 / problem.alpha), 1e145
        )
        return unit, 4 * problem.eps / unit

    def calls(self, noise: float) -> float:
        """After n calls, any method has E(y − s)² ≥ exp(−nG²/σ²)."""
        return math.log(2) * noise * noise

    def sweep(self, request: Request, long: bool) -> list[Instance]:
        """The lower bound grows fourfold from 16. An open Δ₀ or L is raised if the class has no room for that."""
        problem = request.problem()
        if problem.sigma2 == 0:
            raise InputError(f"without noise, one step solves {self.name}, so it has no sweep")
        targets = [float(scaling.round_down(self.eps_for(problem, 16 * 4**i), 6)) for i in range(5 if long else 3)]
        unit, radius = self.units(replace(problem, eps=targets[0]))
        for name, needed in (("delta0", 2 * targets[0]), ("L", unit / radius)):
            if needed > getattr(problem, name):
                if getattr(request, name) is not None:
                    raise InputError(
                        f"the sweep of {self.name} needs {name} of at least {1.01 * needed:.3g}; or give eps"
                    )
                request = replace(request, **{name: float(f"{2 * needed:.1g}")})  # type: ignore[arg-type]
        return [request.build(eps) for eps in targets]

    def tunings(self, instance: Instance) -> tuple[str, ...]:
        return "tuned", "textbook", "proved"

    def hints(self, instance: Instance, batch: int | None = None) -> Hints:
        """The step that lands on the minimiser, with a batch that leaves a mean gap of ε/4."""
        noise = instance.problem.sigma2 / instance.gradient_unit**2
        return super().hints(instance, batch or theory.require_batch(8 * noise))._replace(step=instance.step_unit)

    def regime(self, row: dict[str, Any]) -> Regime:
        return Regime(math.nan if row["sigma2"] == 0 else theory.estimation_slope(row["alpha"]))
