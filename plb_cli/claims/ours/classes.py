"""The steps that take the tapered chain to three more classes (docs/classes.md)."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import pairwise, product

import numpy as np

from plb_cli.claims.evidence import cases, interval, search
from plb_cli.claims.evidence.base import PROVED, Extreme, Finding, Scope, Section, all_of, at_least, at_most
from plb_cli.claims.evidence.interval import derivative
from plb_cli.claims.ours.tapered import PIECES, compiled_agrees, points, shortened, unbiased_within_variance
from plb_cli.claims.ours.tapered_floor import ideal_keeps_to_the_floor, leaks_nothing
from plb_cli.core import Instance, Oracle, Request, Vector
from plb_cli.families import request
from plb_cli.families.tapered import function as tapered
from plb_cli.families.tapered.function import Tapered
from plb_cli.families.tapered.sizes import HEIGHT, Sizes

SECTION = Section("Ours: the tapered chain in three more classes")
CLASSES = {"tapered": 2, "nonconvex": None, "nonconvex-mss": None}
"""Each instance's α."""

WITHOUT_PL = ("nonconvex", "nonconvex-mss")


def _unaimed(asked: Request) -> Instance:
    return asked.family.build(asked.problem(), asked)


def _chains(scope: Scope, *names: str, first: int = 0) -> Iterator[tuple[Instance, Tapered]]:
    """Three links on random classes with little and with much noise, unrotated and in blocks of two."""
    for name, (block, sigma2) in product(names, ((1, 0.01), (2, 1))):
        L, noise = scope.rng.uniform(1, 2, 2).tolist()
        instance = shortened(_unaimed(request(name, CLASSES[name], L=L, sigma2=noise * sigma2)), 3, block, first=first)
        assert isinstance(instance.objective, Tapered)
        yield instance, instance.objective


@SECTION.claim("ours:classes-smooth", "search", found="the largest share of L or Δ₀ that one uses")
def _smooth(scope: Scope) -> Finding:
    """With any force and length for each link, the chain is max L_i-smooth, and its initial gap is at most Δ₀."""
    shares = []
    for instance, chain in _chains(scope, *CLASSES):
        stretch = search.lipschitz(scope, chain.gradient, points(scope, chain, scope.pick(3, 20)))
        allowed = instance.problem.L / (math.sqrt(2) if instance.family.mean_squared_smooth else 1)
        shares.append(Extreme(stretch.value / instance.step_unit / allowed, stretch.where).on(cases.label(instance)))
    for name, alpha in CLASSES.items():
        whole = _unaimed(request(name, alpha))
        shares.append(Extreme(whole.value(whole.x0) / whole.problem.delta0, f"the initial gap of {name}"))
    return at_most(1, *shares)


@SECTION.claim("ours:classes-pl", "search", found="the largest gap/(τ‖∇f‖²)")
def _pl(scope: Scope) -> Finding:
    """At α = 2, tapered obeys the classical PŁ inequality everywhere, and not only on its sublevel set."""
    shares = []
    for tau in (44, 440):
        instance = shortened(_unaimed(request("tapered", 2, tau=tau)), scope.pick(30, 100), 1)
        chain = instance.objective
        assert isinstance(chain, Tapered)
        starts = [chain.start, *points(scope, chain, scope.pick(5, 30))]
        found = search.maximise(scope, partial(search.pl_ratio, chain, alpha=2, everywhere=True), starts, cost=8)
        shares.append(found._replace(value=found.value * instance.step_unit / tau))
    return at_most(1, *shares)


def _blind_norm(chain: Tapered, revealed: int, y: Vector) -> float:
    """Unrotated, a block is blind where it is not positive."""
    return chain.error(np.concatenate([y[:revealed], -np.abs(y[revealed:])]))


