"""Arjevani et al.: the oracles, the barriers, and the slips."""

import math
from collections.abc import Callable, Sequence
from itertools import count

import numpy as np
from flint import arb
from scipy.special import bdtrc

from plb_cli.claims import arjevani_chain, cases, search
from plb_cli.claims.arjevani_chain import LEVELS
from plb_cli.claims.base import Extreme, Finding, Scope, Section, all_of, at_least, at_most, never, point
from plb_cli.core.objective import Objective, Vector, prog
from plb_cli.core.oracle import Oracle
from plb_cli.families import request
from plb_cli.families.arjevani import family as arjevani_scaling
from plb_cli.families.arjevani import function as arjevani
from plb_cli.families.arjevani.family import ArjevaniFamily

SECTION = Section("Arjevani et al.")
P = 2.0**-10
"""A small p, where the noise terms dominate; a power of two, so that z/p is exact."""

TOO_LARGE = f"the rotation needs a dimension of {arjevani_scaling.required_dimension(4, 0.1):.1e} at T = 4 and p = 0.1."
FRONTS = [(100, 0, 0, 0), (100, 0.3738, 0.3563, 0), (100, 0, 0.3654, 0.3654), (100, 0.3783, 0, 0), (0.76, 0.39, 0.3, 0)]


def _points(scope: Scope) -> list[Vector]:
    return [*np.array(FRONTS, float), *search.starts(scope, 4, LEVELS)[:: scope.pick(6, 1)]]


def _both(chain: Objective, x: Vector) -> Vector:
    """The answers for z = 0 and z = 1, weighted so that squared distances between them are means over z."""
    return np.concatenate(
        [math.sqrt(1 - P) * chain.noisy_gradient(x, 0), math.sqrt(P) * chain.noisy_gradient(x, 1 / P)]
    )


def _varsigma(scope: Scope, chain: Objective, points: Sequence[Vector]) -> Extreme:
    """The largest √(variance·p/(1−p)), over both values of z."""

    def deviation(x: Vector) -> float:
        mean = np.outer(np.sqrt([1 - P, P]), chain.gradient(x)).ravel()
        return float(np.linalg.norm(_both(chain, x) - mean)) * math.sqrt(P / (1 - P))

    return search.maximise(scope, deviation, points, cost=10)


def _lbar(scope: Scope, chain: Objective, points: Sequence[Vector]) -> Extreme:
    """The largest √(p·E‖g(x,z) − g(y,z)‖²)/‖x − y‖."""

    def ratio(x: Vector) -> float:
        return math.sqrt(P) * search.stretch(lambda y: _both(chain, y), x)

    return search.maximise(scope, ratio, points, cost=40)


def _is_oracle(scope: Scope, chain: Objective) -> Finding:
    """Unbiased, and a probability-p zero-chain."""
    points, broken = _points(scope), []
    for x in points:
        hidden, shown = chain.noisy_gradient(x, 0), chain.noisy_gradient(x, 1 / P)
        bias = np.abs((1 - P) * hidden + P * shown - chain.gradient(x)).max()
        if not bias < 1e-11 or prog(hidden, 0) > prog(x, 1 / 4) or prog(shown, 0) > prog(x, 1 / 4) + 1:
            broken.append(f"x = {point(x)}")
    return never(broken, len(points))


def _oracle_claims(lemma: int, recipe: Callable[[], ArjevaniFamily]) -> None:
    name, add = f"arjevani:{lemma}", SECTION.claim

    def chain() -> Objective:
        return recipe().oracle(4, P)

    add(f"{name}:chain", f"The oracle of {recipe().name} is unbiased and a probability-p zero-chain.", "sampled")(
        lambda scope: _is_oracle(scope, chain())
    )
    add(f"{name}:variance", "Its variance is at most ς²(1−p)/p.", "search")(
        lambda scope: at_most(recipe().varsigma, _varsigma(scope, chain(), _points(scope)))
    )
    if recipe().lbar1:
        add(f"{name}:smooth", "It is mean-squared smooth with constant ℓ̄₁/√p.", "search")(
            lambda scope: at_most(recipe().lbar1 or 0, _lbar(scope, chain(), _points(scope)))
        )


