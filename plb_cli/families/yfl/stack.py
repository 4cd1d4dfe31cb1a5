"""`yfl-stack`: twelve chains side by side, one function that is hard at every budget (docs/instances.md)."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import accumulate, combinations
from typing import Any

import numpy as np

from plb_cli import theory
from plb_cli.core import Evaluator, Family, Hints, Instance, Objective, Pace, Regime, Request, Vector
from plb_cli.core.purpose import Purpose
from plb_cli.errors import InputError
from plb_cli.families import scaling
from plb_cli.families.yfl import family, function
from plb_cli.families.yfl.function import YFL
from plb_cli.theory import Problem

LENGTHS = tuple(8 * 2**j for j in range(12))
"""N_j."""

POWER_LAW = (8, 8192)
"""The calls between which the floor's corners are within a factor of 3 of a multiple of calls^−p."""

SWEEP = (256, 512, 1024, 2048)
"""The lower bounds of the sweep. They are corners of the floor, which is straight between them. GD needs about four
times as many calls, by when the short chains have settled."""

RESOLUTION = 4e-27
"""In units of S_0. The first chain stalls with a gap a hundred times smaller, its coordinates 2e-15 from 1."""


@dataclass(frozen=True)
class Stack(Objective):
    """h(y) = Σ_j w_j·h_(N_j)(y_j/√w_j), with w_j = (N_j/N_0)^−(p+1). Each term is as smooth as one chain."""

    alpha: float
    lengths: tuple[int, ...] = LENGTHS

    def __post_init__(self) -> None:
        object.__setattr__(self, "length", sum(self.lengths))

    @cached_property
    def weights(self) -> Vector:
        """w_j = S_j/S_0."""
        return (np.array(self.lengths) / self.lengths[0]) ** -(theory.exponent(self.alpha) + 1)

    @property
    def chains(self) -> list[slice]:
        return [slice(end - length, end) for length, end in zip(self.lengths, accumulate(self.lengths), strict=True)]

    @property
    def optimum(self) -> Vector:
        return np.repeat(np.sqrt(self.weights), self.lengths)

    def parts(self) -> list[tuple[slice, YFL, float]]:
        """Each chain's coordinates, the chain, and its length unit √w_j."""
        units = np.sqrt(self.weights).tolist()
        return list(zip(self.chains, map(YFL, self.lengths), units, strict=True))

    def value(self, y: Vector) -> float:
        return sum(unit * unit * chain.value(y[part] / unit) for part, chain, unit in self.parts())

    def gradient(self, y: Vector) -> Vector:
        return np.concatenate([unit * chain.gradient(y[part] / unit) for part, chain, unit in self.parts()])

    def initial_gap(self) -> float:
        """h(0)."""
        return float(self.weights @ [function.initial_gap(length) for length in self.lengths])

    def floor(self, calls: Any) -> Any:
        """(31/64)·Σ_j w_j·max(0, N_j − calls): a call reveals at most one coordinate of each chain."""
        untouched = np.maximum(np.array(self.lengths) - np.asarray(calls, float)[..., None], 0)
        return function.V_AT_ONE * (untouched @ self.weights)

    def tau(self) -> float:
        """The proved τ. The gap lies under several lines in ‖∇h‖², so gap/‖∇h‖^α is largest where two of them cross."""
        lengths = np.array(self.lengths)
        beyond = [47 / 64 * (self.weights * lengths)[j + 1 :].sum() for j in range(len(lengths))]
        lines = [(0.0, self.initial_gap()), *zip(function.PL * lengths, beyond, strict=True)]  # slope and height
        ratios = []
        for (flatter, higher), (steeper, lower) in combinations(lines, 2):
            squared = (higher - lower) / (steeper - flatter)  # ‖∇h‖² where the two cross
            gap = min(slope * squared + height for slope, height in lines)
            ratios.append(gap / squared ** (self.alpha / 2))
        return float(max(ratios))


@lru_cache
def scaled(alpha: float, L: float, tau: float, delta0: float) -> tuple[Stack, float, float]:
    """The stack, with the S_0 and r_0 that meet the class's τ, cut so that the initial gap fits Δ₀."""
    if alpha > 1.95:
        raise InputError("above alpha = 1.95, doubles cannot hold the scales of yfl-stack's twelve chains")
    stack = Stack(alpha)
    problem = Problem(alpha=alpha, eps=math.nan, L=L, tau=tau, delta0=delta0)
    log_scale = scaling.log_amplitude(problem, function.SMOOTHNESS, stack.tau())
    return stack, *scaling.units(problem, function.SMOOTHNESS, log_scale, stack.initial_gap())


