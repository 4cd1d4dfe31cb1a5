"""One function a kind of plot. Each takes a table and returns a figure; none runs an experiment."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from plb_cli import files
from plb_cli.plots import convergence, rates, style
from plb_cli.plots.layout import PlotOptions


def plot_table(frame: pd.DataFrame, path: Path | None, options: PlotOptions) -> tuple[Figure, list[str]]:
    """A rate plot for results or a convergence plot for traces, saved if a path is given, and notes on the data."""
    if path:
        style.image_format(path)
        files.require_writable(path)
    with style.context(compact=options.is_compact, restyle=options.axes is None):
        draw = rates.rate_plot if "oracle_calls" in frame else convergence.convergence_plot
        figure, notes = draw(frame, options)
        if path:
            style.save(figure, path)
    return figure, notes
