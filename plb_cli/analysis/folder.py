"""The tables and the figure in a comparison's folder."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from plb_cli.analysis import tables, verdicts
from plb_cli.analysis.plots import comparison as drawing
from plb_cli.analysis.plots import style
from plb_cli.analysis.plots.layout import PlotOptions
from plb_cli.analysis.verdicts import Comparison
from plb_cli.errors import InputError
from plb_cli.store import files, schema

FIGURES = ("figure.png", "figure.pdf")


def require_replaceable(folder: Path) -> None:
    """Refuse a folder in which `write` would replace a file that it did not write."""
    files.require_replaceable(folder / "table.csv", ",".join(verdicts.COLUMNS))
    for suffix, kind in tables.FORMATS.items():
        files.require_replaceable(folder / f"table{suffix}", kind.opening(tables.OF_COMPARISON))
    for name in FIGURES:
        figure = folder / name
        files.require_writable(figure)
        if figure.exists() and not style.is_ours(figure):
            raise InputError(f"{figure} was not drawn by plb and would be overwritten; choose another folder")


def write(found: Comparison, folder: Path, plot: PlotOptions) -> Figure:
    """Write the tables and the figure, and return the figure."""
    files.replace_file(folder / "table.csv", schema.to_csv(found.table.to_dict("records"), verdicts.COLUMNS).encode())
    for suffix, kind in tables.FORMATS.items():
        text = kind.write(tables.OF_COMPARISON, found.for_readers, [found.heading, *found.rule])
        files.replace_file(folder / f"table{suffix}", text.encode())
    traces = pd.DataFrame([row for result in found.results for row in result.traces])
    with style.context(compact=plot.size is None or plot.size[0] < 8):
        figure = drawing.comparison_plot(traces, found.results, plot)
        for name in FIGURES:
            style.save(figure, folder / name)
    return figure
