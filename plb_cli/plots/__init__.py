"""One function a kind of plot. Each takes a table and returns a figure; none runs an experiment."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from plb_cli.plots import convergence, rates, style
from plb_cli.results.store import require_writable


def plot_table(frame: pd.DataFrame, path: Path | None) -> tuple[Figure, list[str]]:
    """A rate plot for results or a convergence plot for traces, saved if a path is given, and notes on the data."""
    if path:
        style.image_format(path)
        require_writable(path)
    with style.context():
        figure, notes = rates.rate_plot(frame) if "oracle_calls" in frame else convergence.convergence_plot(frame)
        if path:
            style.save(figure, path)
    return figure, notes
