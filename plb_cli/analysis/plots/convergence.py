"""Error against oracle calls, between the proved lower bound and GD's upper bound."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from plb_cli import families, methods, theory
from plb_cli.analysis import predictions, trace_fit
from plb_cli.analysis.curves import NO_POWER_LAW
from plb_cli.analysis.legend import PANEL_SETTINGS
from plb_cli.analysis.line import half_width, positive_low
from plb_cli.analysis.plots import layout, style
from plb_cli.analysis.plots.layout import PlotOptions, Sheet
from plb_cli.analysis.plots.looks import Series, class_colours, series_of
from plb_cli.analysis.tables import joined
from plb_cli.analysis.trace_fit import by_series
from plb_cli.analysis.traces import Trace, traces
from plb_cli.core import Goal, Vector
from plb_cli.errors import InputError
from plb_cli.store.schema import Row

CEILING = 100
"""The error axis ends at this multiple of the initial error at most, so a diverged run cannot flatten the others."""

BAND_OPACITY = 0.2
RULED_OUT = "ruled out"
FOR_THE_MEAN = "ruled out for the mean"
AT_ZERO: Row = {"marker": "v", "markersize": 6, "linestyle": "none"}


@dataclass
class Panel:
    """The runs on one instance."""

    settings: Row
    runs: list[tuple[Trace, Series]]
    ratio: bool = False
    """Whether their errors have been divided by the floor."""

    @property
    def problem(self) -> theory.Problem:
        """The class as the rows give it."""
        problem = theory.Problem.of_row(self.runs[0][0].end)
        return replace(problem, eps=1.0) if self.ratio else problem

    @property
    def has_target(self) -> bool:
        """Whether a target ε is to be drawn."""
        return Goal(self.settings["goal"]) is Goal.TARGET and self.problem.has_eps and not self.ratio

    @property
    def bound(self) -> float:
        """The lower bound on calls, or 0."""
        return float(np.nan_to_num([trace.end["lower_bound"] for trace, _ in self.runs]).max())


def convergence_plot(frame: pd.DataFrame, options: PlotOptions) -> tuple[Figure, list[str]]:
    """One panel for each instance, and in it the mean over the seeds of each series, with its 95% band."""
    found, notes = traces(frame)
    if options.ratio:
        found, notes = _over_floor(found, notes)
    panels = _panels(found, options)
    title = "How far above the proved floor" if options.ratio else "Error against oracle calls"
    sheet = Sheet(len(panels), title, options, height=3.6)
    classes = [panel.settings for panel in panels]
    apart = sheet.class_labels(classes)
    colours = class_colours([each["alpha"] for each in classes])

    for axes in dict.fromkeys(sheet.panels):
        own_panels = [panel for panel, home in zip(panels, sheet.panels, strict=True) if home is axes]
        room_for_legend = 0.08 + 0.1 * len({series for _, series in own_panels[0].runs})
        set_scales(axes, own_panels, 0.1 if sheet.shares_legend else room_for_legend)

    entries: list[Artist] = []
    keys: dict[str, Artist] = {}
    for axes, panel, label, colour in zip(sheet.panels, panels, apart, colours, strict=True):
        if sheet.overlaid:  # bounds and targets differ between the instances, so only the runs are drawn
            panel.runs = [(trace, _of_a_class(series, label, colour)) for trace, series in panel.runs]
        else:
            sheet.name_panel(axes, layout.class_name(panel.settings, label))
            keys |= {str(entry.get_label()): entry for entry in bounds(axes, panel, options.is_compact)}
        own = _runs(axes, panel, sheet)
        if sheet.shares_legend:
            entries += own
        else:  # a slope belongs to its panel
            layout.legend(axes, own, loc="upper right")
    if RULED_OUT in keys and FOR_THE_MEAN in keys:  # one shade has one entry
        del keys[FOR_THE_MEAN]
        keys[RULED_OUT] = style.forbidden_key("ruled out (with noise, for the mean)")
    sheet.explain([*entries, *keys.values(), *_keys_of_runs(found, panels, options)])
    return sheet.figure, notes


def _panels(found: list[Trace], options: PlotOptions) -> list[Panel]:
    all_series = series_of([trace.settings for trace in found], options.labels)
    groups = defaultdict(list)
    for trace, series in zip(found, all_series, strict=True):
        settings = [trace.settings[column] for column in PANEL_SETTINGS]
        groups[(*settings, _eps_of_its_panel(trace))].append((trace, series))
    names = (*PANEL_SETTINGS, "eps")
    return [Panel(dict(zip(names, key, strict=True)), runs, options.ratio) for key, runs in groups.items()]


def _eps_of_its_panel(trace: Trace) -> float | None:
    """All budgets on a fixed family meet one function, and so share a panel."""
    family = families.of_rows(trace.settings["instance"])
    if trace.settings["goal"] == "budget" and family and family.is_fixed:
        return None
    if math.isnan(trace.end["eps"]):
        return None
    return float(f"{trace.end['eps']:.6g}")


def _of_a_class(series: Series, label: str, colour: str) -> Series:
    """A series in a panel that several classes share."""
    return replace(series, name=joined(series.name, label), colour=colour)


def _keys_of_runs(found: list[Trace], panels: list[Panel], options: PlotOptions) -> list[Artist]:
    """The legend's entries for the band, and for the marks at the ends of runs."""
    keys: list[Artist] = []
    banded = list(filter(_has_mean, by_series(found)))
    if banded and not options.each_seed:
        colours = {trace: series.colour for panel in panels for trace, series in panel.runs}
        colour = colours[banded[0][0]]
        keys.append(Patch(label="95% band of the mean", facecolor=colour, alpha=BAND_OPACITY, linewidth=0))
    if any(map(_fell_short, found)):
        keys.append(style.line_key("unfinished run", **style.CENSORED))
    if any(trace.errors[-1] <= 0 for trace in found):
        keys.append(style.line_key("ends at error 0", **AT_ZERO))
    return keys


