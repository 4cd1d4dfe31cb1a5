"""The table of rates: whether the errors over several budgets speak against the rate of a class.

A run can speak against a rate, and can never confirm one.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from plb_cli import families, methods
from plb_cli.analysis import left_out, predictions, tables
from plb_cli.analysis.comparison_table import OF_A_PROBLEM
from plb_cli.analysis.line import Line
from plb_cli.analysis.tables import Math, Report
from plb_cli.core import Family, Request, error_kinds, notation
from plb_cli.errors import InputError
from plb_cli.families.tapered.classes import SmoothNoiseFamily
from plb_cli.store import schema
from plb_cli.store.schema import Row

COLUMNS = (*OF_A_PROBLEM, "method", "slope", "slope_low", "slope_high", "predicted", "verdict")

NEEDED = ("method", "settings", "error", "error_high", *OF_A_PROBLEM, "budget")
"""The columns of a comparison's table that rates are made from, beside `left_out`."""

LEAST_BUDGETS = 3

SLACK = 0.9
"""A slope is *shallow* if its whole interval is shallower than this share of the predicted one."""

LEAST_SPAN = 100
"""For `slower`, the largest budget must be so many times the smallest."""

NARROWEST = 1.1
"""The floor's slope is taken over at least this factor in the error, so that a method that stalls has one."""

MEANING = (
    f"slower means that the slope's whole interval is shallower than {SLACK} times the predicted slope, over two "
    "decades of budget and between the last two budgets. It is about these budgets, this batch and these schedules. "
    "Not refuted proves nothing."
)

REMEDIES = {
    left_out.DIVERGED: "try another batch or schedule",
    left_out.STOPPED: "let it go on, or use smaller budgets",
    left_out.ROUNDED: "use smaller budgets",
    left_out.STUCK: "use larger budgets",
}
"""For each cause for which a budget is left out of a fit."""

SOLVED = (
    "no slope, as it is solved up to rounding within the smallest budget. That speaks against no rate. Use a harder "
    "function, or add noise with --sigma2."
)


class Series(NamedTuple):
    """One method on one problem: its rows of the comparison's table, from the smallest budget to the largest."""

    method: str
    lines: list[Row]
    chain: Family
    """The hard function of the class that the comparison is about."""

    @property
    def row(self) -> Row:
        """Its problem, as a row of results in the form of `schema.filled`."""
        first = self.lines[0]
        kind = error_kinds.KINDS.get(first.get("error_kind", ""), error_kinds.GAP)
        problem = {name: first[name] for name in (*OF_A_PROBLEM, "budget")}
        return schema.filled(problem | {"goal": "budget"}) | {"error_kind": kind.fact}

    @property
    def left_out(self) -> dict[float, str]:
        """The budgets that no slope may use, each with the cause."""
        return {line["budget"]: line["left_out"] for line in self.lines if line["left_out"]}

    @property
    def kept(self) -> list[Row]:
        """The rows that are fitted."""
        return [line for line in self.lines if not line["left_out"]]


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


def for_readers(found: Sequence[Rate], names: Sequence[tuple[str, str]], caption: Sequence[str]) -> Report:
    """`names` has what a reader calls each rate's problem and method, and `caption` the rule of the comparison."""
    lines = []
    for rate, (problem, name) in zip(found, names, strict=True):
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
    heading = f"Slopes of the mean error on the budget, over {', '.join(f'{each:g}' for each in budgets)} calls."
    caption = [heading, *caption]
    if any(rate.verdict for rate in found):
        caption.append(f"Verdicts: {MEANING}")
    return Report(caption, tables.columns(lines))


def _slope_text(slope: float) -> str:
    if math.isnan(slope):
        return ""
    return f"{round(slope, 2) + 0.0:.2f}"


def _series(table: pd.DataFrame) -> list[Series]:
    listed = set(table["instance"])
    by_name = defaultdict(list)
    for line in table.to_dict("records"):
        line["settings"] = _text(line["settings"])
        problem = repr([line[name] for name in OF_A_PROBLEM])
        by_name[problem, line["method"]].append(line)

    found = []
    for (_, method), lines in by_name.items():
        namesakes = _told_apart(lines)
        for own in namesakes:
            others = [each for each in namesakes if each is not own]
            name = f"{method} {_fixed_apart(own, others)}".strip()
            series = Series(name, sorted(own, key=_budget), families.chain_of_the_class(own[0]["alpha"], listed))
            for line in own:
                line["left_out"] = _left_out(line, series.row)
            found.append(series)
    return found


def _told_apart(lines: Sequence[Row]) -> list[list[Row]]:
    """The rows of one name on one problem. A method that stands twice is told by its place at each budget."""
    by_budget = defaultdict(list)
    for line in lines:
        by_budget[line["budget"]].append(line)
    by_place = defaultdict(list)
    for at_one_budget in by_budget.values():
        for place, line in enumerate(at_one_budget):
            by_place[place].append(line)
    return list(by_place.values())


def _text(cell: object) -> str:
    """pandas reads an empty cell as NaN."""
    return cell if isinstance(cell, str) else ""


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
        return _text(line["left_out"])
    family = families.by_name(row["instance"])
    rounding = Request.of_row(family, row).for_budget(row["budget"]).resolution if family else 0
    return left_out.cause(line["error"], rounding, predictions.initial_error(row))


