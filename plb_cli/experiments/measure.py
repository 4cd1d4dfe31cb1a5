"""One run, from its plan to its outcome."""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from plb_cli import kernels
from plb_cli.errors import InputError, RunError
from plb_cli.experiments.plan import Run
from plb_cli.instances.base import Instance
from plb_cli.instances.quadratic import Quadratic
from plb_cli.kernels.driver import drive
from plb_cli.methods.loading import crash
from plb_cli.oracle import Oracle
from plb_cli.recorder import Outcome, Progress, Recorder

SIDE_BY_SIDE = 2000
"""Runs behind a mean error on `quadratic`, for a built-in method."""

ONE_BY_ONE = 200
"""The same for a user's method."""


def measure(run: Run, progress: Progress | None = None) -> Outcome:
    """Run the method, on a compiled loop where there is one and through the oracle otherwise."""
    instance, seed = run.instance, run.seed or 0
    if isinstance(instance.chain, Quadratic):
        if not run.method.tunable:
            return _mean_one_by_one(run, progress)
        # These methods treat each coordinate alone, so the coordinates of one vector are independent runs.
        instance = replace(instance, chain=replace(instance.chain, length=SIDE_BY_SIDE))
    recorder = Recorder(kernels.accelerated(instance).for_seed(seed), run.budget, progress)
    if loop := kernels.loop_for(instance, run.method.name, run.settings, seed):
        drive(loop, recorder)
    else:
        through_oracle(run, seed, recorder)
    return recorder.outcome()


def through_oracle(run: Run, seed: int, recorder: Recorder) -> None:
    """Call the method's Python function. A point that it returns is measured as its answer."""
    try:
        with Oracle(run.instance, run.budget, seed, recorder=recorder) as oracle:
            answer = run.method.function(oracle, **run.settings)
            if isinstance(answer, np.ndarray | list):
                oracle.submit(answer)
    except (InputError, RunError):
        raise
    except (Exception, SystemExit) as error:
        raise crash(f"method {run.method.name} (eps = {run.instance.problem.eps:g}, seed {seed})", error) from error


class _WholeCurve(Recorder):
    """Keeps every point, and goes on past ε."""

    def __init__(self, instance: Instance, budget: int) -> None:
        super().__init__(instance, budget)
        self.target = -math.inf

    def traced_after(self, index: int) -> int:
        return index + 1


def _mean_one_by_one(run: Run, progress: Progress | None) -> Outcome:
    """Lemma 11's measure: the error after n calls, averaged over runs of a fixed length.

    The length starts at 64 barriers and grows fourfold until the mean reaches ε or the budget is spent.
    """
    horizon = min(run.budget, math.ceil(64 * (run.instance.lower_bound or 0)) + 16)
    while True:
        changes: defaultdict[int, float] = defaultdict(float)
        ended = set()
        for seed in run.instance.stream(run.seed or 0, "runs").integers(2**53, size=ONE_BY_ONE).tolist():
            curve = _WholeCurve(run.instance.for_seed(seed), horizon)
            through_oracle(run, seed, curve)
            ended.add(curve.status)
            previous = 0.0
            for calls, error in curve.points().items():
                changes[calls] += (error - previous) / ONE_BY_ONE
                previous = error
        error, recorder = 0.0, Recorder(run.instance, run.budget, progress)
        for index, calls in enumerate(sorted(changes)):
            error += changes[calls]
            recorder.observe(index, calls, error)
            if recorder.status:
                return recorder.outcome()
        if "budget" not in ended or horizon == run.budget:
            recorder.status = "diverged" if "diverged" in ended else "budget" if "budget" in ended else "stopped"
            return recorder.outcome()
        horizon = min(run.budget, 4 * horizon)