def _over_floor(found: list[Trace], notes: list[str]) -> tuple[list[Trace], list[str]]:
    """Each trace in units of the floor, as far as that reaches."""
    scaled = []
    for trace in found:
        floor = predictions.floor(trace.end, trace.calls) if trace.end["lower_bound"] > 0 else None
        if floor is not None:
            kept = floor > 0
            scaled.append(replace(trace, calls=trace.calls[kept], errors=trace.errors[kept] / floor[kept]))
    if not scaled:
        raise InputError("ratio divides by a floor at every count, as on tapered, and none of these traces has one")
    if left_out := len(found) - len(scaled):
        notes.append(f"{left_out} trace(s) have no floor and are left out.")
    return scaled, notes


def _fell_short(trace: Trace) -> bool:
    """Unlike a fit, a trace can show a run that ended early at the minimum, or whose file gives no status."""
    return not (trace.end["status"] in ("reached", "") or Goal(trace.end["goal"]).is_finished(trace.end))


def _floor(panel: Panel, calls: Vector) -> Vector | None:
    if panel.ratio:
        return np.ones(len(calls))
    if panel.bound:
        return predictions.floor(panel.runs[0][0].end, calls)
    return None


def _has_one_step(trace: Trace) -> bool:
    return trace.end["given"].get("schedule", "constant") == "constant"


def _ceiling(panel: Panel, calls: Vector) -> Vector | None:
    """GD's proved bound, where GD ran or a whole floor is drawn. It holds with the run's own initial gap as Δ₀."""
    problem = replace(panel.problem, delta0=panel.runs[0][0].errors[0])
    steps = [(trace.end["method"], trace.end["step"]) for trace, _ in panel.runs if _has_one_step(trace)]
    if _floor(panel, calls[:1]) is not None:
        steps.append(("gd", 1 / problem.L))
    is_gap = not panel.ratio and panel.settings["minimum"] != "unknown" and not panel.settings["error_kind"]
    for name, step in steps:
        if name in methods.METHODS and problem.delta0 > 0 and is_gap:
            bound = np.array([methods.METHODS[name].error_bound(problem, step, count) for count in calls])
            if not np.isnan(bound).any():
                return bound
    return None


def set_scales(axes: Axes, panels: list[Panel], headroom: float) -> None:
    """Log axes that hold the runs and their bounds, with `headroom` (a share of the height) above them."""
    calls = []
    errors = []
    for panel in panels:
        counts = np.concatenate([[panel.bound], *(trace.calls for trace, _ in panel.runs)])
        seen = np.concatenate([trace.errors for trace, _ in panel.runs])
        seen = seen[(seen > 0) & (seen < math.inf)]
        eps = panel.problem.eps
        calls += [*counts[counts > 0]]
        aimed = panel.has_target
        top = min(seen.max(), CEILING * seen[0])
        bottom = seen.min()
        if aimed:
            bottom = max(bottom, min(eps, seen[0]) / CEILING)
        errors += [top, bottom]
        if eps > 0:
            room_below = 1.1 if panel.ratio else 1.5
            errors.append(eps / room_below)
        if aimed and len(panels) == 1 and _ceiling(panel, np.ones(1)) is not None:
            calls.append(max(1, theory.gd_calls_bound(replace(panel.problem, delta0=seen[0]))))
    style.log_axes(axes, [min(calls, default=1), max(calls, default=1)], errors, headroom)
    if all(predictions.predict(panel.runs[0][0].end).is_geometric for panel in panels):
        last_calls = [trace.calls[-1] for panel in panels for trace, _ in panel.runs]
        style.linear_calls(axes, "x", max(last_calls))
    error = predictions.error_label([panel.settings for panel in panels])
    axes.set(xlabel="oracle calls", ylabel="error / floor" if panels[0].ratio else error)


