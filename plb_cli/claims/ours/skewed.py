"""`skewed` lies in its class, and its noise is as docs/rates.md states it."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from plb_cli.claims.evidence.base import CONSTRUCTION, Extreme, Finding, Scope, Section, all_of, at_most
from plb_cli.core import Instance, Vector
from plb_cli.families import request

SECTION = Section("Ours: the bowl with skewed noise")


def _instances(scope: Scope) -> Iterator[Instance]:
    """Random classes. With a large Δ₀ the PŁ inequality decides the initial gap, and with a small one Δ₀ does."""
    for alpha, delta0 in product((*scope.alphas, 2, None), (1e-3, 1e3)):
        L, tau, sigma2 = scope.rng.uniform(0.75, 1.25, 3).tolist()
        asked = request("skewed", alpha, L=L, tau=tau if alpha else None, delta0=delta0, sigma2=sigma2)
        yield asked.for_budget(10**6).for_seed(int(scope.rng.integers(1000)))


def _in_the_sublevel_set(scope: Scope, instance: Instance) -> list[Vector]:
    """The start, and random points that are no further from the minimiser."""
    minimiser = -instance.gradient(instance.x0) / instance.problem.L
    points = [instance.x0]
    for direction in scope.rng.standard_normal((scope.pick(5, 50), instance.dimension)):
        distance = scope.rng.random() * np.linalg.norm(minimiser)
        points.append(minimiser + distance * direction / np.linalg.norm(direction))
    return points


@SECTION.claim("ours:skewed-class", "sampled", CONSTRUCTION, found="the largest share of L, τ or Δ₀ that it uses")
def _in_its_class(scope: Scope) -> Finding:
    """skewed is L-smooth, its initial gap is at most Δ₀, and with an α it is α-PŁ on its sublevel set."""
    shares = []
    for instance in _instances(scope):
        problem = instance.problem
        start, *others = points = _in_the_sublevel_set(scope, instance)
        shares.append(Extreme(instance.value(start) / problem.delta0, f"Δ₀ at {problem.class_text}"))
        for x in others:
            stretch = np.linalg.norm(instance.gradient(x) - instance.gradient(start)) / np.linalg.norm(x - start)
            shares.append(Extreme(float(stretch) / problem.L, f"L at {problem.class_text}"))
        for x in [] if math.isnan(problem.alpha) else points:
            allowed = problem.tau * float(np.linalg.norm(instance.gradient(x))) ** problem.alpha
            shares.append(Extreme(instance.value(x) / allowed, f"τ at {problem.class_text}"))
    return at_most(1, *shares)


@SECTION.claim("ours:skewed-noise", "sampled", found="the largest relative error of a mean or a variance")
def _noise(scope: Scope) -> Finding:
    """A sample of skewed errs in each coordinate by 3σ/4 or by −σ/12. With the odds 1 to 9, that has the mean 0 and the
    total variance σ². The first is rare, to within five standard errors, and a batch of b has the variance σ²/b.
    """
    moments = []
    frequencies = []
    count = scope.pick(300, 3000)
    for instance in _instances(scope):
        sigma2 = instance.problem.sigma2
        evaluator = instance.evaluator(0)
        x = instance.x0
        singles, batches = (
            np.array([evaluator.query(x, evaluator.draw(batch))[1] for _ in range(count)]) - instance.gradient(x)
            for batch in (1, 100)
        )
        rare = singles.max()
        usual = singles.min()
        where = instance.problem.class_text
        moments.append(Extreme(abs(0.1 * rare + 0.9 * usual) / math.sqrt(sigma2), f"the mean at {where}"))
        variance = instance.dimension * (0.1 * rare**2 + 0.9 * usual**2)
        moments.append(Extreme(abs(variance / sigma2 - 1), f"the variance at {where}"))
        standard_error = 0.3 / math.sqrt(singles.size)
        frequencies.append(Extreme(abs(np.mean(singles > 0) - 0.1) / standard_error, f"the odds at {where}"))
        excess = 100 * instance.dimension * np.mean(batches**2) / sigma2 - 1
        frequencies.append(Extreme(abs(excess) / math.sqrt(2 / batches.size), f"a batch of 100 at {where}"))
    return all_of(at_most(1e-9, *moments), at_most(5, *frequencies))
