"""The steps of the proof that `tapered` is in its class (docs/tapered.md), and its compiled form."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
from scipy import optimize

from plb_cli.claims.evidence import cases, interval, search
from plb_cli.claims.evidence.base import PROVED, Extreme, Finding, Scope, Section, all_of, at_most, point
from plb_cli.claims.evidence.interval import derivative
from plb_cli.core import Evaluator, Instance, Vector
from plb_cli.core.sampling import Coins
from plb_cli.families import request
from plb_cli.families.tapered import function as tapered
from plb_cli.families.tapered.function import Tapered

SECTION = Section("Ours: tapered")
PIECES = (0, 1.5, 6, 10.5, 12, 22, 23.5, math.inf)
DISTANCES = (0.0, 0.75, 1.5, 1.6, 5.9, 6.1, 10.4, 11.0, 11.9, 12.1, 13.0, 18.0, 22.5, 30.0)
"""Those at which the shapes do something."""


def shortened(instance: Instance, links: int, block: int, seed: int = 0, first: int = 0) -> Instance:
    """Some links of an instance, in blocks of any size."""
    chain = instance.objective
    assert isinstance(chain, Tapered)
    kept = slice(first, first + links)
    arrays: dict[str, Any] = {name: getattr(chain, name)[kept] for name in ("units", "lengths", "reveal_probabilities")}
    return replace(instance, objective=replace(chain, **arrays, block=block, rotation_seed=seed, within_reach=None))


def instances(scope: Scope, first: int = 0) -> Iterator[tuple[Instance, Tapered]]:
    """Three links on random classes, unrotated and in blocks of two."""
    for alpha, block in product(scope.alphas[:: scope.pick(4, 2)], (1, 2)):
        L, sigma2 = scope.rng.uniform(1, 2, 2).tolist()
        whole = request("tapered", min(alpha, 1.9), L=L, tau=3.0, sigma2=sigma2).typical()
        instance = shortened(whole, 3, block, first=first)
        assert isinstance(instance.objective, Tapered)
        yield instance, instance.objective


def points(scope: Scope, chain: Tapered, count: int) -> list[Vector]:
    """Each block at one of `DISTANCES` from its minimiser: towards 0, away from it, or in a random direction."""
    found = []
    for _ in range(count):
        normal = scope.rng.standard_normal(chain.directions.shape)
        sideways = normal / np.linalg.norm(normal, axis=1, keepdims=True)
        heading = (-chain.directions, chain.directions, sideways)[scope.rng.choice(3, p=(0.5, 0.2, 0.3))]
        distances = scope.rng.choice(DISTANCES, (chain.length, 1))
        found.append((chain.lengths[:, None] * (13 * chain.directions + distances * heading)).ravel())
    return found


class Tossed(Coins):
    """A draw whose coin is known."""

    def __init__(self, shown: bool) -> None:
        self.shown = shown

    def weight(self, q: float) -> float:
        return self.shown / q


@SECTION.claim("ours:tapered-shapes", "interval", PROVED)
def _shapes(scope: Scope) -> Finding:
    """well, link and gate are C¹ with the derivatives that runs use, and lie in [0, 10.5], [0, 11.5] and [0, 1].
    From d = 12 on, well is 10.5, link is at least 0.75 and gate is 0.
    """
    findings = []
    for name, top in (("well", 10.5), ("link", 11.5), ("gate", 1)):
        shape = getattr(tapered, name)
        slope = getattr(tapered, f"{name}_slope")

        def mismatch(d: Any, shape: Any = shape, slope: Any = slope) -> Any:
            return derivative(shape)(d) - slope(d)

        findings += [interval.joins(shape, PIECES), interval.bounded(0, mismatch, PIECES)]
        findings += [interval.above(0, shape, PIECES), interval.below(top, shape, PIECES)]
    far = PIECES[4:]
    findings += [interval.above(10.5, tapered.well, far), interval.above(0.75, tapered.link, far)]
    return all_of(*findings, interval.bounded(0, tapered.gate, far))


@SECTION.claim("ours:tapered-curvature", "interval", PROVED)
def _curvature(scope: Scope) -> Finding:
    """Without the wall, a block's radial curvature with its share of the coupling lies in [−1, 3/4], and its radial
    force lies in [0, 2d/3]. Both are affine in the neighbours' gate and link, so their extremes suffice.
    """
    return all_of(*(_curvature_between(opened, deficit) for opened, deficit in product((0, 1), (0, 11.5))))


def _curvature_between(opened: float, deficit: float) -> Finding:
    """For given values of gate(d_(i−1)) and of e²·(11.5 − link(d_(i+1)))."""

    def force(d: Any) -> Any:
        return tapered.well_slope(d) + opened * tapered.link_slope(d) - deficit * tapered.gate_slope(d)

    def coupling(d: Any) -> Any:
        return 3 * tapered.gate_slope(d) ** 2 + tapered.link_slope(d) ** 2 / 3

    return all_of(
        interval.below(3 / 4, lambda d: derivative(force)(d) + coupling(d), PIECES),
        interval.above(-1, lambda d: derivative(force)(d) - coupling(d), PIECES),
        interval.above(0, force, PIECES),
        interval.below(0, lambda d: force(d) - 2 * d / 3, PIECES[:2]),
        interval.below(2 / 3, lambda d: force(d) / d, PIECES[1:]),
    )


@SECTION.claim("ours:tapered-force", "interval", PROVED)
def _force(scope: Scope) -> Finding:
    """Behind an open gate, the radial force R is at least 1 for 1.5 ≤ d ≤ 22, and further out 3w² + 5R² ≥ 5 for
    w = (d − 18)/4. Up to d = 1.5, well ≤ 2R².
    """

    def force(d: Any) -> Any:
        return tapered.well_slope(d) + tapered.link_slope(d)

    return all_of(
        interval.above(1, force, PIECES[1:6]),
        interval.above(5, lambda d: 3 * ((d - 18) / 4) ** 2 + 5 * force(d) ** 2, (22, 23.5, 24)),  # then w² > 2
        interval.below(0, lambda d: tapered.well(d) - 2 * force(d) ** 2, PIECES[:2]),
    )


@SECTION.claim("ours:tapered-noise", "interval", PROVED)
def _noise(scope: Scope) -> Finding:
    """gate² + 5.75²·gate′² ≤ 2, and |link′| ≤ 1."""
    squared_norm = interval.below(2, lambda d: tapered.gate(d) ** 2 + (5.75 * tapered.gate_slope(d)) ** 2, PIECES)
    return all_of(squared_norm, interval.bounded(1, tapered.link_slope, PIECES))


@SECTION.claim("ours:tapered-wall", "sampled", found="the largest difference from a numerical projection")
def _wall(scope: Scope) -> Finding:
    """The closed formula gives the distance from C, the convex hull of the ball of radius 5 and the point 13u."""

    def distance(y: Vector) -> float:
        def from_ball(s: float) -> float:
            return math.hypot(y[0] - s, y[1]) - (13 - s) * 5 / 13

        inner = optimize.minimize_scalar(from_ball, bounds=(0, 13), options={"xatol": 1e-9}).fun
        return max(0, min(inner, from_ball(0), from_ball(13)))

    ys = scope.rng.uniform(-15, 25, (scope.pick(30, 300), 2))
    found = np.linalg.norm(tapered.beyond_wall(ys, np.array([[1.0, 0.0]])), axis=1)
    return at_most(1e-7, *(Extreme(abs(ours - distance(y)), point(y)) for y, ours in zip(ys, found, strict=True)))


@SECTION.claim("ours:tapered-gradient", "sampled", found="the largest difference from a central quotient")
def _gradient(scope: Scope) -> Finding:
    """The gradient of tapered matches finite differences."""
    chains = [chain for _, chain in instances(scope)]
    return cases.worst([search.matches_differences(c.value, c.gradient, points(scope, c, 20)) for c in chains])


@SECTION.claim("ours:tapered-class", "search", found="the largest share of L, τ or Δ₀ that it uses")
def _class(scope: Scope) -> Finding:
    """tapered is L-smooth and α-PŁ on its sublevel set, and its initial gap is at most Δ₀."""
    findings = []
    for instance, chain in instances(scope):
        stalled = (chain.units[:, None] * chain.directions * np.array([[2.6], [0], [0]])).ravel()
        findings.append(cases.in_class(scope, instance, [stalled, *points(scope, chain, scope.pick(9, 30))]))
    whole = request("tapered", 1.9).typical()  # on a whole chain, the ratio at the start is near 1
    start = whole.error(whole.x0) / (whole.problem.tau * np.linalg.norm(whole.gradient(whole.x0)) ** 1.9)
    return all_of(cases.worst(findings), at_most(1, Extreme(float(start), "the PŁ ratio over τ at 0, α = 1.9")))


@SECTION.claim("ours:tapered-oracle", "sampled", found="the largest variance over σ²")
def _oracle(scope: Scope) -> Finding:
    """The oracle of tapered is unbiased, and its variance is at most σ²: summed over both values of z."""
    return unbiased_within_variance(scope, instances(scope, first=200))  # alike neighbours are the worst


def unbiased_within_variance(scope: Scope, chains: Iterable[tuple[Instance, Tapered]]) -> Finding:
    """The mean and the variance of some chains' answers, summed over both values of z."""
    biases = []
    shares = []
    for instance, chain in chains:
        for y in points(scope, chain, scope.pick(60, 400)):
            blocks = chain.blocks(y)
            q = np.append(chain.reveal_probabilities, 1)[blocks.noisy_link(chain.found_within)]
            hidden, shown = (chain.answer(blocks, weight) - chain.gradient(y) for weight in (0, 1 / q))
            variance = ((1 - q) * hidden @ hidden + q * shown @ shown) * instance.gradient_unit**2
            shares.append(Extreme(variance / instance.problem.sigma2, f"y = {point(y)}"))
            biases.append(Extreme(np.abs((1 - q) * hidden + q * shown).max(), f"the bias at y = {point(y)}"))
    return all_of(at_most(1, *shares), at_most(1e-12, *biases))


