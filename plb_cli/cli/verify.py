"""`verify`."""

import sys
from pathlib import Path

import click

from plb_cli.cli import options, printing
from plb_cli.store import schema


@click.command()
@click.option("--claim", "names", multiple=True, metavar="ID", help="Detail on 4.1, C.8(3), C.8, D, E1... Repeats.")
@options.repeated("alpha", float, "The exponents to check.  [default: 1, 1.25, 1.5, 1.75, 1.9]")
@options.constants
@click.option("--quick", is_flag=True, help="Shorter searches and fewer cases; every claim still runs.")
@click.option("--jobs", type=options.Count(), help="How many checks go at once.  [default: 2; with --claim, 1]")
@click.option(
    "--out", type=options.FILE, help="Also write one row a claim to this .csv, .tex or .md file; - is stdout."
)
def verify(
    names: tuple[str, ...],
    alpha: tuple[float, ...],
    constants: str | None,
    quick: bool,
    jobs: int | None,
    out: Path | None,
) -> None:
    """Check the papers' statements, and give a verdict on each main theorem. Exits 1 if a claim fails."""
    from plb_cli.analysis import table_files
    from plb_cli.claims import checking, report, table
    from plb_cli.cli import progress

    for_a_paper = table_files.format_of(out)
    opening = for_a_paper.opening(table_files.OF_CLAIMS) if for_a_paper else ",".join(checking.COLUMNS[:6])
    printing.check_report(out, opening)
    if jobs is None:
        jobs = 1 if names else 2
    with progress.bar() as watcher:
        results = checking.verify(table.select(names), alpha, constants or "paper", quick, jobs, watcher)
    if for_a_paper:
        text = for_a_paper.write(table_files.OF_CLAIMS, report.for_readers(results))
    else:
        text = schema.to_csv([result.row() for result in results], checking.COLUMNS)
    printing.write_report(out, text)
    by_id = {result.claim.id: result for result in results}
    parts = report.on_request(names, by_id) if names else report.overview(by_id)
    click.echo("\n\n".join(filter(None, parts)), err=printing.is_stdout(out))
    if any(result.status == "fails" for result in results):
        sys.exit(1)
