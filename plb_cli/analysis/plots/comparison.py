"""The figure of `compare`.

One problem and one budget get two panels: mean error against calls, and final error against the step. Otherwise each
problem has a panel, with the tuned error against the budget or, for one budget, the mean error against calls.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from plb_cli.analysis import comparison_table, predictions
from plb_cli.analysis.plots import convergence, layout, style
from plb_cli.analysis.plots.convergence import Panel
from plb_cli.analysis.plots.layout import PlotOptions
from plb_cli.analysis.plots.looks import Series, marker_look, nth_series
from plb_cli.analysis.rates import Rate
from plb_cli.analysis.results import Comparison, Contest, Result
from plb_cli.analysis.traces import traces
from plb_cli.store import schema
from plb_cli.store.schema import Row

DIVERGED: Row = style.CENSORED | {"markersize": 4, "markeredgewidth": 1}

PAGE_WIDE = (6.75, 2.9)
"""In inches."""

ROW_HEIGHT = 2.45
"""That of each further row of panels."""

SHOWN_ABOVE = 30
"""The tuning panel ends at this multiple of the worst tuned error, so that the good steps can be told apart."""


def comparison_plot(comparison: Comparison, rates: Sequence[Rate], options: PlotOptions) -> Figure:
    """`rates` has one for each problem and method, if there are several budgets."""
    methods = comparison[0][0].results
    looks = [nth_series(index, result.name) for index, result in enumerate(methods)]
    is_single = len(comparison) == 1 and len(comparison[0]) == 1
    figure, panels = _panels(2 if is_single else len(comparison), options)
    if is_single:
        keys = _tuned_and_tuning(panels, comparison[0][0], looks)
    else:
        keys = []
        for index, (axes, name) in enumerate(zip(panels, comparison_table.problem_names(comparison), strict=True)):
            own_rates = rates[index * len(methods) : (index + 1) * len(methods)]
            keys += _problem(axes, comparison[index], own_rates, looks)
            width = 0.8 * figure.get_figwidth() / _grid(len(panels), options)[1]
            axes.set_title(layout.wrapped(style.literal(layout.symbols(name)), width, axes.title.get_fontsize()))

    entries: list[Artist] = []
    for index, series in enumerate(looks):
        is_uncovered = any(_is_uncovered(contests[-1], contests[-1].results[index]) for contests in comparison)
        name = f"{series.name}, {style.UNCOVERED}" if is_uncovered else series.name
        markers = marker_look(index, len(looks)) if rates else {}
        entries.append(style.line_key(name, **_look(series) | markers))
    distinct_keys = {key.get_label(): key for key in keys}
    layout.key(figure, panels, [*entries, *distinct_keys.values()], may_use_a_cell=False)
    return figure


def _grid(count: int, options: PlotOptions) -> tuple[int, int]:
    """Two panels stand side by side, unless the figure is taller than wide."""
    if count == 2 and options.size and options.size[1] > options.size[0]:
        return 2, 1
    return layout.grid(count)


def _panels(count: int, options: PlotOptions) -> tuple[Figure, list[Axes]]:
    rows, columns = _grid(count, options)
    width = PAGE_WIDE[0] if columns > 1 else 4.5
    figure = style.Picture(
        figsize=options.size or (width, PAGE_WIDE[1] + (rows - 1) * ROW_HEIGHT), layout="constrained"
    )
    if options.title:
        figure.suptitle(options.title)
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def _look(series: Series) -> Row:
    return {"color": series.colour, "linestyle": series.dashes, "marker": series.marker, "markersize": 2.6}


def _is_uncovered(contest: Contest, result: Result) -> bool:
    has_bound = contest.instance.lower_bound is not None
    return has_bound and not result.has_diverged and any(row["lower_bound"] is None for row in result.rows)


def _error_label(contest: Contest) -> str:
    return predictions.error_label([schema.filled(contest.results[0].rows[0])])


def _say(axes: Axes, text: str) -> None:
    """Fill a panel that has nothing to show."""
    axes.set(xticks=[], yticks=[])
    axes.text(0.5, 0.5, text, transform=axes.transAxes, ha="center", va="center")


def _problem(axes: Axes, contests: Sequence[Contest], rates: Sequence[Rate], looks: Sequence[Series]) -> list[Artist]:
    if len(contests) == 1:
        return _along_calls(axes, contests[0], looks)
    return _along_budgets(axes, contests, rates, looks)


def _tuned_and_tuning(panels: Sequence[Axes], contest: Contest, looks: Sequence[Series]) -> list[Artist]:
    along_calls, along_steps = panels
    keys = _along_calls(along_calls, contest, looks) + _along_steps(along_steps, contest, looks)
    has_band = any(len(set(result.errors)) > 1 for result in contest.results)
    is_narrow = along_calls.figure.get_figwidth() * along_calls.get_position().width < 1.7  # type: ignore[union-attr]
    what = "Tuned" if all(result.trials > 1 for result in contest.results) else "Reported runs"
    along_calls.set_title(f"{what}: mean and 95% band" if has_band and not is_narrow else what)
    along_steps.set_title("Tuning: each step, on other seeds" if contest.is_random and not is_narrow else "Tuning")
    return keys


def _along_calls(axes: Axes, contest: Contest, looks: Sequence[Series]) -> list[Artist]:
    """The mean error against calls. Returns the legend's entries for the bounds."""
    axes.set(xlabel="oracle calls", ylabel=_error_label(contest))
    if all(result.has_diverged for result in contest.results):
        _say(axes, "every method diverged")
        return []
    drawn = []
    for result, series in zip(contest.results, looks, strict=True):
        if any(row["calls"] and 0 < (row["error"] or 0) < math.inf for row in result.traces):
            drawn.append((traces(pd.DataFrame(result.traces))[0], series))
    if not drawn:
        _say(axes, "no run has a positive error after a call")
        return []
    panel = Panel(drawn[0][0][0].settings, [(run, series) for runs, series in drawn for run in runs])
    convergence.set_scales(axes, [panel], headroom=0.05)
    keys = convergence.bounds(axes, panel, brief=True, with_ceiling=False)
    for runs, series in drawn:
        convergence.draw_series(axes, runs, {"color": series.colour, "linestyle": series.dashes})
    return keys


