"""Timing a function or a command, and printing the result."""

import math
import os
import shutil
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple, TypeVar

Result = TypeVar("Result")

PLB = [sys.executable, "-m", "plb_cli"]
HEADLINE = "run-sgd --alpha 1.5 --eps 1e-3"


class Target(NamedTuple):
    """A time, a time from the same run to compare it with, and the most that their ratio may be."""

    label: str
    seconds: float
    reference: float
    limit: float
    is_time: bool = True
    """Whether the two numbers are seconds."""


class Limit(NamedTuple):
    """A figure that has been measured, and the range in which it must lie."""

    label: str
    value: float
    least: float = -math.inf
    most: float = math.inf


def require(limits: Iterable[Limit]) -> None:
    """Name each figure that is out of its range, and exit with status 1 if there is any."""
    missed = [each for each in limits if not each.least <= each.value <= each.most]
    for each in missed:
        print(f"MISSED: {each.label} is {each.value:.3g}, outside [{each.least:.3g}, {each.most:.3g}].")
    sys.exit(1 if missed else 0)


def seconds(function: Callable[[], object], repeat: int = 3) -> float:
    """The best of a few timings."""
    return min(timeit.repeat(function, number=1, repeat=repeat))


def timed(function: Callable[[], Result]) -> tuple[Result, float]:
    """What a function returns, and the seconds that it took."""
    started = timeit.default_timer()
    result = function()
    return result, timeit.default_timer() - started


def in_turns(first: Callable[[], object], second: Callable[[], object], repeat: int = 3) -> tuple[float, float]:
    """The best timings of two functions. They take turns, since a shared machine's speed drifts."""
    pairs = [(seconds(first, 1), seconds(second, 1)) for _ in range(repeat)]
    return min(pair[0] for pair in pairs), min(pair[1] for pair in pairs)


def row(*cells: object) -> None:
    """A line of a Markdown table."""
    texts = [(f"{cell:,.0f}" if cell > 100 else f"{cell:.3g}") if isinstance(cell, float) else cell for cell in cells]
    print("|", " | ".join(map(str, texts)), "|", flush=True)


def header(*cells: str) -> None:
    """The start of a Markdown table."""
    print()
    row(*cells)
    row(*["---"] * len(cells))


def command(*arguments: str, repeat: int = 3, given: Path | None = None, **environment: str) -> tuple[float, float]:
    """The best wall time of a `plb` command and its peak memory in MiB. Its folder holds only a given file."""
    launcher = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], check=True, capture_output=True); "
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )  # a child inherits its parent's peak, so a small process must start it
    results = []
    for _ in range(repeat):
        with tempfile.TemporaryDirectory() as folder:
            if given:
                shutil.copy(given, folder)
            launch = [sys.executable, "-c", launcher, *PLB, *arguments]
            wall, peak = subprocess.check_output(launch, cwd=folder, env=os.environ | environment).split()
        results.append((float(wall), float(peak) / (2**20 if sys.platform == "darwin" else 2**10)))
    return min(results)
