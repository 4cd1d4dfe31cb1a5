"""From rows to curves: the runs that differ only in ε, or only in their budget, and in their seed."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from plb_cli.errors import InputError
from plb_cli.results import identity
from plb_cli.results.line import Line
from plb_cli.results.prediction import Predict, Prediction
from plb_cli.results.schema import CURVE, FINISHED, Row

NO_PROGRESS = 1 - 1e-9
"""An error at or above this share of the initial one has not fallen."""

FOUND = "gaps are measured from a minimum that was found, not proved."

SAME_AT_A_POINT = ("step", "batch", "chain_length", "dimension", "q")
"""These may change along a curve, but not between the seeds of one point."""


@dataclass(frozen=True)
class Curve:
    """Mean calls against ε or, where the goal was a budget, mean error against the budget."""

    settings: Row
    """What its rows share: the columns of `CURVE`, its regime, and any unknown column that sets it apart."""
    points: pd.DataFrame
    """One row a point: x, y (the mean), least, most, censored, the proved bounds lower and upper, and `slope`, which
    is the one that theory predicts there."""

    @property
    def by_budget(self) -> bool:
        """Whether x is a budget and y an error."""
        return self.settings["goal"] == "budget"

    @cached_property
    def finished(self) -> pd.DataFrame:
        """The points at which every seed's run was finished."""
        return self.points[~self.points["censored"]] if self.points["censored"].any() else self.points

    @cached_property
    def fit(self) -> Line:
        """The fit through the finished points."""
        return Line.through(self.finished["x"], self.finished["y"])

    @cached_property
    def predicted(self) -> float:
        """The slope that a fit would find on these very points if they followed the theory. NaN if it has none."""
        points = self.finished if len(self.finished) else self.points
        slopes, log_x = points["slope"].to_numpy(), np.log(points["x"].to_numpy())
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
        ratios = (self.finished["y"] / self.finished["lower"].where(self.finished["lower"] > 0)).to_numpy(float)
        return float(np.exp(np.log(ratios).mean())) if len(ratios) else math.nan

    @property
    def name(self) -> str:
        """A few words for messages."""
        return name_in_notes(self.settings)


def name_in_notes(settings: Row) -> str:
    """A few words for a curve."""
    words = [settings[key] for key in ("instance", "method", "tuning", "params")]
    alpha = settings["alpha"] and f"alpha = {settings['alpha']:g}"
    return " ".join(str(word) for word in [*words, alpha] if word) or "the runs"


def curves(frame: pd.DataFrame, predict: Predict, remarks: bool = True) -> tuple[list[Curve], list[str]]:
    """Group rows into curves. The notes name the rows that are left out or pooled, and have `remarks` on each fit."""
    if "eps" not in frame or "oracle_calls" not in frame:
        raise InputError("a rate needs the columns eps and oracle_calls, or calls and error")
    table = identity.normalised(frame)
    if "status" not in frame:
        table["status"] = np.where(table["goal"] == "budget", "budget", "reached")
    others, notes = dividing_columns(table)
    table, left_out = identity.current(table, others)
    table, repeated = identity.latest_runs(table, has_seeds="seed" in frame)
    table, unusable = _usable(table)
    notes += left_out + repeated + unusable

    points, found = _with_regimes(_points(table), predict), []
    for _, group in points.groupby(["curve", "regime"], sort=False):
        first = group.iloc[0].to_dict()
        settings = shared_settings(first, others) | {"regime": first["regime"] or None}
        found.append(curve := Curve(settings, group.reset_index(drop=True)))
        notes += _remarks(curve) if remarks else []
    found.sort(key=lambda curve: (curve.settings["instance"] or "", curve.settings["alpha"] or 0))
    return found, notes


def shared_settings(row: Row, others: list[str]) -> Row:
    """What a row shares with the rest of its curve, with None for what is missing."""
    shared = {name: row["searched" if name == "params" else name] for name in (*CURVE, "facts")}
    shared |= {name: row[name] and f"{name} = {row[name]}" for name in others}
    return {name: None if value == "" or pd.isna(value) else value for name, value in shared.items()}


def distinctions(settings: list[Row], shown: tuple[str, ...]) -> list[str]:
    """For each of some settings, what sets it apart from the others that look the same in the columns `shown`."""
    values: defaultdict[object, set[object]] = defaultdict(set)
    looks = [tuple(own[column] for column in shown) for own in settings]
    for look, own in zip(looks, settings, strict=True):
        for key, value in own.items():
            values[look, key].add(value)
    labels = []
    for look, own in zip(looks, settings, strict=True):
        differing = [key for key in own if own[key] is not None and len(values[look, key]) > 1 and key != "goal"]
        labels.append(
            ", ".join(own[key] if isinstance(own[key], str) else f"{key} = {own[key]:.12g}" for key in differing)
        )
    return labels


def dividing_columns(table: pd.DataFrame, along: str = "x") -> tuple[list[str], list[str]]:
    """The unknown columns that set curves apart, and a note on each that is pooled over.

    A setting, such as a solver's name, keeps its value along a curve. An outcome, such as a running time, does not.
    """
    dividing: list[str] = []
    notes = []
    for name in (name for name in table if name not in (*identity.KNOWN, *identity.DERIVED)):
        before = identity.numbered(table, [*CURVE, *dividing])
        after = identity.numbered(table, [*CURVE, *dividing, name])
        if after.max() == before.max():
            continue
        on_a_curve = table[along].groupby(after).transform("nunique") > 1
        if on_a_curve.mean() > 1 / 2 and (on_a_curve & (table[name] != "")).any():
            dividing.append(name)
        else:
            notes.append(f"The column {name} is not one of ours and varies along a curve; rows are pooled over it.")
    return dividing, notes


