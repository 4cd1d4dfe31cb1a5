"""One run, from its plan to its outcome."""

import math
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

from plb_cli import loops, usercode
from plb_cli.core.instance import Instance
from plb_cli.core.loop import drive
from plb_cli.core.objective import Vector
from plb_cli.core.oracle import RANDOMISED, Oracle
from plb_cli.core.recorder import Outcome, Progress, Recorder, Status
from plb_cli.core.run import Run
from plb_cli.engine import surroundings
from plb_cli.errors import InputError, RunError, crash
from plb_cli.methods import loading

SIDE_BY_SIDE = 2000
"""The runs behind a mean error, where they can share a vector."""

COIN_GROUPS = 20
"""The runs in one vector share the method's coins, so a method that tosses any gets this many vectors."""

NOT_A_POINT = "The method returned something that is not a point of the instance, so its last query is its answer."


def measure(run: Run, progress: Progress | None = None) -> Outcome:
    """Run the method, on a compiled loop where there is one and through the oracle otherwise."""
    instance, seed = run.instance, run.seed or 0
    if runs := instance.family.mean_over(instance):
        groups = COIN_GROUPS if run.method.tosses_coins else 1
        copies = instance.objective.copies(SIDE_BY_SIDE // groups) if run.method.coordinatewise else None
        if copies is None:
            return _mean_of(runs, run, instance, progress)
        instance = replace(instance, objective=copies)
        if groups > 1:
            return _mean_of(groups, run, instance, progress)
    with usercode.undisturbed(instance.family.origin):
        recorder = Recorder(instance.for_seed(seed), run.budget, progress)
    if loop := loops.loop_for(run):
        drive(loop, recorder)
    else:
        through_oracle(run, seed, recorder)
    return recorder.outcome()


def through_oracle(run: Run, seed: int, recorder: Recorder) -> None:
    """Call the method's Python function."""
    instance = recorder.instance
    if run.is_built_in:
        with np.errstate(all="ignore"):  # an overflow is reported as a status
            _call(run, seed, recorder)
        return
    global_seed = int(instance.stream(seed, "global generators").integers(2**32))
    with usercode.undisturbed(instance.family.origin), surroundings.seeded(global_seed, run.torch_type) as has_drawn:
        with nullcontext() if run.method.code else np.errstate(all="ignore"):  # a user's method keeps NumPy's warnings
            _call(run, seed, recorder)
        if instance.covers == "deterministic methods" and has_drawn():
            recorder.withhold_bound(RANDOMISED)


def _call(run: Run, seed: int, recorder: Recorder) -> None:
    """A point that the function returns is measured as its answer."""
    instance, method = recorder.instance, run.method
    try:
        with Oracle(instance, run.budget, seed, recorder=recorder) as oracle:
            answer = loading.finish(method.function(oracle, **run.arguments))
            if (point := _as_point(answer, instance)) is not None:
                oracle.submit(point)
            elif answer is not None and recorder.index < 0:
                raise InputError(f"{method.name} never queried the oracle; {loading.WHAT_A_METHOD_IS}")
            elif answer is not None and recorder.status is None:
                recorder.notes.append(NOT_A_POINT)
    except (InputError, RunError):
        raise
    except (Exception, SystemExit) as error:
        raise crash(f"method {method.name} (eps = {instance.problem.eps:g}, seed {seed})", error) from error


def _as_point(answer: object, instance: Instance) -> Vector | None:
    """The point in what a method returned: all of it, the `x` of a SciPy result, or the first of a pair."""
    first = answer[0] if isinstance(answer, tuple) and answer else None
    for candidate in (answer, getattr(answer, "x", None), first):
        try:
            return instance.point(candidate)  # type: ignore[arg-type]
        except (ValueError, TypeError, RuntimeError):
            continue
    return None


class _WholeCurve(Recorder):
    """Keeps every point, and goes on past ε."""

    def __init__(self, instance: Instance, budget: int) -> None:
        super().__init__(instance, budget)
        self.target = -math.inf

    def traced_after(self, index: int) -> int:
        return index + 1


def _mean_of(count: int, run: Run, instance: Instance, progress: Progress | None) -> Outcome:
    """The error after n calls, averaged over runs of one length, as in Lemma 11 of Arjevani et al.

    The length grows fourfold until the mean reaches ε or the budget is spent.
    """
    seeds = instance.stream(run.seed or 0, "runs").integers(2**53, size=count).tolist()
    first_try = math.ceil(64 * (instance.lower_bound or 0)) + 16 * instance.family.hints(instance).batch
    horizon = instance.budget or min(run.budget, first_try)
    while True:
        curves = []
        for seed in seeds:
            curves.append(curve := _WholeCurve(instance.for_seed(seed), horizon))
            through_oracle(run, seed, curve)
            if progress:
                progress(horizon / run.budget * len(curves) / count)
        recorder = _follow_mean(curves, Recorder(instance, run.budget))
        ends = {curve.status for curve in curves}
        if recorder.status or "budget" not in ends or horizon == run.budget:
            recorder.status = recorder.status or _gravest(ends)
            return recorder.outcome()
        horizon = min(run.budget, 4 * horizon)


def _gravest(ends: set[Status | None]) -> Status:
    """The status of a mean that fell short of ε, from those of its runs."""
    if "diverged" in ends:
        return "diverged"
    return "budget" if "budget" in ends else "stopped"


def _follow_mean(curves: list[_WholeCurve], recorder: Recorder) -> Recorder:
    """Show the recorder the mean error, at each count of calls at which any run moved."""
    points = [curve.points() for curve in curves]
    moments = sorted(set().union(*points))
    grid, mean = np.array(moments, float), np.zeros(len(moments))
    for errors in points:
        latest = np.searchsorted(np.array(list(errors), float), grid, side="right") - 1
        mean += np.array(list(errors.values()))[latest] / len(points)
    for index, (calls, error) in enumerate(zip(moments, mean.tolist(), strict=True)):
        recorder.observe(index, calls, error)
        if recorder.status:
            break
    recorder.notes += [note for curve in curves for note in curve.notes]
    return recorder
