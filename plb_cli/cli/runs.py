"""`run-gd`, `run-sgd` and `run`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from plb_cli.cli import help_layout, options, printing
from plb_cli.errors import InputError
from plb_cli.store import schema

if TYPE_CHECKING:
    from plb_cli.engine.experiment import Experiment


@click.command("run-gd", cls=help_layout.GroupedCommand)
@options.instance("the first of yfl, tapered, example-B.1 and skewed that serves the class")
@options.problem
@options.parameters
@options.best
@options.running("results/gd.csv")
def run_gd(**given: Any) -> None:
    """Run gradient descent on a hard instance of a class."""
    from plb_cli.cli import default_instance

    _run_on_first(default_instance.FOR_GD, given | {"method": ["gd"], "exact": True})


@click.command("run-sgd", cls=help_layout.GroupedCommand)
@options.instance("the first of gated, tapered, quadratic-pl and skewed that serves the class")
@options.problem
@options.noise
@options.parameters
@options.best
@options.sampling
@options.running("results/sgd.csv")
def run_sgd(**given: Any) -> None:
    """Run SGD on a hard instance of a class."""
    from plb_cli.cli import default_instance

    _run_on_first(default_instance.FOR_SGD, given | {"method": ["sgd"]})


@click.command(cls=help_layout.GroupedCommand)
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
    _run(experiment(given), given)


def experiment(given: dict[str, Any]) -> Experiment:
    """What a command line asks for."""
    from plb_cli.engine.experiment import Experiment, InstanceGrid

    rest = {name: given[name] for name in ("tuning", "best", "seed", "seeds") if name in given}
    grid = InstanceGrid.of(given["name"], given)
    return Experiment(grid, given["method"], params=parameters(given), budgets=given["budget"], **rest)


def parameters(given: dict[str, Any]) -> list[tuple[str, Any]]:
    """The methods' parameters, each with its values."""
    short = [(name, given[name]) for name in ("step", "batch", "schedule") if given.get(name)]
    return [*given.get("param", ()), *short]


def _run_on_first(candidates: dict[str, str], given: dict[str, Any]) -> None:
    """Run on the instance that is named, or else on the first of some that serves the class."""
    from plb_cli.cli import default_instance, next_commands

    asked = experiment(given)
    if given["name"]:
        _run(asked, given, which=f"{given['name']}.")
        return
    try:
        chosen, which = default_instance.choose(asked, candidates)
    except default_instance.Unserved as error:
        working = next_commands.command(eps=error.targets, sweep=None)
        raise InputError(f"{error}\nThis works: {working}") from None
    _run(chosen, given, which)


def _run(asked: Experiment, given: dict[str, Any], which: str = "") -> None:
    """`which` says what instance was taken. If there is any, the class is printed too."""
    from plb_cli.cli import next_commands, progress, summary
    from plb_cli.engine import cluster
    from plb_cli.engine.session import Session

    trace = given["trace"]
    if printing.is_stdout(trace):
        raise InputError("--trace needs a file's name")
    file = None if printing.is_stdout(given["out"]) else given["out"]
    if file:
        printing.allow_resume()
    with printing.only_csv_on_stdout(file is None) as write:
        added: list[schema.Row] = []

        def write_row(row: schema.Row) -> None:
            write(schema.to_csv([row], schema.RESULT_COLUMNS, header=not added))
            added.append(row)

        with cluster.executor_at(given["dask"]) as executor, progress.bar() as watcher:
            session = Session(
                out=file,
                trace=trace,
                resume=given["resume"],
                jobs=given["jobs"],
                executor=executor,
                on_row=write_row,
                watcher=watcher,
            )
            rows = asked.run(session)

        if which:
            click.echo(f"Instance: {which}\nClass: {summary.classes(rows)}.")
        click.echo(summary.table(rows))
        count = min(len(added), len(rows))  # a refuted minimum starts the command again
        where = f"added to {file}" if file else "written to standard output"
        skipped = f"; {len(rows) - count} already there, skipped" if count < len(rows) else ""
        click.echo(f"{count} row(s) {where}{skipped}.")
        printing.notes(session.notes)
        if commands := next_commands.after(rows, asked, file, trace):
            click.echo(f"Next: {'  or  '.join(commands)}")
