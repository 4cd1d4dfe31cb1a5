"""`fit-rate`, `plot` and `figures`."""

from collections.abc import Sequence
from pathlib import Path

import click

from plb_cli.cli import options, printing
from plb_cli.errors import InputError
from plb_cli.store import layout, schema

files = click.argument("files", metavar="[CSV]...", nargs=-1, type=options.FILE)
start = click.option(
    "--from", "start", type=float, metavar="CALLS", help="Fit traces from here on.  [default: the later half]"
)
RESULTS = Path("results")


def _found_in(paths: Sequence[Path]) -> list[Path]:
    """The files named. A folder, by default `results`, stands for its results files or else for its traces."""
    if not paths:
        return _in_folder(RESULTS)
    found = []
    for path in paths:
        found += _in_folder(path) if path.is_dir() else [path]
    return found


def _in_folder(folder: Path) -> list[Path]:
    from plb_cli.store.header import kind_of

    if _is_a_comparison(folder):
        return [_reported_in(folder)]
    # Oldest first, because the later of two rows stands.
    oldest_first = sorted(folder.glob("*.csv"), key=lambda file: file.stat().st_mtime_ns)
    kinds = {file: kind_of(file) for file in oldest_first}
    wanted = "results" if "results" in kinds.values() else "trace"
    chosen = [file for file, kind in kinds.items() if kind == wanted]
    if not chosen:
        raise InputError(f"there are no results in {folder}/; name a file, or run: plb run-sgd --alpha 1.5 --sweep")
    return chosen


def _is_a_comparison(folder: Path) -> bool:
    has_runs = (folder / layout.RUNS).is_file() and (folder / layout.TRACE).is_file()
    has_more = (folder / layout.TUNING).is_file() or (folder / "table.tex").is_file()
    return has_runs and has_more


def _reported_in(folder: Path) -> Path:
    """A comparison's reported runs: their rows if these form a curve, and otherwise their traces."""
    from plb_cli.analysis import fit_rate
    from plb_cli.analysis.curves import curves

    runs, _ = fit_rate.read([folder / layout.RUNS])
    found, _ = curves(runs, remarks=False)
    if any(len(curve.points) > 1 for curve in found):
        return folder / layout.RUNS
    return folder / layout.TRACE


def _read_note(asked: Sequence[Path], found: Sequence[Path]) -> list[str]:
    if list(asked) == list(found):
        return []
    return [f"Read {', '.join(map(str, found))}."]


@click.command("fit-rate")
@files
@click.option("--out", type=options.FILE, help="Also write the table to this .csv, .tex or .md file; - is stdout.")
@options.labels
@start
def fit(files: tuple[Path, ...], out: Path | None, labels: tuple[str, ...], start: float | None) -> None:
    """Fit the slope of log(calls) on log(eps), or of log(error) on log(calls), beside the predicted one.

    Without a file, it reads the folder results/.
    """
    from plb_cli.analysis import fit_rate, table_files
    from plb_cli.analysis.fit_rate import FIT_COLUMNS

    for_a_paper = table_files.format_of(out)
    printing.check_report(out, for_a_paper.opening(table_files.OF_FITS) if for_a_paper else ",".join(FIT_COLUMNS))
    sources = _found_in(files)
    frame, notes = fit_rate.read(sources)
    printing.notes(_read_note(files, sources) + notes)
    fits, notes = fit_rate.fits(frame, start)
    table = fit_rate.as_table(fits, labels)
    if for_a_paper:
        printing.write_report(out, for_a_paper.write(table_files.OF_FITS, fit_rate.for_readers(fits, labels)))
    else:
        printing.write_report(out, schema.to_csv(table.to_dict("records"), list(table)))
    text = printing.table(list(table), table.to_numpy(object).tolist(), left=range(3))
    click.echo(text, err=printing.is_stdout(out))
    printing.notes(notes)


@click.command()
@files
@click.option("-o", "--out", type=options.FILE, help="A .png, .svg or .pdf file.  [default: a .png beside the data]")
@options.size
@click.option("--title", help="The title; '' for none.")
@options.labels
@start
@click.option("--x", metavar="NAME", help="Put this parameter of the method on the x-axis.")
@click.option("--ratio", is_flag=True, help="Divide by the lower bound, which shows constants and spread.")
@click.option("--each-seed", is_flag=True, help="Draw every run of a trace file, and not their mean.")
def plot(
    files: tuple[Path, ...],
    out: Path | None,
    size: tuple[float, float] | None,
    title: str | None,
    labels: tuple[str, ...],
    start: float | None,
    x: str | None,
    ratio: bool,
    each_seed: bool,
) -> None:
    """Plot calls against eps from results, or error against calls from traces.

    Without a file, it reads the folder results/.
    """
    from plb_cli.analysis import fit_rate
    from plb_cli.analysis.plots import plot_table, style
    from plb_cli.analysis.plots.layout import PlotOptions

    chosen = PlotOptions(size, title, labels, ratio, x=x, start=start, each_seed=each_seed)
    sources = _found_in(files)
    frame, notes = fit_rate.read(sources)
    if out is None:
        kind = "convergence" if fit_rate.is_trace(frame) else "rates"
        stem = sources[0].stem if len(sources) == 1 else kind
        by_parameter = f"-{x}" if x and x.isidentifier() else ""
        out = sources[0].with_name(f"{stem}{by_parameter}{'-ratio' if ratio else ''}.png")
        if out.exists() and not style.is_ours(out):
            raise InputError(f"{out} was not drawn by plb and would be overwritten; name a file with -o")
    notes += plot_table(frame, out, chosen)[1]
    printing.notes(_read_note(files, sources) + notes)
    click.echo(f"Wrote {out}.")


@click.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--out", type=options.FILE, default="figures", show_default=True, help="The folder to write to.")
@click.option("--format", "kind", type=click.Choice(["png", "pdf", "svg"]), default="png", show_default=True)
@click.option("--jobs", type=options.Count(), default=2, show_default=True, help="How many runs go at once.")
def figures(names: tuple[str, ...], out: Path, kind: str, jobs: int) -> None:
    """Measure and draw the gallery, or the named figures, each with its CSV."""
    from plb_cli import gallery
    from plb_cli.cli import progress

    chosen = gallery.select(names, out, kind)
    with progress.bar() as watcher:
        written = gallery.make(chosen, out, kind, jobs, watcher)
    for paths in written:
        click.echo(f"Wrote {', '.join(map(str, paths))}")
