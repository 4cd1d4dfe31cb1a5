"""`gated`: the chain scaled into a class by Theorem D.21, in its own coordinates or rotated."""

import math
from typing import Any

from plb_cli import theory
from plb_cli.core import Differences, Evaluator, Family, Hints, Instance, Pace, Regime, Request
from plb_cli.core.purpose import Purpose
from plb_cli.families import chains, rotation, scaling
from plb_cli.families.clipping import Clipped
from plb_cli.families.gated import function
from plb_cli.families.gated.constants import GATED_CONSTANTS
from plb_cli.families.ladder import Ladder
from plb_cli.theory import Problem

LARGEST_STEP = 1 / 79
"""In chain units. 79 is the smoothness of F_N (Lemma D.3)."""

STEPS_PER_REVEAL = 158
"""Tuned SGD sizes its batch for this many. For q above the reciprocal, its step limit binds instead of the noise."""

RESOLUTION = 1e-11
"""The share of the minimum, which is positive and is subtracted, below which a gap is rounding."""


class OnGatedChain(Family):
    """How methods run on the gated chain, whatever its scaling and its oracle."""

    def tunings(self, instance: Instance) -> tuple[str, ...]:
        return "tuned", "textbook", "proved"

    def hints(self, instance: Instance, batch: int | None = None) -> Hints:
        """With a step of 2q·batch, one reveal moves a coordinate by 1.2, which is into its well."""
        q = instance.q or 1
        batch = batch or max(1, math.floor(1 / (STEPS_PER_REVEAL * q)))
        step = min(LARGEST_STEP, 2 * q * batch) * instance.step_unit
        # This oracle jumps, so a difference is as noisy as a sample and needs the whole batch.
        differences = Differences(step / 2, batch, small_batch=batch)
        waiting = max(1, math.floor(0.01 / q))  # waiting for the end of one wastes half a per cent of the calls
        tuned_for = "sgd", "sgd-momentum", "adam", "page", "spider"
        return Hints(step, batch, instance.radius, tuned_for=tuned_for, differences=differences, waiting_batch=waiting)

    def steps(self, instance: Instance, pace: Pace) -> float:
        return chains.ample_steps(instance, pace)

    def evaluator(self, instance: Instance, seed: int) -> Evaluator:
        chain = function.unrotated(instance.objective)
        if chain is None:
            return super().evaluator(instance, seed)
        from plb_cli.families.gated import kernel

        return kernel.evaluator(instance, chain, seed)


class _Scaled(OnGatedChain, Ladder):
    """Proposition D.18: the expected gap stays at least m in chain units, and that must be at least 2ε."""

    constants = tuple(GATED_CONSTANTS)
    smallest = 5
    largest = scaling.MAX_LENGTH // 2
    strict = False

    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        """Five times the chain's own τ gives m ≥ 5 at every α."""
        smoothness, tau = self.own_class(alpha, constants)
        return {"L": smoothness, "tau": 5 * tau, "delta0": 1.0, "sigma2": 1.0}

    def own_class(self, alpha: float, constants: str) -> tuple[float, float]:
        return GATED_CONSTANTS[constants].smoothness, GATED_CONSTANTS[constants].tau(alpha)

    def links(self, size: int) -> int:
        return size

    def floor_at(self, size: int) -> float:
        return size / 2

    def initial_gap(self, size: int) -> float:
        return function.initial_gap(size)

    def reveal_probability(self, problem: Problem, constants: str, scale: float) -> float:
        """q, as small as the bound on the variance allows."""
        known = GATED_CONSTANTS[constants]
        squared_unit = max(scale * (problem.L / known.smoothness), 1e-300)
        return known.reveal_probability(min(problem.sigma2 / squared_unit, 1e300))

    def calls_at(self, problem: Problem, constants: str, size: int, scale: float) -> float:
        return GATED_CONSTANTS[constants].c0 * size / self.reveal_probability(problem, constants, scale)

    def in_regime(self, problem: Problem, constants: str, scale: float) -> bool:
        return problem.sigma2 == 0 or self.reveal_probability(problem, constants, scale) <= 1 / STEPS_PER_REVEAL

    def build(self, problem: Problem, request: Request) -> Instance:
        """The pair (f, G) of Theorem D.21."""
        constants = request.constants
        m, scale, radius = self.select(problem, constants)
        q = self.reveal_probability(problem, constants, scale)
        scaling.require_double("q/m, the reciprocal of the call count,", q / m, scaling.MAX_COUNT)
        chain = function.clipped(m, q)
        bound = self.calls_at(problem, constants, m, scale)
        resolution = scale * RESOLUTION * chain.minimum
        return Instance(
            family=self,
            problem=problem,
            objective=chain,
            scale=scale,
            radius=radius,
            constants=constants,
            q=q,
            lower_bound=bound,
            resolution=resolution,
        )

    def regime(self, row: dict[str, Any]) -> Regime:
        exact = theory.exact_slope(row["alpha"])
        noisy = theory.noise_slope(row["alpha"])
        q = row["q"]
        if q == 1 or row["sigma2"] == 0:
            return Regime(exact, "q = 1")
        share = chains.noise_share(row) if row["constants"] == "certified" else 1.0
        note = chains.crossover_note(share)
        if q > 1 / STEPS_PER_REVEAL and row["tuning"] not in ("textbook", "proved"):
            note = (
                f"where q > 1/{STEPS_PER_REVEAL} the step size limits a method more than noise does, so its slope can "
                "be shallower than the bound's, which is the one predicted; --sweep keeps clear of this."
            )
        return Regime(share * noisy + (1 - share) * exact, "q < 1", note)


def lemma_dimension(M: int, q: float, radius: float, delta: float) -> float:
    """The dimension that Lemma D.13 asks for, against queries of norm at most `radius`."""
    return 18 * radius**2 * M / q * math.log(2 * M * M / (q * delta))


def required_dimension(m: int, q: float) -> float:
    """d_(m,q), defined before Lemma D.16."""
    return lemma_dimension(2 * m, q, 32 * math.sqrt(m), 1 / 4)


class RotatedGatedFamily(_Scaled):
    """Equation (14) with a random U, at a practical dimension."""

    name = "gated-rotated"
    title = "stochastic chain, rotated"
    sweep_sizes = (16, 1024)
    takes_dimension = True

    def build(self, problem: Problem, request: Request) -> Instance:
        instance = super().build(problem, request)
        chain = instance.objective
        assert isinstance(chain, Clipped)
        needed = required_dimension(chain.length // 2, chain.inner.q)
        return rotation.rotate_randomly(instance, chain, request.dimension, "Lemma D.13", needed)

    def sweep(self, request: Request, long: bool) -> list[Instance]:
        return self.shortened_sweep(GatedFamily(), request)

    def for_budget(self, request: Request, budget: int) -> Instance:
        return Family.for_budget(self, request, budget)


class GatedFamily(_Scaled):
    """The chain in its own coordinates."""

    name = "gated"
    title = "stochastic chain"
    purpose = Purpose.PAPERS_CHAIN
    summary = "noisy gradients (Theorem 4.1)"
    sweep_sizes = (128, 8192)
    rotated = RotatedGatedFamily()