@SECTION.claim("compiled:tapered", "sampled", found="the largest relative mismatch")
def _compiled(scope: Scope) -> Finding:
    """The fast oracle of tapered, rotated or not, agrees with the NumPy definition."""
    return compiled_agrees(scope, request("tapered", 1.5).typical())


def compiled_agrees(scope: Scope, whole: Instance) -> Finding:
    """The two forms on the first links of an instance, in blocks of one and of five."""
    found = []
    for block, shown in product((1, 5), (False, True)):
        instance = replace(shortened(whole, 70, block), covers="all methods")
        chain = instance.objective
        pair = (instance.evaluator(0), Evaluator(instance, 0))
        assert isinstance(chain, Tapered)
        minimiser = (13 * chain.lengths[:, None] * chain.directions).ravel()
        lengths = np.repeat(chain.lengths, block)
        for y in points(scope, chain, scope.pick(10, 100)):
            settled, used = np.sort(scope.rng.integers(0, 75, 2)) * block  # then a few stray, and the rest are 0
            y[:settled] = (minimiser + lengths * scope.rng.uniform(-0.5, 0.5, len(y)))[:settled]
            y[used:] = 0
            (gap, answer), (true_gap, true_answer) = (each.query(whole.radius * y, Tossed(shown)) for each in pair)
            sizes_of_blocks = whole.gradient_unit * np.repeat(chain.units, block) + np.abs(true_answer)
            mismatch = max(np.abs((answer - true_answer) / sizes_of_blocks).max(), abs(gap / true_gap - 1))
            found.append(Extreme(float(mismatch), f"k = {block}, z = {shown:d}"))
    return at_most(1e-9, *found)
