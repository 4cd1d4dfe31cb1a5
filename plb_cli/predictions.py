"""What theory predicts for stored rows. Fits and plots are handed these answers."""

import math
from dataclasses import replace
from typing import Any

from plb_cli import families, labels
from plb_cli.core.family import Family, Regime, Request
from plb_cli.core.instance import Instance
from plb_cli.core.objective import Vector
from plb_cli.errors import InputError
from plb_cli.results import schema
from plb_cli.results.prediction import Prediction
from plb_cli.results.schema import Row
from plb_cli.theory import CLASS_PARAMETERS, Problem


def predict(row: Row) -> Prediction:
    """The regime of a row. For a family that is in no table, it is the slope that the row itself carries."""
    family, by_budget = families.of_rows(row["instance"]), row["goal"] == "budget"
    regime = _regime(family, row) if family else Regime(row.get("predicted_slope", math.nan))
    if not by_budget:
        return Prediction(*regime)
    is_rebuilt = not family.is_fixed if family else row["eps"] > 0  # a floor that follows the budget
    return Prediction(*_mirrored(regime, "budget"), initial_error(row), is_rebuilt)


def initial_error(row: Row) -> float:
    """The error at x0 in a run for a budget, or NaN if the row does not tell."""
    if (family := families.by_name(row["instance"])) is None:
        return row["delta0"] if families.of_rows(row["instance"]) else math.nan  # a user's function has its own gap
    given = {name: row[name] for name in ("alpha", *CLASS_PARAMETERS) if row[name] is not None and row[name] >= 0}
    try:
        asked = Request(family, given.get("alpha"), constants=row["constants"] or "")
        if "sigma2" in family.defaults(asked.problem().alpha, asked.constants):
            given.setdefault("sigma2", 0.0)  # which a row leaves empty where nothing is random
        instance = replace(asked, **given).for_budget(row["budget"])
    except InputError:
        return math.nan
    return instance.error_unit * float(instance.objective.error(instance.objective.start))


def floor(row: Row, calls: Vector) -> Vector | None:
    """The proved floor of a row's function after some counts of calls, if it is more than one corner."""
    family, problem = families.of_rows(row["instance"]), Problem.of_row(row)
    return family.floor(problem, calls) if family and problem.is_pl_class else None


def planned_regime(instance: Instance, **known: Any) -> Regime:
    """The regime of calls against ε, for a run that has yet to be made. `known` has further columns of its row."""
    row = dict.fromkeys(schema.RESULT_COLUMNS, math.nan) | dict.fromkeys(schema.TEXT_COLUMNS, "")
    row |= {name: value for name, value in (instance.columns() | known).items() if value is not None}
    facts = labels.params_text(labels.texts(instance.params))
    return _regime(instance.family, row | {"sigma2": instance.problem.sigma2, "facts": facts})


def planned_slope(instance: Instance) -> float:
    """The slope that a fit will predict for plain GD, or for plain SGD."""
    regime = planned_regime(instance, method="gd" if instance.exact else "sgd", budget=instance.budget)
    return _mirrored(regime, instance.columns()["goal"]).slope


def _regime(family: Family, row: Row) -> Regime:
    is_covered = not family.takes_alpha or 1 <= row["alpha"] < 2
    return family.regime(row) if is_covered else Regime()


def _mirrored(regime: Regime, goal: str) -> Regime:
    """Error against a budget is the curve of calls against ε with its axes swapped."""
    return regime._replace(slope=1 / regime.slope) if goal == "budget" and regime.slope else regime
