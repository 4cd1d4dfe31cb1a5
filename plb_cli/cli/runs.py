"""`run-gd`, `run-sgd` and `run`."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from contextlib import redirect_stdout
from pathlib import Path
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any

import click

from plb_cli.cli import options, printing
from plb_cli.errors import InputError
from plb_cli.results import schema

if TYPE_CHECKING:
    from plb_cli.instances.base import Instance


@click.command("run-gd")
@options.problem
@options.running("results/gd.csv")
def run_gd(**given: Any) -> None:
    """Run gradient descent on the deterministic hard instance."""
    _run(name="yfl", method="gd", **given)


@click.command("run-sgd")
@options.problem
@options.noise
@options.sampling
@options.running("results/sgd.csv")
def run_sgd(**given: Any) -> None:
    """Run SGD on the stochastic hard instance."""
    _run(name="gated", method="sgd", **given)


@click.command(cls=options.ListsNames)
@options.instance
@click.option("--method", required=True, metavar="NAME", help="One listed below, file.py:function or module:function.")
@options.problem
@options.noise
@options.rotation
@options.sampling
@options.running("results/run.csv")
def run(**given: Any) -> None:
    """Run any method, built in or your own, on any instance."""
    _run(**given)


def build_all(
    name: str, alpha: tuple[float, ...], eps: tuple[float, ...], sweep: bool, long: bool, **given: Any
) -> list[Instance]:
    """An instance for each α and ε on the command line."""
    from plb_cli.instances import Request

    if sweep == bool(eps):
        raise InputError("give either --eps or --sweep" + (", not both" if sweep else ""))
    requests = [Request(name, value, **given) for value in alpha or [None]]
    return [request.build(value) for request in requests for value in eps or request.sweep(long)]


def _run(method: str, out: Path, trace: Path | None, jobs: int, **given: Any) -> None:
    from plb_cli import experiments, methods
    from plb_cli.experiments.plan import Options, affords_long_sweep, plan

    if printing.is_stdout(trace):
        raise InputError("--trace needs a file's name")
    to_stdout, stdout = printing.is_stdout(out), sys.stdout
    printed: list[schema.Row] = []

    def print_row(row: schema.Row) -> None:
        click.echo(schema.to_csv([row], schema.RESULT_COLUMNS, header=not printed), stdout, nl=False)
        printed.append(row)

    chosen = Options(**{option: given.pop(option) for option in Options.__annotations__ if option in given})
    with redirect_stdout(sys.stderr if to_stdout else stdout):  # a user's method may print too
        resolved = methods.resolve(method)
        long = affords_long_sweep(given["name"], resolved) and not given.get("rotate")
        runs = plan(build_all(long=long, **given), resolved, chosen)
        with printing.progress_bar(f"{len(runs)} run(s)") as progress:
            report = experiments.perform(
                runs, None if to_stdout else out, trace, jobs, progress, print_row if to_stdout else None
            )
        click.echo(_summary(report.rows))
        stored = f"; {report.skipped} already there, skipped" if report.skipped else ""
        added = len(report.rows) - report.skipped
        click.echo(f"{added} row(s) {'written to standard output' if to_stdout else f'added to {out}'}{stored}.")
        if trace:
            click.echo(f"Traces are in {trace}.")
    printing.notes([*report.notes, runs[0].instance.caveat, *_advice(report.rows)])


def _summary(rows: list[schema.Row]) -> str:
    points = defaultdict(list)
    for row in rows:
        points[row["alpha"], row["eps"]].append(row)
    lines = []
    for (alpha, eps), seeds in points.items():
        first, calls = seeds[0], [row["oracle_calls"] for row in seeds]
        ends = Counter(row["status"] for row in seeds)
        bound = first["lower_bound"] if all(row["lower_bound"] is not None for row in seeds) else None
        reached = set(ends) == {"reached"}
        mean = printing.show(fmean(calls))
        spread = stdev(calls) if reached and len(seeds) > 1 else None
        ratio = printing.show(fmean(calls) / bound, 3) if reached and bound else None
        status = ", ".join(f"{count} {end}" if len(seeds) > 1 else end for end, count in ends.items())
        counts = mean if reached else f"> {mean}", spread, bound, ratio, first["upper_bound"]
        lines.append([alpha, f"{eps:g}", first["chain_length"], first["q"], *counts, status])
    first, several = rows[0], len(points) < len(rows)
    tuning = f" ({first['tuning']})" if first["tuning"] else ""
    header = ["alpha", "eps", "N", "q", "mean calls" if several else "calls", "s.d.", "lower bound", "ratio"]
    table = printing.table([*header, "upper bound", "status"], lines)
    return f"{first['method']}{tuning} on {first['instance']}\n{table}"


def _advice(rows: list[schema.Row]) -> list[str]:
    ends = {row["status"] for row in rows}
    advice = {
        "budget": "Some runs spent their budget before they reached eps; --budget raises it.",
        "diverged": "Some runs diverged: a queried point or its error was NaN, infinite or astronomically large.",
        "stopped": "In some runs the method returned before it reached eps.",
    }
    return [text for end, text in advice.items() if end in ends]
