"""A run that is measured by the mean error of many, as in Lemma 11 of Arjevani et al.

A sample mean dips below its expectation now and then. So ε counts as reached only if the mean gets *clearly* below it,
by two standard errors, and a fresh sample of runs is clearly below it at that same count of calls.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from plb_cli.core import Evaluator, Goal, Instance, Outcome, Progress, Recorder, Run, Vector
from plb_cli.core.recorder import Status
from plb_cli.engine.through_oracle import through_oracle

SIDE_BY_SIDE = 2000
"""The runs behind a mean error, where they can share a vector."""

TRIAL_SHARE = 10
"""On a tuning seed, a run for a budget is the mean of so many times fewer runs."""

COIN_GROUPS = 20
"""The runs in one vector share the method's coins, so a randomised method gets this many vectors."""

CLEARLY, SAFELY = 2, 6
"""In standard errors. Where the first sample is safely below ε, the second is almost sure to be clearly below."""

GRAVEST_FIRST: tuple[Status, ...] = ("diverged", "budget")
"""A mean that has not reached ε ends as the worst of its runs did."""

UNCONFIRMED = (
    "In some runs the mean error dipped to eps, but not by more than its sampling error, so it is not reached."
)


@dataclass(frozen=True)
class MeanCurve:
    """The mean error of a sample of runs, in chain units, at each count of calls at which any of them moved."""

    calls: list[int]
    mean: Vector
    standard_error: Vector
    ends: set[Status | None]
    notes: list[str]

    def plus(self, errors: float) -> Vector:
        """The mean, moved by some standard errors."""
        return self.mean + errors * self.standard_error

    def at(self, calls: list[int]) -> "MeanCurve":
        """The same at other counts. Between its own, it stays where it was."""
        latest = _latest(self.calls, calls)
        return replace(self, calls=calls, mean=self.mean[latest], standard_error=self.standard_error[latest])


def _latest(known: list[int], calls: list[int]) -> Vector:
    return np.searchsorted(np.array(known, float), np.array(calls, float), side="right") - 1


class _Spread(Evaluator):
    """Also finds the standard error of the mean over the copies in one vector."""

    standard_error = 0.0

    def _visit(self, x: ArrayLike) -> tuple[float, Vector]:
        error, y = super()._visit(x)
        errors = self.objective.errors(y)
        variance = (errors @ errors) / len(errors) - error * error
        self.standard_error = math.sqrt(max(variance, 0) / len(errors))
        return error, y


class _WholeCurve(Recorder):
    """Keeps every point that is cheap to measure, and goes on past ε."""

    def __init__(self, instance: Instance, horizon: int) -> None:
        super().__init__(instance, horizon)
        self.eps = self.target
        self.target = -math.inf

    def traced_after(self, index: int) -> int:
        return super().traced_after(index) if self.instance.objective.costly_error else index + 1


class _TracedCurve(Recorder):
    """For a budget no passage is to be found, so only the points of the trace are measured."""

    def __init__(self, instance: Instance, horizon: int) -> None:
        super().__init__(instance, horizon)
        self.is_lazy = True
        self.target = -math.inf


class _EveryPoint(Recorder):
    """Keeps all that it is shown."""

    def traced_after(self, index: int) -> int:
        return index + 1


class _VectorCurve(_WholeCurve):
    """For runs that all share one vector. It can stop once their mean is safely below ε."""

    def __init__(self, instance: Instance, horizon: int, seed: int, stop_from: float) -> None:
        super().__init__(instance, horizon)
        self.evaluator = _Spread(instance, seed)
        self.stop_from = stop_from
        self.standard_errors = {0: 0.0}

    def observe(self, index: int, calls: int, error: float) -> None:
        super().observe(index, calls, error)
        spread = self.standard_errors[calls] = self.evaluator.standard_error
        if calls >= self.stop_from and error + SAFELY * spread <= self.eps:
            self.status = "reached"


class _Sampler:
    """Draws independent samples of one run."""

    def __init__(self, run: Run, count: int, progress: Progress | None, fewer: int = 1) -> None:
        self.run = run
        self.progress = progress
        groups = COIN_GROUPS if run.method.tosses_coins else 1
        side_by_side = SIDE_BY_SIDE // groups // fewer
        copies = run.instance.objective.copies(side_by_side) if run.method.coordinatewise else None
        self.instance = run.instance if copies is None else replace(run.instance, objective=copies)
        self.count = math.ceil(count / fewer) if copies is None else groups
        self.shares_one_vector = copies is not None and groups == 1

    def sample(self, name: str, horizon: int, stop_from: float = math.inf) -> MeanCurve:
        """The sample of that name. The one called `runs` is the one that is reported."""
        run = self.run
        seed = self.run.seed or 0
        seeds = self.instance.stream(seed, name).integers(2**53, size=self.count).tolist()
        kind: type[Recorder] = _WholeCurve
        if self.instance.goal is Goal.BUDGET:
            kind = _TracedCurve
            seeds = [seed] if self.shares_one_vector else seeds
        elif self.shares_one_vector:
            seed = seed if name == "runs" else seeds[0]
            curve = _VectorCurve(self.instance.for_seed(seed), horizon, seed, stop_from)
            through_oracle(run, seed, curve, curve.evaluator)
            points = curve.points()
            spreads = np.array([curve.standard_errors.get(calls, 0.0) for calls in points])
            return MeanCurve(
                calls=list(points),
                mean=np.array(list(points.values())),
                standard_error=spreads,
                ends={curve.status},
                notes=curve.notes,
            )
        curves = []
        for seed in seeds:
            each = kind(self.instance.for_seed(seed), horizon)
            curves.append(each)
            through_oracle(run, seed, each)
            if self.progress:
                self.progress(horizon / run.budget * len(curves) / self.count)
        return _averaged(curves)