def _rate(series: Series) -> Rate:
    row = series.row
    regime = predictions.of_class(row)
    if regime.is_geometric:
        return Rate(series, Line(), predicted=math.nan, verdict=None, notes=[f"{row['instance']}: {regime.note}"])
    who = f"{methods.title(series.method)} on {row['instance']}"
    rate = Rate(series, _fit(series.kept), _predicted(series, series.kept), verdict=None, notes=[])
    if set(series.left_out.values()) == {left_out.ROUNDED} and not series.kept:
        return rate._replace(notes=[f"{who}: {SOLVED}"])
    for budget, cause in series.left_out.items():
        rate.notes.append(
            f"{who}: the budget {budget:g} is left out of the slope, as the runs {cause}; {REMEDIES[cause]}."
        )
    if math.isnan(_class_slope(series)) and not _has_floor(row):
        return rate

    obstacle = _obstacle_to_a_verdict(rate)
    if not obstacle and not _looks_slower(rate):
        return rate._replace(verdict="not refuted")
    obstacle = obstacle or _obstacle_to_slower(series)
    if obstacle:
        return rate._replace(notes=[*rate.notes, f"{who}: no verdict, as {obstacle}."])
    return rate._replace(verdict="slower")


def _fit(lines: Sequence[Row]) -> Line:
    """The seeds give an interval. It is widened by twice the standard error from the points' distance to the line."""
    fit = _fit_by_the_seeds(lines)
    if len(lines) < LEAST_BUDGETS:
        return fit if fit.low < fit.high else Line(fit.slope, fit.intercept)
    log_budgets = np.log(list(map(_budget, lines)))
    distances = np.log([line["error"] for line in lines]) - (fit.intercept + fit.slope * log_budgets)
    variance = distances @ distances / (len(lines) - 2)
    standard_error = math.sqrt(variance / (len(lines) * log_budgets.var()))
    half = math.hypot(fit.high - fit.slope, 2 * standard_error)
    return replace(fit, low=fit.slope - half, high=fit.slope + half)


def _fit_by_the_seeds(lines: Sequence[Row]) -> Line:
    """The slope is a weighted sum of the points' logarithms. So their intervals give its own, as if independent.

    Runs of one seed at two budgets are alike if anything, which makes the true interval narrower.
    """
    if len(lines) < 2:
        return Line()
    budgets = np.array(list(map(_budget, lines)))
    errors = np.array([line["error"] for line in lines])
    relative_margins = np.array([line["error_high"] for line in lines], float) / errors - 1
    if not lines[0]["sigma2"] >= 0:  # a row has no σ² where nothing is random, and one run then has no spread
        relative_margins = np.nan_to_num(relative_margins)
    centred = np.log(budgets) - np.log(budgets).mean()
    weights = centred / (centred @ centred)
    half = float(np.linalg.norm(weights * relative_margins))
    fit = Line.through(budgets, errors)
    return Line(slope=fit.slope, intercept=fit.intercept, low=fit.slope - half, high=fit.slope + half)


def _has_floor(row: Row) -> bool:
    return predictions.floor(row, np.zeros(1)) is not None


def _class_slope(series: Series) -> float:
    """The best slope that a method can have on the whole class. Smooth noise makes that class smaller."""
    row = series.row
    slope = predictions.of_class(row).slope
    if series.chain.mean_squared_smooth and row["sigma2"] > 0 and not math.isnan(slope):
        return predictions.power(row) / SmoothNoiseFamily.noise_slope
    return slope


def _predicted(series: Series, lines: Sequence[Row]) -> float:
    """The floor's slope between the errors that the method reached, so that a late start is not held against it."""
    row = series.row
    if not _has_floor(row):
        return _class_slope(series)
    errors = [line["error"] for line in lines]
    if len(errors) < 2:
        return math.nan
    greatest = max(errors)
    least = min(*errors, greatest / NARROWEST)
    calls = [predictions.calls_to(row, greatest), predictions.calls_to(row, least)]
    if not 0 < calls[0] < calls[1]:
        return math.nan
    return Line.through(calls, [greatest, least]).slope


def _looks_slower(rate: Rate) -> bool:
    """Whether the slope is shallow, both over all budgets and between the last two."""
    last_two = rate.series.kept[-2:]
    at_the_end = _fit_by_the_seeds(last_two)
    return rate.line.low > SLACK * rate.predicted and at_the_end.low > SLACK * _predicted(rate.series, last_two)


def _obstacle_to_a_verdict(rate: Rate) -> str:
    """Why there is none although the class has a rate, with what to do."""
    row = rate.series.row
    family = families.resolve(row["instance"])
    least = family.least_budget_for_a_rate(Request.of_row(family, row).for_budget(row["budget"]))
    if row["budget"] < least:
        return f"below {least:.3g} calls the noise hides a tenth of the initial gap or more; {_budgets_from(least)}"
    if len(rate.series.kept) < LEAST_BUDGETS:
        return f"that needs {LEAST_BUDGETS} budgets whose runs are finished"
    if math.isnan(rate.predicted):
        return "an error lies above the floor's start; use larger budgets"
    if math.isnan(rate.line.low):
        return "one seed gives no interval; raise --seeds"
    return ""


def _obstacle_to_slower(series: Series) -> str:
    """Why a shallow slope does not count against the method, with what to do."""
    first = series.kept[0]
    last = series.kept[-1]
    try:
        calls = predictions.calls_to(series.row | {"instance": series.chain.name}, last["error"])
    except InputError:  # the chain does not serve this class
        calls = 0
    if last["budget"] < calls:
        cause = "its last error lies below the floor of the class, and so contradicts no theorem"
        return f"{cause}; {_budgets_from(max(2 * calls / LEAST_SPAN, first['budget']))}"
    if last["budget"] < LEAST_SPAN * first["budget"]:
        return f"a shallow slope counts only over two decades of budget; {_budgets_from(first['budget'])}"
    return ""


def _budgets_from(least: float) -> str:
    """Three round budgets, a decade apart."""
    unit = 10.0 ** math.floor(math.log10(least))
    first = math.ceil(math.ceil(least / unit) * unit)
    return f"--budget {first:g},{10 * first:g},{100 * first:g} would do"
