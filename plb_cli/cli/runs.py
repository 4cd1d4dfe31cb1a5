"""`run-gd`, `run-sgd` and `run`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from plb_cli.cli import helping, options, printing
from plb_cli.errors import InputError
from plb_cli.store import schema
from plb_cli.theory import CLASS_PARAMETERS

if TYPE_CHECKING:
    from plb_cli.engine.experiment import Experiment


@click.command("run-gd", cls=helping.GroupedCommand)
@options.instance("the first of yfl, tapered and example-B.1 that serves the class")
@options.problem
@options.parameters
@options.best
@options.running("results/gd.csv")
def run_gd(**given: Any) -> None:
    """Run gradient descent on a hard instance of a class."""
    from plb_cli.cli import choosing

    _run_on_first(choosing.FOR_GD, given | {"method": ["gd"], "exact": True})


@click.command("run-sgd", cls=helping.GroupedCommand)
@options.instance("the first of gated, tapered and quadratic-pl that serves the class")
@options.problem
@options.noise
@options.parameters
@options.best
@options.sampling
@options.running("results/sgd.csv")
def run_sgd(**given: Any) -> None:
    """Run SGD on a hard instance of a class."""
    from plb_cli.cli import choosing

    _run_on_first(choosing.FOR_SGD, given | {"method": ["sgd"]})


@click.command(cls=helping.GroupedCommand)
@options.instance()
@options.method(required=True)
@options.problem
@options.noise
@options.rotation
@options.parameters
@options.best
@options.sampling
@options.running("results/run.csv")
def run(**given: Any) -> None:
    """Run any methods, built in or your own, on any instance."""
    _run("", **given)


def experiment(given: dict[str, Any]) -> Experiment:
    """What a command line asks for."""
    from plb_cli.engine.experiment import Experiment, InstanceGrid

    params = [
        *given.get("param", ()),
        *((name, given[name]) for name in ("step", "batch", "schedule") if given.get(name)),
    ]
    rest = {name: given[name] for name in ("tuning", "best", "seed", "seeds") if name in given}
    grid = InstanceGrid.of(given["name"], given)
    return Experiment(grid, given["method"], params=params, budgets=given["budget"], **rest)


def _run_on_first(candidates: dict[str, str], given: dict[str, Any]) -> None:
    """Run on the instance that is named, or else on the first of some that serves the class."""
    from plb_cli.cli import choosing, following
    from plb_cli.engine.experiment import InstanceGrid

    if given["name"]:
        _run(f"{given['name']}.", **given)
        return
    try:
        grid, which = choosing.choose(InstanceGrid.of(None, given), given["budget"], candidates)
    except choosing.Unserved as error:
        changes = dict.fromkeys((*CLASS_PARAMETERS, "constants")) | dict(error.nearest.classes)
        working = following.command(**changes, eps=error.nearest.eps, sweep=error.nearest.sweep)
        raise InputError(f"{error}\nThis works: {working}") from None
    given.update(name=grid.family, constants=grid.constants)
    _run(which, **given)


def _run(which: str, out: Path, trace: Path | None, jobs: int, resume: bool, **given: Any) -> None:
    """`which` says what instance was taken. If there is any, the class is printed too."""
    from plb_cli.cli import following, summary

    if printing.is_stdout(trace):
        raise InputError("--trace needs a file's name")
    file = None if printing.is_stdout(out) else out
    with printing.only_csv_on_stdout(file is None) as write:
        written: list[schema.Row] = []

        def write_row(row: schema.Row) -> None:
            write(schema.to_csv([row], schema.RESULT_COLUMNS, header=not written))
            written.append(row)

        asked = experiment(given)
        with printing.progress_bar("running") as progress:
            report = asked.run(file, trace, jobs, resume, write_row, progress)

        if which:
            click.echo(f"Instance: {which}\nClass: {summary.classes(report.rows)}.")
        click.echo(summary.table(report.rows))
        stored = f"; {report.skipped} already there, skipped" if report.skipped else ""
        count = len(report.rows) - report.skipped
        click.echo(f"{count} row(s) {f'added to {file}' if file else 'written to standard output'}{stored}.")
        printing.notes(report.notes)
        if commands := following.next_commands(report.rows, asked, file, trace):
            click.echo(f"Next: {'  or  '.join(commands)}")
