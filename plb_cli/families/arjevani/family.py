"""From (ε, L or L̄, Δ, σ²) to a chain of Arjevani et al.: their Sections A.3 and B.4."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from plb_cli import theory
from plb_cli.core import Differences, Evaluator, Family, Hints, Instance, Pace, Regime, Request
from plb_cli.core.purpose import Purpose
from plb_cli.errors import InputError
from plb_cli.families import chains, rotation, scaling
from plb_cli.families.arjevani import function
from plb_cli.families.clipping import Clip, Clipped, soft_profile
from plb_cli.theory import Problem

GAP_PER_LINK = 12
"""Δ₀ of Lemma 2."""

ETA = 1 / 5
"""The regulariser's weight in the rotated instance (Section B.2)."""

COMPILED = (function.BoundedVariance, function.MeanSquaredSmooth, function.StatisticalLearning, function.Active)


def clipped(chain: function.BoundedVariance) -> Clipped:
    """F̂_T of Section B.2, with U the identity."""
    return Clipped(chain, Clip(soft_profile, 230 * math.sqrt(chain.length)), ETA)


def required_dimension(T: int, p: float) -> float:
    """The dimension that Lemma 6 needs, at K = 1 and δ = 1/2."""
    return (32 * 230**2 + 1) * T * math.log(4 * T * T / p)


class SeeksStationaryPoint(Family):
    """A family of Arjevani et al. Its class has no PŁ condition, and its error is the gradient's norm."""

    purpose = Purpose.ARJEVANI
    takes_alpha = False
    error_label = "gradient norm ‖∇F‖"

    def tunings(self, instance: Instance) -> tuple[str, ...]:
        return "tuned", "textbook"


