"""Calls to the target, or the error that a budget leaves, against one parameter of the method."""

import math
from collections import defaultdict
from typing import NamedTuple

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plb_cli.analysis import predictions
from plb_cli.analysis.curves import Curve, curves
from plb_cli.analysis.legend import PANEL_SETTINGS
from plb_cli.analysis.plots import layout, style
from plb_cli.analysis.plots.layout import PlotOptions, Sheet
from plb_cli.analysis.plots.looks import Series, series_of
from plb_cli.analysis.tables import joined
from plb_cli.core import Goal, notation
from plb_cli.errors import InputError
from plb_cli.store.schema import Row


class _Split(NamedTuple):
    """A curve with the value of one parameter, and its settings without that."""

    curve: Curve
    settings: Row
    value: float


def parameter_plot(frame: pd.DataFrame, options: PlotOptions) -> tuple[Figure, list[str]]:
    """One panel for each instance, and in it one line for each method and setting of its other parameters."""
    name = str(options.x)
    found, notes = curves(frame, remarks=False)
    usable = [each for each in (_split(curve, name) for curve in found) if each]
    if not usable:
        raise InputError(f"no row has a number for the parameter {name}; run with several, as in --param {name}=1,2,4")
    if len(usable) < len(found):
        notes.append(f"{len(found) - len(usable)} curve(s) have no number for {name} and are left out.")

    panels: defaultdict[tuple[object, ...], list[Row]] = defaultdict(list)
    every_series = series_of([each.settings for each in usable], options.labels)
    for each, series in zip(usable, every_series, strict=True):
        problem_class = [each.settings[key] for key in PANEL_SETTINGS]
        for point in each.curve.points.to_dict("records"):
            panels[*problem_class, point["x"]].append(point | {"value": each.value, "series": series})
    classes = [dict(zip((*PANEL_SETTINGS, "x"), key, strict=True)) for key in panels]
    sheet = Sheet(len(panels), f"Dependence on {name}", options)
    if sheet.overlaid:
        raise InputError(f"these rows need {len(panels)} panels; plot one instance, or use a larger size")

    entries: dict[str, Artist] = {}
    apart = sheet.class_labels([each | {"x": None} for each in classes])
    for axes, rows, settings, label in zip(sheet.panels, panels.values(), classes, apart, strict=True):
        goal = Goal(settings["goal"])
        aim = f"{goal.given} = {settings['x']:g}"
        sheet.name_panel(axes, layout.class_name(settings, joined(label, aim)))
        entries |= _panel(axes, pd.DataFrame(rows).sort_values("value"), options.ratio)
        _, ylabel = goal.axis_labels(predictions.error_label([settings]), options.ratio)
        axes.set(xlabel=style.literal(name), ylabel=ylabel)
    sheet.explain(list(entries.values()))
    return sheet.figure, notes


def _split(curve: Curve, name: str) -> _Split | None:
    """None unless the parameter is one number along the curve."""
    given = dict(curve.points["given"][0])
    if curve.settings["tuning"] == "best":
        return None
    try:
        value = float(given.pop(name))
    except (KeyError, ValueError):
        return None
    rest = {"params": notation.params_text(given) or None, "tuning": None}
    return None if math.isnan(value) else _Split(curve, curve.settings | rest, value)


def _panel(axes: Axes, points: pd.DataFrame, ratio: bool) -> dict[str, Artist]:
    """Draw one instance's points, and return the legend's entries by their labels."""
    if ratio:
        if not (points["lower"] > 0).all():
            raise InputError("ratio divides by the lower bound, and some of these rows have none")
        points = points.assign(**{key: points[key] / points["lower"] for key in ("y", "least", "most", "lower")})
    done = points[~points["censored"]]
    values = points["value"]
    heights = list(filter(style.on_log_axis, (*done["least"], *done["most"], *points["lower"])))
    is_wide = values.min() > 0 and values.max() > 4 * values.min()
    style.log_axes(axes, list(values) if is_wide else [1.0], heights or [1.0])
    if not is_wide:
        margin = 0.05 * (values.max() - values.min() or 1)
        axes.set(xscale="linear", xlim=(values.min() - margin, values.max() + margin))

    entries: list[Artist] = []
    for series in dict.fromkeys(points["series"]):
        entries.append(_line(axes, points[points["series"] == series], series, points["lower"].notna().any()))
    bound = points["lower"].max()
    if bound > 0:
        axes.axhspan(axes.get_ylim()[0], bound, facecolor=style.shade(), edgecolor=style.ink(), linewidth=0.8)
        entries.append(style.forbidden_key("ruled out"))
    if points["censored"].any():
        entries.append(style.line_key("unfinished", **style.CENSORED))
    return {str(entry.get_label()): entry for entry in entries}


def _line(axes: Axes, points: pd.DataFrame, series: Series, others_have_bound: bool) -> Artist:
    look: Row = {"color": series.colour, "marker": series.marker, "linestyle": series.dashes}
    heights = points[["y", "least", "most"]].mask(points["censored"])  # which breaks the line there
    style.mean_and_range(axes, points["value"], heights["y"], heights["least"], heights["most"], elinewidth=1, **look)
    short = points["value"][points["censored"]]
    if len(short):
        axes.plot(short, [axes.get_ylim()[1]] * len(short), color=series.colour, clip_on=False, **style.CENSORED)
    is_uncovered = others_have_bound and points["lower"].isna().any()
    return style.line_key(f"{series.name}, {style.UNCOVERED}" if is_uncovered else series.name, **look)
