"""The folder of `plb refute`. Beside the runs, it gets the table and the figure."""

from pathlib import Path

from plb_cli.analysis import folder
from plb_cli.analysis.plots import style
from plb_cli.refuting import figure, report
from plb_cli.refuting.search import Search
from plb_cli.store import files, schema

TABLE = "table.csv"


def require_replaceable(out: Path) -> None:
    """Refuse a folder in which `write` would replace a file that it did not write."""
    files.require_replaceable(out / TABLE, ",".join(report.COLUMNS))
    folder.require_replaceable_figures(out)


def write(search: Search, out: Path) -> None:
    """The table and the figure."""
    rows = report.table(search).to_dict("records")
    files.replace_file(out / TABLE, schema.to_csv(rows, report.COLUMNS).encode())
    with style.context(compact=True):
        folder.save_figure(figure.draw(search), out)