@SECTION.claim("ours:classes-gradient", "search", found="the least ‖∇f‖ over G_(K+1)")
def _gradient(scope: Scope) -> Finding:
    """While the blocks after K are blind, ‖∇f‖ ≥ G_(K+1). The floor is convex, and lies on or under these levels."""
    shares = []
    bends = []
    for (instance, chain), revealed in product(_chains(scope, *WITHOUT_PL), range(3)):
        if chain.block == 1:
            starts = [13 * chain.lengths * (np.arange(3) < revealed), *points(scope, chain, 3)]
            least = search.minimise(scope, partial(_blind_norm, chain, revealed), starts, cost=4)
            shares.append(least._replace(value=least.value / chain.units[revealed]))
            links: Sizes = instance.family.links(instance.problem)  # type: ignore[attr-defined]
            floor = links.floor(links.waits)
            slopes = np.diff(floor) / np.diff(links.waits)
            bends.append(Extreme(float((slopes[1:] / slopes[:-1]).max()), "a slope of the floor over the one before"))
            bends.append(Extreme(float((floor[:-1] / links.gradients).max()), "the floor over a level"))
    return all_of(at_least(1, *shares), at_most(1, *bends))


@SECTION.claim("ours:classes-oracle", "sampled", found="the largest variance over σ²")
def _oracle(scope: Scope) -> Finding:
    """The oracles of the three are unbiased, and their variance is at most σ²."""
    return unbiased_within_variance(scope, _chains(scope, *CLASSES, first=200))


@SECTION.claim("ours:classes-noise", "interval", PROVED)
def _noise(scope: Scope) -> Finding:
    """The Hessian of gate·(link − 5.75) has diagonal blocks of norm at most 2/3 and others of at most 2/9, so its norm
    is at most 8/9. From d = 10.5 on, gate and gate′ vanish.
    """
    return all_of(
        interval.bounded(2 / 3, derivative(tapered.link_slope), PIECES),
        interval.bounded(2 / 3, lambda d: 5.75 * derivative(tapered.gate_slope)(d), PIECES),
        interval.bounded(2 / 9, tapered.gate_slope, PIECES),
        interval.bounded(2 / 3, lambda d: (5.75 * abs(tapered.gate_slope(d)) + tapered.link_slope(d)) / d, PIECES[1:]),
        *(interval.bounded(0, shape, PIECES[3:]) for shape in (tapered.gate, tapered.gate_slope)),
    )


def _for_every_coin(chain: Tapered, y: Vector) -> Vector:
    """The answer for each stretch of ξ between two q_i, weighted so that squared distances are means over ξ."""
    blocks = chain.blocks(y)
    edges = sorted({0, *chain.reveal_probabilities, 1})
    q = np.append(chain.reveal_probabilities, 1)[blocks.noisy_link(chain.found_within)]
    return np.concatenate([math.sqrt(b - a) * chain.answer(blocks, (b <= q) / q) for a, b in pairwise(edges)])


@SECTION.claim("ours:classes-mss", "search", found="the largest share of L̄ that it uses")
def _mss(scope: Scope) -> Finding:
    """On nonconvex-mss, E‖g(x, ξ) − g(x′, ξ)‖² ≤ L̄²·‖x − x′‖², also where the noisy link changes."""
    shares = []
    for instance, chain in (*_chains(scope, "nonconvex-mss"), *_chains(scope, "nonconvex-mss", first=200)):
        field = partial(_for_every_coin, chain)
        starts = points(scope, chain, scope.pick(6, 40))
        found = [search.lipschitz(scope, field, starts)]
        for distance in (10.5, 12):  # a short secant across each end of the fading, behind a half-open gate
            places = (13 - np.array([[6, distance + side, 13]]).T for side in (-1e-4, 1e-4))
            one, other = ((place * chain.lengths[:, None] * chain.directions).ravel() for place in places)
            ratio = np.linalg.norm(field(one) - field(other)) / np.linalg.norm(one - other)
            found.append(Extreme(float(ratio), f"across d = {distance}"))
        shares += [each._replace(value=each.value / instance.step_unit / instance.problem.L) for each in found]
    return at_most(1, *shares)


@SECTION.claim("ours:classes-hidden", "sampled")
def _hidden(scope: Scope) -> Finding:
    """In the three too, no bit of an answer depends on a direction that is still hidden: in NumPy, and compiled."""
    return all_of(*(leaks_nothing(scope, _unaimed(request(name, alpha))) for name, alpha in CLASSES.items()))


