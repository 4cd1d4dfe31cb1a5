"""`gated-mss`: the gated chain with a mean-squared-smooth oracle. docs/open-questions.md has the proofs."""

import math
from dataclasses import replace
from typing import Any

from plb_cli import theory
from plb_cli.core import Differences, Hints, Instance, Regime, Request
from plb_cli.core.purpose import Purpose
from plb_cli.errors import InputError
from plb_cli.families import chains, scaling
from plb_cli.families.gated import function
from plb_cli.families.gated.constants import certified
from plb_cli.families.gated.family import RESOLUTION, OnGatedChain
from plb_cli.theory import Problem

NOISE_SLOPE = 4
"""The Lipschitz constant of the noise's factor H_i·Θ(y_(i−1))·φ′(y_i), with clipping."""

SHORTEST = 5
SWEEP = [0.016 * 2 ** (-i / 2) for i in range(7)]
"""G/σ."""


def smoothness(q: float) -> float:
    """ℓ = √(L₀² + 16(1−q)/q), the mean-squared smoothness in chain units."""
    return math.sqrt(certified().smoothness ** 2 + NOISE_SLOPE**2 * (1 - q) / q)


def gradient_unit(problem: Problem) -> float:
    """G = (8.06ε/τ)^(1/α)/0.414, at which a chain with S·m = 2ε has the class's τ."""
    return (2 * problem.eps * certified().tau(problem.alpha) / problem.tau) ** (1 / problem.alpha)


def eps_at(problem: Problem, unit: float) -> float:
    """The inverse of `gradient_unit`."""
    return problem.tau * unit**problem.alpha / (2 * certified().tau(problem.alpha))


def shape(problem: Problem) -> tuple[float, float]:
    """q = 1/(1 + eσ²/G²), and m = 2εL̄/(G²ℓ) before it is rounded down."""
    unit = min(max(gradient_unit(problem), 1e-150), 1e150)
    q = max(certified().reveal_probability(problem.sigma2 / unit**2), 1e-300)
    return q, min(2 * (problem.eps / unit) * (problem.L / unit) / smoothness(q), 1e300)


