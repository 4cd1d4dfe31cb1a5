"""The table of `fit-rate`."""

import pandas as pd

from plb_cli.errors import InputError
from plb_cli.results.curves import Curve, distinctions

NAMING = ("instance", "method", "tuning", "alpha")
FIT_COLUMNS = (*NAMING, "slope", "slope_low", "slope_high", "predicted", "points", "censored")


def fit_table(found: list[Curve]) -> pd.DataFrame:
    """One row a curve. A `settings` column is added where the usual ones would not say which curve it is."""
    if all(len(curve.finished) < 2 for curve in found):
        censored = sum(len(curve.points) - len(curve.finished) for curve in found)
        raise InputError(
            "no group has finished runs at two or more eps or budgets, so there is no slope to fit"
            + (f" ({censored} censored by unfinished runs; raise --budget)" if censored else " (try --sweep)")
        )
    rows = []
    for curve in found:
        fit, points = curve.fit, len(curve.finished)
        numbers = fit.slope, fit.low, fit.high, curve.predicted, points, len(curve.points) - points
        rows.append([*(curve.settings[column] for column in NAMING), *numbers])
    table = pd.DataFrame(rows, columns=FIT_COLUMNS)
    labels = [
        ", ".join(filter(None, ["error against budget" if curve.by_budget else "", label]))
        for curve, label in zip(found, distinctions([curve.settings for curve in found], NAMING), strict=True)
    ]
    return table.assign(settings=labels) if any(labels) else table
