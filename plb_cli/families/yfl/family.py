"""`yfl`: the chain scaled into a class by Theorem C.11, and the same behind a resisting oracle."""

from dataclasses import replace
from typing import Any

from plb_cli import theory
from plb_cli.core import Evaluator, Instance, Pace, Regime, Request
from plb_cli.core.purpose import Purpose
from plb_cli.families import rotation, scaling
from plb_cli.families.ladder import Ladder
from plb_cli.families.yfl import function
from plb_cli.families.yfl.function import YFL
from plb_cli.families.yfl.resisting import Resisting
from plb_cli.theory import Problem


def default_class() -> dict[str, float]:
    """The chain's own L, and five times its τ."""
    return {"L": function.SMOOTHNESS, "tau": round(5 * function.PL, 12), "delta0": 1.0}


def slowdown(instance: Instance, pace: Pace) -> float:
    """How many steps at this pace go as far as one of 1/L. Capped, so that an absurd step still ends."""
    return min(max(1.0, 1 / (pace.step * instance.problem.L)), 1e4)


class _Scaled(Ladder):
    """Propositions C.8 and C.9: N = 2T+1, and after T calls T+1 coordinates are untouched."""

    smallest = 1
    largest = (scaling.MAX_LENGTH - 1) // 2
    strict = True

    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        return default_class()

    def own_class(self, alpha: float, constants: str) -> tuple[float, float]:
        return function.SMOOTHNESS, function.PL

    def links(self, size: int) -> int:
        return 2 * size + 1

    def floor_at(self, size: int) -> float:
        return function.V_AT_ONE * (size + 1)

    def initial_gap(self, size: int) -> float:
        return function.initial_gap(2 * size + 1)

    def calls_at(self, problem: Problem, constants: str, size: int, scale: float) -> float:
        return size

    def build(self, problem: Problem, request: Request) -> Instance:
        """f_T of Theorem C.11, for the largest T that keeps the gap above ε."""
        T, scale, radius = self.select(problem, request.constants)
        chain = YFL(self.links(T))
        return Instance(
            family=self,
            problem=problem,
            objective=chain,
            scale=scale,
            radius=radius,
            lower_bound=self.calls_at(problem, request.constants, T, scale),
            upper_bound=theory.gd_calls_bound(problem),
            resolution=scale * 1e-22 * chain.length,  # GD stalls with each y_i about 2e-15 from 1
        )

    def steps(self, instance: Instance, pace: Pace) -> float:
        return 50 * (instance.objective.length + 100) * round(slowdown(instance, pace))

    def regime(self, row: dict[str, Any]) -> Regime:
        return Regime(theory.exact_slope(row["alpha"]))


class RotatedYFLFamily(_Scaled):
    """The chain behind a resisting oracle, with a spare direction for each of the first T+1 queried points."""

    name = "yfl-rotated"
    title = "deterministic chain, rotated"
    sweep_sizes = (128, 2560)

    def build(self, problem: Problem, request: Request) -> Instance:
        instance = super().build(problem, request)
        chain = Resisting(instance.objective, spare=(instance.objective.length + 1) // 2)
        rotation.require_memory(chain.dimension, chain.dimension)
        caveat = (
            "The resisting oracle adapts to the queries, so its bound is for deterministic methods only: "
            "a randomised method beats every fixed rotation of this chain (plb verify --claim E1)."
        )
        return replace(instance, objective=chain, covers="deterministic methods", caveat=caveat)

    def sweep(self, request: Request, long: bool) -> list[Instance]:
        return self.shortened_sweep(YFLFamily(), request)


class YFLFamily(_Scaled):
    """The chain in its own coordinates."""

    name = "yfl"
    title = "deterministic chain"
    purpose = Purpose.PAPERS_CHAIN
    summary = "exact gradients (Theorem 3.1), after Yue, Fang and Lin"
    sweep_sizes = (512, 32768)
    rotated = RotatedYFLFamily()

    def evaluator(self, instance: Instance, seed: int) -> Evaluator:
        if type(instance.objective) is not YFL:
            return super().evaluator(instance, seed)
        from plb_cli.families.yfl import kernel

        return kernel.evaluator(instance, seed)
