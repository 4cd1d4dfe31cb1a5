"""`compare`."""

from pathlib import Path
from typing import Any

import click

from plb_cli.cli import helping, options, printing, runs


@click.command(cls=helping.GroupedCommand)
@options.method(required=True)
@click.option("--instance", "name", default="tapered", metavar="NAME", help="One fixed function.  [default: tapered]")
@click.option("--budget", type=options.Count(), required=True, help="The oracle calls of each run.")
@options.alpha
@options.class_constants
@options.sigma2
@options.rotate
@options.parameters
@options.batch
@options.seed
@click.option("--seeds", type=options.Count(), help="How many seeds are reported.  [default: 10]")
@options.labels
@options.size
@click.option("--out", type=options.FILE, default="results/compare", show_default=True, help="The folder to write to.")
@options.jobs
@options.resume
def compare(out: Path, jobs: int, resume: bool, labels: tuple[str, ...], size: Any, **given: Any) -> None:
    """Tune methods by one rule, run them on fresh seeds, and write a figure and a table for a paper."""
    from plb_cli.analysis import folder, tables
    from plb_cli.analysis.plots.layout import PlotOptions
    from plb_cli.cli import progress
    from plb_cli.engine import comparison
    from plb_cli.engine.session import Session

    if printing.is_stdout(out):
        raise click.BadParameter("compare writes several files, so give a folder", param_hint="--out")
    experiment = runs.experiment(given | {"budget": [given["budget"]]})
    plot = PlotOptions(size)
    folder.require_replaceable(out)
    printing.allow_resume()
    with progress.bar() as watcher:
        session = Session(out=out, resume=resume, jobs=jobs, watcher=watcher)
        found = comparison.compare(experiment, session, labels)
    folder.write(found, out, plot)
    click.echo("\n".join([found.heading, *found.rule, tables.as_text(found.for_readers)]))
    printing.notes(session.notes)
    click.echo(f"Wrote figure.pdf, figure.png, table.tex, table.md and table.csv to {out}, beside the runs.")