def _along_steps(axes: Axes, contest: Contest, looks: Sequence[Series]) -> list[Artist]:
    """The tuning runs, and a level line for a method that had none."""
    results = contest.results
    floor = contest.instance.floor
    levels = [float(result.errors.mean()) for result in results]
    errors = [error for result in results for error in result.by_step.values()]
    finite_levels = [level for level in levels if 0 < level < math.inf]
    top = SHOWN_ABOVE * max(finite_levels, default=max(contest.starts.errors))
    heights = [min(height, top) for height in (*errors, *levels, floor) if 0 < height < math.inf]
    all_steps = [step for result in results for step in result.by_step]
    style.log_axes(axes, all_steps or [1.0], heights or [top], headroom=0.08)
    label = _error_label(contest)
    axes.set(xlabel="step", ylabel=f"final {label}" if contest.instance.error_kind.over == "last" else label)
    if not all_steps:
        axes.set(xticks=[], xlabel="no step was tuned")
        axes.set_xticks([], minor=True)
    if floor > 0:
        axes.axhline(floor, color=style.ink(), linewidth=0.8)  # not shaded: a mean of three seeds may well lie below

    for result, series, level in zip(results, looks, levels, strict=True):
        steps = np.array(list(result.by_step))
        own = np.array(list(result.by_step.values()))
        if not len(steps) and 0 < level < math.inf:
            axes.axhline(level, color=series.colour, linestyle=series.dashes)
        axes.plot(steps, np.where(own < math.inf, own, math.nan), **_look(series))
        _mark_at_the_top(axes, steps[own == math.inf], series)
    return [style.line_key("diverged", **DIVERGED)] if math.inf in errors else []


