"""Oracle calls against ε on log axes, with the fit, the predicted slope and the proved bounds."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plb_cli.plots import style
from plb_cli.rates import Curve, curves, distinctions, on_log_axis
from plb_cli.results.schema import Row

PANEL_SETTINGS = ("instance", "alpha", "L", "tau", "delta0", "sigma2", "constants")
"""Curves that share these meet the same instances, and so share a panel and its bounds."""

CENSORED: Row = {"marker": "x", "markersize": 7, "markeredgewidth": 1.5, "linestyle": "none"}


def rate_plot(frame: pd.DataFrame, title: str = "Oracle calls against target accuracy") -> tuple[Figure, list[str]]:
    """One panel for each problem class, and in it one curve for each method."""
    found, notes = curves(frame)
    groups = defaultdict(list)
    for curve in found:
        groups[tuple(curve.settings[column] for column in PANEL_SETTINGS)].append(curve)
    classes = [dict(zip(PANEL_SETTINGS, key, strict=True)) for key in groups]
    figure, panels = style.panels(len(groups), title)
    labels = distinctions(classes, ("instance", "alpha"))
    for axes, group, settings, label in zip(panels, groups.values(), classes, labels, strict=True):
        _panel(axes, group, alone=len(panels) == 1)
        axes.set_title(style.panel_title(settings, label))
        axes.set(xlabel=f"target ε ({style.error_name(settings['instance'])})", ylabel="oracle calls")
    style.key(figure, panels, _key(found))
    return figure, notes


def _panel(axes: Axes, group: list[Curve], alone: bool) -> None:
    points = pd.concat([curve.points for curve in group])
    finished = points[~points["censored"]]
    # An unfinished run's count says little, so it sets the scale only where nothing finished.
    counted = finished if len(finished) else points
    heights = [*counted["fewest"], *counted["most"], *points["lower_bound"], *points["upper_bound"]]
    heights = [height for height in heights if on_log_axis(height)] or [1.0]
    beside = len(group) > 2 and alone
    style.log_axes(axes, list(points["eps"]), heights, headroom=0.08 if beside else 0.1 + 0.12 * len(group))
    _bound(axes, points, "lower_bound", axes.get_ylim()[0], "-")
    _bound(axes, points, "upper_bound", None, ":")

    entries: list[Artist] = []
    extras = distinctions([curve.settings for curve in group], ("method", "tuning", "override"))
    uncovered = points["lower_bound"].notna().any()
    for index, (curve, extra) in enumerate(zip(group, extras, strict=True)):
        settings, fit = curve.settings, curve.fit
        look: Row = {
            "color": style.series_colour(index, len(group), settings["alpha"]),
            "marker": style.MARKERS[index % len(style.MARKERS)],
            "markerfacecolor": "white" if index == 1 and len(group) == 2 else None,
        }
        _curve(axes, curve, look)
        free = "bound does not apply" if uncovered and curve.points["lower_bound"].isna().any() else ""
        words = [settings["method"], settings["override"] or settings["tuning"], extra, free]
        name = style.literal(", ".join(word for word in words if word)) or "measured"
        fitted = "" if math.isnan(fit.slope) else f": slope {style.number(fit.slope)}"
        entries.append(style.line_key(name + fitted, **look))
    guided = [curve for curve in group if len(curve.finished) > 1 and not math.isnan(curve.predicted)]
    for slope in dict.fromkeys(curve.predicted for curve in guided):
        _guide(axes, next(curve for curve in guided if curve.predicted == slope))
        entries.append(style.line_key(f"predicted slope {style.number(slope)}", color=style.GUIDE, linestyle="--"))
    placement = {"loc": "center left", "bbox_to_anchor": (1, 0.5)} if beside else {"loc": "upper right"}
    style.legend(axes, entries, borderaxespad=0.1, labelspacing=0.3, **placement)


def _curve(axes: Axes, curve: Curve, look: Row) -> None:
    done, fit = curve.finished, curve.fit
    style.mean_and_range(
        axes, done["eps"], done["calls"], done["fewest"], done["most"], linestyle="none", elinewidth=1, zorder=4, **look
    )
    if len(done) > 1:
        axes.plot(done["eps"], np.exp(fit.intercept + fit.slope * np.log(done["eps"])), color=look["color"], zorder=3)
    short = curve.points[curve.points["censored"]]
    if len(short):
        heights = short["calls"].fillna(0).clip(*axes.get_ylim())  # off the scale, it sits on the frame
        axes.plot(short["eps"], heights, color=look["color"], clip_on=False, zorder=5, **CENSORED)


def _guide(axes: Axes, curve: Curve) -> None:
    """Only the guide's slope is predicted, so it is drawn across the whole panel through the data's centre."""
    done, eps = curve.finished, np.array(axes.get_xlim())
    log_calls = np.log(done["calls"]).mean() + curve.predicted * (np.log(eps) - np.log(done["eps"]).mean())
    axes.plot(eps, np.exp(log_calls.clip(-700, 700)), "--", color=style.GUIDE, linewidth=1, zorder=3.5)


def _bound(axes: Axes, points: pd.DataFrame, column: str, shade_to: float | None, linestyle: str) -> None:
    bound = points[points[column] > 0].groupby("eps")[column].max()
    if len(bound):
        marker = "_" if len(bound) == 1 else ""
        axes.plot(bound.index, bound, color=style.INK, linestyle=linestyle, linewidth=1, marker=marker, markersize=24)
        if shade_to is not None:
            axes.fill_between(bound.index, shade_to, bound, color=style.SHADE, linewidth=0)


def _key(found: list[Curve]) -> list[Artist]:
    points = pd.concat([curve.points for curve in found])
    seeds = (points["most"] > points["fewest"]).any()
    measured = "mean and range of seeds" if seeds else "measured calls"
    fitted = any(len(curve.finished) > 1 for curve in found)
    entries: list[Artist] = [style.line_key(measured + (", and their fit" if fitted else ""), marker="o")]
    if points["lower_bound"].notna().any():
        entries.append(style.forbidden_key("ruled out by the proved lower bound"))
    if points["upper_bound"].notna().any():
        entries.append(style.line_key("proved upper bound for GD", linestyle=":"))
    if points["censored"].any():
        entries.append(style.line_key("unfinished: censored, not fitted", **CENSORED))
    return entries
