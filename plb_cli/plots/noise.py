"""What noise does to SGD: the crossover between the two slopes, and leaving the sublevel set."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.patheffects import withTickedStroke

from plb_cli import theory
from plb_cli.plots import layout, style
from plb_cli.results.schema import Row


def crossover_plot(frame: pd.DataFrame, title: str) -> Figure:
    """Calls, and the slope between neighbouring ε, for each σ in a results table of one α."""
    figure, (calls_axes, slope_axes) = layout.panels(2, title, height=3.9)
    alpha, entries = frame["alpha"].iloc[0], []
    style.log_axes(calls_axes, list(frame["eps"]), [*frame["oracle_calls"], *frame["lower_bound"]])
    for index, (sigma2, runs) in enumerate(frame.groupby("sigma2")):
        points = runs.groupby("eps")["oracle_calls"].agg(["mean", "min", "max"])
        eps, mean = points.index.to_numpy(float), points["mean"].to_numpy(float)
        look: Row = {"color": style.SERIES_COLOURS[index], "marker": style.MARKERS[index], "markersize": 4}
        style.mean_and_range(calls_axes, eps, mean, points["min"], points["max"], **look)
        hatching = [withTickedStroke(angle=-90, spacing=5, length=0.6, linewidth=0.5)]
        bound = runs.groupby("eps")["lower_bound"].first()
        calls_axes.plot(eps, bound, color=look["color"], linewidth=0.7, path_effects=hatching)
        slope_axes.plot(np.sqrt(eps[1:] * eps[:-1]), np.diff(np.log(mean)) / np.diff(np.log(eps)), **look)
        entries.append(style.line_key(f"σ = {np.sqrt(sigma2):g}", **look))
    for slope, name, offset in (
        (theory.exact_slope(alpha), "exact-gradient", 0.13),
        (theory.noise_slope(alpha), "noise", -0.2),
    ):
        slope_axes.axhline(slope, linestyle="--", color=style.GUIDE, linewidth=1, zorder=1)
        label = f"predicted {name} slope {style.number(slope)}"
        slope_axes.text(frame["eps"].max(), slope + offset, label, ha="right", va="center", color=style.GUIDE)
    slope_axes.set(xscale="log", xlim=calls_axes.get_xlim(), xticks=calls_axes.get_xticks())
    slope_axes.set_ylim(theory.noise_slope(alpha) - 0.35, theory.exact_slope(alpha) + 0.3)
    calls_axes.set(title=f"tuned SGD on the stochastic chain, α = {alpha:g}", ylabel="oracle calls")
    slope_axes.set(title="slope between neighbouring points", ylabel="slope of log(calls) on log(ε)")
    for axes in (calls_axes, slope_axes):
        axes.set_xlabel("target ε (gap f − f*)")
    entries.append(style.line_key("proved lower bound, ruled-out side hatched", linewidth=0.7, path_effects=hatching))
    figure.legend(handles=entries, loc="outside lower center", ncols=len(entries), fontsize=9, columnspacing=1.3)
    return figure


def containment_plot(frame: pd.DataFrame, title: str) -> Figure:
    """The share of runs that left the sublevel set, from the columns step, batch, q, runs, left and reached."""
    figure, (axes,) = layout.panels(1, title)
    steps, batches = sorted(set(frame["step"])), sorted(set(frame["batch"]))
    share = frame.assign(share=100 * frame["left"] / frame["runs"]).pivot(index="step", columns="batch", values="share")
    image = axes.imshow(share, origin="lower", cmap="Oranges", vmin=0, vmax=100, aspect="auto")
    for row in frame.itertuples():
        text = f"{share.loc[row.step, row.batch]:.0f}" + ("†" if row.reached < row.runs else "")
        ink = "white" if row.left > 0.6 * row.runs else style.ink()
        axes.text(batches.index(row.batch), steps.index(row.step), text, ha="center", va="center", color=ink)
    entries, q = [], frame["q"].iloc[0]
    for multiple, dashes, note in ((2, "-", " (tuned SGD)"), (8, "--", "")):
        for row in frame[np.isclose(frame["step"] / frame["batch"], multiple * q, atol=0)].itertuples():
            x, y = batches.index(row.batch), steps.index(row.step)
            corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) * 0.46 + (x, y)
            axes.plot(*corners.T, dashes, color="white" if row.left > 0.6 * row.runs else style.ink(), linewidth=1)
        entries.append(style.line_key(f"step/batch = {multiple}q{note}", linestyle=dashes, linewidth=1))
    if (frame["reached"] < frame["runs"]).any():
        entries.append(style.line_key("† some runs did not reach ε", linestyle="none"))
    axes.set_xticks(range(len(batches)), [f"{batch:g}" for batch in batches])
    axes.set_yticks(range(len(steps)), [f"1/{1 / step:.0f}" for step in steps])
    heading = f"evidence on one instance only: gated, q = 1/{1 / q:.0f}, {frame['runs'].iloc[0]} seeds a cell"
    axes.set(xlabel="batch size b", ylabel="step size (chain units)", title=heading)
    figure.colorbar(image, ax=axes, label="runs that left the sublevel set (%)")
    figure.legend(handles=entries, loc="outside lower center", ncols=3, fontsize=9)
    return figure
