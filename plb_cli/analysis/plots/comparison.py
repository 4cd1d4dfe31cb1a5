"""The figure of `compare`: mean error against calls, and final error against the step."""

import math
from collections.abc import Sequence
from statistics import fmean

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plb_cli.analysis.plots import convergence, layout, style
from plb_cli.analysis.plots.convergence import Panel
from plb_cli.analysis.plots.layout import PlotOptions
from plb_cli.analysis.plots.looks import Series, nth_series
from plb_cli.analysis.traces import traces
from plb_cli.analysis.verdicts import Result
from plb_cli.store import schema
from plb_cli.store.schema import Row

DIVERGED: Row = style.CENSORED | {"markersize": 4, "markeredgewidth": 1}

PAGE_WIDE = (6.75, 2.9)
"""In inches."""

SHOWN_ABOVE = 30
"""The second panel ends at this multiple of the worst tuned error, so that the good steps can be told apart."""


def comparison_plot(frame: pd.DataFrame, results: Sequence[Result], options: PlotOptions) -> Figure:
    """From the traces of the reported runs. The panels stand side by side unless the figure is taller than wide."""
    width, height = options.size or PAGE_WIDE
    figure = style.Picture(figsize=(width, height), layout="constrained")
    along_calls, along_steps = figure.subplots(*((2, 1) if height > width else (1, 2)))
    if options.title:
        figure.suptitle(options.title)
    found, looks = traces(frame)[0], [nth_series(index, each.name) for index, each in enumerate(results)]
    runs = [[trace for trace in found if _is_run_of(trace.end, result)] for result in results]
    panel = Panel(found[0].settings, [(run, look) for own, look in zip(runs, looks, strict=True) for run in own])

    convergence.set_scales(along_calls, [panel], headroom=0.05)
    keys = convergence.bounds(along_calls, panel, brief=True, with_ceiling=False)
    for own, series in zip(runs, looks, strict=True):
        convergence.draw_series(along_calls, own, {"color": series.colour, "linestyle": series.dashes})
    along_calls.set_title("Tuned: mean and 95% band" if width > 4.5 or height > width else "Tuned")
    if _steps(along_steps, results, looks, panel):
        keys.append(style.line_key("diverged", **DIVERGED))
    along_steps.set(
        xlabel="step",
        ylabel=f"final {along_calls.get_ylabel()}",
        title="Tuning: each step, on other seeds" if width > 4.5 else "Tuning",
    )

    entries = []
    for result, series in zip(results, looks, strict=True):
        is_uncovered = panel.bound and any(row["lower_bound"] is None for row in result.rows)
        entries.append(style.line_key(series.name + f", {style.UNCOVERED}" * bool(is_uncovered), **_look(series)))
    layout.key(figure, [along_calls, along_steps], [*entries, *keys])
    return figure


def _is_run_of(end: Row, result: Result) -> bool:
    row = schema.filled(result.rows[0])
    return (end["method"], end["params"]) == (row["method"], row["params"])


def _look(series: Series) -> Row:
    return {"color": series.colour, "linestyle": series.dashes, "marker": series.marker, "markersize": 2.6}


def _steps(axes: Axes, results: Sequence[Result], looks: Sequence[Series], panel: Panel) -> bool:
    """Draw the tuning runs, and a level line for a method that had none. Returns whether any diverged."""
    floor = panel.problem.eps if panel.bound else math.nan
    levels = [math.inf if each.has_diverged else fmean(row["final_error"] for row in each.rows) for each in results]
    errors = [error for each in results for error in each.by_step.values()]
    top = SHOWN_ABOVE * max((level for level in levels if level < math.inf), default=panel.runs[0][0].errors[0])
    heights = [min(height, top) for height in (*errors, *levels, floor) if 0 < height < math.inf]
    style.log_axes(axes, [step for each in results for step in each.by_step] or [1.0], heights or [top], headroom=0.08)
    bottom, top = axes.get_ylim()
    if floor > 0:
        axes.axhline(floor, color=style.ink(), linewidth=0.8)  # not shaded: a mean of three seeds may well lie below
    for result, series, level in zip(results, looks, levels, strict=True):
        steps, own = np.array(list(result.by_step.items())).reshape(-1, 2).T
        if not len(steps) and level <= top:
            axes.axhline(level, color=series.colour, linestyle=series.dashes)
        axes.plot(steps, np.where(own < math.inf, own, math.nan), **_look(series))
        diverged = steps[own == math.inf]
        axes.plot(diverged, np.full(len(diverged), top * (bottom / top) ** 0.03), color=series.colour, **DIVERGED)
    return math.inf in errors
