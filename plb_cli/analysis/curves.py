"""From rows to curves: the runs that differ only in ε, or only in their budget, and in their seed."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plb_cli.analysis import seeds
from plb_cli.analysis.line import Line
from plb_cli.analysis.predictions import Prediction, predict
from plb_cli.analysis.seeds import SeedMean
from plb_cli.core import Goal, Vector
from plb_cli.errors import InputError
from plb_cli.store import identity, rows
from plb_cli.store.schema import CURVE, FACTS, Row, fact_text

NO_PROGRESS = 1 - 1e-9
"""An error at or above this share of the initial one has not fallen."""

NEAR_THE_PREDICTION = 0.03
"""A share of the predicted slope."""

NO_POWER_LAW = "no power law"
MINIMUM = {
    "found": "gaps are measured from a minimum that was found, not proved.",
    "unknown": "the error is the loss itself, which levels off at its minimum, so this slope is no rate of a gap.",
}
"""The note for that fact of a row."""

UNFINISHED = {
    Goal.TARGET: "a run fell short",
    Goal.BUDGET: "a run returned early, diverged, or got as near to the minimum as doubles go",
}

SAME_AT_A_POINT = ("step", "batch", "chain_length", "dimension", "q")
"""These may change along a curve, but not between the seeds of one point."""


@dataclass(frozen=True)
class Curve:
    """Mean calls against ε or, where the goal was a budget, mean error against the budget."""

    settings: Row
    """What its rows share: the columns of `CURVE`, its regime, and any unknown column that sets it apart."""
    points: pd.DataFrame
    """One row a point: its x, and the fields of its `SeedMean` and of its `Prediction`."""

    @property
    def goal(self) -> Goal:
        """It says what x and y are."""
        return Goal(self.settings["goal"])

    @cached_property
    def finished(self) -> pd.DataFrame:
        """The points at which every seed's run was finished."""
        if self.points["censored"].any():
            return self.points[~self.points["censored"]]
        return self.points

    @cached_property
    def fit(self) -> Line:
        """The fit through the finished points."""
        if self.is_geometric:
            return Line()
        return Line.through(self.finished["x"], self.finished["y"])

    @property
    def is_geometric(self) -> bool:
        """Whether its calls grow as log(1/ε), so that it has no slope."""
        return bool(self.points["is_geometric"].any())

    @cached_property
    def predicted(self) -> float:
        """The slope that a fit would find on these very points if they followed the theory. NaN if it has none."""
        points = self.finished if len(self.finished) else self.points
        slopes = points["slope"].to_numpy()
        log_x = np.log(points["x"].to_numpy())
        if len(points) > 1 and points["height"].notna().all():
            return Line.through(points["x"], points["height"]).slope
        if np.isnan(slopes).any() or len(set(slopes)) == 1:
            return float(slopes.max())
        rises = np.diff(log_x) * (slopes[1:] + slopes[:-1]) / 2
        return float(np.polyfit(log_x, np.concatenate([[0], np.cumsum(rises)]), 1)[0])

    @property
    def by_construction(self) -> bool:
        """Whether our scaling fixes the slope, whatever the method."""
        return bool(self.points["by_construction"].any())

    @property
    def ratio(self) -> float:
        """The geometric mean of calls over the bound, or of error over the floor. NaN unless every point has one."""
        return seeds.geometric_mean(self.finished["ratio"].to_numpy(float))

    @property
    def end_ratios(self) -> tuple[float, float]:
        """That ratio at the easiest finished point, and at the hardest."""
        ratios = self.finished["ratio"].to_numpy(float)
        if self.goal is Goal.TARGET:
            return ratios[-1], ratios[0]  # the smallest ε is the hardest
        return ratios[0], ratios[-1]

    @property
    def name(self) -> str:
        """A few words for messages."""
        return name_in_notes(self.settings)


