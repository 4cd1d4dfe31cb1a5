"""The table of rates: whether the tuned errors over several budgets speak against the rate of a class.

A run can speak against a rate, and can never confirm one.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from plb_cli import families, methods
from plb_cli.analysis import left_out, predictions, standings, tables
from plb_cli.analysis.line import Line
from plb_cli.analysis.standings import OF_A_PROBLEM
from plb_cli.analysis.tables import Math, Report
from plb_cli.core import Request, notation
from plb_cli.errors import InputError
from plb_cli.store import schema
from plb_cli.store.schema import Row

COLUMNS = (*OF_A_PROBLEM, "method", "slope", "slope_low", "slope_high", "predicted", "verdict")

NEEDED = ("method", "settings", "error", "error_high", *OF_A_PROBLEM, "budget")
"""The columns of a comparison's table that rates are made from, beside `left_out`."""

LEAST_BUDGETS = 3

SLACK = 0.9
"""A method is `slower` if its whole interval is shallower than this share of the predicted slope."""

NARROWEST = 1.1
"""The floor's slope is taken over at least this factor in the error, so that a method that stalls has one."""

MEANING = (
    f"slower means that the slope's whole 95% interval is shallower than {SLACK} times the predicted slope. It is "
    "about these budgets, this batch and these schedules. Not refuted proves nothing."
)

REMEDIES = {
    "diverged": "try another batch or schedule",
    "stopped early": "let it go on, or use smaller budgets",
    "reached rounding": "use smaller budgets",
    "made no progress": "use larger budgets",
}
"""For each cause for which a budget is left out of a fit."""


class Series(NamedTuple):
    """One method on one problem: its rows of the comparison's table, from the smallest budget to the largest."""

    method: str
    lines: list[Row]
    left_out: dict[float, str]
    """The budgets that no slope may use, each with the cause."""

    @property
    def kept(self) -> list[Row]:
        """The rows that are fitted."""
        return [line for line in self.lines if line["budget"] not in self.left_out]

    @property
    def row(self) -> Row:
        """Its problem, as a row of results in the form of `schema.filled`."""
        first = self.lines[0]
        return schema.filled({name: first[name] for name in (*OF_A_PROBLEM, "budget")} | {"goal": "budget"})


class Rate(NamedTuple):
    """A row of the table."""

    series: Series
    line: Line
    predicted: float
    verdict: str | None
    notes: list[str]


def has_enough_budgets(table: pd.DataFrame) -> bool:
    """Whether a comparison's table gives rates."""
    return any(len(each.lines) >= LEAST_BUDGETS for each in _series(table))


def rates(table: pd.DataFrame) -> list[Rate]:
    """One for each problem and method of a comparison's table."""
    missing = [name for name in NEEDED if name not in table]
    if missing:
        raise InputError(f"rates takes the table that compare returns, and this one has no column {missing[0]}")
    return list(map(_rate, _series(table)))


def as_table(found: Sequence[Rate]) -> pd.DataFrame:
    """What `rates.csv` holds."""
    lines = []
    for rate in found:
        problem = {name: rate.series.lines[0][name] for name in OF_A_PROBLEM}
        slopes = {"slope": rate.line.slope, "slope_low": rate.line.low, "slope_high": rate.line.high}
        lines.append(
            problem | slopes | {"method": rate.series.method, "predicted": rate.predicted, "verdict": rate.verdict}
        )
    return pd.DataFrame(lines, columns=COLUMNS)


def for_readers(found: Sequence[Rate], names: Sequence[str], caption: Sequence[str]) -> Report:
    """`names` has what a reader calls each rate's method, and `caption` the rule of the comparison."""
    problems = standings.names_of([rate.series.lines[0] for rate in found])
    lines = []
    for rate, problem, name in zip(found, problems, names, strict=True):
        slope = _slope_text(rate.line.slope)
        if rate.line.high > rate.line.low:
            slope += f" [{_slope_text(rate.line.low)}, {_slope_text(rate.line.high)}]"
        lines.append(
            {
                "Problem": problem,
                "Method": name,
                "Slope": Math(slope),
                "Predicted": Math(_slope_text(rate.predicted)),
                "Verdict": rate.verdict or "",
                "Left out": "; ".join(f"{budget:g}: {cause}" for budget, cause in rate.series.left_out.items()),
            }
        )
    budgets = sorted({line["budget"] for rate in found for line in rate.series.lines})
    heading = f"Slopes of the tuned mean error on the budget, over {', '.join(f'{each:g}' for each in budgets)} calls."
    caption = [heading, *caption]
    if any(rate.verdict for rate in found):
        caption.append(f"Verdicts: {MEANING}")
    return Report(caption, tables.columns(lines))


def _slope_text(slope: float) -> str:
    if math.isnan(slope):
        return ""
    return f"{round(slope, 2) + 0.0:.2f}"


