"""The instances, points and runs on which claims of several sections are checked."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from plb_cli.claims.evidence import search
from plb_cli.claims.evidence.base import Extreme, Finding, Scope, at_most
from plb_cli.core import Evaluator, Instance, Objective, Oracle, Outcome, Vector
from plb_cli.engine.measure import measure
from plb_cli.engine.plan import Options, plan
from plb_cli.families import request
from plb_cli.families.clipping import Clipped
from plb_cli.families.gated import function as gated
from plb_cli.families.yfl import function as yfl
from plb_cli.user import loading

YFL_LEVELS = (0.0, 1.0, -1 / 64, 1 / 64, 1 / 32, 0.55, -0.5)
GATED_LEVELS = (0.0, 0.25, 0.5, 0.50055, 0.75, 0.875, 0.99999, 1.125, -0.5)
ARJEVANI_LEVELS = (0.0, 0.3654, 0.65, 0.76, 0.782, 0.908, -0.9043, 5.0, -8.0)

SCALE = 2e-5
"""The S of the instances built here: small enough that q < 1/158 and that the initial gap fits Δ₀."""


def hard_instance(scope: Scope, name: str, alpha: float, size: int, rotate: bool = False) -> Instance:
    """The instance of a given T or m, at a random L and at the τ and ε that should give it S = `SCALE`.

    τ is worked out here from Lemma C.10(3), apart from the code that picks instances, so that either can expose a
    slip in the other.
    """
    if name == "yfl":
        links = 2 * size + 1
        floor = 31 / 64 * (size + 1)
        smoothness = yfl.SMOOTHNESS
        pl = yfl.PL
    else:
        links = size
        floor = size / 2
        smoothness = scope.constants.smoothness
        pl = scope.constants.tau(alpha)
    L = smoothness * scope.rng.uniform(0.3, 3)
    tau = pl * links * SCALE ** (1 - alpha / 2) * (smoothness / L) ** (alpha / 2)
    noise: dict[str, Any] = {"sigma2": scope.rng.uniform(0.5, 2), "constants": scope.constants.name}
    options = noise if name == "gated" else {}
    return request(name, alpha, L=L, tau=tau, rotate=rotate, **options).build(SCALE * floor * 0.9999)


def hard_instances(scope: Scope, name: str, sizes: Sequence[int], rotate: bool = False) -> Iterator[Instance]:
    """One instance for each α and size; with `--quick`, the first size only."""
    for alpha in scope.alphas:
        for size in sizes[: scope.pick(1, None)]:
            yield hard_instance(scope, name, alpha, size, rotate)


def example(alpha: float, share: float = 1e-3) -> Instance:
    """Example B.1, with ε a share of its initial gap; or Example A.1 at α = 1."""
    name, gap = ("example-A.1", 1) if alpha == 1 else ("example-B.1", 1 - 1 / alpha)
    return request(name, alpha).build(share * gap)


def label(instance: Instance) -> str:
    """An instance in a few words."""
    parameters = ", ".join(
        f"{name} = {value!r}" for name, value in vars(instance.problem).items() if not math.isnan(value)
    )
    return f"{instance.name} with {parameters}"


def outcomes(
    instance: Instance, method: str | Callable[[Oracle], object], seeds: int | None = None, budget: int | None = None
) -> list[Outcome]:
    """Runs made as `plb run` makes them."""
    options = Options(budgets=[budget] if budget else [], seeds=seeds)
    return [measure(run) for run in plan([instance], [loading.method(method)], options)]


def error_at_bound(instance: Instance, method: str | Callable[[Oracle], object], seeds: int = 1) -> Extreme:
    """The mean error, over ε, after as many calls as the instance's lower bound."""
    runs = outcomes(instance, method, seeds=seeds, budget=max(1, math.floor(instance.lower_bound or 0)))
    errors = [math.nan if run.error_at_bound is None else run.error_at_bound for run in runs]
    name = method if isinstance(method, str) else method.__name__
    return Extreme(float(np.mean(errors)) / instance.problem.eps, f"{name} on {label(instance)}")


def reveals(instance: Instance, calls: int, seeds: int) -> Vector:
    """How many coordinates single calls reveal to a method that opens each gate at once.

    There is one count for each seed through the NumPy definition, and one through the fast oracle.
    """
    assert instance.objective.optimum is not None
    optimum = instance.radius * instance.objective.optimum
    counts = []
    for seed in range(seeds):
        for evaluator in (Evaluator(instance, seed), instance.evaluator(seed)):
            x = instance.x0
            for _ in range(calls):
                x = np.where(evaluator.query(x, evaluator.draw(1))[1] != 0, optimum, x)
            counts.append(np.count_nonzero(x))
    return np.array(counts).reshape(seeds, 2).T


def both_answers(chain: Objective, q: float, x: Vector) -> Vector:
    """The answers for z = 0 and z = 1, weighted so that squared distances between them are means over z."""
    hidden = chain.noisy_gradient(x, 0)
    shown = chain.noisy_gradient(x, 1 / q)
    return np.concatenate([math.sqrt(1 - q) * hidden, math.sqrt(q) * shown])


def rotated_gated(scope: Scope, m: int = 5, q: float = 1.0) -> Clipped:
    """Equation (14) with a random U and one spare dimension."""
    return replace(gated.clipped(m, q), ambient=2 * m + 1).fresh(scope.rng)


def points_around(scope: Scope, chain: Clipped, levels: Sequence[float], count: int = 0) -> list[Vector]:
    """Points lifted by U: as they are, pushed off U's range to just outside the clipping sphere, and far out."""
    rotation = chain.rotation
    assert rotation is not None
    normal = np.linalg.svd(rotation)[0][:, -1]
    inside = [rotation @ y for y in search.starts(scope, chain.length, levels, count)]
    edge = [x + normal * math.sqrt(abs((1.001 * chain.clip.radius) ** 2 - x @ x)) for x in inside[:: scope.pick(6, 2)]]
    return inside + edge + [x * scope.rng.uniform(1, 3) for x in edge]


def in_class(scope: Scope, instance: Instance, points: Sequence[Vector]) -> Finding:
    """Definition 2.3 in the user's units: the worst of smoothness over L, PŁ ratio over τ and initial gap over Δ₀."""
    problem = instance.problem
    chain = instance.objective
    r = instance.radius
    start = instance.error(instance.x0)

    def pl(y: Vector) -> float:
        gap = instance.error(r * y)
        if not 1e-8 * instance.scale < gap <= start:
            return -math.inf
        return gap / max(problem.tau * float(np.linalg.norm(instance.gradient(r * y))) ** problem.alpha, 1e-300)

    def smoothness(y: Vector) -> float:
        return search.stretch(lambda z: instance.gradient(r * z), y) / (r * problem.L)

    shares = [
        search.maximise(scope, smoothness, points[:: scope.pick(3, 1)], 4 * chain.dimension + 8).on("smoothness"),
        search.maximise(scope, pl, points, cost=8).on("PŁ ratio"),
        Extreme(start / problem.delta0, "initial gap"),
    ]
    return at_most(1, *(share.on(label(instance)) for share in shares))


def worst(findings: Sequence[Finding]) -> Finding:
    """Of several upper bounds on one quantity, the one with the least slack."""
    return max(findings, key=lambda finding: (not finding.holds, float(finding.found)))
