"""The compiled loops: against dense ones, and as the chain grows."""

import sys
from functools import partial
from importlib.util import find_spec

import numpy as np

from benchmarks import dense
from benchmarks.timing import Target, command, header, row, seconds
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


def against_dense(name: str, size: int) -> float:
    """Time a whole kernel run and the dense loops, check that they agree, and return the speed-up over the faster."""
    run = planned(name, size)
    instance, batch = run.instance, run.arguments.get("batch", 1)
    steps = measure(run).oracle_calls // batch
    kernel, timed = seconds(partial(measure, run), 5), min(steps, DENSE_STEPS)
    loop, recorder = loops.loop_for(run), Recorder(instance, timed * batch)
    assert loop is not None
    drive(loop, recorder)
    weights = sampling.reveal_weights(instance.stream(0, "oracle"), batch, instance.q or 1, timed)
    whole, differences = [], []
    for make in (dense.numpy_loop, dense.jax_loop)[: 2 if find_spec("jax") else 1]:
        function = make(instance.objective, run.arguments["step"] / instance.step_unit)
        y, errors = function(weights)  # JAX compiles here, outside the timing
        differences += [np.abs(y - loop.y).max(), abs(errors[-1] / recorder.error - 1)]
        whole.append(seconds(partial(function, weights), 2) * steps / timed)
    if not max(differences) < 1e-9:
        sys.exit(f"the loops disagree on {name} by {max(differences)}")
    times = [*whole, "no JAX"][:2]
    share, speedup = f"{100 * timed / steps:.2g}%".replace("1e+02", "100"), min(whole) / kernel
    row(f"{PAIRS[name][1]} = {size:,}", f"{steps:,}", kernel, *times, share, float(max(differences)), speedup)
    return speedup


def growth(name: str, size: int, limit: float) -> list[Target]:
    """Time and memory at a size and at ten times that."""
    times = []
    for n in (size, 10 * size):
        times.append(seconds(partial(measure, planned(name, n))))
        arguments = f"run-{PAIRS[name][0]} --alpha 1.5 --eps {eps_for(name, n)}" + " --seeds 1" * (name == "gated")
        wall, peak = command(*arguments.split(), repeat=1)
        row(f"{PAIRS[name][1]} = {n:,}", times[-1], wall, f"{peak:.0f}")
    label = f"{PAIRS[name][1]} = {10 * size:,}"
    return [(f"{label} (s)", times[1], "<", limit), (f"{label} over a tenth of it", times[1] / times[0], "<", 12)]


def targets() -> list[Target]:
    """Print both tables."""
    header("run", "steps", "kernel (s)", "NumPy (s)", "JAX (s)", "dense steps timed", "largest difference", "speed-up")
    found: list[Target] = []
    for name, sizes, least in (("yfl", (26, 512, 50_000), 300), ("gated", (67, 1000, 10_000), 1000)):
        speedups = [against_dense(name, size) for size in sizes]
        found.append((f"speed-up, {PAIRS[name][1]} = {sizes[-1]:,}", speedups[-1], ">", least))
    header("run", "kernel (s)", "whole command (s)", "peak memory (MiB)")
    return found + growth("yfl", 100_000, 6) + growth("gated", 10_000, 6)