def _averaged(curves: list[Recorder]) -> MeanCurve:
    points = [curve.points() for curve in curves]
    calls = sorted(set().union(*points))
    mean, squares = np.zeros((2, len(calls)))
    with np.errstate(all="ignore"):
        for errors in points:
            held = np.array(list(errors.values()))[_latest(list(errors), calls)]
            mean += held / len(points)
            squares += held * held / len(points)
        standard_error = np.sqrt(np.maximum(squares - mean * mean, 0) / max(len(points) - 1, 1))
    notes = [note for curve in curves for note in curve.notes]
    return MeanCurve(
        calls=calls, mean=mean, standard_error=standard_error, ends={curve.status for curve in curves}, notes=notes
    )


def mean_outcome(run: Run, count: int, limit: int, progress: Progress | None) -> Outcome:
    """The outcome of the mean of `count` runs. Their length grows fourfold until ε is reached or the limit is."""
    instance = run.instance
    if instance.goal is Goal.BUDGET:
        sampler = _Sampler(run, count, progress, fewer=TRIAL_SHARE if run.has_a_tuning_seed else 1)
        return _outcome(sampler, sampler.sample("runs", limit), None)
    sampler = _Sampler(run, count, progress)
    eps = instance.problem.eps / instance.error_unit
    rejected = -1
    first_try = max(64, math.ceil(4 * (instance.lower_bound or 0)))
    horizon = limit if sampler.shares_one_vector else min(limit, first_try)
    while True:
        curve = sampler.sample("runs", horizon, stop_from=2 * rejected + 1)
        candidate = _candidate(curve, eps, rejected)
        if candidate is not None:
            calls = curve.calls[: candidate + 1]
            fresh = sampler.sample(f"fresh runs to {calls[-1]}", calls[-1]).at(calls)
            if fresh.plus(CLEARLY)[-1] <= eps:
                return _reached(sampler, curve.at(calls), fresh, eps)
            rejected = calls[-1]
        was_cut_off = "reached" in curve.ends or ("budget" in curve.ends and horizon < limit)
        if "diverged" in curve.ends or not was_cut_off:
            return _outcome(sampler, curve, None, UNCONFIRMED if (curve.mean <= eps).any() else "")
        horizon = min(limit, 4 * horizon)


def _candidate(curve: MeanCurve, eps: float, rejected: int) -> int | None:
    """The one point at which fresh runs are asked: the first that is safely below ε, or else the most clearly below."""
    is_new = np.array([calls > 2 * rejected for calls in curve.calls])
    safely = is_new & (curve.plus(SAFELY) <= eps)
    if safely.any():
        return int(np.argmax(safely))
    upper = np.where(is_new & (curve.plus(CLEARLY) <= eps), curve.plus(CLEARLY), math.inf)
    if upper.min() < math.inf:
        return int(np.argmin(upper))
    return None


def _reached(sampler: _Sampler, curve: MeanCurve, fresh: MeanCurve, eps: float) -> Outcome:
    """The count is the mean's first passage after the last point at which it was clearly above ε."""
    high = int(np.argmax((curve.plus(CLEARLY) <= eps) & (fresh.plus(CLEARLY) <= eps)))
    together = (curve.plus(-CLEARLY) + fresh.plus(-CLEARLY)) / 2
    low = int(np.flatnonzero(together[:high] > eps).max(initial=-1)) + 1
    passage = low + int(np.argmax(curve.mean[low:] <= eps))
    least, calls, most = (f"{curve.calls[index]:,.0f}" for index in (low, passage, high))
    note = (
        f"{sampler.run.names.method} at eps = {sampler.instance.problem.eps:g}: the mean reaches it after {calls} "
        f"calls, and its sampling error allows {least} to {most}."
    )
    return _outcome(sampler, curve, passage, note if curve.standard_error.any() else "")


def _outcome(sampler: _Sampler, curve: MeanCurve, passage: int | None, note: str = "") -> Outcome:
    """Show a recorder the mean, up to the point at which it has reached ε if there is one."""
    if sampler.instance.goal is Goal.TARGET:
        recorder = Recorder(sampler.instance, sampler.run.budget)
        recorder.target = -math.inf
    else:
        recorder = _EveryPoint(sampler.instance, sampler.run.budget)
    for index, (calls, error) in enumerate(zip(curve.calls, curve.mean.tolist(), strict=True)):
        recorder.observe(index, calls, error)
        if recorder.status or index == passage:
            break
    gravest: Status = next((end for end in GRAVEST_FIRST if end in curve.ends), "stopped")
    recorder.status = recorder.status or (gravest if passage is None else "reached")
    recorder.notes += [*curve.notes, *filter(None, [note])]
    return recorder.outcome()