class SmoothFamily(OnGatedChain):
    """At small q the chain *shortens* as ε falls, so this is no ladder."""

    name = "gated-mss"
    title = "stochastic chain, mean-squared smooth"
    purpose = Purpose.SINGLE_QUESTION
    summary = "alpha-PL with mean-squared smooth noise"
    constants = ("certified",)
    mean_squared_smooth = True

    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        return {"L": 2 * 1000**alpha, "tau": 1.0, "delta0": 1.0, "sigma2": 1.0}

    def largest_eps(self, problem: Problem) -> float:
        """The initial gap is at most 4.03·S·m = 8.06ε."""
        return problem.delta0 / (2 * certified().gap)

    def build(self, problem: Problem, request: Request) -> Instance:
        if problem.eps > self.largest_eps(problem):
            largest = scaling.round_down(self.largest_eps(problem))
            raise InputError(
                f"{self.name} needs delta0 ≥ 8.06·eps: the largest eps that this delta0 allows is {largest:g}"
            )
        unit = scaling.require_double("the gradient unit G", gradient_unit(problem), 1e130)
        q, size = shape(problem)
        scaling.require_double("q/m, the reciprocal of the call count,", q / max(size, 1), scaling.MAX_COUNT)
        scaling.require_length(2 * size)
        m = math.floor(size)
        if m < SHORTEST:
            enough = scaling.round_up(theory.typed(problem.L * SHORTEST / max(size, 1e-300)))
            raise InputError(
                f"at eps = {problem.eps:g} the chain of {self.name} would have m = {m}, and it needs {SHORTEST}; "
                f"L = {enough:g} would admit this eps"
            )
        scale = scaling.require_double("the scale S", 2 * problem.eps / m)
        radius = scaling.require_double("the length unit r", scale / unit, 1e145)
        chain = function.clipped(m, q, function.SmoothlyGated)
        bound = certified().c0 * m / q
        resolution = scale * RESOLUTION * chain.minimum
        return Instance(
            family=self,
            problem=problem,
            objective=chain,
            scale=scale,
            radius=radius,
            constants="certified",
            q=q,
            lower_bound=bound,
            resolution=resolution,
        )

    def for_budget(self, request: Request, budget: int) -> Instance:
        """The bound is a sawtooth in ε. Start where it would meet the budget if m were not rounded, and go down."""
        problem = request.problem()
        eps = self.largest_eps(problem)
        size: int | None = None  # the whole m of the round before; the first round leaves m unrounded

        def outlasts(eps: float) -> bool:
            q, m = shape(replace(problem, eps=eps))
            if size is not None:
                m = max(size, math.floor(m))
            return certified().c0 * m / q >= budget

        while True:
            if not outlasts(eps):
                eps, _ = theory.boundary(outlasts, 1e-280, eps)
            _, m = shape(replace(problem, eps=eps))
            previous = size
            size = math.floor(m)
            if size < SHORTEST:
                raise InputError(
                    f"for a budget of {budget:g} the chain of {self.name} would have m = {size}, "
                    f"and it needs {SHORTEST}; a larger L makes it longer"
                )
            if size == previous:
                return request.build(eps)

    def sweep(self, request: Request, long: bool) -> list[Instance]:
        """G falls from 0.016σ by factors of √2. An open L or τ is set so that the chains are as long as by default."""
        problem = request.problem()
        if problem.sigma2 == 0:
            raise InputError(f"without noise {self.name} is gated itself, so it has no sweep of its own; use gated")
        usual = Request(self, problem.alpha).problem()
        shortfall = self._last_size(usual) / self._last_size(problem)
        if not 1 / 4 < shortfall < 1.5:
            if request.L is None:
                request = replace(request, L=scaling.six_digits(problem.L * shortfall))
            elif request.tau is None:
                request = replace(request, tau=scaling.six_digits(problem.tau * shortfall))
            elif not 1 / 100 < shortfall < 1.5:
                raise InputError(
                    f"with this class, the chains of a sweep would be {1 / shortfall:.3g} times their usual length; "
                    "leave L or tau open for the sweep to choose, or give eps"
                )
        problem = request.problem()
        targets = [scaling.six_digits(eps_at(problem, share * math.sqrt(problem.sigma2))) for share in SWEEP]
        if request.delta0 is None and targets[0] > self.largest_eps(problem):
            request = replace(request, delta0=10 * targets[0])
        return [request.build(eps) for eps in targets]

    def _last_size(self, problem: Problem) -> float:
        return shape(replace(problem, eps=eps_at(problem, SWEEP[-1] * math.sqrt(problem.sigma2))))[1]

    def hints(self, instance: Instance, batch: int | None = None) -> Hints:
        """PAGE and SPIDER get b = ⌈0.3/q⌉ and the step 4/L̄, at most SGD's at that batch."""
        large = batch or math.ceil(0.3 / (instance.q or 1))
        step = min(4 / instance.problem.L, super().hints(instance, large).step)
        return super().hints(instance, batch)._replace(differences=Differences(step, large))

    def regime(self, row: dict[str, Any]) -> Regime:
        """The bound is a multiple of ε^(1−2/α)/(qℓ). With much noise, 1/q grows as ε^(−2/α) and ℓ as its root."""
        alpha = row["alpha"]
        share = chains.noise_share(row)
        in_smoothness = 1 - (certified().smoothness / smoothness(row["q"])) ** 2 if row["q"] > 0 else share
        if in_smoothness > 0.98:
            return Regime(theory.smooth_noise_slope(alpha))
        note = (
            "at so large a q the bound is still turning to its noise slope; the prediction is its slope on these eps."
        )
        return Regime(theory.exact_slope(alpha) - (2 * share - in_smoothness) / alpha, note=note if share else "")
