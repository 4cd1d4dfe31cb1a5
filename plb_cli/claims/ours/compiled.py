"""Runs use compiled forms of the chains. These claims tie each to the NumPy definition that the other claims check."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from plb_cli import methods
from plb_cli.claims.evidence import cases, search
from plb_cli.claims.evidence.base import Check, Extreme, Finding, Scope, Section, at_most, point
from plb_cli.core import Evaluator, Instance, Oracle, Vector
from plb_cli.engine.measure import measure
from plb_cli.engine.plan import Options, plan
from plb_cli.families import request
from plb_cli.families.gated import function as gated

SECTION = Section("Ours: the compiled forms")
ARJEVANI = {"arjevani-bv": 5e-3, "arjevani-mss": 1e-2, "arjevani-sl": 2.5e-4}


def _mismatches(instance: Instance, points: Iterable[Vector]) -> list[Extreme]:
    """The fast oracle against the definition, on both values of z."""
    found = []
    fast = instance.evaluator(0)
    plain = Evaluator(instance, 0)
    fast.error(instance.x0 + 1)  # which reveals all, so that every point goes to the kernel
    for y in points:
        for weight in (0.0, 4.0):
            (error, answer), (true_error, true_answer) = (
                each.query(instance.radius * y, weight) for each in (fast, plain)
            )
            size = instance.gradient_unit + np.abs(true_answer).max()
            mismatch = np.max([np.abs(answer - true_answer).max() / size, abs(error - true_error) / (1 + true_error)])
            where = f"y = {point(y)}" if len(y) < 30 else "a dense point"
            found.append(Extreme(float(mismatch), f"{instance.name}, z/q = {weight:g}, {where}"))
    return found


def _oracle_check(scope: Scope, instances: Sequence[Instance], levels: Sequence[float]) -> Finding:
    found = []
    for instance in instances:
        points = search.starts(scope, instance.dimension, levels)[:: 1 if instance.dimension < 30 else scope.pick(6, 4)]
        found += _mismatches(instance, [*points, 90 * points[-1]])
    return at_most(1e-9, *found)


def _loop_check(pairs: Iterable[tuple[Instance, str, float]]) -> Finding:
    """A compiled run against the method's Python function on the definition, at a step in chain units."""
    found = []
    for instance, method, step in pairs:
        options = Options(grid={"step": [step * instance.step_unit]}, seeds=1)
        (run,) = plan([instance], [methods.resolve(method)], options)
        run = replace(run, budget=300 * run.arguments.get("batch", 1))
        with Oracle(instance, run.budget, evaluator=Evaluator(instance, 0)) as oracle:
            run.method.function(oracle, **run.arguments_with(oracle))
        fast = measure(run)
        plain = oracle.outcome
        mismatch = abs(fast.final_error / plain.final_error - 1) + abs(fast.oracle_calls - plain.oracle_calls)
        moved = plain.final_error != plain.trace[0][1]
        found.append(Extreme(mismatch if moved else np.nan, f"{method} on {cases.label(instance)}"))
    return at_most(1e-7, *found)


def _claim(id: str, subject: str, check: Check) -> None:
    statement = f"{subject} agrees with the NumPy definition."
    SECTION.claim(f"compiled:{id}", "sampled", statement=statement, found="the largest relative mismatch")(check)


def _yfl() -> Instance:
    return request("yfl", 1.5).build(2e-2)


def _gated() -> list[Instance]:
    """With each of its two oracles, and q = 1/20."""
    instance = replace(request("gated", 1.9).build(1e-3), q=0.05)
    m = instance.dimension // 2
    return [replace(instance, objective=gated.clipped(m, 0.05, kind)) for kind in (gated.Gated, gated.SmoothlyGated)]


def _arjevani() -> list[Instance]:
    return [request(name).build(eps) for name, eps in ARJEVANI.items()]


_claim("yfl", "The fast oracle of yfl", lambda scope: _oracle_check(scope, [_yfl()], cases.YFL_LEVELS))
_claim(
    "stack",
    "The fast oracle of yfl-stack",
    lambda scope: _oracle_check(scope, [request("yfl-stack", 1).build(1e-3)], cases.YFL_LEVELS),
)
_claim(
    "gated",
    "The fast oracle of the gated chain",
    lambda scope: _oracle_check(scope, _gated(), (*cases.GATED_LEVELS, 0.4)),
)
_claim(
    "arjevani",
    "The fast oracle of each chain of Arjevani et al.",
    lambda scope: _oracle_check(scope, _arjevani(), (*cases.ARJEVANI_LEVELS, 1.3, 40.0)),
)
_claim("yfl-gd", "Compiled GD on yfl", lambda scope: _loop_check([(_yfl(), "gd", 1 / 37)]))
_claim(
    "gated-loops",
    "Each compiled run of SGD and PAGE on the gated chain",
    lambda scope: _loop_check(
        (each, method, 1 / 79) for each in _gated() for method in scope.pick(["sgd"], ["sgd", "page"])
    ),
)
_claim(
    "arjevani-loop",
    "Each compiled run of SGD and PAGE on the chains of Arjevani et al.",
    lambda scope: _loop_check((each, method, 1 / 300) for each in _arjevani()[:2] for method in ("sgd", "page")),
)
