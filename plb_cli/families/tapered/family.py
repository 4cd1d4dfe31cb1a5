"""`tapered` and `tapered-rotated`: the one function of each class, its bounds, and what a tuning may know of it."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from plb_cli import theory
from plb_cli.core import Differences, Evaluator, Family, Hints, Instance, Pace, Regime, Request
from plb_cli.core.instance import Coverage
from plb_cli.core.schedules import GrowingBatch
from plb_cli.errors import InputError
from plb_cli.families import scaling
from plb_cli.families.tapered import sizes
from plb_cli.families.tapered.function import TARGET, Tapered
from plb_cli.families.tapered.sizes import Sizes
from plb_cli.theory import Problem

CONSTANT_BATCH = 1 / 6
"""The hinted batch makes this many reveals a step, in the mean, at the last link that ε needs."""

GROWING_BATCH = 1 / 12
"""The growing batch makes this many reveals a step, in the mean, at the link that it has come to."""

WAITING_BATCH = 0.03
"""Likewise for `ideal`, which then wastes 1.5% of its calls."""

PAST_THE_FLOOR = 10
"""After this multiple of the calls at which the floor ends, GD has finished the chain and only rounding is left."""


class TaperedFamily(Family):
    """The chain in its own coordinates. It depends on the class alone."""

    name, title = "tapered", "tapered chain"
    is_fixed = True
    block, most_links = 1, sizes.MAX_LINKS
    sweep_end = sizes.SWEEP_END
    covers: Coverage = "zero-respecting methods"
    certainty = 1.0
    """1 − δ, where δ bounds the chance that a method finds a hidden direction by luck."""
    caveat = ""

    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        """This τ makes D_1 = 1."""
        return {"L": 1.0, "tau": (2 * sizes.HEIGHT) ** (alpha / 2), "delta0": 1.0, "sigma2": 1.0}

    def links(self, problem: Problem) -> Sizes:
        """The links. A stored row of the exact chain has no σ²."""
        links = sizes.sizes(replace(problem, sigma2=problem.sigma2 if problem.sigma2 > 0 else 0.0))
        return links if len(links.gradients) <= self.most_links else links.shortened(self.most_links)

    def floor(self, problem: Problem, calls: Any) -> Any:
        return self.certainty * self.links(problem).floor(calls)

    def build(self, problem: Problem, request: Request) -> Instance:
        links, eps = self.links(problem), problem.eps
        if eps >= links.gaps[0]:
            raise InputError(
                f"no hard instance covers eps = {eps:g} at alpha = {problem.alpha:g}, L = {problem.L:g}, "
                f"tau = {problem.tau:g}, delta0 = {problem.delta0:g}: on {self.name}, the largest eps that works is "
                f"{scaling.round_down(links.gaps[0]):g}"
            )
        unit = float(links.gradients[0])
        return Instance(
            self,
            problem,
            Tapered(links.gradients / unit, links.reveal_probabilities, self.block),
            scale=unit * (unit / problem.L),
            radius=unit / problem.L,
            lower_bound=self.certainty * links.calls(eps if eps > 0 else 0),
            covers=self.covers,
            bounds_mean_calls=True,
            upper_bound=theory.gd_calls_bound(problem) if eps > 0 and problem.sigma2 == 0 else None,
            resolution=sizes.RESOLUTION * links.first_gap,
            caveat=self.caveat,
        )

    def for_budget(self, request: Request, budget: int) -> Instance:
        problem = request.problem()
        links, unaimed, floor = self.links(problem), self.build(problem, request), float(self.floor(problem, budget))
        if floor > unaimed.resolution:
            eps = min(floor, math.nextafter(links.gaps[0], 0))
            chain: Any = unaimed.objective
            short = replace(chain, within_reach=links.within_reach(budget))
            return replace(request.build(eps), objective=short, lower_bound=budget, bounds_mean_calls=False)
        ends_in_rounding = links.gaps[-2] <= unaimed.resolution
        most = links.calls(unaimed.resolution / self.certainty) * (1 if ends_in_rounding else PAST_THE_FLOOR)
        if budget >= most:
            raise InputError(
                f"at alpha = {problem.alpha:g}, doubles cannot resolve the gaps that a good method leaves on "
                f"{self.name} after {scaling.round_down(most):g} calls; use a smaller budget"
            )
        return replace(unaimed, caveat=f"The proved floor ends at {links.waits[-1]:.4g} calls. {self.caveat}".strip())

    def sweep(self, request: Request, long: bool) -> list[Instance]:
        """The gaps that are left after four numbers of links, each twice the last."""
        request = self._with_room(request)
        links = self.links(request.problem())
        last = min(self.sweep_end, links.links_needed(2 * sizes.RESOLUTION * links.first_gap) - 1)
        instances = []
        for finished in np.geomspace(last / 8, last, 4).round().astype(int):
            at_zero = links.gradients[finished] ** 2 / links.L  # a next block at 0 adds this to E_r
            instances.append(request.build(scaling.six_digits(links.gaps[finished] + 1.05 * at_zero)))
        return instances

    def _with_room(self, request: Request) -> Request:
        """Where Δ₀ cuts the first gap, the power law starts late. An open τ, L or Δ₀ is then set to mend that."""
        problem = request.problem()
        excess, p = sizes.log_natural_gap(problem) - math.log(problem.delta0), theory.exponent(problem.alpha)
        if excess < p * math.log(2):
            return request
        for name, power in (("tau", p + 1), ("L", p), ("delta0", -1)):
            if getattr(request, name) is None and abs(excess / power) < 500:
                value = scaling.six_digits(getattr(problem, name) * math.exp(-excess / power))
                return replace(request, **{name: value})  # type: ignore[arg-type]
        raise InputError(
            "with this class, the predicted slope starts too far along the chain for a sweep; leave tau, L or delta0 "
            "open for the sweep to choose, or give eps"
        )

    def tunings(self, instance: Instance) -> tuple[str, ...]:
        return "tuned", "textbook", "proved"

    def _needed(self, instance: Instance) -> tuple[Sizes, int]:
        """The links, and how many of them the target needs. Without a target that is all."""
        links, eps = self.links(instance.problem), instance.problem.eps
        return links, links.links_needed(eps if eps > 0 else 0)

    def hints(self, instance: Instance, batch: int | None = None) -> Hints:
        links, needed = self._needed(instance)
        step, waits = 1 / links.L, 1 / links.reveal_probabilities
        constant = batch or math.ceil(CONSTANT_BATCH * float(waits[needed - 1]))
        length = TARGET * float(links.gradients[needed - 1]) / links.L
        if instance.exact:
            return Hints(step, constant, length)
        return Hints(
            step,
            constant,
            length,
            growing_batch=GrowingBatch(GROWING_BATCH * waits, np.ones(len(waits))),
            tuned_for=("sgd", "sgd-momentum", "adam"),
            momentum_gain=3,
            adam=(2 * step * instance.gradient_unit, instance.gradient_unit),  # later links get a step of 2/L
            differences=Differences(step / 2, constant, small_batch=constant),  # this oracle jumps
            waiting_batch=np.maximum(1, np.floor(WAITING_BATCH * waits)),
        )

    def steps(self, instance: Instance, pace: Pace) -> float:
        links, needed = self._needed(instance)
        waiting = float(links.waits[needed]) / pace.batch
        moving = (needed + 20) * 20 * min(max(1, 1 / (pace.step * links.L)), 1e4)
        return 10 * max(waiting, moving)

    def evaluator(self, instance: Instance, seed: int) -> Evaluator:
        if type(chain := instance.objective) is not Tapered:
            return super().evaluator(instance, seed)
        from plb_cli.families.tapered.kernel import TaperedEvaluator

        return TaperedEvaluator(instance, chain, seed)

    def regime(self, row: dict[str, Any]) -> Regime:
        """The bound itself, and its slope around this row."""
        problem = Problem.of_row(row)
        if not problem.is_pl_class:
            return Regime()
        links = self.links(problem)
        if not 0 < problem.eps < links.gaps[0]:
            return Regime(label="past the floor", note="the proved floor has ended, so no slope is predicted.")
        calls, tighter = links.calls(problem.eps), links.calls(problem.eps / 1.1)
        height = problem.eps if row["goal"] == "budget" else calls
        return Regime(-math.log(tighter / calls) / math.log(1.1), height=height)


class RotatedTaperedFamily(TaperedFamily):
    """Each link is a search in 512 dimensions. Then δ = 256·Q·(12/13)^512 is below 0.001 for Q = 1e12 points."""

    name, title = "tapered-rotated", "tapered chain, rotated"
    block, most_links = 512, 256
    sweep_end = 128
    covers = "all methods"
    certainty = 0.999
    caveat = "The bound covers every method, in the mean over seeds; a single run can beat it. Its proof is ours."
    rotated = None


TaperedFamily.rotated = RotatedTaperedFamily()
