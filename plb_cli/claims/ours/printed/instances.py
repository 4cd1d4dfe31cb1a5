"""The sizes, lower bounds and floors that rows, `describe` and plots give, against the manual's formulas."""

import math
from collections.abc import Callable, Iterable
from dataclasses import asdict, replace
from itertools import product
from typing import Any

import numpy as np

from plb_cli.analysis import predictions
from plb_cli.claims.evidence import cases
from plb_cli.claims.evidence.base import Extreme, Finding, Scope, all_of, at_most
from plb_cli.claims.ours.printed import documented
from plb_cli.claims.ours.printed.comparing import AGREEMENT, NUDGE, claim, difference, random_classes
from plb_cli.claims.ours.printed.documented import Numbers
from plb_cli.core import Instance, Request, Vector
from plb_cli.errors import InputError
from plb_cli.families import request
from plb_cli.families.arjevani import family as arjevani_family
from plb_cli.families.gated import constants as gated_constants
from plb_cli.families.gated import family as gated_family
from plb_cli.families.gated import function as gated_function
from plb_cli.families.gated import smooth
from plb_cli.families.tapered.classes import RotatedTaperedFamily, TaperedFamily
from plb_cli.theory import Problem

Formula = Callable[[Instance], Numbers]


def _against(formula: Formula, instance: Instance) -> list[Extreme]:
    row = instance.columns()
    printed = row | {"N": row["chain_length"], "S": instance.scale, "r": instance.radius}
    return [difference(name, printed[name], value, instance) for name, value in formula(instance).items()]


def _rebuilt(classes: Iterable[Request], budgets: Iterable[float], formula: Formula) -> Finding:
    """A budget's floor is an ε at which the size changes. On both sides, what is built must be as documented."""
    found = []
    for each in classes:
        for budget in map(int, budgets):
            floor = each.for_budget(budget).problem.eps
            inside = each.build(floor * (1 - NUDGE))
            found += _against(formula, inside)
            found.append(Extreme(budget / (inside.lower_bound or math.nan) - 1, f"the floor for {budget} calls"))
            found += _above_the_floor(each, replace(inside.problem, eps=floor * (1 + NUDGE)), inside, budget, formula)
    return at_most(AGREEMENT, *found)


def _above_the_floor(each: Request, problem: Problem, inside: Instance, budget: int, formula: Formula) -> list[Extreme]:
    """There the bound is below the budget, or the formulas too give no instance."""
    try:
        outside = each.build(problem.eps)
    except InputError:
        return [difference("lower_bound", None, formula(replace(inside, problem=problem))["lower_bound"], inside)]
    is_too_low = (outside.lower_bound or 0) >= budget
    return [*_against(formula, outside), Extreme(float(is_too_low), f"a higher floor for {budget} calls")]


@claim("ours:printed-yfl")
def _yfl(scope: Scope) -> Finding:
    """On yfl, rotated or not, N, S, r, lower_bound and a budget's floor follow the manual's formulas."""
    classes = [*random_classes(scope, "yfl"), *random_classes(scope, "yfl", rotate=True)]
    return _rebuilt(classes, (1, 300), lambda instance: documented.yfl(instance.problem))


@claim("ours:printed-gated")
def _gated(scope: Scope) -> Finding:
    """On gated, with both sets of constants, N, S, r, q, lower_bound and a budget's floor follow the manual's
    formulas. Its rotated form claims no bound.
    """

    def formula(instance: Instance) -> Numbers:
        return documented.gated(
            instance.problem, instance.constants, instance.objective.error(instance.objective.start)
        )

    classes = [each for name in ("paper", "certified") for each in random_classes(scope, "gated", constants=name)]
    noiseless = [replace(each, sigma2=1e-30) for each in classes]  # where the paper's q is 1
    rotated = cases.hard_instance(scope, "gated", 1.5, 8, rotate=True)
    unclaimed = _against(lambda instance: formula(instance) | {"lower_bound": None}, rotated)
    return all_of(
        _rebuilt(classes, (1, 1e7), formula), _rebuilt(noiseless, [100], formula), at_most(AGREEMENT, *unclaimed)
    )


@claim("ours:printed-constants")
def _constants(scope: Scope) -> Finding:
    """The constants that verify holds the gated chain to, the shortest chains and the sizes of tapered's blocks are the
    manual's. The dimensions that a rotation is said to need are the papers'.
    """
    q = 0.01
    m = 7
    paper, certified = gated_constants.GATED_CONSTANTS.values()
    pairs = [
        (gated_function.ETA, 1 / 20),
        (paper.gap, 5),
        (paper.quadratic_pl, 2400),
        (paper.variance(q), 4 / q),
        (certified.gap, 4.03),
        (certified.quadratic_pl, 4.03 / 0.414**2),
        (certified.variance(q), (1 - q) / (math.e * q)),
        (gated_family.GatedFamily.smallest, 5),
        (smooth.SHORTEST, 5),
        (arjevani_family.RotatedFamily.lost + 2, 4),
        (TaperedFamily.block, 1),
        (RotatedTaperedFamily.block, 512),
        (RotatedTaperedFamily.most_links, 256),
        (gated_family.required_dimension(m, q), 18 * (32**2 * m) * (2 * m) / q * math.log(8 * (2 * m) ** 2 / q)),
        (arjevani_family.required_dimension(m, q), (32 * 230**2 + 1) * m * math.log(4 * m * m / q)),
    ]
    return at_most(AGREEMENT, *(Extreme(abs(used / stated - 1), f"{used} for {stated}") for used, stated in pairs))


