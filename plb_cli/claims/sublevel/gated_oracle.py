"""Appendix D: the oracle and the clipping, Lemmas D.12 to D.16."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np

from plb_cli.claims.evidence import cases, search
from plb_cli.claims.evidence.base import Extreme, Finding, Scope, Section, all_of, at_least, at_most, never, point
from plb_cli.claims.evidence.cases import GATED_LEVELS
from plb_cli.claims.evidence.exact import moments
from plb_cli.core import Instance, Objective, Vector, prog, sampling
from plb_cli.families.gated import function as gated
from plb_cli.families.gated.family import required_dimension

SECTION = Section("Appendix D")
PROBABILITIES = (Fraction(1, 3), Fraction(1, 1000), Fraction(1))
TOO_LARGE = f"the rotation needs a dimension of {required_dimension(5, 1):.1e} even at m = 5 and q = 1."

Cases = list[tuple[Objective, Fraction, Vector]]


def _base_cases(scope: Scope) -> Cases:
    points = search.starts(scope, 4, GATED_LEVELS)[:: scope.pick(4, 1)]
    return [(gated.Gated(4, float(q)), q, x) for q in PROBABILITIES for x in points]


def clipped_cases(scope: Scope) -> Cases:
    """Rotated instances with points inside, on and outside the clipping ball."""
    chains = {q: cases.rotated_gated(scope, q=float(q)) for q in PROBABILITIES[: scope.pick(1, 2)]}
    points = {q: cases.points_around(scope, chain, GATED_LEVELS, 6)[:: scope.pick(9, 3)] for q, chain in chains.items()}
    return [(chain, q, x) for q, chain in chains.items() for x in points[q]]


def unbiased(tried: Cases) -> Finding:
    """The cases with any bias at all."""
    return never([f"q = {q}, x = {point(x)}" for chain, q, x in tried if moments(chain, q, x)[0].any()], len(tried))


def zero_chain(chain: gated.Gated, points: list[Vector], letter: str) -> Finding:
    """The cases in which an answer reaches past prog_(1/4) + z. `letter` is the statement's name for the point."""
    leaks = []
    for x, z in product(points, (0, 1)):
        if prog(chain.noisy_gradient(x, z / chain.q), 0) > prog(x, 1 / 4) + z:
            leaks.append(f"z = {z}, {letter} = {point(x)}")
    return never(leaks, 2 * len(points))


def variance_share(tried: Cases, bound: Callable[[float], float]) -> Finding:
    """The largest variance, as a share of its bound."""
    shares = [
        Extreme(float(moments(chain, q, x)[1]) / bound(float(q)), f"q = {q}, x = {point(x)}") for chain, q, x in tried
    ]
    return at_most(1, *shares)


@SECTION.claim("D.12(1)", "exact")
def _d_12_1(scope: Scope) -> Finding:
    """g_(m,q) is unbiased: summed over both values of z in rationals."""
    return unbiased(_base_cases(scope))


@SECTION.claim("D.12(2)", "sampled")
def _d_12_2(scope: Scope) -> Finding:
    """g_(m,q) is a probability-q zero-chain: prog_0(g) ≤ prog_(1/4)(x) + z."""
    points = search.starts(scope, 6, (*GATED_LEVELS, 0.1), scope.pick(40, 2000))
    return zero_chain(gated.Gated(6, 0.1), points, "x")


@SECTION.claim("D.12(3)", "exact", found="the largest variance over its bound")
def _d_12_3(scope: Scope) -> Finding:
    """The variance of g_(m,q) is at most 1/q."""
    return variance_share(_base_cases(scope), lambda q: 1 / q)


@SECTION.claim("D.12:minibatch", "sampled", found="the largest deviation in standard errors")
def _minibatch(scope: Scope) -> Finding:
    """One draw stands for the mean of b values of z/q, with mean 1 and variance (1−q)/(bq), at any b and q."""
    deviations = []
    size = scope.pick(20_000, 400_000)
    for batch, q in ((1, 0.3), (51, 1e-2), (10**4, 0.9), (10**20, 1e-20), (10**18, 1e-3), (10**100, 1e-80)):
        standard = (sampling.reveal_weights(scope.rng, batch, q, size) - 1) / math.sqrt((1 - q) / (batch * q))
        for moment in (standard, standard**2 - 1):
            deviations.append(Extreme(abs(moment.mean()) / moment.std() * math.sqrt(size), f"b = {batch:g}, q = {q}"))
    return at_most(5, *deviations)


SECTION.not_checkable(
    "D.13",
    "Under a random rotation, bounded queries make no more progress than the reveals allow. It is false as stated "
    "(E2); that it holds in the form the paper uses is suspected, not confirmed.",
    TOO_LARGE,
)


