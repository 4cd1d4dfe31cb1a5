"""Fitted exponents beside the predicted ones: over α, as the paper's Table 1, and in L, τ and σ²."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from plb_cli import theory
from plb_cli.plots import layout, style
from plb_cli.results.line import Line
from plb_cli.results.schema import Row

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
            share, spread = row.slope / row.predicted - 1, (row.slope_high - row.slope) / abs(row.predicted)
            differences.errorbar(row.alpha + 2 * offset, 100 * share, 100 * spread, **look)
    slopes.set(xlabel="PŁ exponent α", ylabel="slope of log(calls) on log(ε)", title="fitted slopes on the prediction")
    differences.set(xlabel="PŁ exponent α", ylabel="fitted / predicted − 1 (%)", title="difference, with 95% interval")
    differences.set_ylim(min(-1, differences.get_ylim()[0]), max(1, differences.get_ylim()[1]))
    for axes in (slopes, differences):
        axes.set_xticks(ticks := sorted(set(fits["alpha"])), [f"{alpha:g}" for alpha in ticks])
    figure.legend(handles=entries, loc="outside lower center", ncols=3, fontsize=9.5)
    return figure


def table_plot(fits: pd.DataFrame, title: str) -> Figure:
    """The paper's Table 1, with the measured exponent of 1/ε beside the predicted one."""
    exact, noise = (
        r"L\tau^{2/\alpha}\varepsilon^{-(2-\alpha)/\alpha}",
        r"L\sigma^2\tau^{4/\alpha}\varepsilon^{-(4-\alpha)/\alpha}",
    )
    models = [
        ("Exact gradients", rf"$\Theta({exact})$", "Theorem 3.1; attained by GD", ["GD"]),
        (
            "Bounded-variance noise",
            rf"$\Omega({exact} + {noise})$",
            "Theorem 4.1; attained by SGD that\nstays in the sublevel set",
            ["SGD, tuned", "SGD, textbook"],
        ),
    ]
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    figure.suptitle(title)
    axes = figure.add_subplot(xlim=(0, 10), ylim=(9.2, -0.6))
    axes.set_axis_off()
    alphas = sorted(set(fits["alpha"]))
    columns = np.linspace(5.75, 9.9, len(alphas))

    def line(y: float, name: str, cells: list[str], **look: Any) -> None:
        axes.text(3.55, y, name, va="center", **look)
        for x, cell in zip(columns, cells, strict=True):
            axes.text(x, y, cell, ha="right", va="center", **look)

    axes.text(0, 0, "Oracle and its complexity", va="center", weight="bold")
    line(0, "Exponent of 1/ε", [f"α = {alpha:g}" for alpha in alphas], weight="bold")
    for top, (model, rate, source, names) in zip((1.3, 4.9), models, strict=True):
        axes.text(0, top, model, va="center")
        axes.text(0, top + 1, rate, va="center", fontsize=11)
        axes.text(0, top + 1.7, source, va="top", fontsize=9, color=style.GUIDE)
        line(top, "predicted", [f"{-slope:.4f}" for slope in _series(fits, names[0])["predicted"]], color=style.GUIDE)
        for y, name in enumerate(names, 1):
            line(top + y, name, [f"{-slope:.4f}" for slope in _series(fits, name)["slope"]])
    axes.hlines([-0.55, 0.6, 4.15, 8.3], 0, 10, color=style.ink(), linewidth=[1.2, 0.7, 0.4, 1.2])
    widest = 100 * ((fits["slope_high"] - fits["slope"]) / fits["predicted"].abs()).max()
    note = (
        f"The widest 95% interval is ±{widest:.2f}% of the prediction. The SGD runs lie in the noise-dominated range."
    )
    axes.text(0, 8.9, note, fontsize=9, va="center", color=style.GUIDE)
    return figure


def dependence_plot(frame: pd.DataFrame, title: str) -> Figure:
    """Calls against each class parameter, from the columns method, parameter, alpha, factor, calls and predicted."""
    groups = frame.groupby(["method", "parameter"], sort=False)
    figure, panels = layout.panels(len(groups), title)
    for axes, ((method, parameter), group) in zip(panels, groups, strict=True):
        entries, heights = [], []
        for index, (alpha, runs) in enumerate(group.groupby("alpha")):
            calls = runs.groupby("factor")["calls"].agg(["mean", "min", "max"])
            calls /= calls["mean"].iloc[0]
            factors, predicted = calls.index.to_series(), runs["predicted"].iloc[0]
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
