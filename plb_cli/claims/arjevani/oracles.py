"""Arjevani et al.: the oracles, the lower bounds, and the slips."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np
from flint import arb

from plb_cli.claims.arjevani import chain as arjevani_chain
from plb_cli.claims.evidence import cases, search
from plb_cli.claims.evidence.base import Extreme, Finding, Scope, Section, all_of, at_least, at_most, never, point
from plb_cli.claims.evidence.cases import ARJEVANI_LEVELS
from plb_cli.core import Objective, Oracle, Vector, prog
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
    return [*np.array(FRONTS, float), *search.starts(scope, 4, ARJEVANI_LEVELS)[:: scope.pick(6, 1)]]


def _varsigma(scope: Scope, chain: Objective, points: Sequence[Vector]) -> Extreme:
    """The largest √(variance·p/(1−p)), over both values of z."""

    def deviation(x: Vector) -> float:
        mean = np.outer(np.sqrt([1 - P, P]), chain.gradient(x)).ravel()
        return float(np.linalg.norm(cases.both_answers(chain, P, x) - mean)) * math.sqrt(P / (1 - P))

    return search.maximise(scope, deviation, points, cost=10)


def _lbar(scope: Scope, chain: Objective, points: Sequence[Vector]) -> Extreme:
    """The largest √(p·E‖g(x,z) − g(y,z)‖²)/‖x − y‖."""

    def ratio(x: Vector) -> float:
        return math.sqrt(P) * search.stretch(lambda y: cases.both_answers(chain, P, y), x)

    return search.maximise(scope, ratio, points, cost=40)


def _is_oracle(scope: Scope, chain: Objective) -> Finding:
    """Unbiased, and a probability-p zero-chain."""
    points = _points(scope)
    broken = []
    for x in points:
        hidden = chain.noisy_gradient(x, 0)
        shown = chain.noisy_gradient(x, 1 / P)
        bias = np.abs((1 - P) * hidden + P * shown - chain.gradient(x)).max()
        if not bias < 1e-11 or prog(hidden, 0) > prog(x, 1 / 4) or prog(shown, 0) > prog(x, 1 / 4) + 1:
            broken.append(f"x = {point(x)}")
    return never(broken, len(points))


def _oracle_claims(lemma: int, family: Callable[[], ArjevaniFamily]) -> None:
    def chain() -> Objective:
        return family().oracle(4, P)

    statement = f"The oracle of {family().name} is unbiased and a probability-p zero-chain."
    SECTION.claim(f"arjevani:{lemma}:chain", "sampled", statement=statement)(lambda scope: _is_oracle(scope, chain()))

    @SECTION.claim(f"arjevani:{lemma}:variance", "search", found="the largest ς")
    def variance(scope: Scope) -> Finding:
        """Its variance is at most ς²(1−p)/p."""
        return at_most(family().varsigma, _varsigma(scope, chain(), _points(scope)))

    if family().lbar1:

        @SECTION.claim(f"arjevani:{lemma}:smooth", "search", found="the largest ℓ̄₁")
        def smooth(scope: Scope) -> Finding:
            """It is mean-squared smooth with constant ℓ̄₁/√p."""
            return at_most(family().lbar1 or 0, _lbar(scope, chain(), _points(scope)))


_oracle_claims(3, lambda: arjevani_scaling.BV)
_oracle_claims(4, lambda: arjevani_scaling.MSS)
_oracle_claims(8, lambda: arjevani_scaling.SL)


@SECTION.claim("arjevani:1", "sampled", found="the share of runs that did, over δ = 1/2, at T = 8 and p = 1/4")
def _lemma_1(scope: Scope) -> Finding:
    """A zero-respecting method reveals all T coordinates within (T − log(1/δ))/(2p) rounds with probability at
    most δ.
    """
    T = 8
    p = 1 / 4
    delta = 1 / 2
    instance = replace(request("arjevani-bv").build(4e-3), objective=arjevani.BoundedVariance(T, p), q=p)
    rounds = int((T - math.log(1 / delta)) / (2 * p))
    finished = cases.reveals(instance, rounds, scope.pick(20, 400)) == T
    return at_most(1, Extreme(finished.mean(axis=1).max() / delta, f"{rounds} rounds"))


SECTION.not_checkable("arjevani:5", "A random rotation holds any method to the progress of Lemma 1.", TOO_LARGE)
SECTION.not_checkable("arjevani:6", "Any method's gradients on F̂ stay above 1/2 through the lower bound.", TOO_LARGE)


@SECTION.claim("arjevani:7", "search", found="the largest secant ratio of the gradient")
def _lemma_7(scope: Scope) -> Finding:
    """The rotated instance has ℓ₁ = 155, ς = 23 and ℓ̄₁ = 336, which follow from Lemma 14."""
    chain = arjevani_chain.rotated(scope, arjevani.MeanSquaredSmooth, P)
    family = arjevani_scaling.ROTATED_MSS
    assert chain.rotation is not None
    points = [
        chain.rotation @ front for front in np.array([(0.782, 0.7604, 5), (5, 0.3654, 0.3654), (0, 0.3654, 0.3654)])
    ]
    points += cases.points_around(scope, chain, ARJEVANI_LEVELS)[:: scope.pick(9, 2)]
    return all_of(
        at_most(family.l1, search.lipschitz(scope, chain.gradient, points)),
        at_most(family.varsigma, _varsigma(scope, chain, points)),
        at_most(family.lbar1 or 0, _lbar(scope, chain, points)),
    )


@SECTION.claim("arjevani:14", "search", found="the largest secant ratio of the composed gradient")
def _lemma_14(scope: Scope) -> Finding:
    """Composing with Uᵀρ keeps the initial gap and the variance, adds at most 3 to ℓ₁, and turns L̄² into at most L̄² +
    9σ² + 9; here for F_T with the oracle of Lemma 4.
    """
    chain = replace(arjevani_chain.rotated(scope, arjevani.MeanSquaredSmooth, P), eta=0.0)
    family = arjevani_scaling.MSS
    points = cases.points_around(scope, chain, ARJEVANI_LEVELS)[:: scope.pick(7, 2)]
    falls = (Extreme((chain.value(0 * x) - chain.value(x)) / 3, f"the fall a link at {point(x)}") for x in points)
    lbar = math.sqrt((family.lbar1 or 0) ** 2 + 9 * family.varsigma**2 + 9 * P)
    return all_of(
        at_most(family.l1 + 3, search.lipschitz(scope, chain.gradient, points)),
        at_most(arjevani_scaling.GAP_PER_LINK, *falls),
        at_most(family.varsigma, _varsigma(scope, chain, points)),
        at_most(lbar, _lbar(scope, chain, points)),
    )


def keep_index(oracle: Oracle) -> None:
    """Stays with a sample for as long as it reveals coordinates, which would win if all coordinates shared a bit."""
    x = oracle.x0
    indices = count()
    index = next(indices)
    far = 1e6 * oracle.problem.eps / oracle.problem.L
    while not x.all():
        revealed = (oracle.gradient(x, index=index) != 0) & (x == 0)
        x = np.where(revealed, far, x)
        index = index if revealed.any() else next(indices)
    oracle.submit(x)


@SECTION.claim(
    "arjevani:9", "sampled", found="the mean calls of one that keeps a sample while it works, over that lower bound"
)
def _lemma_9(scope: Scope) -> Finding:
    """A method that picks its samples still needs (T−1)/(4p) calls."""
    instance = request("arjevani-active", sigma2=scope.pick(0.25, 0.5)).build(scope.pick(3.5e-3, 2.5e-3))
    calls = np.mean([run.oracle_calls for run in cases.outcomes(instance, keep_index, seeds=scope.pick(3, 20))])
    return at_least(1, Extreme(float(calls) / (instance.lower_bound or math.nan), cases.label(instance)))


@SECTION.claim("arjevani:11", "sampled", found="the least mean over ε for the sample mean")
def _lemma_11(scope: Scope) -> Finding:
    """On the quadratic the mean gradient norm is at least ε through σ²/(64ε²) samples."""
    instances = [request("quadratic").build(eps) for eps in (0.05, 0.0125)]
    return at_least(1, *(cases.error_at_bound(each, "sgd") for each in instances))


def _sign_of_mean(oracle: Oracle) -> Vector:
    """The best rule on the quadratic: the minimiser on the side to which the samples point."""
    batch = int(oracle.problem.sigma2 / (64 * oracle.problem.eps**2))
    return -oracle.hints.length * np.sign(oracle.gradient(oracle.x0, batch))


@SECTION.claim("arjevani:10", "sampled", found="that rule's mean gradient norm over ε, after so many samples")
def _lemma_10(scope: Scope) -> Finding:
    """Every method needs σ²/(64ε²) samples, even the best possible rule on the quadratic."""
    return at_least(1, cases.error_at_bound(request("quadratic").build(1 / 64), _sign_of_mean))


SECTION.not_checkable(
    "arjevani:12", "Queries depend only on the columns of U revealed so far.", "it is a statement of measurability."
)


def _theorem(scope: Scope, name: str, eps: float) -> Finding:
    """The scaled instance is in its class, and the fastest method's mean error at the lower bound is above ε."""
    instance = request(name, L=3.0, sigma2=0.5).build(eps)
    problem = instance.problem
    chain = instance.objective
    p = instance.q or math.nan
    family = instance.family
    assert isinstance(family, ArjevaniFamily)
    smoothness = (family.lbar1 / math.sqrt(p) if family.lbar1 else family.l1) / instance.step_unit
    variance = (family.varsigma * instance.gradient_unit) ** 2 * (1 - p) / p
    gap = instance.scale * arjevani_scaling.GAP_PER_LINK * chain.length
    shares = [smoothness / problem.L, variance / problem.sigma2, gap / problem.delta0]
    error = cases.error_at_bound(instance, "ideal", seeds=scope.pick(2, 20))
    return all_of(at_least(1, error), at_most(1, Extreme(max(shares), f"class of {cases.label(instance)}")))


