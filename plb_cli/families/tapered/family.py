"""A tapered chain as a family: the one function of a class, its bounds, and what a tuning may know of it."""

import math
from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from plb_cli import theory
from plb_cli.core import Differences, Evaluator, Family, Goal, Hints, Instance, Pace, Regime, Request, Vector
from plb_cli.core.hints import ProvedFloor
from plb_cli.core.instance import Coverage
from plb_cli.core.schedules import ChainBatch
from plb_cli.errors import InputError, NoInstance
from plb_cli.families import scaling
from plb_cli.families.tapered import all_methods, sizes
from plb_cli.families.tapered.function import GATE_SHUT, SEEN_WITHIN, TARGET, Tapered
from plb_cli.families.tapered.sizes import Sizes
from plb_cli.theory import Problem

CONSTANT_BATCH = 1 / 6
"""The hinted batch makes this many reveals a step, in the mean, at the last link that ε needs."""

GROWING_BATCH = 1 / 12
"""The growing batch makes this many reveals a step, in the mean, at the link that it has come to."""

WAITING_BATCH = 0.03
"""Likewise for `ideal`, which then wastes 1.5% of its calls."""

REFRESHING_BATCH = 0.03
"""Likewise for the large batch of PAGE and SPIDER, where the noise is smooth."""

PAST_THE_FLOOR = 10
"""After this multiple of the calls at which the floor ends, GD has finished the chain and only rounding is left."""

SLOPE_WITHIN = 0.02
"""The sweeps of the further classes lie where the bound's slope is this near to the class's."""


def _power_of_two(value: float) -> float:
    """The nearest one. Dividing by it does not round."""
    return 2.0 ** round(math.log2(value))


