"""The steps of the proof of the floor on `tapered` (docs/tapered.md)."""

import math
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from flint import arb
from scipy import special

from plb_cli.claims.evidence import cases, search
from plb_cli.claims.evidence.base import (
    PROVED,
    Extreme,
    Finding,
    Scope,
    Section,
    all_of,
    at_least,
    at_most,
    never,
    point,
)
from plb_cli.claims.ours.tapered import Tossed, instances, points, shortened
from plb_cli.core import Evaluator, Instance, Request, Vector
from plb_cli.families import request
from plb_cli.families.tapered import sizes
from plb_cli.families.tapered.classes import RotatedTaperedFamily, TaperedFamily
from plb_cli.families.tapered.function import Tapered

SECTION = Section("Ours: the floor on tapered")


def _blind(rng: np.random.Generator, directions: list[Vector], size: float) -> Vector:
    """A block that is blind for each of some directions."""
    while True:
        block = rng.standard_normal(len(directions[0]))
        if all(block @ u < 0.3 * np.linalg.norm(block) for u in directions):
            return size * block


@SECTION.claim("ours:tapered-hidden", "sampled")
def _hidden(scope: Scope) -> Finding:
    """If all blocks after K are blind, an answer depends on no later direction, in any bit, except on u_(K+1) when
    z = 1. This holds in the NumPy form and in the compiled one.
    """
    return leaks_nothing(scope, request("tapered", 1.5).typical())


def leaks_nothing(scope: Scope, whole: Instance) -> Finding:
    """The first links of an instance, twice: the directions that are still hidden are drawn anew."""
    leaks = []
    tried = 0
    for revealed, shown in product(range(4), (False, True)):
        instances = [replace(shortened(whole, 5, 6, seed), covers="all methods") for seed in (0, 1)]
        first, second = (each.objective for each in instances)
        assert isinstance(first, Tapered) and isinstance(second, Tapered)
        second.directions[: revealed + shown] = first.directions[: revealed + shown]
        kinds = [[Evaluator(each, 0) for each in instances], [each.evaluator(0) for each in instances]]
        for size, y in product((0.0, -0.0, 1e-300, 1e-9, 1, 3, 9, 1e6, 1e40), points(scope, first, scope.pick(2, 12))):
            x = whole.radius * y.reshape(5, 6)
            for i in range(revealed, 5):
                unit = whole.radius * first.lengths[i]
                x[i] = _blind(scope.rng, [first.directions[i], second.directions[i]], size * unit)
            for pair in kinds:
                (gap, one), (other_gap, other) = (each.query(x.ravel(), Tossed(shown)) for each in pair)
                tried += 1
                if one.tobytes() != other.tobytes() or (shown and first.measures == "gap" and gap != other_gap):
                    leaks.append(f"{type(pair[0]).__name__}, K = {revealed}, z = {shown:d}, x = {point(x.ravel())}")
    return never(leaks, tried)


@SECTION.claim("ours:tapered-luck", "interval", PROVED, found="δ for the rotated form, at Q = 1e12")
def _luck(scope: Scope) -> Finding:
    """The rotated form has δ = N·Q·(12/13)^k ≤ 0.001, and its rows allow for that. The cap's bound is on paper, and
    is compared with the exact chance for k up to 512.
    """
    family = RotatedTaperedFamily
    delta = family.most_links * arb(10) ** 12 * (arb(12) / 13) ** family.block
    holds = bool(delta < 0.001) and family.certainty <= 0.999
    caps = [Extreme(special.betainc((k - 1) / 2, 0.5, 144 / 169) / 2 / (12 / 13) ** k) for k in range(2, 513)]
    return all_of(
        Finding(holds=holds, stated=0.001, found=float(delta.mid()), witness="", relation="at most"), at_most(1, *caps)
    )


def _blind_value(chain: Tapered, revealed: int, y: Vector) -> float:
    """Unrotated, a block is blind where it is not positive."""
    return chain.value(np.concatenate([y[:revealed], -np.abs(y[revealed:])]))


