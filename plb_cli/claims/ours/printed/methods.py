"""The upper bounds and schedules of methods, and which runs keep a lower bound, against the manual."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from plb_cli import methods, theory
from plb_cli.claims.evidence import cases
from plb_cli.claims.evidence.base import Finding, Scope, at_most, never
from plb_cli.claims.ours.printed import documented
from plb_cli.claims.ours.printed.comparing import AGREEMENT, NUDGE, claim, difference, random_classes
from plb_cli.core import Instance, Oracle, Run, Vector
from plb_cli.engine.plan import Options, plan
from plb_cli.families import request
from plb_cli.methods import proved
from plb_cli.theory import Problem


def _planned(instance: Instance, method: str, **options: Any) -> Run:
    return plan([instance], [methods.resolve(method)], Options(seeds=1, **options))[0]


@claim("ours:printed-gd")
def _gd(scope: Scope) -> Finding:
    """GD's upper_bound, given for the step 1/L alone, and the ceiling that plots draw follow the manual's formulas."""
    found = []
    gd = methods.METHODS["gd"]
    classes = [each for name in ("yfl", "yfl-stack") for each in random_classes(scope, name)]
    instances = [each.for_budget(500) for each in (*classes, *random_classes(scope, "tapered", sigma2=0))]
    for instance in (*(replace(each, budget=None) for each in instances), cases.example(1.5)):
        problem = instance.problem
        step = 1 / instance.problem.L
        bound, other = (_planned(instance, "gd", grid={"step": [s]}).columns()["upper_bound"] for s in (step, 2 * step))
        found.append(difference("upper_bound", bound, documented.gd_calls(problem), instance))
        found.append(difference("upper_bound at the step 2/L", other, None, instance))
        classical = replace(problem, alpha=2)
        found.append(
            difference("it at α = 2", theory.gd_calls_bound(classical), documented.gd_calls(classical), instance)
        )
        for each in (problem, classical):
            found.append(
                difference("the ceiling", gd.error_bound(each, step, 99), documented.gd_gap(each, 99), instance)
            )
    return at_most(AGREEMENT, *found)


@claim("ours:printed-schedule")
def _schedule(scope: Scope) -> Finding:
    """The step, the batches and the upper_bound of SGD's tuning proved follow the manual's formulas."""
    found = []
    steps = np.array([1, 2, 10, 1000])
    for each in (*random_classes(scope, "quadratic-pl"), *random_classes(scope, "quadratic-pl", sigma2=1e-12)):
        instance = each.build(1e-4)
        run = _planned(instance, "sgd", tuning="proved")
        schedule = run.arguments["batch"]
        row = run.columns()
        printed = {"K": schedule.steps, "b_j": schedule(steps), "upper_bound": row["upper_bound"], "step": row["step"]}
        expected = *documented.proved_sgd(instance.problem, steps), 1 / instance.problem.L
        found += [difference(*pair, value, instance) for pair, value in zip(printed.items(), expected, strict=True)]
    return at_most(AGREEMENT, *found)


class _Ledger:
    """An oracle of f(x) = x that writes down where each estimate is made, and what it costs."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.x0 = -1.0
        self.rng = np.random.default_rng(0)
        self.entries: list[tuple[float, int]] = []

    def gradient(self, x: float, batch: int) -> float:
        self.entries.append((x, batch))
        return 1.0

    def gradients(self, points: list[float], batch: int) -> list[float]:
        self.entries.append((points[-1], len(points) * batch))
        return [1.0] * len(points)


@claim("ours:printed-page")
def _page(scope: Scope) -> Finding:
    """Restarted PAGE has the manual's stages, steps, batches and refreshes, and the manual's bound on its calls."""
    found = []
    classes = (
        *random_classes(scope, "quadratic-pl", L=10, sigma2=9),
        *random_classes(scope, "quadratic-pl", delta0=1e6),
    )
    for each, side in itertools.product(classes, (1 - NUDGE, 1 + NUDGE)):
        instance = each.build(side * documented.highest_gap(each.problem()) / 16)  # where the number of stages changes
        problem = instance.problem
        ledger = _Ledger(instance.problem)
        proved.page_restarted(ledger, problem.eps)  # type: ignore[arg-type]
        start = ledger.x0
        rng = np.random.default_rng(0)
        expected = []
        for n, T, step in documented.page_stages(problem):
            chosen = int(rng.random() * T)
            expected += [(start - t * step, n * n if t == 0 or rng.random() < 1 / n else 2 * n) for t in range(T)]
            start -= chosen * step
        found.append(difference("its points and batches", ledger.entries, expected, instance))
        found.append(difference("its bound", proved.restarted_calls(problem), documented.page_calls(problem), instance))
    return at_most(AGREEMENT, *found)


def _jumps_to_the_end(oracle: Oracle) -> Vector:
    x = oracle.x0
    x[-1] = 1e-200
    return x


ACTS: dict[str, Callable[[Oracle], object]] = {
    "follows the gradient": lambda oracle: oracle.gradient(-1e-9 * oracle.gradient(oracle.x0)),
    "queries a hidden coordinate": lambda oracle: oracle.gradient(_jumps_to_the_end(oracle)),
    "queries one on a shared draw": lambda oracle: oracle.gradients([oracle.x0, _jumps_to_the_end(oracle)]),
    "reports one": lambda oracle: oracle.report(_jumps_to_the_end(oracle)),
    "tosses a coin": lambda oracle: oracle.rng.random(),
}
STRAYING = ("queries a hidden coordinate", "queries one on a shared draw", "reports one")


@claim("ours:printed-scope", found="")
def _scope(scope: Scope) -> Finding:
    """A run keeps its lower_bound exactly if the bound covers its method."""
    chains = ["yfl", "yfl-stack", "gated", "gated-mss", "tapered"]
    chains += [f"arjevani-{kind}" for kind in ("bv", "mss", "sl", "active")]
    uncovered: dict[str, tuple[str, ...]] = dict.fromkeys(chains, STRAYING)
    uncovered |= {"yfl-rotated": ("tosses a coin",), "tapered-rotated": ()}
    wrong = []
    for name, losing in uncovered.items():
        alpha = None if name.startswith("arjevani") else 1.5
        instance = request(name.removesuffix("-rotated"), alpha, rotate=name.endswith("-rotated")).for_budget(100)
        for act, method in ACTS.items():
            with Oracle(instance, 10) as oracle:
                method(oracle)
            if (oracle.outcome.lower_bound is None) != (act in losing):
                wrong.append(f"a method that {act} on {name}")
    return never(wrong, len(uncovered) * len(ACTS))