def _usable(table: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Add y and `censored`, and leave out the rows that have no place on log axes."""
    by_budget = table["goal"] == "budget"
    finished = table["status"].isin(FINISHED["budget"]).where(by_budget, table["status"].isin(FINISHED["eps"]))
    table = table.assign(y=table["final_error"].where(by_budget, table["oracle_calls"]), censored=~finished)
    bad_x, bad_y = (~table[name].between(0, math.inf, inclusive="neither") for name in "xy")
    bad = bad_x | (bad_y & finished)
    if not bad.any() and len(table):
        return table, []
    causes = []
    for number, row in table[bad].head(5).iterrows():
        names = ("budget", "final_error") if row["goal"] == "budget" else ("eps", "oracle_calls")
        name = names[0] if bad_x[number] else names[1]
        causes.append(
            f"{row.get('source', f'row {number + 1}')}: {name} is {'missing' if pd.isna(row[name]) else row[name]}"
        )
    listed = "; ".join(causes) + ("; ..." if bad.sum() > 5 else "")
    if bad.all():
        raise InputError(f"no usable row: a log axis needs positive eps and oracle_calls ({listed or 'no rows'})")
    return table[~bad], [f"{bad.sum()} row(s) left out, as a log axis needs positive numbers ({listed})."]


def _points(table: pd.DataFrame) -> pd.DataFrame:
    """One row for each curve and x: its first run's columns, and what its seeds give together."""
    point = identity.numbered(table, ["curve", "x"])
    by_budget = table["goal"] == "budget"
    floor = table["eps"].where(table["lower_bound"].notna())  # in a run for a budget, eps holds the proved floor
    lower = floor.where(by_budget, table["lower_bound"])
    heights, first = table["y"].groupby(point), ~pd.Series(point).duplicated().to_numpy()
    mixed = [name for name in (*SAME_AT_A_POINT, "version") if table[name].nunique() > 1]
    points = table[first].reset_index(drop=True)
    points = points.assign(
        y=heights.mean(),
        least=heights.min(),
        most=heights.max(),
        censored=table["censored"].groupby(point).any(),
        idle=(table["oracle_calls"] == 0).groupby(point).any(),
        lower=lower.groupby(point).min().where(lower.notna().groupby(point).all()),  # one uncovered seed voids it
        upper=table["upper_bound"].where(~by_budget).groupby(point).max(),
        mixed="",
    )
    for name in mixed:
        values = pd.Series(identity.numbered(table, [name])).groupby(
            table["curve"].to_numpy() if name == "version" else point
        )
        differs = (values.transform("min") < values.transform("max")).to_numpy()[first]
        points.loc[differs, "mixed"] += f" {name}"
    return points.sort_values(["curve", "x"], kind="stable")


def _with_regimes(points: pd.DataFrame, predict: Predict) -> pd.DataFrame:
    names = [name for name in (*identity.KNOWN, *identity.DERIVED) if name in points and name != "source"]
    rows = (dict(zip(names, values, strict=True)) for values in zip(*(points[n].tolist() for n in names), strict=True))
    predictions = pd.DataFrame(map(predict, rows), points.index, Prediction._fields)
    points = pd.concat([points, predictions], axis=1)
    idle = (points["goal"] == "budget") & (points["idle"] | (points["y"] >= NO_PROGRESS * points["initial_error"]))
    return points.assign(idle=idle & ~points["censored"], censored=points["censored"] | idle)


def _remarks(curve: Curve) -> list[str]:
    points, finished, along = curve.points, curve.finished, "budget" if curve.by_budget else "eps"
    remarks = [note for note in finished["note"].unique() if note]
    unfinished = (
        "a run diverged, or got as near to the minimum as doubles go" if curve.by_budget else "a run fell short"
    )
    idle = "the runs made no call or no progress"
    for rows, cause in ((points["censored"] & ~points["idle"], unfinished), (points["idle"], idle)):
        if censored := [f"{x:g}" for x in points["x"][rows]]:
            listed = ", ".join(censored[:12]) + (", ..." if len(censored) > 12 else "")
            remarks.append(f"{along} = {listed} censored and left out of the fit; {cause}.")
    if curve.by_construction and len(finished) > 1:
        remarks.append(
            "the instance is rebuilt for each budget, so this slope is true by construction and any method gets it; "
            "the ratio is what is measured. On tapered, the slope is the method's own."
        )
    if (finished["y"] < finished["lower"]).any():
        remarks.append("a mean lies below the bound. That is on the expectation, from which a sample can stray.")
    if "minimum=found" in (curve.settings["facts"] or ""):
        remarks.append(FOUND)
    if len(finished) < 3:
        outcome = "a slope but no interval" if len(finished) == 2 else "no slope"
        remarks.append(f"with {len(finished)} finished value(s) of {along}, there is {outcome}.")
    if mixed := dict.fromkeys(" ".join(points["mixed"].unique()).split()):
        remarks.append(f"rows that differ in {' and '.join(mixed)} are fitted together.")
    if curve.by_budget and finished["lower"].notna().all():
        floor = Line.through(finished["x"], finished["lower"]).slope
        if abs(floor / curve.predicted - 1) > 0.02:
            remarks.append(
                f"on these budgets the proved floor itself has the slope {floor:.4g}, as its chains are short and "
                "have whole lengths; larger budgets, or a wider range, come nearer to the prediction."
            )
    return [f"{curve.name}: {remark}" for remark in remarks]