def _series(table: pd.DataFrame) -> list[Series]:
    """A method that stands twice is told by its place among its namesakes."""
    groups = defaultdict(list)
    seen: defaultdict[object, int] = defaultdict(int)
    for line in table.to_dict("records"):
        line["settings"] = line["settings"] if isinstance(line["settings"], str) else ""
        problem = repr([line[name] for name in OF_A_PROBLEM])
        seen[problem, line["method"], line["budget"]] += 1
        groups[problem, line["method"], seen[problem, line["method"], line["budget"]]].append(line)

    found = []
    for (problem, method, _), lines in groups.items():
        namesakes = [other for key, other in groups.items() if key[:2] == (problem, method) and other is not lines]
        series = Series(f"{method} {_fixed_apart(lines, namesakes)}".strip(), sorted(lines, key=_budget), {})
        for line in series.lines:
            cause = _left_out(line, series.row)
            if cause:
                series.left_out[line["budget"]] = cause
        found.append(series)
    return found


def _budget(line: Row) -> float:
    return float(line["budget"])


def _fixed(lines: Sequence[Row]) -> set[tuple[str, str]]:
    """The settings that are the same for all budgets."""
    return set.intersection(*(set(notation.parse(line["settings"]).given.items()) for line in lines))


def _fixed_apart(lines: Sequence[Row], namesakes: Sequence[Sequence[Row]]) -> str:
    if not namesakes:
        return ""
    shared = set.intersection(*map(_fixed, namesakes))
    return notation.params_text(dict(_fixed(lines) - shared))


def _left_out(line: Row, row: Row) -> str:
    """A table that release 0.5.0 wrote has no such column, so there the numbers must tell."""
    if "left_out" in line:
        return line["left_out"] if isinstance(line["left_out"], str) else ""
    family = families.by_name(row["instance"])
    rounding = Request.of_row(family, row).for_budget(row["budget"]).resolution if family else 0
    return left_out.cause(line["error"], rounding, predictions.initial_error(row))


def _rate(series: Series) -> Rate:
    row = series.row
    who = f"{methods.title(series.method)} on {row['instance']}"
    notes = [
        f"{who}: the budget {budget:g} is left out of the slope, as the runs {cause}; {REMEDIES[cause]}."
        for budget, cause in series.left_out.items()
    ]
    regime = predictions.of_class(row)
    if regime.is_geometric:
        return Rate(
            series=series, line=Line(), predicted=math.nan, verdict=None, notes=[f"{row['instance']}: {regime.note}"]
        )
    line = _fit(series.kept)
    predicted = _predicted(series, regime.slope)
    obstacle = _obstacle(series, who, predicted, regime.slope)
    if obstacle or math.isnan(predicted):
        return Rate(series=series, line=line, predicted=predicted, verdict=None, notes=[*notes, obstacle])
    return Rate(
        series=series,
        line=line,
        predicted=predicted,
        verdict="slower" if line.low > SLACK * predicted else "not refuted",
        notes=notes,
    )


def _fit(lines: Sequence[Row]) -> Line:
    """The slope is a weighted sum of the points' logarithms. So their intervals give its own, as if independent.

    Runs of one seed at two budgets are alike if anything, which makes the true interval narrower.
    """
    if len(lines) < 2:
        return Line()
    budgets = np.array([line["budget"] for line in lines], float)
    errors = np.array([line["error"] for line in lines])
    shares = np.array([line["error_high"] for line in lines], float) / errors - 1
    if all(not line["sigma2"] >= 0 for line in lines) and families.by_name(lines[0]["instance"]):
        shares = np.nan_to_num(shares)  # nothing is random, so one run has no spread
    centred = np.log(budgets) - np.log(budgets).mean()
    half = float(np.linalg.norm(centred / (centred @ centred) * shares))
    fit = Line.through(budgets, errors)
    return Line(slope=fit.slope, intercept=fit.intercept, low=fit.slope - half, high=fit.slope + half)


def _predicted(series: Series, class_slope: float) -> float:
    """The floor's slope between the errors that the method reached, so that a late start is not held against it."""
    row = series.row
    errors = [line["error"] for line in series.kept]
    if predictions.floor(row, np.zeros(1)) is None:
        return class_slope
    if len(errors) < 2:
        return math.nan
    ends = [max(errors), min(*errors, max(errors) / NARROWEST)]
    calls = [predictions.calls_to(row, error) for error in ends]
    if not 0 < calls[0] < calls[1]:
        return math.nan
    return Line.through(calls, ends).slope


def _obstacle(series: Series, who: str, predicted: float, class_slope: float) -> str:
    """Why there is no verdict although the class has a rate, with what to do."""
    row = series.row
    family = families.by_name(row["instance"])
    if family is None or (math.isnan(class_slope) and predictions.floor(row, np.zeros(1)) is None):
        return ""
    least = family.least_budget_for_a_rate(Request.of_row(family, row).for_budget(row["budget"]))
    if row["budget"] < least:
        first = 10.0 ** math.ceil(math.log10(least))
        return (
            f"{row['instance']}: no verdict, as below {least:.3g} calls the noise hides a tenth of the initial gap or "
            f"more; --budget {first:g},{10 * first:g},{100 * first:g} would do."
        )
    if len(series.kept) < LEAST_BUDGETS:
        return f"{who}: no verdict, as that needs {LEAST_BUDGETS} budgets whose runs are finished."
    if math.isnan(predicted):
        return f"{who}: no verdict, as an error lies above the floor's start; use larger budgets."
    if math.isnan(_fit(series.kept).low):
        return f"{row['instance']}: no verdict, as one seed gives no interval; raise --seeds."
    return ""