for _number, _name, _eps in ((1, "arjevani-bv", 6e-3), (2, "arjevani-mss", 2e-2)):
    _statement = f"{_name} is in its class, and the mean gradient norm stays above ε through (T−1)/(2p) calls."
    _found = "that mean over ε, for the ideal method"
    _claim = SECTION.claim(f"arjevani:Thm{_number}", "sampled", statement=_statement, found=_found)
    _claim(partial(_theorem, name=_name, eps=_eps))
SECTION.not_checkable("arjevani:Def2", "Defines probability-p zero-chains.", "it is a definition.")
SECTION.not_checkable("arjevani:Thm3", "The same rates bind all randomised methods.", TOO_LARGE)


@SECTION.claim("arjevani:A.2", "search", kind="erratum", found="the largest ‖∇Θ_1‖")
def _slip(scope: Scope) -> Finding:
    """Θ_i is shown to be 36-Lipschitz, but 6 is then used. That gives ℓ̄₁ = 328. 6 is false, and the same formula with
    36 gives 1200. The constant stands: see arjevani:A.2:repair.
    """
    found = arjevani_chain.steepest_indicator(scope)
    return Finding(holds=found.value > 6, stated=6, found=found.value, witness=found.where, relation="at most")


@SECTION.claim("arjevani:A.2:repair", "search", found="the largest ℓ̄₁ by search")
def _repair(scope: Scope) -> Finding:
    """The noise is Θ_j·h1, whose Lipschitz constant is at most 36·e^1.5 + √(54 + e²) < 170 (docs/instances.md). So any
    ℓ̄₁ ≥ 170 is valid.
    """
    bound = 36 * arb(1.5).exp() + (54 + arb(2).exp()).sqrt()
    proved = Finding(
        holds=bool(bound < 170 <= (arjevani_scaling.MSS.lbar1 or 0)),
        stated=170,
        found=float(bound.mid()),
        witness="",
        relation="at most",
        what="the value of the bound",
    )
    return all_of(at_most(170, _lbar(scope, arjevani.MeanSquaredSmooth(4, P), _points(scope))), proved)


@SECTION.claim("arjevani:C.1:h2", "search", kind="erratum", found="the largest secant ratio of h2")
def _h2(scope: Scope) -> Finding:
    """h2 is called 23-Lipschitz, which it is not. The term that it enters is far below the 10¹¹ that sets ℓ̄₁, so Lemma
    8 stands.
    """

    def h2(x: Vector) -> Vector:
        return -arjevani.links_gradient(x, np.array([0, 1]))[:1]

    found = search.lipschitz(scope, h2, search.starts(scope, 2, (0.76, 5.0)))
    return Finding(holds=found.value > 23, stated=23, found=found.value, witness=found.where, relation="at most")
