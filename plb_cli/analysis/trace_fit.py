"""The slope of log(mean error) on log(calls) along the traces of one method."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from plb_cli.analysis import seeds
from plb_cli.analysis.curves import MINIMUM, NO_PROGRESS, Fit, name_in_notes, still_falling
from plb_cli.analysis.line import Line, half_width
from plb_cli.analysis.predictions import floor, predict
from plb_cli.analysis.traces import Trace
from plb_cli.core import Goal, Vector

GRID = 64
"""The counts, evenly spaced on a log scale, at which the mean error is taken."""

BENT = 0.25
"""The relative difference between the slopes of a range's two halves that is worth a note."""


def by_series(traces: Sequence[Trace]) -> list[list[Trace]]:
    """The runs that differ only in their seed."""
    groups = defaultdict(list)
    for trace in traces:
        groups[repr((trace.settings, trace.end["x"]))].append(trace)
    return list(groups.values())


def fit_traces(runs: Sequence[Trace], start: float | None) -> tuple[Fit, list[str]]:
    """Fit from `start` calls, or else over the later half on a log scale, up to the end of the shortest run."""
    row = runs[0].end
    name = name_in_notes(runs[0].settings)
    aim = None if math.isnan(row["x"]) else row["x"]
    settings = runs[0].settings | {Goal(row["goal"]).given: aim}

    def no_slope(cause: str, censored: int = 0) -> tuple[Fit, list[str]]:
        empty = Fit(settings, Line(), predicted=math.nan, points=0, censored=censored, ratio=math.nan)
        return empty, [f"{name}: no slope, as {cause}."]

    diverged = sum(run.end["status"] == "diverged" for run in runs)
    if diverged:
        return no_slope("a run diverged", diverged)
    if not all(run.drawable.any() for run in runs):
        return no_slope("a run made no call, or has no positive error")
    first = max(run.calls[run.drawable][0] for run in runs)
    last = min(run.calls[run.drawable][-1] for run in runs)
    low = math.sqrt(first) * math.sqrt(last) if start is None else max(start, first)
    points = min(np.count_nonzero((run.calls >= low) & (run.calls <= last)) for run in runs)
    if points < 2 or not low < last:
        return no_slope(f"its traces have fewer than two points from {low:.3g} calls on")
    grid = np.geomspace(low, last, GRID)
    errors = np.array([run.at(grid) for run in runs])
    mean = errors.mean(axis=0)
    if mean[-1] >= NO_PROGRESS * np.mean([run.errors[0] for run in runs]):
        return no_slope("the runs made no progress")

    predicted, heights, notes = _theory(runs, grid)
    ratio = seeds.geometric_mean(mean / heights)
    ratio_margin = _margin(lambda mean: seeds.geometric_mean(mean / heights), errors)
    final = float(np.mean([run.errors[-1] for run in runs]))
    fit = Fit(
        settings,
        Line(),
        predicted=math.nan,
        points=int(points),
        censored=0,
        ratio=ratio,
        ratio_margin=ratio_margin,
        kind="error against calls",
        span=(low, last),
        final_error=final,
    )
    prediction = predict(row)
    if prediction.is_geometric:
        return fit, [f"{name}: {prediction.note}"]

    line = Line.through(grid, mean)
    half = _margin(lambda mean: Line.through(grid, mean).slope, errors)
    line = replace(line, low=line.slope - half, high=line.slope + half)
    notes += still_falling(mean[0] / heights[0], mean[-1] / heights[-1], line, predicted)
    is_bent = _is_bent(grid, errors, is_noisy=row["sigma2"] > 0 or row["noise"] == "sampled")
    if is_bent:
        early, late = _halves(grid, mean)
        notes.append(f"the slope goes from {early:.3g} to {late:.3g} within the range, so this is no power law.")
    if settings["minimum"]:
        notes.append(MINIMUM[settings["minimum"]])
    return fit._replace(line=line, predicted=predicted, is_bent=is_bent), [f"{name}: {note}" for note in notes]


def _margin(statistic: Callable[[Vector], float], errors: Vector, level: float = 0.05) -> float:
    """The half-width of an interval for a statistic of the mean curve. NaN with fewer than three seeds.

    The points of one run are not independent, so it comes from leaving out one seed at a time (the jackknife).
    """
    count = len(errors)
    if count < 3:
        return math.nan
    values = [statistic(np.delete(errors, seed, axis=0).mean(axis=0)) for seed in range(count)]
    return half_width(float(np.std(values)) * math.sqrt(count - 1), count - 1, level)


def _halves(grid: Vector, mean: Vector) -> list[float]:
    """The slopes over the earlier and the later half of the range."""
    middle = GRID // 2
    early = Line.through(grid[:middle], mean[:middle])
    late = Line.through(grid[middle:], mean[middle:])
    return [early.slope, late.slope]


def _is_bent(grid: Vector, errors: Vector, is_noisy: bool) -> bool:
    """Whether the two slopes differ markedly, and by more than noise. One or two noisy runs cannot show that."""
    early, late = _halves(grid, errors.mean(axis=0))
    if abs(late - early) <= BENT * max(abs(early), abs(late), 1):
        return False
    if len(errors) < 3:
        return not is_noisy
    return abs(late - early) > _margin(lambda mean: np.diff(_halves(grid, mean)).item(), errors, level=0.01)


def _theory(runs: Sequence[Trace], grid: Vector) -> tuple[float, Vector, list[str]]:
    """The predicted slope, the floor if it covers these runs and NaN if not, and notes."""
    row = runs[0].end
    no_floor = np.full(len(grid), math.nan)
    heights = floor(row, grid)
    if heights is not None:
        if not heights[-1] > 0:
            return math.nan, no_floor, ["the proved floor ends within the range, so no slope is predicted."]
        is_covered = all(run.end["lower_bound"] > 0 for run in runs)
        return Line.through(grid, heights).slope, heights if is_covered else no_floor, []
    prediction = predict(row | {"goal": "budget", "oracle_calls": grid[0]})
    one_target = "this instance is hard at one eps only, so a run on it need not show the slope of its class."
    note = one_target if prediction.by_construction else prediction.note
    return prediction.slope, no_floor, [note] if note else []
