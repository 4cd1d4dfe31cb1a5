"""`fit-rate`, `plot` and `figures`."""

from collections.abc import Sequence
from pathlib import Path

import click

from plb_cli.cli import options, printing
from plb_cli.results import schema

files = click.argument("files", metavar="CSV...", nargs=-1, required=True, type=options.FILE)


def check_report(out: Path | None, columns: Sequence[str]) -> None:
    """Refuse a `--out` that cannot, or must not, be written."""
    from plb_cli.results.store import require_replaceable

    if out and not printing.is_stdout(out):
        require_replaceable(out, columns)


def write_report(out: Path | None, rows: Sequence[schema.Row], columns: Sequence[str]) -> None:
    """Write a report's CSV where `--out` says."""
    from plb_cli.results.store import replace_file

    if printing.is_stdout(out):
        click.echo(schema.to_csv(rows, columns), nl=False)
    elif out:
        replace_file(out, schema.to_csv(rows, columns).encode())


@click.command("fit-rate")
@files
@click.option("--out", type=options.FILE, help="Also write the table to this CSV; - is stdout.")
def fit_rate(files: tuple[Path, ...], out: Path | None) -> None:
    """Fit the slope of log(calls) on log(eps), beside the predicted one."""
    from plb_cli import rates
    from plb_cli.results import frames

    check_report(out, rates.FIT_COLUMNS)
    frame, notes = frames.load(files)
    found, left_out = rates.curves(frame)
    printing.notes(notes + left_out)
    table = rates.fit_table(found)
    click.echo(printing.table(list(table), table.to_numpy(object).tolist()), err=printing.is_stdout(out))
    write_report(out, table.to_dict("records"), list(table))


@click.command()
@files
@click.option("-o", "--out", type=options.FILE, required=True, help="The figure: a .png, .svg or .pdf file.")
def plot(files: tuple[Path, ...], out: Path) -> None:
    """Plot calls against eps from results, or error against calls from traces."""
    from plb_cli.plots import plot_table
    from plb_cli.results import frames

    frame, notes = frames.load(files)
    printing.notes(notes + plot_table(frame, out)[1])
    click.echo(f"Wrote {out}.")


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--out", type=options.FILE, default="figures", show_default=True, help="The folder to write to.")
@click.option("--jobs", type=options.Count(), default=2, show_default=True, help="How many runs go at once.")
def figures(names: tuple[str, ...], out: Path, jobs: int) -> None:
    """Measure and draw the gallery, or the named figures, each with its CSV."""
    from plb_cli import gallery

    chosen, written = gallery.select(names, out), []
    with printing.progress_bar("figures") as progress:
        for done, paths in enumerate(gallery.make(chosen, out, jobs), 1):
            written.append(paths)
            if progress:
                progress(done / len(chosen))
    for paths in written:
        click.echo(f"Wrote {', '.join(map(str, paths))}")