class StackFamily(Family):
    """The function does not depend on ε. Only `lower_bound` does."""

    name = "yfl-stack"
    title = "stacked deterministic chains"
    purpose = Purpose.SINGLE_QUESTION
    summary = "twelve yfl chains as one fixed function"
    is_fixed = True

    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        return family.default_class()

    def floor(self, problem: Problem, calls: Any) -> Any:
        stack, scale, _ = scaled(problem.alpha, problem.L, problem.tau, problem.delta0)
        return scale * stack.floor(calls)

    def last_call_above(self, problem: Problem) -> int:
        """The last count of calls at which the floor is above ε, or 0."""
        return max(0, bisect_left(range(LENGTHS[-1]), True, key=lambda k: self.floor(problem, k) <= problem.eps) - 1)

    def build(self, problem: Problem, request: Request) -> Instance:
        stack, scale, radius = scaled(problem.alpha, problem.L, problem.tau, problem.delta0)
        instance = Instance(
            family=self, problem=problem, objective=stack, scale=scale, radius=radius, resolution=RESOLUTION * scale
        )
        if not problem.has_eps:
            return replace(instance, caveat=f"The proved floor ends at {LENGTHS[-1] - 1} calls.")
        scaling.require_above_target(self.name, scale * stack.initial_gap(), problem.eps)
        return replace(instance, lower_bound=self.last_call_above(problem), upper_bound=theory.gd_calls_bound(problem))

    def for_budget(self, request: Request, budget: int) -> Instance:
        problem = request.problem()
        unaimed = self.build(problem, request)
        floor = float(self.floor(problem, budget))
        if self.floor(problem, min(budget, LENGTHS[-1] - 1)) <= unaimed.resolution:
            most = self.last_call_above(replace(problem, eps=unaimed.resolution))
            raise InputError(
                f"at alpha = {problem.alpha:g}, doubles cannot resolve the gaps of {self.name} after {most} calls; "
                "use a smaller budget or a smaller alpha"
            )
        return request.build(math.nextafter(floor, 0)) if floor else unaimed

    def sweep(self, request: Request, long: bool) -> list[Instance]:
        problem = request.problem()
        resolution = self.build(problem, request).resolution
        targets = [float(scaling.round_down(self.floor(problem, calls), 6)) for calls in SWEEP]
        targets = [eps for eps in targets if eps >= resolution]
        if len(targets) < 3:
            raise InputError(
                f"at alpha = {problem.alpha:g}, doubles cannot resolve the gaps at which {self.name} shows its slope, "
                "so there is no sweep; use alpha up to 1.83"
            )
        return [request.build(eps) for eps in targets]

    def steps(self, instance: Instance, pace: Pace) -> float:
        return 50 * ((instance.lower_bound or 0) + 100) * family.slowdown(instance, pace)

    def hints(self, instance: Instance, batch: int | None = None) -> Hints:
        return super().hints(instance, batch)._replace(has_one_length=False)

    def evaluator(self, instance: Instance, seed: int) -> Evaluator:
        stack = instance.objective
        if type(stack) is not Stack:
            return super().evaluator(instance, seed)
        from plb_cli.families.yfl import kernel

        return kernel.stack_evaluator(instance, seed, stack.lengths, np.sqrt(stack.weights))

    def regime(self, row: dict[str, Any]) -> Regime:
        problem = Problem.of_row(row)
        calls = row["budget"] if row["goal"] == "budget" else row["lower_bound"]
        if math.isnan(calls) and problem.is_pl_class and problem.alpha <= 1.95:
            calls = self.last_call_above(problem)
        if not POWER_LAW[0] <= calls <= POWER_LAW[1]:
            note = (
                f"the floor is a power law only from {POWER_LAW[0]} to {POWER_LAW[1]} calls, so no slope is predicted."
            )
            return Regime(label="outside the power law", note=note)
        notes = {
            "within the first 512 calls the short chains are still settling": row["oracle_calls"] < 512,
            "the floor is straight between powers of two": not math.log2(calls).is_integer(),
            "at so small an alpha the lack of chains beyond the twelfth shows": row["alpha"] < 1.3 and calls >= 1024,
        }
        cause = next((text for text, applies in notes.items() if applies), "")
        return Regime(theory.exact_slope(row["alpha"]), note=cause and f"{cause}, which bends the curve.")
