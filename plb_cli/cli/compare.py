"""`compare`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from plb_cli.cli import help_layout, options, printing, runs


@click.command(cls=help_layout.GroupedCommand)
@options.method(required=True)
@options.instances("tapered; for several budgets, the class's chain and skewed")
@options.repeated("budget", options.Count(), "The oracle calls of each run. Three or more test a rate.", required=True)
@options.error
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
@options.dask
@options.resume
def compare(out: Path, jobs: int, resume: bool, labels: tuple[str, ...], size: Any, **given: Any) -> None:
    """Tune methods by one rule, run them on fresh seeds, and write a figure and tables for a paper."""
    from plb_cli.analysis import folder, tables
    from plb_cli.analysis.plots.layout import PlotOptions
    from plb_cli.cli import progress
    from plb_cli.engine import cluster, comparison
    from plb_cli.engine.experiment import grids_to_compare_on
    from plb_cli.engine.session import Session

    if printing.is_stdout(out):
        raise click.BadParameter("compare writes several files, so give a folder", param_hint="--out")
    grids = grids_to_compare_on(given["name"], given, len(set(given["budget"])))
    experiment = replace(runs.experiment(given), instances=grids)
    plot = PlotOptions(size)
    folder.require_replaceable(out)
    printing.allow_resume()
    with cluster.executor_at(given["dask"]) as executor, progress.bar() as watcher:
        session = Session(out=out, resume=resume, jobs=jobs, executor=executor, watcher=watcher)
        summary = folder.Summary.of(comparison.compare(experiment, session, labels))
    _, on_the_folder = folder.write(summary, out, plot)

    said: set[str] = set()
    for report in summary.reports.values():
        if said:
            click.echo()
        printing.paragraphs(line for line in report.caption if line not in said)
        rows = zip(*report.columns.values(), strict=True)
        left = [index for index, side in enumerate(tables.alignment(report.columns)) if side == "left"]
        click.echo(printing.table(list(report.columns), rows, left))
        printing.paragraphs(report.footnotes)
        said.update(report.caption)
    printing.notes([*session.notes, *summary.notes, *on_the_folder])
    written = " and ".join(summary.reports)
    click.echo(f"Wrote to {out}: figure (.pdf, .png), {written} (.tex, .md, .csv), and the runs.")