class Fit(NamedTuple):
    """One line of the table."""

    settings: Row
    line: Line
    predicted: float
    points: int
    censored: int
    ratio: float
    ratio_margin: float = math.nan
    """The half-width of the ratio's 95% interval."""
    kind: str = ""
    """What was fitted, unless it is calls against ε."""
    is_bent: bool = False
    """Whether the slope changes so much within the range that it is no rate."""
    span: tuple[float, float] | None = None
    """The calls between which a trace was fitted."""
    final_error: float = math.nan
    """The mean error at the end of the traces."""

    @classmethod
    def of(cls, curve: Curve) -> "Fit":
        """The fit of a curve."""
        kind = "error against budget" if curve.goal is Goal.BUDGET else ""
        kind += ", slope by construction" if curve.by_construction else ""
        points = len(curve.finished)
        shares = (curve.finished["margin"] / curve.finished["y"]).to_numpy(float)  # the points are independent
        margin = curve.ratio * math.hypot(*shares) / max(points, 1)
        censored = len(curve.points) - points
        return cls(
            settings=curve.settings,
            line=curve.fit,
            predicted=curve.predicted,
            points=points,
            censored=censored,
            ratio=curve.ratio,
            ratio_margin=margin,
            kind=kind,
        )


def name_in_notes(settings: Row) -> str:
    """A few words for a curve."""
    words = [settings[key] for key in ("instance", "method", "tuning", "params")]
    if settings["alpha"]:
        words.append(f"alpha = {settings['alpha']:g}")
    return " ".join(word for word in words if word) or "the runs"


def curves(frame: pd.DataFrame, remarks: bool = True) -> tuple[list[Curve], list[str]]:
    """Group rows into curves. The notes name the rows that are left out or pooled, and have `remarks` on each fit."""
    if "eps" not in frame or "oracle_calls" not in frame:
        raise InputError("a rate needs the columns eps and oracle_calls, or calls and error")
    table = rows.normalised(frame)
    others, notes = dividing_columns(table)
    table, left_out = identity.current(table, others)
    is_named = table["seed"].notna() | (table["budget"].notna() & ("seed" in frame))
    table, repeated = identity.latest_runs(table, is_named.to_numpy())
    table, unusable = _usable(table)
    notes += left_out + repeated + unusable

    points = _with_regimes(_points(table))
    found = []
    for _, group in points.groupby(["curve", "regime"], sort=False):
        first = group.iloc[0].to_dict()
        settings = shared_settings(first, others) | {"regime": first["regime"] or None}
        curve = Curve(settings, group.reset_index(drop=True))
        found.append(curve)
        if remarks:
            notes += _remarks(curve)
    found.sort(key=lambda curve: (curve.settings["instance"] or "", curve.settings["alpha"] or 0))
    return found, notes


def shared_settings(row: Row, others: list[str]) -> Row:
    """What a row shares with the rest of its curve, with None for what is missing."""
    shared = {name: row[name] for name in (*CURVE, *FACTS)}
    shared["params"] = row["curve_params"]
    for name in others:
        shared[name] = f"{name} = {row[name]}" if row[name] else None
    missing = [name for name, value in shared.items() if value == "" or pd.isna(value)]
    return shared | dict.fromkeys(missing)


def distinctions(settings: list[Row], shown: tuple[str, ...]) -> list[str]:
    """For each of some settings, what sets it apart from the others that look the same in the columns `shown`."""
    labels = []
    for own in settings:
        alike = [other for other in settings if all(other[column] == own[column] for column in shown)]
        parts = []
        for key, value in own.items():
            values = {other[key] for other in alike if key in other}
            if value is not None and key != "goal" and len(values) > 1:
                parts.append(_setting_text(key, value, values))
        labels.append(", ".join(parts))
    return labels


def _setting_text(name: str, value: Any, values: Collection[Any]) -> str:
    """A number that was typed keeps its digits. Any other gets three, or as many as tell it from the other values."""
    if name in FACTS:
        return fact_text(name, value)
    if isinstance(value, str):
        return value
    if float(f"{value:g}") == value:
        return f"{name} = {value:g}"
    others = [other for other in values if other not in (None, value)]
    digits = 3
    while digits < 12 and any(f"{other:.{digits}g}" == f"{value:.{digits}g}" for other in others):
        digits += 1
    return f"{name} = {float(f'{value:.{digits}g}'):.12g}"


