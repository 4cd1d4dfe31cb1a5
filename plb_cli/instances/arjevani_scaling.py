"""From (ε, L or L̄, Δ, σ²) to a chain of Arjevani et al.: their Sections A.3 and B.4."""

import math
from dataclasses import dataclass, replace

from plb_cli.errors import InputError
from plb_cli.instances import arjevani, rotation, scaling
from plb_cli.instances.base import Chain, Family, Instance, Variant
from plb_cli.instances.clipping import Clip, Clipped, soft_profile
from plb_cli.theory import Problem

GAP_PER_LINK = 12
"""Δ₀ of Lemma 2."""

ETA = 1 / 5
"""The regulariser's weight in the rotated instance (Section B.2)."""


def clipped(chain: arjevani.BoundedVariance) -> Clipped:
    """F̂_T of Section B.2, with U the identity."""
    return Clipped(chain, Clip(soft_profile, 230 * math.sqrt(chain.length)), ETA)


def required_dimension(T: int, p: float) -> float:
    """The dimension that Lemma 6 needs, at K = 1 and δ = 1/2."""
    return (32 * 230**2 + 1) * T * math.log(4 * T * T / p)


@dataclass(frozen=True)
class Recipe:
    """The constants that scale one oracle, and its default grid."""

    name: str
    oracle: type[arjevani.BoundedVariance]
    delta0: float
    """The default Δ."""
    grid: tuple[float, int]
    """The largest ε of the default sweep, and how many follow from it by factors of √2."""
    varsigma: float = 23
    lbar1: float | None = None
    """The mean-squared smoothness constant, where `--L` means L̄."""
    l1: float = 152
    rotated: bool = False

    @property
    def c(self) -> int:
        """A gradient norm of 1/c in chain units is ε."""
        return 4 if self.rotated else 2

    @property
    def lost(self) -> int:
        """The barrier is (T − lost)/(2p), and T must be at least lost + 2."""
        return 2 if self.rotated else 1

    def probability(self, problem: Problem) -> float:
        """p, from 1/p = σ²/(cςε)² + 1."""
        noise = math.sqrt(problem.sigma2) / (self.c * self.varsigma * problem.eps)
        return 1 / (noise * noise + 1)

    def smoothness(self, problem: Problem) -> float:
        """L: given, or L̄·√p·ℓ₁/ℓ̄₁."""
        return problem.L * (1 if self.lbar1 is None else math.sqrt(self.probability(problem)) * self.l1 / self.lbar1)

    def links(self, problem: Problem) -> float:
        """T before the floor: LΔ/(c²ℓ₁Δ₀ε²)."""
        constant = self.c**2 * self.l1 * GAP_PER_LINK
        return self.smoothness(problem) / problem.eps * (problem.delta0 / problem.eps) / constant

    def eps_for(self, problem: Problem, links: float) -> float:
        """The inverse of `links`."""
        from scipy.optimize import brentq

        def excess(log_eps: float) -> float:
            return self.links(replace(problem, eps=math.exp(log_eps))) / links - 1

        if not excess(-230) > 0 > excess(230):
            raise InputError(f"{self.name} has no chain at these parameters for any eps from 1e-100 to 1e100")
        return math.exp(brentq(excess, -230, 230, xtol=1e-14, maxiter=1000))

    def build(self, problem: Problem) -> Instance:
        """F*(x) = (Lλ²/ℓ₁)·F(x/λ), with λ = cεℓ₁/L."""
        p = scaling.require_double("p", self.probability(problem), 1e270)
        links = self.links(problem) * (1 + 2e-15)  # an ε computed from T must give T back
        scaling.require_length(links)
        T = math.floor(links)
        if self.lost + 2 > T:
            raise InputError(
                f"eps = {problem.eps:g} is too large for {self.name}, whose chain needs T ≥ {self.lost + 2}: "
                f"the largest eps that works is {scaling.round_down(self.eps_for(problem, self.lost + 2)):g}"
            )
        barrier = (T - self.lost) / 2
        if self.oracle is arjevani.Active:  # Lemma 9
            if not 2 <= 1 / p < 2**52:
                raise InputError(f"{self.name} needs 2 ≤ 1/p < 2^52, not {1 / p:.3g}; change sigma2 or eps")
            p, barrier = 1 / math.floor(1 / p), barrier / 2
        inner = self.oracle(T, p)
        chain: Chain = clipped(inner) if self.rotated else inner
        gradient_unit = scaling.require_double("eps", self.c * problem.eps, 1e145)
        radius = scaling.require_double("λ", gradient_unit * self.l1 / self.smoothness(problem), 1e145)
        return Instance(self.name, problem, chain, gradient_unit * radius, radius, q=p, lower_bound=barrier / p)

    def sweep(self, problem: Problem) -> list[float]:
        """The default grid, moved so that other parameters start from a chain of the same length."""
        top, count = self.grid
        start = self.eps_for(problem, self.links(Problem(math.nan, top, 1, math.nan, self.delta0, 1)))
        return [float(f"{start / math.sqrt(2) ** i:.6g}") for i in range(count)]


BV = Recipe("arjevani-bv", arjevani.BoundedVariance, 1, (2e-3, 5))
MSS = Recipe("arjevani-mss", arjevani.MeanSquaredSmooth, 20, (2e-3, 7), lbar1=328)
SL = Recipe("arjevani-sl", arjevani.StatisticalLearning, 10, (5e-5, 7), 1000, math.sqrt(1e11 + 152**2))
ACTIVE = Recipe("arjevani-active", arjevani.Active, 1, (2e-3, 5))
ROTATED_BV = replace(BV, grid=(1e-3, 5), l1=155, rotated=True)
ROTATED_MSS = replace(MSS, grid=(2e-3, 4), l1=155, lbar1=336, rotated=True)


def _rotate(instance: Instance, dimension: int | None) -> Instance:
    needed = required_dimension(instance.chain.length, instance.q or 1)
    return rotation.rotate_randomly(instance, dimension, "Lemma 6 of Arjevani et al.", needed)


def table_line(plain: Recipe, rotated: Recipe | None = None) -> Family:
    """The table line for one oracle. Without noise every chain has the slope −2."""

    def recipe(variant: Variant) -> Recipe:
        return rotated if rotated and variant.rotate else plain

    return Family(
        build=lambda problem, variant: recipe(variant).build(problem),
        defaults=lambda alpha, constants: {"L": 1.0, "delta0": plain.delta0, "sigma2": 1.0},
        sweep=lambda problem, variant, long: recipe(variant).sweep(problem),
        slope=lambda alpha, noisy: (-3 if plain.lbar1 else -4) if noisy else -2,
        rotate=_rotate if rotated else None,
        seeds=8,
        takes_alpha=False,
    )