class TaperedChain(Family):
    """What all tapered chains share. A subclass gives the links of its class."""

    is_fixed = True
    block = 1
    most_links = sizes.MAX_LINKS
    sweep_end = sizes.SWEEP_END
    covers: Coverage = "zero-respecting methods"
    certainty = 1.0
    """1 − δ, where δ bounds the chance that a method finds a hidden direction by luck."""
    caveat = ""

    @abstractmethod
    def all_links(self, problem: Problem) -> Sizes:
        """The links of a class, before a rotation shortens the chain. They do not depend on ε."""

    def links(self, problem: Problem) -> Sizes:
        """The links. A stored row of the exact chain has no σ²."""
        links = self.all_links(replace(problem, sigma2=problem.sigma2 if problem.sigma2 > 0 else 0.0))
        return links if len(links.gradients) <= self.most_links else links.shortened(self.most_links)

    def floor(self, problem: Problem, calls: Any) -> Any:
        return self.certainty * self.links(problem).floor(calls) if self._is_stated(problem) else None

    def floors_for_all_methods(self, problem: Problem, calls: Vector) -> list[ProvedFloor]:
        return [all_methods.of_a_built_chain(self.name, self.links(problem), calls)]

    def assumptions(self, problem: Problem) -> list[str]:
        found = [*theory.assumptions(problem), "it is not convex"]
        if problem.sigma2 and self.mean_squared_smooth:
            found.append("the samples are mean-squared smooth with the constant L, and a rare one is far above σ")
        elif problem.sigma2:
            found.append("the samples are not smooth in x, and a rare one is far above σ")
        return found

    def whole(self, instance: Instance) -> Instance:
        chain: Any = instance.objective
        return replace(instance, objective=replace(chain, within_reach=None))

    def _is_stated(self, problem: Problem) -> bool:
        """A row from elsewhere may lack a part of its class."""
        return problem.is_pl_class if self.takes_alpha else problem.L > 0 and problem.delta0 > 0

    def build(self, problem: Problem, request: Request) -> Instance:
        links = self.links(problem)
        eps = problem.eps
        if eps >= links.levels[0]:
            largest = scaling.round_down(links.levels[0])
            covers = f"no hard instance covers eps = {eps:g} at {problem.class_text}"
            raise NoInstance(f"{covers}: on {self.name}, the largest eps that works is {largest:g}", largest)
        unit = float(links.gradients[0])
        chain = Tapered(
            units=links.gradients / unit,
            lengths=links.gradients / unit * links.slowness,
            reveal_probabilities=links.reveal_probabilities,
            block=self.block,
            measures=links.measures,
            random=self.block > 1 or problem.sigma2 > 0,
            found_within=GATE_SHUT if self.mean_squared_smooth else SEEN_WITHIN,
        )
        has_ceiling = problem.is_pl_class and problem.has_eps and problem.sigma2 == 0
        return Instance(
            self,
            problem,
            chain,
            scale=unit * (unit / links.L),
            radius=unit / links.L,
            lower_bound=self.certainty * links.calls(eps if problem.has_eps else 0),
            covers=self.covers,
            bounds_mean_calls=True,
            upper_bound=theory.gd_calls_bound(problem) if has_ceiling else None,
            resolution=links.resolution,
            caveat=self.caveat,
        )

    def for_budget(self, request: Request, budget: int) -> Instance:
        problem = request.problem()
        links = self.links(problem)
        unaimed = self.build(problem, request)
        floor = float(self.floor(problem, budget))
        if floor > unaimed.resolution:
            eps = min(floor, math.nextafter(links.levels[0], 0))
            chain: Any = unaimed.objective
            short = replace(chain, within_reach=links.within_reach(budget))
            return replace(request.build(eps), objective=short, lower_bound=budget, bounds_mean_calls=False)
        ends_in_rounding = links.levels[-2] <= unaimed.resolution
        most = links.calls(unaimed.resolution / self.certainty) * (1 if ends_in_rounding else PAST_THE_FLOOR)
        if budget >= most:
            raise InputError(
                f"at {problem.class_text}, doubles cannot resolve the errors that a good method leaves on "
                f"{self.name} after {scaling.round_down(most):g} calls; use a smaller budget"
            )
        return replace(unaimed, caveat=f"The proved floor ends at {links.waits[-1]:.4g} calls. {self.caveat}".strip())

    def sweep_between(self, request: Request, first: float, last: float) -> list[Instance]:
        """Four targets: the errors that are left after some numbers of links, from the first to the last."""
        links = self.links(request.problem())
        instances = []
        for finished in np.geomspace(first, last, 4).round().astype(int):
            at_zero = links.weights[finished] if links.measures == "gap" else 0  # what a next block at 0 adds to E_r
            instances.append(request.build(scaling.six_digits(float(links.levels[finished] + 1.05 * at_zero))))
        return instances

    def sweep_at_slope(self, request: Request, slope: float) -> list[Instance] | None:
        """A sweep within the first stretch of links on which the bound has this slope. None if that is too short."""
        links = self.links(request.problem())
        usable = min(links.links_needed(2 * links.resolution), len(links.gradients)) - 1
        waits = links.waits[1 : usable + 1]
        slopes = np.diff(np.log(waits)) / np.diff(np.log(links.floor(waits)))  # from link r + 1 to the next
        fitting = 1 + np.flatnonzero(np.abs(slopes / slope - 1) < SLOPE_WITHIN)
        breaks = 1 + np.flatnonzero(np.diff(fitting) > 1)
        stretch = np.split(fitting, breaks)[0]  # the first run of consecutive links
        if len(stretch) < 2 or stretch[-1] < 1.5 * stretch[0]:
            return None
        last = min(stretch[-1], max(self.sweep_end, 2 * stretch[0]))
        return self.sweep_between(request, max(stretch[0], last / 8), last)

    def tunings(self, instance: Instance) -> tuple[str, ...]:
        return ("tuned", "textbook", "proved") if self.takes_alpha else ("tuned", "textbook")

    def _needed(self, instance: Instance) -> tuple[Sizes, int]:
        """The links, and how many of them the target needs. Without a target that is all."""
        links = self.links(instance.problem)
        problem = instance.problem
        return links, links.links_needed(problem.eps if problem.has_eps else 0)

    def hints(self, instance: Instance, batch: int | None = None) -> Hints:
        links, needed = self._needed(instance)
        step = 1 / links.L
        waits = 1 / links.reveal_probabilities
        slowness = float(links.slowness[needed - 1])
        constant = batch or math.ceil(CONSTANT_BATCH * float(waits[needed - 1]) / slowness)
        length = TARGET * float(links.gradients[needed - 1]) / links.L * slowness
        units = _power_of_two(math.sqrt(links.first_gap / links.L)), _power_of_two(links.first_gap)
        adam = 2 * step * instance.gradient_unit, instance.gradient_unit  # later links get a step of 2/L
        if instance.exact:
            if instance.goal is Goal.BUDGET:  # the floor's last link may be smaller than the first by many decades
                length = TARGET * instance.radius
            return Hints(step, constant, length, adam=adam, units=units)
        differences = Differences(step / 2, constant, small_batch=constant)  # where the oracle jumps, it needs them all
        if self.mean_squared_smooth:
            large = math.ceil(REFRESHING_BATCH * float(waits[needed - 1]))
            if batch:
                differences = Differences(step, batch)
            else:
                differences = Differences(step, large, small_batch=math.ceil(constant / 3))
        return Hints(
            step,
            constant,
            length,
            growing_batch=ChainBatch(GROWING_BATCH * waits, links.slowness),
            tuned_for=("sgd", "sgd-momentum", "adam", *("page", "spider") * self.mean_squared_smooth),
            momentum_gain=3,
            adam=adam,
            differences=differences,
            waiting_batch=np.maximum(1, np.floor(WAITING_BATCH * waits)),
        )

    def steps(self, instance: Instance, pace: Pace) -> float:
        links, needed = self._needed(instance)
        waiting = float(links.waits[needed]) / pace.batch
        moving = (float(links.slowness[:needed].sum()) + 20) * 20 * min(max(1, 1 / (pace.step * links.L)), 1e4)
        return 10 * max(waiting, moving)

    def evaluator(self, instance: Instance, seed: int) -> Evaluator:
        chain = instance.objective
        if type(chain) is not Tapered:
            return super().evaluator(instance, seed)
        from plb_cli.families.tapered.kernel import TaperedEvaluator

        return TaperedEvaluator(instance, chain, seed)

    def regime(self, row: dict[str, Any]) -> Regime:
        """The bound itself, and its slope around this row."""
        problem = Problem.of_row(row)
        if not self._is_stated(problem):
            return Regime()
        if problem.alpha == 2 and not problem.sigma2 > 0:
            return Regime(note=theory.GEOMETRIC, is_geometric=True)
        links = self.links(problem)
        if not 0 < problem.eps < links.levels[0]:
            return Regime(label="past the floor", note="the proved floor has ended, so no slope is predicted.")
        calls = links.calls(problem.eps)
        tighter = links.calls(problem.eps / 1.1)
        height = problem.eps if Goal(row["goal"]) is Goal.BUDGET else calls
        return Regime(-math.log(tighter / calls) / math.log(1.1), height=height)


class Rotated(TaperedChain):
    """Each link is a search in 512 dimensions. Then δ = 256·Q·(12/13)^512 is below 0.001 for Q = 1e12 points."""

    block = 512
    most_links = 256
    sweep_end = 128
    covers = "all methods"
    certainty = 0.999
    caveat = "The bound covers every method, in the mean over seeds; a single run can beat it. Its proof is ours."
