"""The table of `fit-rate`."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from plb_cli.errors import InputError
from plb_cli.results.curves import Curve, distinctions
from plb_cli.results.line import Line
from plb_cli.results.schema import Row

NAMING = ("instance", "method", "tuning", "alpha")
FIT_COLUMNS = (*NAMING, "slope", "slope_low", "slope_high", "predicted", "points", "censored")
NO_POWER_LAW = "no power law"


class Fit(NamedTuple):
    """One line of the table."""

    settings: Row
    line: Line
    predicted: float
    points: int
    censored: int
    ratio: float
    kind: str = ""
    """What was fitted, unless it is calls against ε."""
    is_bent: bool = False
    """Whether the slope changes so much within the range that it is no rate."""

    @classmethod
    def of(cls, curve: Curve) -> "Fit":
        """The fit of a curve."""
        kind = "error against budget" if curve.by_budget else ""
        kind += ", slope by construction" if curve.by_construction else ""
        points = len(curve.finished)
        return cls(curve.settings, curve.fit, curve.predicted, points, len(curve.points) - points, curve.ratio, kind)


def fit_table(fits: Sequence[Fit], names: Sequence[str | None] = ()) -> pd.DataFrame:
    """One row a fit. A `settings` column is added where the usual ones would not say which curve it is.

    A user's name for a fit's series stands for its method, its tuning and its parameters.
    """
    if all(fit.points < 2 for fit in fits):
        censored = sum(fit.censored for fit in fits)
        raise InputError(
            "no group has finished runs at two or more eps or budgets, so there is no slope to fit"
            + (f" ({censored} censored)" if censored else " (try --sweep, or fit a --trace)")
        )
    shown = [
        fit.settings | ({"method": name, "tuning": None, "params": None} if name else {})
        for fit, name in zip(fits, names or [None] * len(fits), strict=True)
    ]
    rows, details = [], []
    for fit, settings, apart in zip(
        fits, shown, distinctions([each | {"facts": None} for each in shown], NAMING), strict=True
    ):
        numbers = fit.line.slope, fit.line.low, fit.line.high, fit.predicted, fit.points, fit.censored
        rows.append([*(settings[column] for column in NAMING), *numbers])
        details.append(
            ", ".join(filter(None, [fit.kind, NO_POWER_LAW if fit.is_bent else "", apart, settings["facts"]]))
        )
    table = pd.DataFrame(rows, columns=FIT_COLUMNS)
    table = table.assign(settings=details) if any(details) else table
    return table.assign(ratio=[fit.ratio for fit in fits])
