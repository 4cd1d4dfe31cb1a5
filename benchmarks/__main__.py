"""Prints the tables of docs/benchmark.md, and exits with status 1 if a target is missed."""

import os
import signal
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

import numpy as np

from benchmarks import dense
from plb_cli import methods
from plb_cli.core import sampling
from plb_cli.core.loop import drive
from plb_cli.core.oracle import Oracle
from plb_cli.core.recorder import Recorder
from plb_cli.core.run import Run
from plb_cli.engine.measure import measure
from plb_cli.engine.plan import Options, plan
from plb_cli.families import request

PAIRS = {"yfl": ("gd", "GD, T"), "gated": ("sgd", "SGD, m")}
PLB = [sys.executable, "-m", "plb_cli"]
DENSE_STEPS = 2000
"""A dense loop is timed on this many steps at most; each of its steps costs the same."""

Target = tuple[str, float, str, float]
"""What is measured, its value, and the relation and limit that it must meet."""


def eps_for(name: str, size: int) -> float:
    """The ε that gives T or m at α = 1.5 with the default class."""
    return (625 * 31 / 64 * (size + 1) / (2 * size + 1) ** 4 if name == "yfl" else 625 / 2 / size**3) * (1 - 1e-9)


def planned(name: str, size: int, method: str = "") -> Run:
    """Seed 0 of a method, by default the chain's own, at a given T or m."""
    instance = request(name, 1.5).build(eps_for(name, size))
    return plan([instance], [methods.resolve(method or PAIRS[name][0])], Options(seeds=1))[0]


def seconds(function: Callable[[], object], repeat: int = 3) -> float:
    """The best of a few timings."""
    return min(timeit.repeat(function, number=1, repeat=repeat))


def row(*cells: object) -> None:
    """A line of a Markdown table."""
    texts = [(f"{cell:,.0f}" if cell > 100 else f"{cell:.3g}") if isinstance(cell, float) else cell for cell in cells]
    print("|", " | ".join(map(str, texts)), "|", flush=True)


def header(*cells: str) -> None:
    """The start of a Markdown table."""
    print()
    row(*cells)
    row(*["---"] * len(cells))


def against_dense(name: str, size: int) -> float:
    """Time a whole kernel run and the dense loops, check that they agree, and return the speed-up over the faster."""
    run = planned(name, size)
    instance, batch = run.instance, run.arguments.get("batch", 1)
    steps = measure(run).oracle_calls // batch
    kernel, timed = seconds(partial(measure, run), 5), min(steps, DENSE_STEPS)
    loop, recorder = instance.family.loop(run), Recorder(instance, timed * batch)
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


def command(*arguments: str, repeat: int = 3, **environment: str) -> tuple[float, float]:
    """The best wall time of a `plb` command in an empty folder, and its peak memory in MiB."""
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True, capture_output=True); "
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )  # a child inherits its parent's peak, so a small process must start it
    results = []
    for _ in range(repeat):
        with tempfile.TemporaryDirectory() as folder:
            launch = [sys.executable, "-c", launcher, *PLB, *arguments]
            wall, peak = subprocess.check_output(launch, cwd=folder, env=os.environ | environment).split()
        results.append((float(wall), float(peak) / (2**20 if sys.platform == "darwin" else 2**10)))
    return min(results)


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


def bookkeeping(name: str) -> Target:
    """What the oracle adds to the bare gradient at N = 1e4, at points all along a run of the ideal method."""
    instance = planned(name, 5000).instance
    bare = counted = 0.0
    with Oracle(instance, budget=10**200) as oracle:
        x, batch = oracle.x0, 1 if instance.exact else 10**30
        for revealed in range(5000):
            if revealed % 100 == 0:
                bare += seconds(partial(instance.gradient, x), 20)
                counted += seconds(partial(oracle.gradient, x, batch), 20)
            x = np.where(oracle.gradient(x, batch) != 0, instance.radius, x)
    assert oracle.outcome.lower_bound is not None
    return f"oracle bookkeeping over the gradient, {name}, N = 10,000", counted / bare - 1, "<", 1


def interruption(jobs: int) -> Target:
    """The time from Ctrl-C to the end of a run that would take minutes."""
    arguments = f"run-sgd --alpha 1.5 --eps {eps_for('gated', 10**7)} --jobs {jobs} --out -".split()
    with subprocess.Popen([*PLB, *arguments], stderr=subprocess.DEVNULL) as process:
        time.sleep(4)
        process.send_signal(signal.SIGINT)
        return f"Ctrl-C to exit, --jobs {jobs} (s)", seconds(process.wait, 1), "<", 1


def commands() -> list[Target]:
    """Whole commands, with the kernels compiled unless it says otherwise."""
    headline = "run-sgd --alpha 1.5 --eps 1e-3"
    limits = {"--help": 0.3, headline: 2, "verify --quick": 10, "verify": 60}
    for instance, method in (("arjevani-bv", "sgd"), ("arjevani-mss", "page"), ("quadratic", "sgd")):
        limits[f"run --instance {instance} --method {method} --sweep"] = 15
    limits["figures"] = 120
    targets: list[Target] = [
        (f"`plb {text}` (s)", command(*text.split(), repeat=3 if limit < 20 else 1)[0], "<", limit)
        for text, limit in limits.items()
    ]
    with tempfile.TemporaryDirectory() as cache:
        cold = command("verify", "--quick", repeat=1, NUMBA_CACHE_DIR=cache)[0]
    return [*targets, ("`plb verify --quick` with nothing compiled (s)", cold, "<", 10)]


def main() -> None:
    """Measure everything in one run."""
    header("run", "steps", "kernel (s)", "NumPy (s)", "JAX (s)", "dense steps timed", "largest difference", "speed-up")
    targets: list[Target] = []
    for name, sizes, least in (("yfl", (26, 512, 50_000), 300), ("gated", (67, 1000, 10_000), 1000)):
        speedups = [against_dense(name, size) for size in sizes]
        targets.append((f"speed-up, {PAIRS[name][1]} = {sizes[-1]:,}", speedups[-1], ">", least))
    header("run", "kernel (s)", "whole command (s)", "peak memory (MiB)")
    targets += growth("yfl", 100_000, 6) + growth("gated", 10_000, 6)
    targets += [bookkeeping("yfl"), bookkeeping("gated"), interruption(1), interruption(2), *commands()]
    header("measure", "value", "target", "met")
    met = [value < limit if relation == "<" else value > limit for _, value, relation, limit in targets]
    for (label, value, relation, limit), passed in zip(targets, met, strict=True):
        row(label, value, f"{relation} {limit:,g}", "yes" if passed else "NO")
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