@claim("ours:printed-mss")
def _mss(scope: Scope) -> Finding:
    """On gated-mss, N, S, r, q, lower_bound and a budget's floor follow the manual's formulas."""

    def formula(instance: Instance) -> Numbers:
        return documented.gated_mss(instance.problem)

    binding_gap = random_classes(scope, "gated-mss", delta0=1e-3, L=1e7)
    return all_of(
        _rebuilt(random_classes(scope, "gated-mss"), (1e5, 1e7), formula), _rebuilt(binding_gap, [1], formula)
    )


@claim("ours:printed-quadratics")
def _quadratics(scope: Scope) -> Finding:
    """On the two quadratics, r, lower_bound, a budget's floor and the largest ε follow the manual's formulas."""
    formulas = {"quadratic": documented.quadratic, "quadratic-pl": documented.quadratic_pl}
    classes = [each for name in formulas for each in random_classes(scope, name, sigma2=1e3)]
    classes += [replace(each, L=0.3) for each in classes]  # where L binds, and not Δ₀
    return _rebuilt(classes, (1, 1e6), lambda instance: formulas[instance.name](instance.problem))


@claim("ours:printed-arjevani")
def _arjevani(scope: Scope) -> Finding:
    """On the chains of Arjevani et al., T, S, r, p, lower_bound and a budget's floor follow the manual's formulas.
    The rotated ones claim no bound.
    """

    def formula(instance: Instance) -> Numbers:
        return documented.arjevani(instance.problem, instance.name)

    classes = [each for kind in ("bv", "mss", "sl", "active") for each in random_classes(scope, f"arjevani-{kind}")]
    unclaimed = []
    for each in (
        *random_classes(scope, "arjevani-bv", rotate=True),
        *random_classes(scope, "arjevani-mss", rotate=True),
    ):
        unclaimed += _against(lambda instance: formula(instance) | {"lower_bound": None}, each.build(3e-4))
    return all_of(_rebuilt(classes, (100, 1e6), formula), at_most(AGREEMENT, *unclaimed))


def _floors(each: Request, calls: Vector, expected: Vector) -> list[Extreme]:
    """The floor as plots draw it, and as the ε of a run for a budget."""
    instance = each.for_budget(int(calls[-1]))
    row = instance.columns() | asdict(instance.problem)
    return [
        difference("the floor", predictions.floor(row, calls), expected, instance),
        difference("a budget's floor", instance.problem.eps, expected[-1], instance),
    ]


@claim("ours:printed-stack")
def _stack(scope: Scope) -> Finding:
    """On yfl-stack, the scales that its proved τ gives, its floor and lower_bound follow the manual's formulas."""
    found = []
    calls = np.array([0, 5, 100, 3000])
    for each in (
        *random_classes(scope, "yfl-stack"),
        *random_classes(scope, "yfl-stack", delta0=1e6),
    ):  # Δ₀ cuts only the first
        floors = documented.stack_floor(each.problem(), calls)
        found += _floors(each, calls, floors)
        for eps in (floors[-1] * (1 - NUDGE), floors[-1] * (1 + NUDGE)):
            found += _against(lambda instance: documented.stack(instance.problem), each.build(eps))
    return at_most(AGREEMENT, *found)


@claim("ours:printed-tapered")
def _tapered(scope: Scope) -> Finding:
    """On every form of tapered, α = 2 included, G_i, q_i, the floor and lower_bound follow the manual's formulas."""
    found = []
    for rotate, certainty in ((False, 1), (True, 0.999)):
        classes = (
            *random_classes(scope, "tapered", rotate=rotate),
            request("tapered", 2, rotate=rotate, tau=scope.rng.uniform(44, 440), delta0=3),
            *random_classes(scope, "tapered", rotate=rotate, sigma2=0, delta0=9),
        )
        for each in classes:
            unaimed = each.family.build(each.problem(), each)
            chain: Any = unaimed.objective
            gradients, probabilities, waits, gaps = documented.tapered_links(each.problem(), chain.length)
            calls = np.ceil(1.01 * waits[[0, 3, 40]])
            instance = each.build(float(np.interp(calls[-1], waits, gaps)))
            found += _floors(each, calls, certainty * np.interp(calls, waits, gaps))
            found += [
                difference("G_i", unaimed.gradient_unit * chain.units, gradients, instance),
                difference("r", instance.radius, gradients[0] / instance.problem.L, instance),
                difference("q_i", chain.reveal_probabilities, probabilities, instance),
                difference("lower_bound", instance.lower_bound, certainty * calls[-1], instance),
            ]
    return at_most(AGREEMENT, *found)


@claim("ours:printed-nonconvex")
def _nonconvex(scope: Scope) -> Finding:
    """On every form of nonconvex and nonconvex-mss, G_i, r_i, q_i, the floor and lower_bound follow the manual's."""
    found = []
    for name, rotate, sigma2 in product(("nonconvex", "nonconvex-mss"), (False, True), (0.01, 1)):
        each = next(random_classes(scope, name, rotate=rotate, sigma2=sigma2))
        certainty = 0.999 if rotate else 1
        G, r, q = documented.nonconvex_links(each.problem(), 256 if rotate else 4096, name == "nonconvex-mss")
        waits = np.append(0, np.cumsum(1 / q))
        calls = np.ceil(1.01 * waits[[3, 17, 200]])
        floors = np.array([documented.greatest_convex_below(waits, np.append(G, 0), count) for count in calls])
        instance = each.build(floors[-1])
        chain: Any = instance.objective
        found += _floors(each, calls, certainty * floors)
        found += [
            difference("G_i", instance.gradient_unit * chain.units, G, instance),
            difference("r_i", instance.radius * chain.lengths, r, instance),
            difference("q_i", chain.reveal_probabilities, q, instance),
            difference("lower_bound", instance.lower_bound, certainty * calls[-1], instance),
        ]
    return at_most(AGREEMENT, *found)