_oracle_claims(3, lambda: arjevani_scaling.BV)
_oracle_claims(4, lambda: arjevani_scaling.MSS)
_oracle_claims(8, lambda: arjevani_scaling.SL)


@SECTION.claim(
    "arjevani:1",
    "A zero-respecting method reveals all T coordinates within (T − log(1/δ))/(2p) rounds with probability at most δ. "
    "Found is the largest binomial tail over δ, on a grid.",
    "sampled",
)
def _lemma_1(scope: Scope) -> Finding:
    grid = [(T, p, delta) for T in (1, 2, 4, 16, 34, 500) for p in (1, 0.3, 1e-3) for delta in (0.9, 0.5, 1e-3)]
    rounds = [(T, p, delta, int((T - math.log(1 / delta)) / (2 * p))) for T, p, delta in grid]
    return at_most(
        1,
        *(Extreme(bdtrc(T - 1, n, p) / delta, f"T = {T}, p = {p}, δ = {delta}") for T, p, delta, n in rounds if n >= T),
    )


SECTION.not_checkable("arjevani:5", "A random rotation holds any method to the progress of Lemma 1.", TOO_LARGE)
SECTION.not_checkable("arjevani:6", "Any method's gradients on F̂ stay above 1/2 through the barrier.", TOO_LARGE)


@SECTION.claim(
    "arjevani:7", "The rotated instance has ℓ₁ = 155, ς = 23 and ℓ̄₁ = 336, which follow from Lemma 14.", "search"
)
def _lemma_7(scope: Scope) -> Finding:
    chain, recipe = arjevani_chain.rotated(scope, arjevani.MeanSquaredSmooth, P), arjevani_scaling.ROTATED_MSS
    assert chain.rotation is not None
    points = [
        chain.rotation @ front for front in np.array([(0.782, 0.7604, 5), (5, 0.3654, 0.3654), (0, 0.3654, 0.3654)])
    ]
    points += cases.points_around(scope, chain, LEVELS)[:: scope.pick(9, 2)]
    return all_of(
        at_most(recipe.l1, search.lipschitz(scope, chain.gradient, points)),
        at_most(recipe.varsigma, _varsigma(scope, chain, points)),
        at_most(recipe.lbar1 or 0, _lbar(scope, chain, points)),
    )


def keep_index(oracle: Oracle) -> None:
    """Stays with a sample for as long as it reveals coordinates, which would win if all coordinates shared a bit."""
    x, indices = oracle.x0, count()
    index, far = next(indices), 1e6 * oracle.problem.eps / oracle.problem.L
    while not x.all():
        revealed = (oracle.gradient(x, index=index) != 0) & (x == 0)
        x, index = np.where(revealed, far, x), index if revealed.any() else next(indices)
    oracle.submit(x)


@SECTION.claim(
    "arjevani:9",
    "A method that picks its samples still needs (T−1)/(4p) calls. Found is the mean calls of one that keeps a sample "
    "while it works, over that barrier.",
    "sampled",
)
def _lemma_9(scope: Scope) -> Finding:
    instance = request("arjevani-active", sigma2=scope.pick(0.25, 0.5)).build(scope.pick(3.5e-3, 2.5e-3))
    calls = np.mean([run.oracle_calls for run in cases.outcomes(instance, keep_index, seeds=scope.pick(3, 20))])
    return at_least(1, Extreme(float(calls) / (instance.lower_bound or math.nan), cases.label(instance)))


@SECTION.claim(
    "arjevani:11",
    "On the quadratic the mean gradient norm is at least ε through σ²/(64ε²) samples; Lemma 10 follows. "
    "Found is the least mean over ε for the sample mean, and the best possible rule must pass too.",
    "sampled",
)
def _lemma_11(scope: Scope) -> Finding:
    instances = [request("quadratic").build(eps) for eps in (0.05, 0.0125)]
    # The best rule answers r·sign(mean), and is 2r off with probability Φ(−√n·r·L̄/σ).
    best = [4 * math.erfc(math.sqrt((each.lower_bound or 0) / 2) * 4 * each.problem.eps) for each in instances]
    return all_of(
        at_least(1, *(cases.error_at_bound(each, "sgd") for each in instances)), at_least(1, Extreme(min(best)))
    )