@dataclass(eq=False)
class ArjevaniFamily(SeeksStationaryPoint):
    """One oracle on the chain, with the constants that scale it."""

    name: str
    title: str = field()
    oracle: type[function.BoundedVariance]
    delta0: float
    """The default Δ."""
    grid: tuple[float, int]
    """The largest ε of the default sweep, and how many there are, by factors of √2."""
    varsigma: float = 23
    lbar1: float | None = None
    """The mean-squared smoothness constant, where `--L` means L̄."""
    l1: float = 152
    rotated: Family | None = None
    summary: str = ""

    seeds = 8
    no_ranking = (
        "The chain is rebuilt so that no method gets to its end, and until then the gradient is about as small at the "
        "start as anywhere: doing nothing wins. Rank methods on a fixed function, such as --instance nonconvex."
    )
    c = 2
    """A gradient norm of 1/c in chain units is ε."""
    lost = 1
    """The lower bound is (T − lost)/(2p), and T must be at least lost + 2."""

    def __post_init__(self) -> None:
        self.mean_squared_smooth = self.lbar1 is not None

    def defaults(self, alpha: float, constants: str) -> dict[str, float]:
        return {"L": 1.0, "delta0": self.delta0, "sigma2": 1.0}

    def probability(self, problem: Problem) -> float:
        """p, from 1/p = σ²/(cςε)² + 1."""
        noise = math.sqrt(problem.sigma2) / (self.c * self.varsigma * problem.eps)
        return 1 / (noise * noise + 1)

    def smoothness(self, problem: Problem) -> float:
        """L: given, or L̄·√p·ℓ₁/ℓ̄₁."""
        return problem.L * (1 if self.lbar1 is None else math.sqrt(self.probability(problem)) * self.l1 / self.lbar1)

    def links(self, problem: Problem) -> float:
        """T before it is rounded down: LΔ/(c²ℓ₁Δ₀ε²)."""
        constant = self.c**2 * self.l1 * GAP_PER_LINK
        links = self.smoothness(problem) / problem.eps * (problem.delta0 / problem.eps) / constant
        return links * (1 + 2e-15)  # an ε computed from T must give T back

    def eps_for(self, problem: Problem, links: float) -> float:
        """The inverse of `links`."""
        eps, _ = theory.boundary(lambda eps: self.links(replace(problem, eps=eps)) >= links, 1e-100, 1e100)
        if not 2e-100 < eps < 5e99:
            raise InputError(f"{self.name} has no chain at these parameters for any eps from 1e-100 to 1e100")
        return eps

    def reveals(self, T: float, p: float) -> tuple[float, float]:
        """The oracle's p, and the lower bound on calls."""
        return p, (T - self.lost) / 2 / p

    def build(self, problem: Problem, request: Request) -> Instance:
        """F*(x) = (Lλ²/ℓ₁)·F(x/λ), with λ = cεℓ₁/L."""
        p = scaling.require_double("p", self.probability(problem), scaling.MAX_COUNT)
        scaling.require_length(self.links(problem))
        T = math.floor(self.links(problem))
        if self.lost + 2 > T:
            raise InputError(
                f"eps = {problem.eps:g} is too large for {self.name}, whose chain needs T ≥ {self.lost + 2}: "
                f"the largest eps that works is {scaling.round_down(self.eps_for(problem, self.lost + 2)):g}"
            )
        p, bound = self.reveals(T, p)
        gradient_unit = scaling.require_double("eps", self.c * problem.eps, 1e145)
        radius = scaling.require_double("λ", gradient_unit * self.l1 / self.smoothness(problem), 1e145)
        return Instance(
            family=self,
            problem=problem,
            objective=self.oracle(T, p),
            scale=gradient_unit * radius,
            radius=radius,
            q=p,
            lower_bound=bound,
        )

    def for_budget(self, request: Request, budget: int) -> Instance:
        problem = request.problem()

        def outlasts(eps: float) -> bool:
            aim = replace(problem, eps=eps)
            T = math.floor(min(self.links(aim), 1e300))
            return self.lost + 2 <= T and self.reveals(T, max(self.probability(aim), 1e-300))[1] >= budget

        return request.build(theory.boundary(outlasts, 1e-100, 1e100)[0])

    def sweep(self, request: Request, long: bool) -> list[Instance]:
        """The default grid, moved so that it starts from a chain of the same length, and from a p that is rare."""
        top, count = self.grid
        length = self.links(Problem(alpha=math.nan, eps=top, L=1, tau=math.nan, delta0=self.delta0, sigma2=1))
        problem = request.problem()
        if problem.sigma2 == 0:  # a link then takes so few calls that short chains show mostly how they settle
            length = 16 * length
            count = 4
        start = self.eps_for(problem, length)
        p = self.probability(replace(problem, eps=start))
        too_rare = self.mean_squared_smooth and p < chains.RARE / 100  # PAGE's step shrinks as √p
        if problem.sigma2 > 0 and (p > chains.RARE or (too_rare and None in (request.delta0, request.L))):
            request, start = self._start_at_default_p(request, length)
        return [request.build(scaling.six_digits(start / math.sqrt(2) ** i)) for i in range(count)]

    def _start_at_default_p(self, request: Request, length: float) -> tuple[Request, float]:
        """The ε that gives the default grid's first p, and a class that the user left room for and gives this T."""
        problem = request.problem()
        start = self.grid[0] * math.sqrt(problem.sigma2)
        excess = self.links(replace(problem, eps=start)) / length
        if request.delta0 is None:
            return replace(request, delta0=scaling.six_digits(problem.delta0 / excess)), start
        if request.L is None:
            return replace(request, L=scaling.six_digits(problem.L / excess)), start
        if request.sigma2 is None:
            return replace(request, sigma2=scaling.six_digits(excess)), start * math.sqrt(excess)
        if excess > 16:
            raise InputError(
                f"with this class, the noise slope starts only at chains of length {excess * length:.3g}, too long for "
                "a sweep; leave delta0, L or sigma2 open for the sweep to choose, or give eps"
            )
        return request, start

    def hints(self, instance: Instance, batch: int | None = None) -> Hints:
        """SGD's step is 15/L, where L = ℓ₁/step_unit is the function's own smoothness even if `--L` means L̄."""
        p = instance.q or 1
        step = 15 / self.l1 * instance.step_unit
        sgd_batch = batch or math.ceil(0.1 / p)
        if self.lbar1 is None:  # an oracle that jumps needs the whole batch for a difference too
            differences = Differences(step, sgd_batch, small_batch=sgd_batch)
        else:  # the step 300/L̄, at most SGD's
            by_smoothness = 300 / min(self.lbar1, 336) * math.sqrt(p) * instance.step_unit
            differences = Differences(min(by_smoothness, step), batch or math.ceil(1 / p))
        waiting = max(1, math.floor(0.1 / p))
        tuned_for = "sgd", "sgd-momentum", "page", "spider"
        return Hints(
            step, sgd_batch, instance.radius, tuned_for=tuned_for, differences=differences, waiting_batch=waiting
        )

    def steps(self, instance: Instance, pace: Pace) -> float:
        return chains.ample_steps(instance, pace)

    def evaluator(self, instance: Instance, seed: int) -> Evaluator:
        if type(instance.objective) not in COMPILED:
            return super().evaluator(instance, seed)
        from plb_cli.families.arjevani import kernel

        return kernel.evaluator(instance, seed)

    def regime(self, row: dict[str, Any]) -> Regime:
        """The bound is T/p. Without noise it grows as ε⁻²; noise adds ε⁻², or ε⁻¹ where T also falls as √p."""
        share = chains.noise_share(row)
        return Regime(-2 - share * (1 if self.mean_squared_smooth else 2), note=chains.crossover_note(share))


