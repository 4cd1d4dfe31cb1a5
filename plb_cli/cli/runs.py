"""`run-gd`, `run-sgd` and `run`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from plb_cli.cli import options, printing, summary
from plb_cli.errors import InputError
from plb_cli.results import schema
from plb_cli.theory import CLASS_PARAMETERS

if TYPE_CHECKING:
    from plb_cli.engine.experiment import Experiment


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


def experiment(given: dict[str, Any]) -> Experiment:
    """What a command line asks for."""
    from plb_cli.engine.experiment import Experiment, InstanceGrid

    classes = {name: given[name] for name in ("alpha", *CLASS_PARAMETERS) if given.get(name)}
    form = {name: given[name] for name in ("eps", "sweep", "rotate", "constants", "dimension") if given.get(name)}
    params = [*given.get("param", ()), *((name, each) for name in ("step", "batch") for each in given.get(name, ()))]
    rest = {name: given[name] for name in ("tuning", "best", "seed", "seeds") if name in given}
    grid = InstanceGrid(given["name"], classes, **form)
    return Experiment(grid, given["method"], params=params, budgets=given["budget"], **rest)


def _run(out: Path, trace: Path | None, jobs: int, resume: bool, **given: Any) -> None:
    if printing.is_stdout(trace):
        raise InputError("--trace needs a file's name")
    file = None if printing.is_stdout(out) else out
    with printing.only_csv_on_stdout(file is None) as write:
        written: list[schema.Row] = []

        def write_row(row: schema.Row) -> None:
            write(schema.to_csv([row], schema.RESULT_COLUMNS, header=not written))
            written.append(row)

        with printing.progress_bar("running") as progress:
            report = experiment(given).run(file, trace, jobs, resume, write_row, progress)

        click.echo(summary.table(report.rows))
        stored = f"; {report.skipped} already there, skipped" if report.skipped else ""
        click.echo(f"{len(written)} row(s) {f'added to {file}' if file else 'written to standard output'}{stored}.")
        printing.notes(report.notes)
        if following := summary.next_commands(report.rows, file, trace):
            click.echo(f"Next: {following}")
