"""Prints the tables of docs/benchmark.md, and exits with status 1 if a target is missed."""

import signal
import subprocess
import sys
import tempfile
import time

from benchmarks import files, kernels, oracle, tapered
from benchmarks.kernels import eps_for
from benchmarks.timing import HEADLINE, PLB, Target, command, header, row, seconds


def interruption(jobs: int) -> Target:
    """The time from Ctrl-C to the end of a run that would take minutes."""
    arguments = f"run-sgd --alpha 1.5 --eps {eps_for('gated', 10**7)} --jobs {jobs} --out -".split()
    with subprocess.Popen([*PLB, *arguments], stderr=subprocess.DEVNULL) as process:
        time.sleep(4)
        process.send_signal(signal.SIGINT)
        return f"Ctrl-C to exit, --jobs {jobs} (s)", seconds(process.wait, 1), "<", 1


def commands() -> list[Target]:
    """Whole commands, with the kernels compiled unless it says otherwise."""
    limits = {"--help": 0.3, HEADLINE: 2, "verify --quick": 10, "verify": 60}
    for instance, method in (("arjevani-bv", "sgd"), ("arjevani-mss", "page"), ("quadratic", "sgd")):
        limits[f"run --instance {instance} --method {method} --sweep"] = 15
    for instance, method in (("gated-mss", "page"), ("gated-mss", "sgd"), ("quadratic-pl", "sgd")):
        limits[f"run --instance {instance} --method {method} --sweep --alpha 1 --alpha 1.5 --alpha 1.9"] = 15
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
    targets = [
        *kernels.targets(),
        *oracle.targets(),
        *tapered.targets(),
        *files.targets(),
        interruption(1),
        interruption(2),
        *commands(),
    ]
    header("measure", "value", "target", "met")
    met = [value < limit if relation == "<" else value > limit for _, value, relation, limit in targets]
    for (label, value, relation, limit), passed in zip(targets, met, strict=True):
        row(label, value, f"{relation} {limit:,g}", "yes" if passed else "NO")
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