def _mark_at_the_top(axes: Axes, places: Sequence[float] | np.ndarray, series: Series) -> None:  # type: ignore[type-arg]
    bottom, top = axes.get_ylim()
    axes.plot(places, np.full(len(places), top * (bottom / top) ** 0.03), color=series.colour, **DIVERGED)


def _along_budgets(
    axes: Axes, contests: Sequence[Contest], rates: Sequence[Rate], looks: Sequence[Series]
) -> list[Artist]:
    """The tuned errors with their intervals, and each method's slope in a legend of the panel's own."""
    budgets = np.array([contest.instance.budget for contest in contests], float)
    errors = np.array([list(map(comparison_table.interval, contest.results)) for contest in contests])
    row = schema.filled(contests[0].results[0].rows[0])
    floors = predictions.floor(row, budgets)
    heights = errors.ravel().tolist()
    if floors is not None:
        heights += floors.tolist()
    heights = list(filter(style.on_log_axis, heights))
    axes.set(xlabel="budget (oracle calls)", ylabel=_error_label(contests[0]))
    if not np.isfinite(errors).any():
        _say(axes, "every method diverged")
        return []
    legend_rows = math.ceil(len(looks) / 2)
    style.log_axes(axes, budgets.tolist(), heights or [1.0], headroom=0.12 + 0.15 * legend_rows)
    keys = _floor_or_guide(axes, row, rates, errors[:, :, 0])

    slopes = []
    for index, (rate, series) in enumerate(zip(rates, looks, strict=True)):
        mean, low, high = errors[:, index].T
        look = _look(series) | marker_look(index, len(looks))
        style.mean_and_range(axes, budgets, np.maximum(mean, axes.get_ylim()[0]), low, high, elinewidth=0.8, **look)
        if np.isnan(mean).any():
            _mark_at_the_top(axes, budgets[np.isnan(mean)], series)
            keys.append(style.line_key("diverged", **DIVERGED))
        if not math.isnan(rate.line.slope):
            slopes.append(style.line_key(_slope_label(rate), **look | {"linestyle": "none"}))
    if slopes:
        layout.legend(axes, slopes, loc="upper right", ncols=2, handlelength=0.8, handletextpad=0.4, columnspacing=0.8)
    return keys


def _slope_label(rate: Rate) -> str:
    label = f"{rate.line.slope:.2f}".replace("-0.00", "0.00")
    if not math.isnan(rate.predicted):
        label += f" ({rate.predicted:.2f})"
    if rate.verdict == "slower":
        label += " slower"
    return label.replace("-", "−")


def _floor_or_guide(axes: Axes, row: Row, rates: Sequence[Rate], means: np.ndarray) -> list[Artist]:  # type: ignore[type-arg]
    """The proved floor or, without one, the class's slope through the greatest error at the smallest budget."""
    grid = np.geomspace(*axes.get_xlim(), 200)
    bottom = axes.get_ylim()[0]
    keys: list[Artist] = []
    predicted = next((rate.predicted for rate in rates if not math.isnan(rate.predicted)), math.nan)
    floor = predictions.floor(row, grid)
    if floor is not None:
        outline: Row = {"facecolor": style.shade(), "edgecolor": style.ink(), "linewidth": 0.8}
        axes.fill_between(grid, bottom, np.maximum(floor, bottom), **outline)
        keys.append(style.forbidden_key(convergence.FOR_THE_MEAN if row["sigma2"] > 0 else convergence.RULED_OUT))
    elif not math.isnan(predicted) and (means[0] > 0).any():
        ends = np.array([row["budget"], grid[-1]])
        guide = np.nanmax(means[0]) * (ends / ends[0]) ** predicted
        axes.plot(ends, guide, "--", color=style.GUIDE, linewidth=0.9)
        keys.append(style.guide_key("the class's slope"))
    numbers = "fitted slope" if math.isnan(predicted) else "fitted (predicted) slope"
    return [*keys, style.line_key(f"numbers: {numbers}", linestyle="none")]