def dividing_columns(table: pd.DataFrame, along: str = "x") -> tuple[list[str], list[str]]:
    """The unknown columns that set curves apart, and a note on each that is pooled over.

    A setting, such as a solver's name, keeps its value along a curve. An outcome, such as a running time, does not.
    """
    dividing: list[str] = []
    notes = []
    for name in (name for name in table if name not in (*rows.KNOWN, *rows.DERIVED)):
        before = rows.numbered(table, [*CURVE, *dividing])
        after = rows.numbered(table, [*CURVE, *dividing, name])
        if after.max() == before.max():
            continue
        on_a_curve = table[along].groupby(after).transform("nunique") > 1
        if on_a_curve.mean() > 1 / 2 and (on_a_curve & (table[name] != "")).any():
            dividing.append(name)
        else:
            notes.append(f"The column {name} is not one of ours and varies along a curve; rows are pooled over it.")
    return dividing, notes


def _usable(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Leave out the rows that have no place on log axes."""
    y = rows.by_goal(table, lambda goal: table[goal.measured])
    bad_x = ~table["x"].between(0, math.inf, inclusive="neither")
    bad_y = ~y.between(0, math.inf, inclusive="neither")
    bad = bad_x | (bad_y & rows.by_goal(table, lambda goal: goal.is_finished(table)))
    if not bad.any() and len(table):
        return table, []
    causes = []
    for number, row in table[bad].head(5).iterrows():
        goal = Goal(row["goal"])
        name = goal.given if bad_x[number] else goal.measured
        source = row.get("source", f"row {number + 1}")
        value = "missing" if pd.isna(row[name]) else row[name]
        causes.append(f"{source}: {name} is {value}")
    listed = "; ".join(causes) + ("; ..." if bad.sum() > 5 else "")
    if bad.all():
        raise InputError(f"no usable row: a log axis needs positive eps and oracle_calls ({listed or 'no rows'})")
    return table[~bad], [f"{bad.sum()} row(s) left out, as a log axis needs positive numbers ({listed})."]


def _points(table: pd.DataFrame) -> pd.DataFrame:
    """One row for each curve and x: its first run's columns, and what its seeds give together."""
    point = rows.numbered(table, ["curve", "x"])
    first = ~pd.Series(point).duplicated().to_numpy()
    points = table[first].reset_index(drop=True)
    columns = {name: table[name].to_numpy() for name in seeds.COLUMNS}
    members = pd.Series(point).groupby(point).indices
    found = []
    for number, goal in enumerate(points["goal"]):
        runs = {name: values[members[number]] for name, values in columns.items()}
        found.append(SeedMean.of(Goal(goal), runs))
    idle = (table["oracle_calls"] == 0).groupby(point).any()
    points = points.assign(**pd.DataFrame(found), ratio=[each.ratio for each in found], idle=idle, mixed="")
    for name in (*SAME_AT_A_POINT, "version"):
        if table[name].nunique() > 1:
            group = table["curve"].to_numpy() if name == "version" else point
            points.loc[_varies_within(table, name, group)[first], "mixed"] += f" {name}"
    return points.sort_values(["curve", "x"], kind="stable")


def _varies_within(table: pd.DataFrame, name: str, group: Vector) -> Vector:
    """For each row, whether a column has several values in the row's group."""
    values = pd.Series(rows.numbered(table, [name])).groupby(group)
    return np.asarray(values.transform("min") < values.transform("max"))


def _with_regimes(points: pd.DataFrame) -> pd.DataFrame:
    names = [name for name in (*rows.KNOWN, *rows.DERIVED) if name in points and name != "source"]
    columns = [points[name].tolist() for name in names]
    records = [dict(zip(names, values, strict=True)) for values in zip(*columns, strict=True)]
    predictions = pd.DataFrame(map(predict, records), points.index, Prediction._fields)
    points = pd.concat([points, predictions], axis=1)
    has_not_fallen = points["y"] >= NO_PROGRESS * points["initial_error"]
    idle = (points["goal"] == "budget") & (points["idle"] | has_not_fallen)
    return points.assign(idle=idle & ~points["censored"], censored=points["censored"] | idle)


def still_falling(first: float, last: float, fit: Line, predicted: float) -> list[str]:
    """The note for a slope that looks better than the proved one, from the ratios to the bound at its two ends."""
    is_off = abs(fit.slope / (predicted or math.nan) - 1) > NEAR_THE_PREDICTION and not fit.low <= predicted <= fit.high
    if not (is_off and last < first):
        return []
    return [
        f"its ratio to the bound is still falling, from {first:.3g} to {last:.3g}. Its expectation cannot fall below "
        "1, though a mean of few seeds can. So this slope does not beat the proved one: it is not yet the "
        "method's rate."
    ]


def near_miss(curve: Curve) -> list[str]:
    """The note for a slope that is near the prediction, but whose interval is too narrow to hold it."""
    fit = curve.fit
    miss = abs(fit.slope - curve.predicted)
    if not (fit.high - fit.slope < miss <= NEAR_THE_PREDICTION * abs(curve.predicted) and curve.ratio > 0):
        return []
    first, last = curve.end_ratios
    return [
        f"{curve.name}: the slope's interval misses the prediction, though the slope is within "
        f"{miss / abs(curve.predicted):.2%} of it. Its ratio to the bound still moves, from {first:.4g} to {last:.4g}, "
        "as it does on short chains. The interval shows only the scatter about the line, and not this drift."
    ]


def _remarks(curve: Curve) -> list[str]:
    points = curve.points
    finished = curve.finished
    along = curve.goal.given
    remarks = [note for note in finished["note"].unique() if note]
    unfinished = points["x"][points["censored"] & ~points["idle"]]
    idle = points["x"][points["idle"]]
    for places, cause in ((unfinished, UNFINISHED[curve.goal]), (idle, "the runs made no call or no progress")):
        if len(places):
            listed = ", ".join(f"{x:g}" for x in places.iloc[:12])
            more = ", ..." if len(places) > 12 else ""
            remarks.append(f"{along} = {listed}{more} censored and left out of the fit; {cause}.")
    if curve.by_construction and len(finished) > 1:
        remarks.append(
            "the instance is rebuilt for each budget, so this slope is true by construction and any method gets it; "
            "the ratio is what is measured. To test a rate, give plb compare three budgets."
        )
    if (finished["y"] < finished["lower"]).any():
        remarks.append("a mean lies below the bound. That is on the expectation, from which a sample can stray.")
    if len(finished) > 1 and not curve.by_construction:
        remarks += still_falling(*curve.end_ratios, curve.fit, curve.predicted)
    if curve.settings["minimum"]:
        remarks.append(MINIMUM[curve.settings["minimum"]])
    if len(finished) < 3 and not curve.is_geometric:
        outcome = "a slope but no interval" if len(finished) == 2 else "no slope"
        remarks.append(f"with {len(finished)} finished value(s) of {along}, there is {outcome}.")
    mixed = dict.fromkeys(" ".join(points["mixed"].unique()).split())
    if mixed:
        remarks.append(f"rows that differ in {' and '.join(mixed)} are fitted together.")
    if curve.goal is Goal.BUDGET and finished["lower"].notna().all():
        floor = Line.through(finished["x"], finished["lower"]).slope
        if abs(floor / curve.predicted - 1) > 0.02:
            remarks.append(
                f"on these budgets the proved floor itself has the slope {floor:.4g}, as its chains are short and "
                "have whole lengths; larger budgets, or a wider range, come nearer to the prediction."
            )
    return [f"{curve.name}: {remark}" for remark in remarks]