@SECTION.claim("D.15", "search", found="R_m times the largest ratio")
def _d_15(scope: Scope) -> Finding:
    """Jρ_m is (11/R_m)-Lipschitz."""
    clip = gated.clipped(5).clip

    def matrix(x: Vector) -> Vector:
        return np.array([clip.jacobian(clip.radius * x, unit) for unit in np.eye(2)])

    def ratio(pair: Vector) -> float:
        distance = float(np.linalg.norm(pair[:2] - pair[2:]))
        if distance > 1e-6:
            return float(np.linalg.norm(matrix(pair[:2]) - matrix(pair[2:]), 2)) / distance
        return -math.inf

    pairs = [np.array([t, 0, t + a, b]) for t in (0.9, 1, 1.5, 3) for a, b in ((1e-3, 0), (0, 1e-3), (-1, 1))]
    return at_most(11, search.maximise(scope, ratio, pairs, cost=2).on("x and y in units of R_m"))


@SECTION.claim("D.16:gradient", "sampled", found="the largest difference from a central quotient")
def _gradient(scope: Scope) -> Finding:
    """The gradient of F̂ matches finite differences, inside the ball and out."""
    chain = cases.rotated_gated(scope)
    points = cases.points_around(scope, chain, GATED_LEVELS)[:: scope.pick(3, 1)]
    return search.matches_differences(chain.value, chain.gradient, points)


@SECTION.claim("D.16(1)", "exact")
def _d_16_1(scope: Scope) -> Finding:
    """The clipped, rotated oracle is unbiased."""
    return unbiased(clipped_cases(scope))


@SECTION.claim("D.16(2)", "exact", found="the largest variance over its bound")
def _d_16_2(scope: Scope) -> Finding:
    """Its variance is at most 4/q, or (1−q)/(eq) certified."""
    return variance_share(clipped_cases(scope), scope.constants.variance)


@SECTION.claim("D.16(3)", "search", found="the largest secant ratio of the gradient", constant="L₀, stochastic chain")
def _d_16_3(scope: Scope) -> Finding:
    """∇F̂ is L_clip-Lipschitz."""
    chain = cases.rotated_gated(scope)
    points = cases.points_around(scope, chain, scope.pick((0.99999, 0.5), GATED_LEVELS))
    return at_most(scope.constants.smoothness, search.lipschitz(scope, chain.gradient, points))


def stalled_points(scope: Scope, m: int) -> list[Vector]:
    """With the usual starts, the front that has stalled at the foot of the first gate."""
    return [np.array([0.5] + [0.50055] * (2 * m - 1)), *search.starts(scope, 2 * m, GATED_LEVELS)]


@SECTION.claim("D.16(4)", "search", found="the largest gap/(m‖∇F̂‖²)", constant="its quadratic PŁ constant")
def _d_16_4(scope: Scope) -> Finding:
    """The sublevel set of F̂ lies inside the ball, and there F̂ − F̂* ≤ C·m·‖∇F̂‖²."""
    chain = cases.rotated_gated(scope)
    points = cases.points_around(scope, chain, GATED_LEVELS)
    start = chain.value(np.zeros(chain.dimension))

    def reach(x: Vector) -> float:
        return float(np.linalg.norm(x)) / chain.clip.radius if chain.value(x) <= start else -math.inf

    ratios = [search.pl_constant(scope, gated.clipped(m), 2, m, stalled_points(scope, m)) for m in (5, 30)]
    ratios.append(search.pl_constant(scope, chain, 2, 5, points))
    return all_of(at_most(scope.constants.quadratic_pl, *ratios), at_most(1, search.maximise(scope, reach, points)))


SECTION.not_checkable("D.16(5)", "Any method's expected gap is at least m through c₀·m/q calls.", TOO_LARGE)


@SECTION.claim(
    "D.16(5):unrotated",
    "exact",
    found="the least mean of that over m, for k binomial",
    constant="gap at its bound, over m",
)
def _unrotated_bound(scope: Scope) -> Finding:
    """Without rotation, a zero-respecting method's expected gap is at least m through c₀·m/q calls: after k reveals the
    gap is at least 2(2m − k) − h*.
    """
    shares = []
    floors = []
    for m in (5, 64, 1000):
        chain = gated.clipped(m)
        reveals = Fraction(scope.constants.c0) * m  # the mean of k, whatever q is
        shares.append(Extreme(float(2 * (2 * m - reveals) - Fraction(chain.minimum)) / m, f"m = {m}"))
        for k in (0, 1, m, 2 * m - 1):
            best = gated.minimiser(2 * m) * (np.arange(2 * m) < k)
            floors.append(Extreme(chain.value(best) / (2 * (2 * m - k)), f"m = {m}, k = {k}"))
    # The oracle must really hide: 80 calls at q = 1/20 reveal 4 coordinates on average.
    instance = replace(cases.hard_instance(scope, "gated", 1.5, 20), objective=gated.clipped(20, 0.05), q=0.05)
    revealed = cases.reveals(instance, 80, scope.pick(8, 40)).mean(axis=1)
    hides = at_most(4 + 5 * math.sqrt(4 / 8), Extreme(revealed.max(), "the mean reveals of 80 calls at q = 1/20"))
    return all_of(at_least(1, *shares), at_least(1, *floors), hides)


def noise(instance: Instance, y: Vector) -> tuple[float, float]:
    """The size of the bias and the variance of the scaled oracle, in the user's units."""
    bias, variance = moments(instance.objective, Fraction(instance.q or 1), y)
    return float(np.abs(bias).max()), float(variance) * instance.gradient_unit**2
