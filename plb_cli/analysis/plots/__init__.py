"""One function a kind of plot. Each takes a table and returns a figure; none runs an experiment."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from plb_cli.analysis import fit_rate
from plb_cli.analysis.plots import convergence, parameters, rates, style
from plb_cli.analysis.plots.layout import PlotOptions
from plb_cli.errors import InputError
from plb_cli.store import files


def plot_table(frame: pd.DataFrame, path: Path | None, options: PlotOptions) -> tuple[Figure, list[str]]:
    """A rate plot for results or a convergence plot for traces, saved if a path is given, and notes on the data."""
    fit_rate.require_start(frame, options.start)
    if options.x and fit_rate.is_trace(frame):
        raise InputError("x applies to results, not to traces")
    if options.each_seed and not fit_rate.is_trace(frame):
        raise InputError("each-seed applies to traces, not to results")
    if path:
        style.image_format(path)
        files.require_writable(path)
    on_letters: list[str] = []
    with style.context(compact=options.is_compact, restyle=options.axes is None), style.missing_letters(on_letters):
        for_results = parameters.parameter_plot if options.x else rates.rate_plot
        draw = convergence.convergence_plot if fit_rate.is_trace(frame) else for_results
        figure, notes = draw(frame, options)
        if path:
            style.save(figure, path)
    return figure, notes + on_letters