def bounds(axes: Axes, panel: Panel, brief: bool, with_ceiling: bool = True) -> list[Artist]:
    """Draw the target and the proved bounds, and return their entries for the legend."""
    left, right = axes.get_xlim()
    bottom = axes.get_ylim()[0]
    eps = panel.problem.eps
    grid = np.geomspace(max(left, 1), right, 400)
    outline: Row = {"facecolor": style.shade(), "edgecolor": style.ink(), "linewidth": 0.8}
    entries: list[Artist] = []
    if panel.has_target:
        axes.axhline(eps, color=style.GUIDE, linestyle="--", linewidth=0.9)
        entries.append(style.guide_key("target ε"))
    floor = _floor(panel, grid)
    if floor is not None:
        axes.fill_between([left, *grid], bottom, np.maximum([floor[0], *floor], bottom), **outline)
    elif panel.bound and eps > 0:
        axes.fill_between([left, panel.bound], bottom, eps, **outline)
    if panel.bound:
        entries.append(style.forbidden_key(FOR_THE_MEAN if panel.problem.sigma2 > 0 else RULED_OUT))
    ceiling = _ceiling(panel, grid) if with_ceiling else None
    if ceiling is not None:
        axes.plot(grid, ceiling, ":", color=style.ink())
        entries.append(style.upper_bound_key({"gd"}, brief))
    return entries


def _runs(axes: Axes, panel: Panel, sheet: Sheet) -> list[Artist]:
    """Draw each run, and return the series' entries for the legend."""
    series_of_run = dict(panel.runs)
    entries: list[Artist] = []
    for runs in by_series([trace for trace, _ in panel.runs]):
        series = series_of_run[runs[0]]
        look: Row = {"color": series.colour, "linestyle": series.dashes}
        draw_series(axes, runs, look, sheet.options.each_seed)
        words = [series.name]
        seeds = {trace.end["seed"] for trace in runs if trace.end["seed"] >= 0}
        if len(seeds) > 1 and not sheet.options.is_compact:
            words.append(f"{len(seeds)} seeds")
        is_covered = all(trace.end["lower_bound"] > 0 for trace in runs)
        if panel.bound and not is_covered:
            words.append(style.UNCOVERED)
        entries.append(style.line_key(joined(*words) + _slope(runs, sheet.options), **look))
    return entries


def _slope(runs: list[Trace], options: PlotOptions) -> str:
    """As `fit-rate` gives it. On a chain that is hard at one ε only, it would say nothing of a rate."""
    family = families.of_rows(runs[0].settings["instance"])
    fit, _ = trace_fit.fit_traces(runs, options.start)
    if options.ratio or (family and not family.is_fixed) or math.isnan(fit.line.slope):
        return ""
    slope = style.number(fit.line.slope, 2)
    text = f": {slope}" if options.is_compact else f": slope {slope}"
    if fit.is_bent:
        return f"{text}, {NO_POWER_LAW}"
    if options.is_compact or math.isnan(fit.ratio):
        return text
    return f"{text} (floor {style.number(fit.predicted, 2)})"


def _has_mean(runs: list[Trace]) -> bool:
    """A run that diverged, or that has no place on log axes, is shown as it is."""
    if any(run.end["status"] == "diverged" for run in runs):
        return False
    return len(runs) > 1 and all(run.drawable.any() and run.drawable[-1] for run in runs)


def draw_series(axes: Axes, runs: list[Trace], look: Row, each_seed: bool = False) -> None:
    """The mean of runs that differ only in their seed. One that has reached its target keeps its last error."""
    if each_seed or not _has_mean(runs):
        for run in runs:
            _single_run(axes, run, look | ({"linewidth": 0.8} if len(runs) > 1 else {}))
        return
    cut_off = [run.calls[-1] for run in runs if _fell_short(run)]
    first = max(run.calls[run.drawable][0] for run in runs)
    last = max(run.calls[-1] for run in runs)
    grid = np.geomspace(first, max(first, min(cut_off, default=last)), 400)
    errors = np.array([run.at(grid) for run in runs])
    mean = errors.mean(axis=0)
    margin = half_width(1, len(runs) - 1) * errors.std(axis=0, ddof=1) / math.sqrt(len(runs))
    low = positive_low(mean, margin)
    axes.fill_between(grid, low, mean + margin, facecolor=look["color"], alpha=BAND_OPACITY, linewidth=0)
    axes.plot(grid, mean, **look)
    if cut_off:
        axes.plot(grid[-1], mean[-1], color=look["color"], zorder=5, **style.CENSORED)


def _single_run(axes: Axes, trace: Trace, look: Row) -> None:
    calls = trace.calls[trace.drawable]
    errors = trace.errors[trace.drawable]
    x = np.clip(np.nan_to_num(trace.calls[-1]), *axes.get_xlim())
    y = np.clip(np.nan_to_num(trace.errors[-1], nan=math.inf), *axes.get_ylim())
    if at_zero := trace.errors[-1] <= 0:
        calls = np.append(calls, x)
        errors = np.append(errors, y)
    axes.plot(calls, errors, **look)
    if at_zero or _fell_short(trace):
        mark = AT_ZERO if at_zero else style.CENSORED
        axes.plot(x, y, color=look["color"], clip_on=False, zorder=5, **mark)
