"""Calls against ε, or error against the budget, on log axes, with the fit, the predicted slope and the bounds."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from plb_cli.analysis import predictions
from plb_cli.analysis.curves import Curve, curves, distinctions
from plb_cli.analysis.legend import PANEL_SETTINGS
from plb_cli.analysis.plots import layout, style
from plb_cli.analysis.plots.layout import PlotOptions, Sheet
from plb_cli.analysis.plots.looks import Series, class_colours, marker_look, series_of
from plb_cli.analysis.tables import joined
from plb_cli.core import Goal
from plb_cli.errors import InputError
from plb_cli.store.schema import Row

MOST_NAMED = 6
"""Where several classes share a panel and have more curves than this, the legend names the series and the
classes, and not each curve."""


class Drawn(NamedTuple):
    """A curve, its series, and what else its label must say."""

    curve: Curve
    series: Series
    place: str
    """Its class, if the panel has several."""
    regime: str


def rate_plot(frame: pd.DataFrame, options: PlotOptions) -> tuple[Figure, list[str]]:
    """One panel for each problem class, and in it one curve for each series."""
    found, notes = curves(frame)
    if options.ratio:
        found, notes = _over_bound(found, notes)
    groups = defaultdict(list)
    for curve, series in zip(found, series_of([curve.settings for curve in found], options.labels), strict=True):
        problem_class = tuple(curve.settings[column] for column in PANEL_SETTINGS)
        groups[problem_class].append((curve, series))
    classes = [dict(zip(PANEL_SETTINGS, key, strict=True)) for key in groups]
    sheet = Sheet(len(groups), _title(found, options.ratio), options)
    if sheet.overlaid and len({curve.goal for curve in found}) > 1:
        raise InputError("runs to a target and runs for a budget have different axes, and cannot share one panel")

    drawn: defaultdict[Axes, list[Drawn]] = defaultdict(list)
    apart = sheet.class_labels(classes)
    colours = class_colours([each["alpha"] for each in classes])
    shared = dict(classes[0])
    for key in shared:
        if any(each[key] != shared[key] for each in classes):
            shared[key] = None
    for place, group in enumerate(groups.values()):
        axes = sheet.panels[place]
        regimes = distinctions([{"regime": curve.settings["regime"]} for curve, _ in group], ())
        for (curve, series), regime in zip(group, regimes, strict=True):
            if sheet.overlaid:
                drawn[axes].append(Drawn(curve, replace(series, colour=colours[place]), apart[place], regime))
            else:
                drawn[axes].append(Drawn(curve, series, "", regime))
        if sheet.overlaid:
            sheet.name_panel(axes, layout.class_name(shared, ""))
        else:
            sheet.name_panel(axes, layout.class_name(classes[place], apart[place]))

    entries = [entry for axes, panel in drawn.items() for entry in _panel(axes, panel, sheet)]
    sheet.explain(entries + _key(found, sheet))
    return sheet.figure, notes


def _title(found: list[Curve], ratio: bool) -> str:
    if ratio:
        return "How far above the proved lower bound"
    by_budget = all(curve.goal is Goal.BUDGET for curve in found)
    return "Error against the budget" if by_budget else "Oracle calls against accuracy"


def _over_bound(found: list[Curve], notes: list[str]) -> tuple[list[Curve], list[str]]:
    """Each curve in units of its lower bound."""
    scaled = []
    for curve in found:
        points = curve.points[curve.points["lower"] > 0]
        if lost := len(curve.points) - len(points):
            notes.append(f"{curve.name}: {lost} point(s) have no lower bound and are left out.")
        if len(points):
            heights = {name: points[name] / points["lower"] for name in ("y", "least", "most", "lower")}
            points = points.assign(**heights, upper=math.nan, slope=math.nan, height=math.nan)
            scaled.append(replace(curve, points=points))
    if not scaled:
        raise InputError("ratio divides by the lower bound, and none of these rows has one")
    return scaled, notes


def _panel(axes: Axes, panel: list[Drawn], sheet: Sheet) -> list[Artist]:
    """Draw a panel. Returns the legend's entries that it leaves to the figure."""
    group = [each.curve for each in panel]
    ratio = sheet.options.ratio
    points = pd.concat([curve.points for curve in group])
    if sheet.overlaid:
        points["upper"] = math.nan
    room_per_entry = 0.3 if ratio else 0.13
    room_for_legend = 0.12 + room_per_entry * len(group)
    _set_scales(axes, points, headroom=0.08 if sheet.shares_legend else room_for_legend)
    if not ratio and all(curve.is_geometric for curve in group):
        if group[0].goal is Goal.TARGET:
            side = "y"
            calls = points[["most", "upper"]]
        else:
            side = "x"
            calls = points[["x"]]
        style.linear_calls(axes, side, calls.max(axis=None))
    xlabel, ylabel = group[0].goal.axis_labels(predictions.error_label([curve.settings for curve in group]), ratio)
    axes.set(xlabel=xlabel, ylabel=ylabel)
    if sheet.overlaid and not ratio:  # what one class rules out is open to another, so nothing is shaded
        for each in panel:
            _bound(axes, each.curve.points, "lower", color=each.series.colour, linewidth=0.6)
    else:
        _bound(axes, points, "lower", shade=True, color=style.ink())
        _bound(axes, points, "upper", color=style.ink(), linestyle=":")

    markers = list(dict.fromkeys(each.series.marker for each in panel))
    looks = {marker: {"marker": marker} | marker_look(place, len(markers)) for place, marker in enumerate(markers)}
    entries = []
    for curve, series, place, regime in panel:
        look = {"color": series.colour} | looks[series.marker]
        _curve(axes, curve, look, series.dashes, ratio)
        is_uncovered = points["lower"].notna().any() and curve.points["lower"].isna().any()
        name = joined(series.name, place, regime, style.UNCOVERED if is_uncovered else "")
        entries.append(style.line_key(name + _slopes(curve, sheet), linestyle=series.dashes, **look))
    crowded = sheet.overlaid and len(panel) > MOST_NAMED
    if crowded:
        entries = _series_and_classes(panel, looks)
    entries += _guides(axes, group, sheet.overlaid, crowded)
    if sheet.shares_legend:
        return [*entries]
    layout.legend(axes, entries, loc="upper right")
    return []