@SECTION.claim("compiled:classes", "sampled", found="the largest relative mismatch")
def _compiled(scope: Scope) -> Finding:
    """The fast oracle of the three, and its gradient norm, agree with the NumPy definition."""
    return cases.worst([compiled_agrees(scope, _unaimed(request(name, alpha))) for name, alpha in CLASSES.items()])


@SECTION.claim("ours:classes-floor", "sampled", found="the least mean error over the floor")
def _floor(scope: Scope) -> Finding:
    """On the three, the mean error and the mean calls of ideal keep to the floor, to within three standard errors."""
    asked = [request("tapered", 2, sigma2=0.01), *(request(name, sigma2=0.1) for name in WITHOUT_PL)]
    return all_of(*(ideal_keeps_to_the_floor(each, scope.pick(15, 200)) for each in asked))


def _least_norm(instance: Instance, seed: int) -> tuple[float, float, float]:
    """For a run of SGD: the error in its row, the least norm on its path, and G_(K+1) for the K at its end."""
    norms = []
    with Oracle(instance, instance.budget or 0, seed) as oracle:
        x = oracle.x0
        while True:
            norms.append(instance.error(x))
            revealed = np.count_nonzero(x)
            x = x - oracle.hints.step * oracle.gradient(x, 2)
    chain = instance.objective
    assert isinstance(chain, Tapered)
    return oracle.outcome.final_error, min(norms), instance.gradient_unit * chain.units[revealed]


@SECTION.claim("ours:classes-least", "sampled", found="the least ratio of a run's error to that level")
def _least(scope: Scope) -> Finding:
    """Without PŁ, a run for a budget measures its least gradient norm so far. The count K of revealed links never
    falls, so that too is at least G_(K+1) for the K at its end.
    """
    shares = []
    mismatches = []
    for name, seed in product(WITHOUT_PL, range(scope.pick(2, 8))):
        measured, least, level = _least_norm(request(name, sigma2=0.01).for_budget(160), seed)
        shares.append(Extreme(measured / level, f"{name}, seed {seed}"))
        mismatches.append(Extreme(abs(measured / least - 1), f"the error in the row of {name}, seed {seed}"))
    return all_of(at_least(1, *shares), at_most(1e-9, *mismatches))


@SECTION.claim("ours:classes-rate", "sampled", found="the largest relative difference from those formulas")
def _rate(scope: Scope) -> Finding:
    """The bounds are within 2% of (Lτ/22)·log(Δ₀/ε) + Lτ²σ²/(44ε) for large Lτ, and from link 100 to 1,800 of
    LΔ₀/(22H)·(1/ε² + σ²/(4ε⁴)) and of L̄Δ₀σ/(264·H·ε³). On N equal links with G = 8ε, half the floor is ε at 3N/(4q).
    """
    H = float(np.sum(1 / np.arange(1, 4097)))
    found = []
    for eps, sigma2 in product((1e-4, 1e-12), (0, 1e-6, 1)):
        bound = request("tapered", 2, tau=4400, sigma2=sigma2).build(eps).lower_bound or math.nan
        found.append(Extreme(abs(bound / (200 * math.log(1 / eps) + 4400**2 * sigma2 / 44 / eps) - 1), f"ε = {eps}"))
    for name, link in product(WITHOUT_PL, (100, 400, 1800)):
        asked = request(name)
        whole = _unaimed(asked)
        eps = whole.gradient_unit * whole.objective.units[link - 1]  # type: ignore[attr-defined]
        formula = (eps**-2 + eps**-4 / 4) / (22 * H) if name == "nonconvex" else 100 / (264 * H * eps**3)
        found.append(Extreme(abs((asked.build(eps).lower_bound or math.nan) / formula - 1), f"{name} at link {link}"))
    equal = Sizes(
        L=1.0,
        sigma2=3.0,
        first_gap=50 * HEIGHT,
        gradients=np.full(50, 8.0),
        slowness=np.ones(50),
        measures="gradient norm",
    )
    half_the_floor = equal.floor(3 * 50 / (4 * equal.reveal_probabilities[0])) / 2
    return all_of(at_most(0.02, *found), at_most(1e-12, Extreme(abs(half_the_floor - 1), "equal links")))
