"""`run-gd`, `run-sgd` and `run`."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from plb_cli.cli import options, printing
from plb_cli.core.notation import value_text
from plb_cli.errors import InputError
from plb_cli.store import schema

if TYPE_CHECKING:
    from plb_cli.engine.experiment import Experiment


@click.command("run-gd")
@options.problem
@options.parameters
@options.best
@options.running("results/gd.csv")
def run_gd(**given: Any) -> None:
    """Run gradient descent on the deterministic hard instance."""
    _run_or_offer_tapered(given | {"name": "yfl", "method": ["gd"]}, exact=True)


@click.command("run-sgd")
@options.problem
@options.noise
@options.parameters
@options.best
@options.sampling
@options.running("results/sgd.csv")
def run_sgd(**given: Any) -> None:
    """Run SGD on the stochastic hard instance."""
    _run_or_offer_tapered(given | {"name": "gated", "method": ["sgd"]}, exact=False)


@click.command(cls=options.ListsNames)
@options.instance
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
    _run(**given)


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


def _run_or_offer_tapered(given: dict[str, Any], exact: bool) -> None:
    """`tapered` admits many classes that the paper's chains do not. A refusal then gives the command that works."""
    try:
        _run(**given)
    except InputError as error:
        on_tapered = given | {"name": "tapered", "constants": None} | ({"sigma2": [0.0]} if exact else {})
        if _can_plan(given) or not _can_plan(on_tapered):
            raise
        words = ["plb run --instance tapered --method", given["method"][0], *["--sigma2 0"] * exact, *_typed(given)]
        raise InputError(f"{error}\nOur chain tapered admits this: {' '.join(words)}") from None


def _can_plan(given: dict[str, Any]) -> bool:
    try:
        return bool(experiment(given).plan())
    except InputError:
        return False


def _typed(given: dict[str, Any]) -> Iterator[str]:
    """The options that the user gave, as words of a command line. The constants are those of another chain."""
    context = click.get_current_context()
    for option in context.command.params:
        name = str(option.name)
        if name == "constants" or context.get_parameter_source(name) is not ParameterSource.COMMANDLINE:
            continue
        for value in given[name] if option.multiple else [given[name]]:
            yield f"--{name}" if value is True else f"--{name} {shlex.quote(_as_text(value))}"


def _as_text(value: Any) -> str:
    if isinstance(value, tuple):  # a parameter's name and its values
        return f"{value[0]}={_as_text(value[1])}"
    if isinstance(value, list):
        return ",".join(map(value_text, value))
    return str(value).removesuffix(".0")


def _run(out: Path, trace: Path | None, jobs: int, resume: bool, **given: Any) -> None:
    from plb_cli.cli import summary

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
        count = len(report.rows) - report.skipped
        click.echo(f"{count} row(s) {f'added to {file}' if file else 'written to standard output'}{stored}.")
        printing.notes(report.notes)
        if following := summary.next_commands(report.rows, file, trace):
            click.echo(f"Next: {following}")
