"""`run-gd`, `run-sgd` and `run`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from plb_cli.cli import options, printing, summary
from plb_cli.errors import InputError
from plb_cli.results import schema
from plb_cli.theory import CLASS_PARAMETERS

if TYPE_CHECKING:
    from plb_cli.core.instance import Instance
    from plb_cli.core.method import Method
    from plb_cli.core.run import Run


@click.command("run-gd")
@options.problem
@options.parameters
@options.running("results/gd.csv")
def run_gd(**given: Any) -> None:
    """Run gradient descent on the deterministic hard instance."""
    _run(name="yfl", method=["gd"], **given)


@click.command("run-sgd")
@options.problem
@options.noise
@options.parameters
@options.sampling
@options.running("results/sgd.csv")
def run_sgd(**given: Any) -> None:
    """Run SGD on the stochastic hard instance."""
    _run(name="gated", method=["sgd"], **given)


@click.command(cls=options.ListsNames)
@options.instance
@options.method(required=True)
@options.problem
@options.noise
@options.rotation
@options.parameters
@options.sampling
@options.running("results/run.csv")
def run(**given: Any) -> None:
    """Run any methods, built in or your own, on any instance."""
    _run(**given)


def instances_for(given: dict[str, Any], methods: Sequence[Method]) -> list[Instance]:
    """An instance for each class and each ε on the command line or, without ε, for each budget."""
    from plb_cli import families
    from plb_cli.core.family import Request
    from plb_cli.engine.plan import affords_long_sweep, require_few

    eps, sweep, budgets = given["eps"], given["sweep"], given["budget"]
    if sweep and eps:
        raise InputError("give either --eps or --sweep, not both")
    if not (sweep or eps or budgets):
        raise InputError("give either --eps or --sweep, or a --budget to spend")
    family = families.resolve(given["name"], given.get("rotate", False))
    values = {name: given.get(name) or [None] for name in ("alpha", *CLASS_PARAMETERS)}
    require_few(math.prod(map(len, values.values())) * len(eps or budgets or [1]))
    form: dict[str, Any] = {"constants": given.get("constants"), "dimension": given.get("dimension")}
    classes = [dict(zip(values, chosen, strict=True)) for chosen in product(*values.values())]
    requests = [Request(family, **each | form) for each in classes]
    if sweep:
        return [instance for request in requests for instance in request.sweep(affords_long_sweep(family, methods))]
    if eps:
        return [request.build(value) for request in requests for value in eps]
    return [request.for_budget(budget) for request in requests for budget in budgets]


def planned(given: dict[str, Any]) -> list[Run]:
    """The runs that a command line asks for."""
    from plb_cli import methods
    from plb_cli.engine.plan import Options, plan

    grid: dict[str, list[Any]] = {}
    shorthands = [(name, given[name]) for name in ("step", "batch") if given.get(name)]
    for name, values in [*given.get("param", ()), *shorthands]:
        grid.setdefault(name, []).extend(values)
    limits = given["budget"] if given["eps"] or given["sweep"] else ()
    chosen = [methods.resolve(name) for name in dict.fromkeys(given["method"])]
    asked = Options(given.get("tuning"), grid, limits, given.get("seed", 0), given.get("seeds"))
    return plan(instances_for(given, chosen), chosen, asked)


def _run(out: Path, trace: Path | None, jobs: int, best: bool, **given: Any) -> None:
    from plb_cli.engine.perform import Performer
    from plb_cli.engine.search import searches

    if printing.is_stdout(trace):
        raise InputError("--trace needs a file's name")
    to_stdout = printing.is_stdout(out)
    with printing.only_csv_on_stdout(to_stdout) as write:
        written: list[schema.Row] = []

        def write_row(row: schema.Row) -> None:
            write(schema.to_csv([row], schema.RESULT_COLUMNS, header=not written))
            written.append(row)

        runs = planned(given)
        grids = searches(runs) if best else []
        performer = Performer(None if to_stdout else out, trace, jobs, write_row)
        with printing.progress_bar(f"{len(grids)} search(es)" if best else f"{len(runs)} run(s)") as progress:
            report = performer.perform_best(grids, progress) if best else performer.perform(runs, progress)

        click.echo(summary.table(report.rows))
        stored = f"; {report.skipped} already there, skipped" if report.skipped else ""
        click.echo(f"{len(written)} row(s) {'written to standard output' if to_stdout else f'added to {out}'}{stored}.")
        # The first instance's caveat at each α. The key is text because a missing α, NaN, does not equal itself.
        caveats = {run.instance.problem.alpha.hex(): run.instance.caveat for run in reversed(runs)}
        printing.notes([*report.notes, *reversed(caveats.values()), *summary.advice(report.rows)])
        if following := summary.next_commands(report.rows, None if to_stdout else out, trace):
            click.echo(f"Next: {following}")
