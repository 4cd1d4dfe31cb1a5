"""Error against oracle calls, with the barrier and GD's upper bound."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plb_cli import theory
from plb_cli.errors import InputError
from plb_cli.plots import style
from plb_cli.plots.rates import CENSORED, PANEL_SETTINGS
from plb_cli.rates import distinctions, on_log_axis, records, rounded, run_identity
from plb_cli.results.schema import Row

Trace = list[Row]
SERIES_SETTINGS = ("method", "tuning", "step", "batch")

CEILING = 100
"""The error axis ends at this multiple of the initial error at most, so a diverged run cannot flatten the others."""


def convergence_plot(frame: pd.DataFrame, title: str = "Error against oracle calls") -> tuple[Figure, list[str]]:
    """One panel for each instance, and in it one line for each run."""
    if not {"eps", "calls", "error"} <= set(frame):
        raise InputError("a plot needs the columns eps and oracle_calls, or eps, calls and error")
    traces, notes = _traces(records(frame))
    columns = (*PANEL_SETTINGS, "eps")
    groups = defaultdict(list)
    for trace in traces:
        groups[tuple(rounded(trace[0].get(column)) for column in columns)].append(trace)
    instances = [dict(zip(columns, key, strict=True)) for key in groups]
    figure, panels = style.panels(len(groups), title, height=3.6)
    labels = distinctions(instances, ("instance", "alpha"))
    for axes, group, settings, label in zip(panels, groups.values(), instances, labels, strict=True):
        _panel(axes, group)
        axes.set_title(style.panel_title(settings, label))
        axes.set(xlabel="oracle calls", ylabel=style.error_name(settings["instance"]))
    ends = [trace[-1] for trace in traces]
    entries: list[Artist] = [style.line_key("target ε", color=style.GUIDE, linestyle="--", linewidth=1)]
    if any(end.get("lower_bound") for end in ends):
        entries.append(style.forbidden_key("ruled out (for the mean, with noise)"))
    if any(end.get("upper_bound") for end in ends):
        entries.append(style.line_key("proved upper bound for GD", linestyle=":"))
    if any(end["status"] != "reached" for end in ends):
        entries.append(style.line_key("unfinished run", **CENSORED))
    style.key(figure, panels, entries)
    return figure, notes


def _traces(rows: list[Row]) -> tuple[list[Trace], list[str]]:
    """Split rows into runs. A trace starts at 0 calls, and only a whole one has a status in its last row."""
    blocks: defaultdict[object, list[Trace]] = defaultdict(list)
    for row in rows:
        runs = blocks[run_identity(row)]
        if not runs or row["calls"] == 0:
            runs.append([])
        runs[-1].append(row)
    whole = [[trace for trace in runs if trace[-1].get("status")] for runs in blocks.values()]
    traces = [runs[-1] for runs in whole if runs]
    points = [row for trace in traces for row in trace if row["calls"] != 0]
    counts = {
        "trace(s) stand again further on; the later one is used.": sum(map(len, whole)) - len(traces),
        "trace(s) were not written to the end and are left out.": sum(map(len, blocks.values())) - sum(map(len, whole)),
        "point(s) left out, as a log axis needs positive numbers.": sum(not _drawable(row) for row in points),
    }
    notes = [f"{count} {text}" for text, count in counts.items() if count]
    if not any(_drawable(row) for row in points):
        raise InputError(" ".join(["no usable row: no trace has a positive error after one call or more.", *notes]))
    return [trace for trace in traces if any(on_log_axis(row["error"]) for row in trace)], notes


def _drawable(row: Row) -> bool:
    return on_log_axis(row["calls"]) and on_log_axis(row["error"])


def _panel(axes: Axes, group: list[Trace]) -> None:
    rows = [row for trace in group for row in trace]
    eps = group[0][0]["eps"] if on_log_axis(group[0][0]["eps"]) else math.nan
    errors = [row["error"] for row in rows if on_log_axis(row["error"])]
    barrier = max(trace[-1].get("lower_bound") or 0 for trace in group)
    upper = next((trace[-1] for trace in group if trace[-1].get("upper_bound")), None)
    calls = [value for value in (*(row["calls"] for row in rows), barrier) if on_log_axis(value)] or [1]
    top, bottom = min(max(errors), CEILING * errors[0]), max(min(errors), np.fmin(eps, errors[0]) / CEILING)
    if upper and all(on_log_axis(upper.get(name)) for name in ("alpha", "eps", "L", "tau", "delta0")):
        # Proposition C.1 holds with the instance's own initial gap in place of Δ₀, and is sharper so.
        problem = theory.Problem(upper["alpha"], eps, upper["L"], upper["tau"], errors[0])
        calls.append(max(1, theory.gd_calls_bound(problem)))
        grid = np.geomspace(float(min(calls)), float(max(calls)), 200)
        axes.plot(grid, [theory.gd_gap_bound(problem, k) for k in grid], ":", color=style.INK)
    style.log_axes(axes, calls, [top, float(np.fmin(bottom, eps / 1.5))], headroom=0.1)
    axes.axhline(eps, color=style.GUIDE, linestyle="--", linewidth=1)
    if barrier:
        corner = [axes.get_xlim()[0], barrier]
        axes.fill_between(corner, axes.get_ylim()[0], eps, facecolor=style.SHADE, edgecolor=style.INK, linewidth=0.8)

    series = defaultdict(list)
    for trace in group:
        series[tuple(rounded(trace[0].get(column)) for column in SERIES_SETTINGS)].append(trace)
    entries = []
    for index, ((method, tuning, step, batch), traces) in enumerate(series.items()):
        look = {"color": style.series_colour(index, 1 if len(series) == 1 else 3, group[0][0].get("alpha"))}
        for trace in traces:
            _line(axes, trace, look["color"], 1.5 if len(traces) == 1 else 0.8)
        settings = [f"{name} {value:.6g}" for name, value in (("step", step), ("batch", batch)) if value]
        free = "bound does not apply" if barrier and not all(trace[-1].get("lower_bound") for trace in traces) else ""
        seeds = f"{len(traces)} seeds" if len(traces) > 1 else ""
        words = [method, *(settings if tuning == "custom" else [tuning]), seeds, free]
        entries.append(style.line_key(style.literal(", ".join(str(w) for w in words if w)) or "measured", **look))
    style.legend(axes, entries, loc="center left")


def _line(axes: Axes, trace: Trace, colour: str, width: float) -> None:
    points = np.array([(row["calls"], row["error"]) for row in trace if _drawable(row)], float).reshape(-1, 2)
    axes.plot(*points.T, color=colour, linewidth=width)
    if trace[-1]["status"] != "reached":
        end = trace[-1]["calls"] or 0, math.inf if trace[-1]["error"] is None else trace[-1]["error"]
        x, y = np.clip(end[0], *axes.get_xlim()), np.clip(end[1], *axes.get_ylim())
        axes.plot(x, y, color=colour, clip_on=False, **CENSORED)
