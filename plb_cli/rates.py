"""From rows to rate curves, and the slope of log(calls) on log(ε) along each."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from plb_cli.errors import InputError
from plb_cli.instances import find_family
from plb_cli.methods.tunings import STEPS_PER_REVEAL, TUNINGS
from plb_cli.overrides import label_overrides
from plb_cli.results.schema import SETTINGS, Row, stored

FIT_COLUMNS = (*SETTINGS[:4], "slope", "slope_low", "slope_high", "predicted", "points", "censored")


@dataclass(frozen=True)
class Fit:
    """A least-squares line through (log x, log y), with the slope's 95% interval. What cannot be had is NaN."""

    slope: float = math.nan
    intercept: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @classmethod
    def through(cls, x: pd.Series, y: pd.Series) -> "Fit":
        """A slope needs two points, and its Student-t interval three."""
        if len(x) < 2:
            return cls()
        u, v = np.log(np.asarray(x, float)), np.log(np.asarray(y, float))
        du, dv = u - u.mean(), v - v.mean()
        slope, half = float(du @ dv / (du @ du)), math.nan
        if len(u) > 2:
            half = stdtrit(len(u) - 2, 0.975) * math.sqrt(((dv - slope * du) ** 2).sum() / (len(u) - 2) / (du @ du))
        return cls(slope, float(v.mean() - slope * u.mean()), slope - half, slope + half)


@dataclass(frozen=True)
class Curve:
    """The runs that differ only in ε and seed."""

    settings: Row
    """The columns of `SETTINGS`, with `override` and `regime`."""
    points: pd.DataFrame
    """One row an ε: eps, calls (the mean), fewest, most, censored, lower_bound, upper_bound, q."""

    @property
    def finished(self) -> pd.DataFrame:
        """The points at which every seed reached ε."""
        return self.points[~self.points["censored"]]

    @property
    def fit(self) -> Fit:
        """The fit through the finished points."""
        return Fit.through(self.finished["eps"], self.finished["calls"])

    @property
    def predicted(self) -> float:
        """The theorem's slope, or NaN where the rows do not say which theorem applies."""
        settings = self.settings
        family = find_family(settings["instance"] or ("gated" if settings["regime"] else ""))
        alpha = settings["alpha"] if settings["alpha"] and 1 <= settings["alpha"] < 2 else math.nan
        return family.slope(alpha, settings["regime"] != "q = 1" and settings["sigma2"] != 0) if family else math.nan

    @property
    def name(self) -> str:
        """A few words for messages."""
        alpha = self.settings["alpha"]
        words = [self.settings[key] for key in ("instance", "method", "tuning", "override")]
        return " ".join(str(word) for word in [*words, alpha and f"alpha = {alpha:g}"] if word) or "the runs"


def records(frame: pd.DataFrame) -> list[Row]:
    """The rows of a table, with None for what is missing and `source` to name each in messages."""
    return [
        {"source": f"row {number}"}
        | {column: None if pd.isna(value) else stored(value) for column, value in row.items()}
        for number, row in enumerate(frame.to_dict("records"), 1)
    ]


def rounded(value: Any) -> Any:
    """Twelve digits, so that a spreadsheet's fifteen do not make one setting into two."""
    return float(f"{value:.12g}") if isinstance(value, float | int) else value


def run_identity(row: Row) -> tuple[object, ...]:
    """What two rows share if they are one run, made twice with another budget, release or edit of the method."""
    overrides = () if row.get("tuning") in TUNINGS else ("step", "batch")
    return row.get("seed"), *(rounded(row.get(column)) for column in (*SETTINGS, "eps", *overrides))


def on_log_axis(value: object) -> bool:
    """Whether a value is a positive finite number."""
    return isinstance(value, float | int) and 0 < value < math.inf


def curves(frame: pd.DataFrame) -> tuple[list[Curve], list[str]]:
    """Group rows into curves. The notes name every row and point that is left out."""
    if "eps" not in frame or "oracle_calls" not in frame:
        raise InputError("a rate needs the columns eps and oracle_calls; a trace file has no rate to fit")
    rows, notes = _usable(records(frame))
    keys = [tuple(rounded(row.get(column)) for column in SETTINGS) for row in rows]
    groups = defaultdict(list)
    for row, key, override in zip(rows, keys, label_overrides(rows, keys), strict=True):
        regime = None if row.get("q") is None else "q < 1" if row["q"] < 1 else "q = 1"
        groups[(*key, override, regime)].append(row)
    found = [
        Curve(dict(zip((*SETTINGS, "override", "regime"), key, strict=True)), _points(group))
        for key, group in groups.items()
    ]
    found.sort(key=lambda curve: (curve.settings["instance"] or "", curve.settings["alpha"] or 0))
    return found, notes + [note for curve in found for note in _warnings(curve)]


