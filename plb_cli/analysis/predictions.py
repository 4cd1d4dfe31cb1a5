"""What theory predicts for rows, which are in the form of `rows.normalised`."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from plb_cli import families, theory
from plb_cli.core import Goal, Instance, Regime, Request, Vector, error_kinds, notation
from plb_cli.errors import InputError
from plb_cli.store import schema
from plb_cli.store.schema import Row
from plb_cli.theory import Problem


class Prediction(NamedTuple):
    """What is known of a row beside its columns. The first five are those of a `Regime`."""

    slope: float = math.nan
    regime: str = ""
    note: str = ""
    height: float = math.nan
    is_geometric: bool = False
    initial_error: float = math.nan
    by_construction: bool = False
    """Whether the instance is rebuilt for each budget, so that its scaling gives any method the same slope."""


def predict(row: Row) -> Prediction:
    """The regime of a row. For a family that is in no table, it is the slope that the row itself carries."""
    family = families.of_rows(row["instance"])
    goal = Goal(row["goal"])
    regime = _regime(family, row) if family else Regime(row["predicted_slope"])
    if goal is Goal.TARGET:
        return Prediction(*regime)
    is_rebuilt = not family.is_fixed if family else row["eps"] > 0  # a floor that follows the budget
    return Prediction(*regime._replace(slope=goal.slope(regime.slope)), initial_error(row), is_rebuilt)


def initial_error(row: Row) -> float:
    """The error at x0 in a run for a budget, or NaN if the row does not tell."""
    family = families.by_name(row["instance"])
    if family is None:
        has_its_own_gap = families.of_rows(row["instance"]) and not row["error_kind"]  # as a user's function has
        return row["delta0"] if has_its_own_gap else math.nan
    try:
        return Request.of_row(family, row).for_budget(row["budget"]).initial_error
    except InputError:
        return math.nan


def floor(row: Row, calls: Vector) -> Vector | None:
    """The proved floor of a row's function after some counts of calls, if it is more than one corner."""
    family = families.of_rows(row["instance"])
    problem = Problem.of_row(row)
    if family and (problem.is_pl_class or not family.takes_alpha):
        heights = family.floor(problem, calls)
        return None if heights is None else heights ** power(row)
    return None


def power(row: Row) -> int:
    """2 if the row's error is a square, and otherwise 1. Families speak of the error itself."""
    kind = error_kinds.by_fact(row.get("error_kind"))
    return kind.power if kind else 1


def calls_to(row: Row, error: float) -> float:
    """The calls at which a row's floor comes down to an error. That is 0 above the floor's start."""

    def is_above(calls: float) -> bool:
        heights = floor(row, np.array([calls]))
        return heights is not None and bool(heights[0] > error)

    if not error > 0:
        return math.nan
    return theory.boundary(is_above, 1e-300, 1e300)[1] if is_above(1e-300) else 0.0


def of_class(row: Row) -> Regime:
    """What theory says of error against the budget for a row's problem, whatever the method. Only ours have a say."""
    family = families.by_name(row["instance"])
    if family is None:
        return Regime()
    regime = _regime(family, row)
    return regime._replace(slope=Goal.BUDGET.slope(regime.slope))


def planned_regime(instance: Instance, **known: Any) -> Regime:
    """The regime of calls against ε, for a run that has yet to be made. `known` has further columns of its row."""
    facts = notation.params_text({}, notation.texts(instance.params))
    row = schema.filled(instance.columns() | known | {"sigma2": instance.problem.sigma2, "params": facts})
    return _regime(instance.family, row)


def planned_slope(instance: Instance) -> float:
    """The slope that a fit will predict for plain GD, or for plain SGD."""
    regime = planned_regime(instance, method="gd" if instance.exact else "sgd", budget=instance.budget)
    return instance.goal.slope(regime.slope)


def _regime(family: Any, row: Row) -> Regime:
    try:
        family.alpha(row["alpha"] if family.takes_alpha else None)
    except InputError:  # a row from elsewhere, or of a function whose α is not stated
        return Regime()
    regime = family.regime(row | {"eps": row["eps"] ** (1 / power(row))})
    return regime._replace(slope=regime.slope / power(row), height=regime.height ** power(row))


def error_label(classes: Sequence[Row]) -> str:
    """What the error is in some classes, if they agree on that."""
    is_loss = [each["minimum"] == "unknown" for each in classes]
    if any(is_loss):
        return "loss" if all(is_loss) else "gap or loss"
    labels = set(map(_error_label, classes))
    label = labels.pop() if len(labels) == 1 else "error"
    if any(each["minimum"] == "found" for each in classes):
        return f"{label} (f* found)"
    return label


def _error_label(settings: Row) -> str:
    if kind := error_kinds.by_fact(settings["error_kind"]):
        return kind.label
    family = families.of_rows(settings["instance"])
    return family.error_label_in(settings["alpha"] or math.nan) if family else "error"