class ActiveFamily(ArjevaniFamily):
    """The finite sum of Lemma 9, where 1/p is a whole number and the bound is halved."""

    def reveals(self, T: float, p: float) -> tuple[float, float]:
        p, bound = super().reveals(T, 1 / math.floor(1 / p))
        return p, bound / 2

    def build(self, problem: Problem, request: Request) -> Instance:
        instance = super().build(problem, request)
        base = 1 / self.probability(problem)
        if not 2 <= base < 2**52:
            raise InputError(f"{self.name} needs 2 ≤ 1/p < 2^52, not {base:.3g}; change sigma2 or eps")
        return instance


class RotatedFamily(ArjevaniFamily):
    """F̂_(T,U) of Section B.2 with a random U, at a practical dimension."""

    c = 4
    lost = 2
    takes_dimension = True

    def build(self, problem: Problem, request: Request) -> Instance:
        instance = super().build(problem, request)
        chain = instance.objective
        assert isinstance(chain, function.BoundedVariance)
        needed = required_dimension(chain.length, chain.q)
        lemma = "Lemma 6 of Arjevani et al."
        return rotation.rotate_randomly(instance, clipped(chain), request.dimension, lemma, needed)

    def for_budget(self, request: Request, budget: int) -> Instance:
        return Family.for_budget(self, request, budget)


ROTATED_BV = RotatedFamily(
    name="arjevani-bv-rotated",
    title="bounded-variance chain, rotated",
    oracle=function.BoundedVariance,
    delta0=1,
    grid=(1e-3, 5),
    l1=155,
)
ROTATED_MSS = RotatedFamily(
    name="arjevani-mss-rotated",
    title="mean-squared-smooth chain, rotated",
    oracle=function.MeanSquaredSmooth,
    delta0=20,
    grid=(1e-3, 4),
    lbar1=336,
    l1=155,
)
BV = ArjevaniFamily(
    name="arjevani-bv",
    title="bounded-variance chain",
    summary="bounded variance: eps^-4",
    oracle=function.BoundedVariance,
    delta0=1,
    grid=(2e-3, 5),
    rotated=ROTATED_BV,
)
MSS = ArjevaniFamily(
    name="arjevani-mss",
    title="mean-squared-smooth chain",
    summary="mean-squared smooth noise: eps^-3",
    oracle=function.MeanSquaredSmooth,
    delta0=20,
    grid=(2e-3, 7),
    lbar1=328,
    rotated=ROTATED_MSS,
)
SL = ArjevaniFamily(
    name="arjevani-sl",
    title="statistical-learning chain",
    summary="gradients of random functions: eps^-3",
    oracle=function.StatisticalLearning,
    delta0=10,
    grid=(5e-5, 7),
    varsigma=1000,
    lbar1=math.sqrt(1e11 + 152**2),
)
ACTIVE = ActiveFamily(
    name="arjevani-active",
    title="finite-sum chain",
    summary="the method picks its samples: eps^-4",
    oracle=function.Active,
    delta0=1,
    grid=(2e-3, 5),
)