@SECTION.claim("ours:tapered-gap", "search", found="the least gap over E_K")
def _gap(scope: Scope) -> Finding:
    """Where the blocks after K are blind, the gap is at least E_K. The broken line through the (t_r, E_r) is convex."""
    shares = []
    bends = []
    for instance, chain in instances(scope):
        if chain.block > 1:
            continue
        links = TaperedFamily().links(instance.problem)
        for revealed in range(3):
            least = search.minimise(
                scope, partial(_blind_value, chain, revealed), [13 * chain.units * (np.arange(3) < revealed)], cost=4
            )
            shares.append(least._replace(value=instance.scale * least.value / links.shortened(3).levels[revealed]))
        slopes = (np.diff(links.levels) / np.diff(links.waits))[:1000]
        bends.append(Extreme(float((slopes[1:] / slopes[:-1]).max()), "a slope of the floor over the one before"))
    on_the_rim = Tapered(
        units=np.ones(1), lengths=np.ones(1), reveal_probabilities=np.ones(1), block=2
    )  # the nearest blind point, where d = 12
    u = on_the_rim.directions[0]
    rim = on_the_rim.value(5 * (5 / 13 * u + 12 / 13 * np.array([u[1], -u[0]])))
    shares.append(Extreme(rim / (sizes.HEIGHT - sizes.WITHOUT_REVEAL), "one block, at the nearest blind point"))
    return all_of(at_least(1, *shares), at_most(1, *bends))


@SECTION.claim("ours:tapered-floor", "sampled", found="the least mean gap over the floor")
def _floor(scope: Scope) -> Finding:
    """After n calls the mean gap is at least floor(n), and the mean calls to ε are at least the bound: here for
    ideal, which wastes almost nothing, to within three standard errors.
    """
    return ideal_keeps_to_the_floor(request("tapered", 1.9, sigma2=0.1), scope.pick(40, 400))


def ideal_keeps_to_the_floor(asked: Request, seeds: int) -> Finding:
    """Its mean error after 500 calls, and its mean calls to that floor."""
    shares = []
    spending = asked.for_budget(500)
    aiming = asked.build(spending.problem.eps)
    gaps = [run.final_error / spending.problem.eps for run in cases.outcomes(spending, "ideal", seeds)]
    calls = [run.oracle_calls / (aiming.lower_bound or math.nan) for run in cases.outcomes(aiming, "ideal", seeds)]
    for name, ratios in (("the error after 500 calls", gaps), ("the calls to that floor", calls)):
        shares.append(Extreme(float(np.mean(ratios) + 3 * np.std(ratios) / math.sqrt(seeds)), name))
    return at_least(1, *shares)


@SECTION.claim("ours:tapered-rate", "sampled", found="the least ratio of t_r to that count")
def _rate(scope: Scope) -> Finding:
    """For ε ≤ D_1/16 and H = (32ε/τ)^(2/α), the last r with D_(r+1) > 4ε has E_r > 2ε and
    t_r ≥ (4Lε/(11H))·(1 + σ²/(2H)). That is the rate of Theorems 3.1 and 4.1.
    """
    waits = []
    gaps = []
    for alpha, sigma2, share in product(scope.alphas, (0, 1), (1 / 16, 1e-3)):
        alpha = min(alpha, 1.9)
        L = scope.rng.uniform(1, 3)
        tau = scope.rng.uniform(5, 10)
        links = sizes.in_pl_class(alpha, L, tau, math.inf, sigma2)
        eps = share * links.first_gap
        r = np.count_nonzero(tau * links.gradients**alpha > 4 * eps) - 1
        squared = (32 * eps / tau) ** (2 / alpha)
        name = f"α = {alpha:g}, σ² = {sigma2}, ε = {share:g}·D_1"
        waits.append(Extreme(links.waits[r] / (4 * L * eps / (11 * squared) * (1 + sigma2 / (2 * squared))), name))
        gaps.append(Extreme(links.levels[r] / (2 * eps), name))
    return all_of(at_least(1, *waits), at_least(1, *gaps))
