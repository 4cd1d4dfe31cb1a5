"""What theory predicts for stored rows. Fits and plots are handed these answers."""

import math
from typing import Any

from plb_cli import families
from plb_cli.core.family import Family, Regime
from plb_cli.core.instance import Instance
from plb_cli.results import schema
from plb_cli.results.schema import Row


def predict(row: Row) -> Regime:
    """The regime of a row. For a family that is in no table, it is the slope that the row itself carries."""
    if family := families.of_rows(row["instance"]):
        return _mirrored(_regime(family, row), row["goal"])
    return _mirrored(Regime(row.get("predicted_slope", math.nan)), row["goal"])


def planned_regime(instance: Instance, **known: Any) -> Regime:
    """The regime of calls against ε, for a run that has yet to be made. `known` has further columns of its row."""
    row = dict.fromkeys(schema.RESULT_COLUMNS, math.nan) | dict.fromkeys(schema.TEXT_COLUMNS, "")
    row |= {name: value for name, value in (instance.columns() | known).items() if value is not None}
    return _regime(instance.family, row | {"sigma2": instance.problem.sigma2})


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
