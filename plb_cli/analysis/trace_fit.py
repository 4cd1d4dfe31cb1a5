"""The slope of log(mean error) on log(calls) along the traces of one method."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from plb_cli.analysis import seeds
from plb_cli.analysis.curves import FOUND, NO_PROGRESS, Fit, name_in_notes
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
    row, name = runs[0].end, name_in_notes(runs[0].settings)
    settings = runs[0].settings | {Goal(row["goal"]).given: None if math.isnan(row["x"]) else row["x"]}

    def no_slope(cause: str, censored: int = 0) -> tuple[Fit, list[str]]:
        return Fit(settings, Line(), math.nan, 0, censored, math.nan), [f"{name}: no slope, as {cause}."]

    if diverged := sum(run.end["status"] == "diverged" for run in runs):
        return no_slope("a run diverged", diverged)
    if not all(run.drawable.any() for run in runs):
        return no_slope("a run made no call, or has no positive error")
    first, last = max(run.calls[run.drawable][0] for run in runs), min(run.calls[run.drawable][-1] for run in runs)
    low = math.sqrt(first) * math.sqrt(last) if start is None else max(start, first)
    points = min(np.count_nonzero((run.calls >= low) & (run.calls <= last)) for run in runs)
    if points < 2 or not low < last:
        return no_slope(f"its traces have fewer than two points from {low:.3g} calls on")
    grid = np.geomspace(low, last, GRID)
    errors = np.array([_on_grid(run, grid) for run in runs])
    mean = errors.mean(axis=0)
    if mean[-1] >= NO_PROGRESS * np.mean([run.errors[0] for run in runs]):
        return no_slope("the runs made no progress")

    predicted, ratio, notes = _against_theory(runs, grid, mean)
    early, late = (_slope(grid[half], mean[half]) for half in (slice(GRID // 2), slice(GRID // 2, None)))
    if is_bent := abs(late - early) > BENT * max(abs(early), abs(late), 1):
        notes.append(f"the slope goes from {early:.3g} to {late:.3g} within the range, so this is no power law.")
    if settings["minimum"] == "found":
        notes.append(FOUND)
    kind = f"error against calls, {low:.3g} to {last:.3g}"
    fit = Fit(settings, _with_interval(grid, errors), predicted, int(points), 0, ratio, kind, is_bent)
    return fit, [f"{name}: {note}" for note in notes]


def _on_grid(run: Trace, grid: Vector) -> Vector:
    calls, errors = run.calls[run.drawable], run.errors[run.drawable]
    return np.exp(np.interp(np.log(grid), np.log(calls), np.log(errors)))


def _slope(calls: Vector, errors: Vector) -> float:
    return Line.through(calls, errors).slope


def _with_interval(grid: Vector, errors: Vector) -> Line:
    """The points of one run are not independent, so the interval comes from leaving out one seed at a time."""
    line, count = Line.through(grid, errors.mean(axis=0)), len(errors)
    if count < 3:
        return Line(line.slope, line.intercept)
    slopes = [_slope(grid, np.delete(errors, seed, axis=0).mean(axis=0)) for seed in range(count)]
    half = half_width(float(np.std(slopes)) * math.sqrt(count - 1), count - 1)
    return Line(line.slope, line.intercept, line.slope - half, line.slope + half)


def _against_theory(runs: Sequence[Trace], grid: Vector, mean: Vector) -> tuple[float, float, list[str]]:
    """The predicted slope, the geometric mean of error over the floor, and notes."""
    row = runs[0].end
    if (heights := floor(row, grid)) is not None:
        if not heights[-1] > 0:
            return math.nan, math.nan, ["the proved floor ends within the range, so no slope is predicted."]
        is_covered = all(run.end["lower_bound"] > 0 for run in runs)
        return _slope(grid, heights), seeds.geometric_mean(mean / heights) if is_covered else math.nan, []
    prediction = predict(row | {"goal": "budget", "oracle_calls": grid[0]})
    one_target = "this instance is hard at one eps only, so a run on it need not show the slope of its class."
    note = one_target if prediction.by_construction else prediction.note
    return prediction.slope, math.nan, [note] if note else []