def _series_and_classes(panel: list[Drawn], looks: dict[str, Row]) -> list[Line2D]:
    """A short legend: markers name the series, and colours the classes."""
    every_series = {each.series.name: each.series for each in panel}
    colours = {each.place: each.series.colour for each in panel}
    entries = [style.line_key(name, linestyle=each.dashes, **looks[each.marker]) for name, each in every_series.items()]
    return entries + [style.line_key(place, color=colour, linewidth=3) for place, colour in colours.items()]


def _set_scales(axes: Axes, points: pd.DataFrame, headroom: float) -> None:
    """An unfinished run's count says little, so it sets the scale only where nothing finished."""
    counted = points if points["censored"].all() else points[~points["censored"]]
    heights = (*counted["least"], *counted["most"], *points["lower"], *points["upper"])
    style.log_axes(axes, list(points["x"]), list(filter(style.on_log_axis, heights)) or [1.0], headroom)


def _guides(axes: Axes, group: list[Curve], overlaid: bool, crowded: bool) -> list[Line2D]:
    """One guide for each predicted slope or, where classes share the panel, for each curve."""
    predicted = [curve for curve in group if len(curve.finished) > 1 and not math.isnan(curve.predicted)]
    by_slope = {style.number(curve.predicted): curve for curve in reversed(predicted)}
    for curve in predicted if overlaid else by_slope.values():
        _guide(axes, curve, across=not overlaid)
    if overlaid and predicted:
        return [style.guide_key("predicted slope" if crowded else "(predicted slope)")]
    return [style.guide_key(f"predicted slope {slope}") for slope in by_slope]


