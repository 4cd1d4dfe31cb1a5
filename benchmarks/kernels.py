"""The compiled loops: against dense ones, and as the chain grows."""

import sys
from functools import partial

import numpy as np

from benchmarks import dense
from benchmarks.timing import Target, in_turns, seconds
from plb_cli import loops, methods
from plb_cli.core import sampling
from plb_cli.core.loop import drive
from plb_cli.core.recorder import Recorder
from plb_cli.core.run import Run
from plb_cli.engine.measure import measure
from plb_cli.engine.plan import Options, plan
from plb_cli.families import request

PAIRS = {"yfl": ("gd", "GD, T"), "gated": ("sgd", "SGD, m")}
DENSE_STEPS = 2000
"""A dense loop is timed on this many steps at most; each of its steps costs the same."""


def eps_for(name: str, size: int) -> float:
    """The ε that gives T or m at α = 1.5 with the default class."""
    return (625 * 31 / 64 * (size + 1) / (2 * size + 1) ** 4 if name == "yfl" else 625 / 2 / size**3) * (1 - 1e-9)


def planned(name: str, size: int, method: str = "") -> Run:
    """Seed 0 of a method, by default the chain's own, at a given T or m."""
    instance = request(name, 1.5).build(eps_for(name, size))
    return plan([instance], [methods.resolve(method or PAIRS[name][0])], Options(seeds=1))[0]


def against_dense(name: str, size: int, limit: float) -> Target:
    """A whole run against the faster dense loop, once they are seen to agree."""
    run = planned(name, size)
    instance = run.instance
    batch = run.arguments.get("batch", 1)
    steps = measure(run).oracle_calls // batch
    kernel = seconds(partial(measure, run), 5)
    timed = min(steps, DENSE_STEPS)
    loop = loops.loop_for(run)
    recorder = Recorder(instance, timed * batch)
    assert loop is not None
    drive(loop, recorder)
    weights = sampling.reveal_weights(instance.stream(0, "oracle"), batch, instance.q or 1, timed)
    whole = []
    differences = []
    for make in (dense.numpy_loop, dense.jax_loop):
        function = make(instance.objective, run.arguments["step"] / instance.step_unit)
        y, errors = function(weights)  # JAX compiles here, outside the timing
        differences += [np.abs(y - loop.y).max(), abs(errors[-1] / recorder.error - 1)]
        whole.append(seconds(partial(function, weights), 2) * steps / timed)
    if not max(differences) < 1e-9:
        sys.exit(f"the loops disagree on {name} by {max(differences)}")
    return Target(f"{PAIRS[name][1]} = {size:,}, over a loop that updates every coordinate", kernel, min(whole), limit)


def growth(name: str, size: int) -> Target:
    """A step touches a window of fixed width, so time should be linear in the chain's length."""
    long, short = in_turns(partial(measure, planned(name, size)), partial(measure, planned(name, size // 10)))
    return Target(f"{PAIRS[name][1]} = {size:,}, over a tenth of that length", long, short, 12)


def targets() -> list[Target]:
    """GD on `yfl` and SGD on `gated`."""
    dense_loops = [against_dense("yfl", 50_000, 1 / 300), against_dense("gated", 10_000, 1 / 1000)]
    return [*dense_loops, growth("yfl", 10**6), growth("gated", 10**5)]