def fit_table(found: list[Curve]) -> pd.DataFrame:
    """One row a curve. A `settings` column is added where the usual ones would not tell the curves apart."""
    if all(len(curve.finished) < 2 for curve in found):
        censored = sum(len(curve.points) - len(curve.finished) for curve in found)
        raise InputError(
            "no group has finished runs at two or more eps, so there is no slope to fit"
            + (f" ({censored} eps censored by unfinished runs; raise --budget)" if censored else " (try --sweep)")
        )
    rows = []
    for curve in found:
        fit, points = curve.fit, len(curve.finished)
        numbers = fit.slope, fit.low, fit.high, curve.predicted, points, len(curve.points) - points
        rows.append([*(curve.settings[column] for column in FIT_COLUMNS[:4]), *numbers])
    table = pd.DataFrame(rows, columns=FIT_COLUMNS)
    if any(labels := distinctions([curve.settings for curve in found], FIT_COLUMNS[:4])):
        table["settings"] = labels
    return table


def distinctions(settings: list[Row], shown: tuple[str, ...]) -> list[str]:
    """For each of some settings, what sets it apart from the others that look the same in the columns `shown`."""
    labels = []
    for own in settings:
        alike = [other for other in settings if all(other[column] == own[column] for column in shown)]
        differing = [key for key in own if own[key] not in (None, "") and any(o[key] != own[key] for o in alike)]
        words = [own[key] if isinstance(own[key], str) else f"{key} = {own[key]:.12g}" for key in differing]
        labels.append(", ".join(words))
    return labels


def _usable(rows: list[Row]) -> tuple[list[Row], list[str]]:
    latest: dict[object, Row] = {}
    for number, row in enumerate(rows):
        # Without seeds or budgets to tell runs by, repeated rows are replicates.
        named = row.get("seed") is not None or (row.get("budget") is not None and "seed" in row)
        latest[run_identity(row) if named else number] = row
    notes = []
    if repeats := len(rows) - len(latest):
        notes.append(f"{repeats} row(s) hold a run that stands again further on; the later row is used.")
    usable, unusable = [], []
    for row in latest.values():
        needed = ("eps", "oracle_calls") if row.get("status", "reached") == "reached" else ("eps",)
        if bad := next((column for column in needed if not on_log_axis(row[column])), None):
            unusable.append(f"{row['source']}: {bad} is {'missing' if row[bad] is None else row[bad]}")
        else:
            usable.append(row)
    listed = "; ".join(unusable[:5]) + ("; ..." if len(unusable) > 5 else "")
    if not usable:
        raise InputError(f"no usable row: a log axis needs positive eps and oracle_calls ({listed or 'no rows'})")
    if unusable:
        notes.append(f"{len(unusable)} row(s) left out, as a log axis needs positive numbers ({listed}).")
    return usable, notes


def _points(rows: list[Row]) -> pd.DataFrame:
    numbers = ["oracle_calls", "lower_bound", "upper_bound", "q"]
    runs = pd.DataFrame([[row.get(column) for column in numbers] for row in rows], columns=numbers, dtype=float)
    runs["eps"] = [rounded(row["eps"]) for row in rows]
    runs["censored"] = [row.get("status", "reached") != "reached" for row in rows]
    points = runs.groupby("eps").agg(
        calls=("oracle_calls", "mean"),
        fewest=("oracle_calls", "min"),
        most=("oracle_calls", "max"),
        censored=("censored", "any"),
        lower_bound=("lower_bound", lambda bounds: bounds.min(skipna=False)),  # one uncovered seed voids the bound
        upper_bound=("upper_bound", "max"),
        q=("q", "max"),
    )
    return points.reset_index()


def _warnings(curve: Curve) -> list[str]:
    notes, settings = [], curve.settings
    if censored := [f"{eps:g}" for eps in curve.points["eps"][curve.points["censored"]]]:
        notes.append(f"{curve.name}: eps = {', '.join(censored)} censored and left out of the fit; a run fell short.")
    if len(curve.finished) < 3:
        lack = "a slope but no interval" if len(curve.finished) == 2 else "no slope"
        notes.append(f"{curve.name}: {len(curve.finished)} finished eps give {lack}.")
    gated = (settings["instance"] or "").startswith("gated") and settings["regime"] == "q < 1"
    if gated and settings["tuning"] != "textbook" and curve.finished["q"].max() > 1 / STEPS_PER_REVEAL:
        notes.append(
            f"{curve.name}: where q > 1/{STEPS_PER_REVEAL} the step size limits a method more than noise does, "
            "so the slope can be shallower than the noise slope."
        )
    return notes
