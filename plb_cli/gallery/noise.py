"""What noise does to SGD: the crossover between the two slopes, and leaving the sublevel set."""

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withTickedStroke
from scipy.stats import chi2

from plb_cli import theory
from plb_cli.analysis.plots import layout, style
from plb_cli.store.schema import Row

ERRORS = {"gaussian": "Gaussian errors", "heavy_tailed": "heavy-tailed errors", "rare_kicks": "rare large errors"}


def crossover_plot(frame: pd.DataFrame, title: str) -> Figure:
    """Calls, and the slope between neighbouring ε, for each σ in a results table of one α."""
    figure, (calls_axes, slope_axes) = layout.panels(2, title, height=3.9)
    alpha = frame["alpha"].iloc[0]
    entries = []
    style.log_axes(calls_axes, list(frame["eps"]), [*frame["oracle_calls"], *frame["lower_bound"]])
    for index, (sigma2, runs) in enumerate(frame.groupby("sigma2")):
        points = runs.groupby("eps")["oracle_calls"].agg(["mean", "min", "max"])
        eps = points.index.to_numpy(float)
        mean = points["mean"].to_numpy(float)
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
    """How often runs left the sublevel set: on the proved schedule, and at a constant step and batch."""
    figure, (proved, constant) = layout.panels(2, title, size=(10.5, 4.9))
    on_schedule = frame["errors"].notna()
    entries = _exits_under_bound(proved, frame[on_schedule]) + _exits_on_grid(constant, frame[~on_schedule])
    layout.key(figure, [proved, constant], entries)
    return figure


def _exits_under_bound(axes: Axes, frame: pd.DataFrame) -> list[Artist]:
    """From the columns errors, eps, bound, runs and left. Where no run left, the mark stands at half a run."""
    runs = frame["runs"].iloc[0]
    style.log_axes(axes, list(frame["eps"]), [0.5 / runs, 1], headroom=0.01)
    bound = frame.groupby("eps")["bound"].first()
    axes.plot(bound.index, bound, color=style.ink(), linewidth=1)
    axes.fill_between(bound.index, bound, axes.get_ylim()[1], facecolor=style.shade(), linewidth=0)
    entries: list[Artist] = [style.forbidden_key("ruled out: above ε/(2Δ)")]
    for index, (errors, rows) in enumerate(frame.groupby("errors", sort=False)):
        look: Row = {"color": style.SERIES_COLOURS[index], "marker": style.MARKERS[index]}
        seen = rows[rows["left"] > 0]
        unseen = rows[rows["left"] == 0]
        low = chi2.ppf(0.025, 2 * seen["left"]) / 2
        high = chi2.ppf(0.975, 2 * seen["left"] + 2) / 2
        style.mean_and_range(axes, seen["eps"], seen["left"] / runs, low / runs, high / runs, elinewidth=1, **look)
        axes.plot(
            unseen["eps"],
            0.5 / unseen["runs"],
            "v",
            color=look["color"],
            markerfacecolor="none",
            markersize=9 - 3 * index,
        )
        entries.append(style.line_key(ERRORS[errors], **look))
    axes.set(xlabel="target ε", ylabel="chance of leaving, with 95% interval")
    axes.set_title(f"proved schedule on Example A.1, {runs:,.0f} runs a point")
    return [*entries, style.line_key("no run left", marker="v", markerfacecolor="none", linestyle="none")]


def _exits_on_grid(axes: Axes, frame: pd.DataFrame) -> list[Artist]:
    """From the columns step, batch, q, runs, left and reached."""
    steps = sorted(set(frame["step"]))
    batches = sorted(set(frame["batch"]))
    share = frame.assign(share=100 * frame["left"] / frame["runs"]).pivot(index="step", columns="batch", values="share")
    image = axes.imshow(share, origin="lower", cmap="Oranges", vmin=0, vmax=100, aspect="auto")
    for row in frame.itertuples():
        text = f"{share.loc[row.step, row.batch]:.0f}" + ("†" if row.reached < row.runs else "")
        ink = "white" if row.left > 0.6 * row.runs else style.ink()
        axes.text(batches.index(row.batch), steps.index(row.step), text, ha="center", va="center", color=ink)
    entries: list[Artist] = []
    q = frame["q"].iloc[0]
    for multiple, dashes, note in ((2, "-", " (tuned SGD)"), (8, "--", "")):
        for row in frame[np.isclose(frame["step"] / frame["batch"], multiple * q, atol=0)].itertuples():
            x = batches.index(row.batch)
            y = steps.index(row.step)
            corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]) * 0.46 + (x, y)
            axes.plot(*corners.T, dashes, color="white" if row.left > 0.6 * row.runs else style.ink(), linewidth=1)
        entries.append(style.line_key(f"step/batch = {multiple}q{note}", linestyle=dashes, linewidth=1))
    if (frame["reached"] < frame["runs"]).any():
        entries.append(style.line_key("† some runs did not reach ε", linestyle="none"))
    axes.set_xticks(range(len(batches)), [f"{batch:g}" for batch in batches])
    axes.set_yticks(range(len(steps)), [f"1/{1 / step:.0f}" for step in steps])
    heading = f"stochastic chain, q = 1/{1 / q:.0f}, {frame['runs'].iloc[0]:.0f} seeds a cell"
    axes.set(xlabel="constant batch size b", ylabel="step size (chain units)", title=heading)
    axes.figure.colorbar(image, ax=axes, label="runs that left (%)")
    return entries