def _slopes(curve: Curve, sheet: Sheet) -> str:
    if sheet.options.ratio or math.isnan(curve.fit.slope):
        return ""
    slope = style.number(curve.fit.slope)
    if curve.by_construction:
        return f": {slope} by construction"
    if sheet.overlaid and not math.isnan(curve.predicted):
        return f": {slope} ({style.number(curve.predicted)})"
    return f": {slope}" if sheet.options.is_compact else f": slope {slope}"


def _curve(axes: Axes, curve: Curve, look: Row, dashes: object, ratio: bool) -> None:
    done = curve.finished
    style.mean_and_range(
        axes, done["x"], done["y"], done["least"], done["most"], linestyle="none", elinewidth=1, zorder=4, **look
    )
    if len(done) > 1:
        if ratio or curve.is_geometric:
            line = done["y"]
        else:
            line = np.exp(curve.fit.intercept + curve.fit.slope * np.log(done["x"]))
        axes.plot(done["x"], line, color=look["color"], linestyle=dashes, zorder=3)
    short = curve.points[curve.points["censored"]]
    if len(short):
        heights = short["y"].fillna(math.inf).clip(*axes.get_ylim())  # off the scale, it sits on the frame
        axes.plot(short["x"], heights, color=look["color"], clip_on=False, zorder=5, **style.CENSORED)


def _guide(axes: Axes, curve: Curve, across: bool) -> None:
    """Only the guide's slope is predicted, so it is drawn through the data's centre."""
    done = curve.finished
    x = np.array([done["x"].min(), done["x"].max()])
    if across:
        x = np.array(axes.get_xlim())
    log_y = np.log(done["y"]).mean() + curve.predicted * (np.log(x) - np.log(done["x"]).mean())
    if np.isfinite(log_y).all():
        axes.plot(x, np.exp(log_y.clip(-700, 700)), "--", color=style.GUIDE, linewidth=0.9, zorder=3.5)


def _bound(axes: Axes, points: pd.DataFrame, column: str, shade: bool = False, **look: Any) -> None:
    bound = points[points[column] > 0].groupby("x")[column].max()
    if len(bound) == 1:  # a short line, so that its dots or its shade can be seen
        left, right = axes.get_xlim()
        stretch = (right / left) ** 0.1
        x = bound.index[0]
        bound = pd.Series(bound.item(), [x / stretch, x * stretch])
    if len(bound):
        usual: Row = {"linewidth": 1}
        axes.plot(bound.index, bound, **usual | look)
        if shade:
            axes.fill_between(bound.index, axes.get_ylim()[0], bound, facecolor=style.shade(), linewidth=0)


def _key(found: list[Curve], sheet: Sheet) -> list[Artist]:
    points = pd.concat([curve.points for curve in found])
    brief = sheet.options.is_compact or sheet.options.axes is not None
    entries: list[Artist] = []
    if not brief and (points["most"] > points["least"]).any():
        entries.append(style.line_key("mean and range of seeds", marker="o", linestyle="none"))
    if points["lower"].notna().any() and sheet.overlaid and not sheet.options.ratio:
        entries.append(style.line_key("lower bound", linewidth=0.6))
    elif points["lower"].notna().any():
        entries.append(style.forbidden_key("ruled out" if brief else "ruled out by the proved lower bound"))
    if points["upper"].notna().any() and not sheet.overlaid:
        bounded = {curve.settings["method"] or "" for curve in found if curve.points["upper"].notna().any()}
        entries.append(style.upper_bound_key(bounded, brief))
    if points["censored"].any():
        entries.append(style.line_key("unfinished" if brief else "unfinished: censored, not fitted", **style.CENSORED))
    return entries
