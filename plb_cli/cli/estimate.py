"""`estimate`."""

import sys
from pathlib import Path
from typing import Any

import click

from plb_cli.cli import help_layout, options, printing
from plb_cli.store import schema


@click.command(cls=help_layout.GroupedCommand)
@options.instance()
@click.option("--alpha", type=float, help="The PL exponent to build, or to state for your function.")
@click.option("--L", "L", type=float, help="The smoothness constant, likewise.")
@click.option("--tau", type=float, help="The PL constant, likewise.")
@click.option("--eps", type=float, help="Picks a hard instance.  [default: the first of its sweep]")
@click.option("--sigma2", type=float, help="The variance to state for your function's own samples.")
@options.constants
@click.option("--out", type=options.FILE, help="Also write the table to this CSV; - is stdout.")
def estimate(name: str, eps: float | None, out: Path | None, **given: Any) -> None:
    """Check a function's gradient, and find the alpha, tau and L that it shows. Exits 1 if a point refutes one."""
    from plb_cli.user import estimate as engine
    from plb_cli.user import loading

    printing.check_report(out, ",".join(engine.COLUMNS))
    with printing.only_csv_on_stdout(printing.is_stdout(out)) as write:
        request = loading.request(name, **given)
        instance = request.typical() if eps is None else request.build(eps)
        found = engine.estimate(instance)
        text = schema.to_csv([each.row() for each in found], engine.COLUMNS)
        if printing.is_stdout(out):
            write(text)
        else:
            printing.write_report(out, text)
        rows = [list(each.row().values()) for each in found]
        click.echo(printing.table(engine.COLUMNS, rows, left=[0]))
    reading = (
        "The gradient's row is its relative error. What is found for tau and L is a lower estimate, never a bound."
    )
    printing.notes([reading, engine.caveat(instance), *(each.note for each in found)])
    for each in found:
        if each.refutation:
            click.echo(f"Refuted: {each.refutation}", err=True)
    if any(each.refutation for each in found):
        sys.exit(1)