SECTION.not_checkable(
    "arjevani:12", "Queries depend only on the columns of U revealed so far.", "it is a statement of measurability."
)


def _theorem(scope: Scope, name: str, eps: float) -> Finding:
    """The scaled instance is in its class, and the fastest method's mean error at the barrier is above ε."""
    instance = request(name, L=3.0, sigma2=0.5).build(eps)
    problem, chain, p = instance.problem, instance.objective, instance.q or math.nan
    recipe = arjevani_scaling.MSS if name.endswith("mss") else arjevani_scaling.BV
    smoothness = (recipe.lbar1 / math.sqrt(p) if recipe.lbar1 else recipe.l1) / instance.step_unit
    variance = (recipe.varsigma * instance.gradient_unit) ** 2 * (1 - p) / p
    gap = instance.scale * arjevani_scaling.GAP_PER_LINK * chain.length
    shares = [smoothness / problem.L, variance / problem.sigma2, gap / problem.delta0]
    error = cases.error_at_bound(instance, "ideal", seeds=scope.pick(2, 20))
    return all_of(at_least(1, error), at_most(1, Extreme(max(shares), f"class of {cases.label(instance)}")))


for _number, _name, _eps in ((1, "arjevani-bv", 6e-3), (2, "arjevani-mss", 2e-2)):
    SECTION.claim(
        f"arjevani:Thm{_number}",
        f"{_name} is in its class, and the mean gradient norm stays above ε through (T−1)/(2p) calls. "
        "Found is that mean over ε for the ideal method.",
        "sampled",
    )(lambda scope, name=_name, eps=_eps: _theorem(scope, name, eps))  # type: ignore[misc]
SECTION.not_checkable("arjevani:Thm3", "The same rates bind all randomised methods.", TOO_LARGE)


@SECTION.claim(
    "arjevani:A.2",
    "Section A.2 shows Θ_i to be 36-Lipschitz, then uses 6 to reach ℓ̄₁ = 328. "
    "6 is false, and the same formula with 36 gives 1200. The constant stands: see arjevani:A.2:repair.",
    "search",
    erratum=True,
)
def _slip(scope: Scope) -> Finding:
    found = arjevani_chain.steepest_indicator(scope)
    return Finding(found.value > 6, 6, found.value, found.where)


@SECTION.claim(
    "arjevani:A.2:repair",
    "The noise is Θ_j·h1, whose Lipschitz constant is at most 36·e^1.5 + √(54 + e²) < 170 (docs/arjevani.md). "
    "So any ℓ̄₁ ≥ 170 is valid. Found is the largest ℓ̄₁ by search.",
    "search",
)
def _repair(scope: Scope) -> Finding:
    bound = 36 * arb(1.5).exp() + (54 + arb(2).exp()).sqrt()
    proved = Finding(bool(bound < 170 <= (arjevani_scaling.MSS.lbar1 or 0)), 170, float(bound.mid()))
    return all_of(at_most(170, _lbar(scope, arjevani.MeanSquaredSmooth(4, P), _points(scope))), proved)


@SECTION.claim(
    "arjevani:C.1:h2",
    "Section C.1 calls h2 23-Lipschitz, which it is not. "
    "The term that it enters is far below the 10¹¹ that sets ℓ̄₁, so Lemma 8 stands.",
    "search",
    erratum=True,
)
def _h2(scope: Scope) -> Finding:
    def h2(x: Vector) -> Vector:
        return -arjevani.links_gradient(x, np.array([0, 1]))[:1]

    found = search.lipschitz(scope, h2, search.starts(scope, 2, (0.76, 5.0)))
    return Finding(found.value > 23, 23, found.value, found.where)
