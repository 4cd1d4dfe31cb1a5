"""Fitted exponents beside the predicted ones: over α, and in L, τ and σ²."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from plb_cli import theory
from plb_cli.analysis.line import Line
from plb_cli.analysis.plots import layout, style
from plb_cli.store.schema import Row

SERIES = {"GD": ("o", -0.014, True), "SGD, tuned": ("s", 0, True), "SGD, textbook": ("D", 0.014, False)}
"""Marker, sideways offset in the panel of differences, and whether the marker is filled."""


def _series(fits: pd.DataFrame, name: str) -> pd.DataFrame:
    method, _, tuning = name.lower().partition(", ")
    return fits[(fits["method"] == method) & (fits["tuning"].fillna("") == tuning)].sort_values("alpha")


def exponents_plot(fits: pd.DataFrame, title: str) -> Figure:
    """Slopes over α, and their relative differences from the prediction, from a `fit-rate` table."""
    figure, (slopes, differences) = layout.panels(2, title, height=3.7)
    alphas = np.linspace(1, 2, 100)
    for slope, text, height in (
        (theory.exact_slope, "−(2−α)/α, exact gradients", -0.6),
        (theory.noise_slope, "−(4−α)/α, noisy gradients", -2.1),
    ):
        slopes.plot(alphas, [slope(alpha) for alpha in alphas], "--", color=style.GUIDE, linewidth=1)
        slopes.text(1.36, height, text, color=style.GUIDE, va="top")
    differences.axhline(0, linestyle="--", color=style.GUIDE, linewidth=1)
    entries = []
    for name, (marker, offset, filled) in SERIES.items():
        look: Row = {"marker": marker, "linestyle": "none", "markerfacecolor": None if filled else "none"}
        entries.append(style.line_key(name, **look))
        for row in _series(fits, name).itertuples():
            look["color"] = style.alpha_colour(row.alpha)
            slopes.plot(row.alpha, row.slope, markersize=5.5 if filled else 9, **look)
            share = row.slope / row.predicted - 1
            spread = (row.slope_high - row.slope) / abs(row.predicted)
            differences.errorbar(row.alpha + 2 * offset, 100 * share, 100 * spread, **look)
    slopes.set(xlabel="PŁ exponent α", ylabel="slope of log(calls) on log(ε)", title="fitted slopes on the prediction")
    differences.set(xlabel="PŁ exponent α", ylabel="fitted / predicted − 1 (%)", title="difference, with 95% interval")
    differences.set_ylim(min(-1, differences.get_ylim()[0]), max(1, differences.get_ylim()[1]))
    for axes in (slopes, differences):
        ticks = sorted(set(fits["alpha"]))
        axes.set_xticks(ticks, [f"{alpha:g}" for alpha in ticks])
    figure.legend(handles=entries, loc="outside lower center", ncols=3, fontsize=9.5)
    return figure


def dependence_plot(frame: pd.DataFrame, title: str) -> Figure:
    """Calls against each class parameter, from the columns method, parameter, alpha, factor, calls and predicted."""
    groups = frame.groupby(["method", "parameter"], sort=False)
    figure, panels = layout.panels(len(groups), title)
    for axes, ((method, parameter), group) in zip(panels, groups, strict=True):
        entries = []
        heights = []
        for index, (alpha, runs) in enumerate(group.groupby("alpha")):
            calls = runs.groupby("factor")["calls"].agg(["mean", "min", "max"])
            calls /= calls["mean"].iloc[0]
            factors = calls.index.to_series()
            predicted = runs["predicted"].iloc[0]
            look: Row = {"color": style.alpha_colour(alpha), "marker": style.MARKERS[index], "markerfacecolor": "none"}
            look |= {"linestyle": "none", "markersize": 9 - 2 * index}
            axes.plot(factors, factors**predicted, "--", color=style.GUIDE, linewidth=1)
            style.mean_and_range(axes, factors, calls["mean"], calls["min"], calls["max"], elinewidth=1, **look)
            slope = Line.through(factors, calls["mean"]).slope
            entries.append(style.line_key(f"α = {alpha:g}: {slope:.3f} ({predicted:.3f})", **look))
            heights += list(calls["mean"])
        style.log_axes(axes, list(group["factor"]), heights, headroom=0.3)
        symbol = {"tau": "τ", "sigma2": "σ²"}.get(parameter, parameter)
        axes.set(
            title=f"{method.upper()}, varying {symbol}",
            xlabel=f"{symbol} / its default",
            ylabel="calls / calls at the default",
        )
        layout.legend(axes, entries, loc="upper left")
    entries = [
        style.line_key("measured: mean and range of seeds", marker="o", markerfacecolor="none", linestyle="none"),
        style.line_key("predicted power", color=style.GUIDE, linestyle="--"),
        style.line_key("legends: fitted (predicted) exponent", linestyle="none"),
    ]
    layout.key(figure, panels, entries)
    return figure
