"""From rows to curves: the runs that differ only in ε, or only in their budget, and in their seed."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from plb_cli.analysis import seeds
from plb_cli.analysis.line import Line
from plb_cli.analysis.predictions import Prediction, predict
from plb_cli.analysis.seeds import SeedMean
from plb_cli.core import Goal
from plb_cli.errors import InputError
from plb_cli.store import identity, rows
from plb_cli.store.schema import CURVE, FACTS, Row, fact_text

NO_PROGRESS = 1 - 1e-9
"""An error at or above this share of the initial one has not fallen."""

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
    return " ".join(filter(None, words)) or "the runs"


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
    values: defaultdict[object, set[object]] = defaultdict(set)
    looks = [tuple(own[column] for column in shown) for own in settings]
    for look, own in zip(looks, settings, strict=True):
        for key, value in own.items():
            values[look, key].add(value)
    labels = []
    for look, own in zip(looks, settings, strict=True):
        known = [key for key in own if own[key] is not None and key != "goal"]
        differing = [key for key in known if len(values[look, key]) > 1]
        labels.append(", ".join(_setting_text(key, own[key]) for key in differing))
    return labels


def _setting_text(name: str, value: Any) -> str:
    if name in FACTS:
        return fact_text(name, value)
    if isinstance(value, str):
        return value
    return f"{name} = {value:.12g}"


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
    mixed = [name for name in (*SAME_AT_A_POINT, "version") if table[name].nunique() > 1]
    for name in mixed:
        within = table["curve"].to_numpy() if name == "version" else point
        values = pd.Series(rows.numbered(table, [name])).groupby(within)
        differs = (values.transform("min") < values.transform("max")).to_numpy()[first]
        points.loc[differs, "mixed"] += f" {name}"
    return points.sort_values(["curve", "x"], kind="stable")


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
    is_off = abs(fit.slope / (predicted or math.nan) - 1) > 0.03 and not fit.low <= predicted <= fit.high
    if not (is_off and last < first):
        return []
    return [
        f"its ratio to the bound is still falling, from {first:.3g} to {last:.3g}. Its expectation cannot fall below "
        "1, though a mean of few seeds can. So this slope does not beat the proved one: it is not yet the "
        "method's rate."
    ]


def _remarks(curve: Curve) -> list[str]:
    points = curve.points
    finished = curve.finished
    along = curve.goal.given
    remarks = [note for note in finished["note"].unique() if note]
    idle = "the runs made no call or no progress"
    for chosen, cause in ((points["censored"] & ~points["idle"], UNFINISHED[curve.goal]), (points["idle"], idle)):
        censored = [f"{x:g}" for x in points["x"][chosen]]
        if censored:
            listed = ", ".join(censored[:12]) + (", ..." if len(censored) > 12 else "")
            remarks.append(f"{along} = {listed} censored and left out of the fit; {cause}.")
    if curve.by_construction and len(finished) > 1:
        remarks.append(
            "the instance is rebuilt for each budget, so this slope is true by construction and any method gets it; "
            "the ratio is what is measured. To test a rate, give plb compare three budgets."
        )
    if (finished["y"] < finished["lower"]).any():
        remarks.append("a mean lies below the bound. That is on the expectation, from which a sample can stray.")
    if len(finished) > 1 and not curve.by_construction:
        ratios = finished["ratio"].to_numpy(float)
        if curve.goal is Goal.TARGET:
            ratios = ratios[::-1]  # the smallest ε is the hardest
        remarks += still_falling(ratios[0], ratios[-1], curve.fit, curve.predicted)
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
