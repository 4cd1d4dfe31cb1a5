"""From stored rows to fits. `plb fit-rate` and `plb_cli.fit` both come here, and get a table and its notes."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from plb_cli import families, methods, names, predictions
from plb_cli.errors import InputError, require_positive
from plb_cli.results import frames, trace_fit
from plb_cli.results.curves import curves
from plb_cli.results.fit import Fit, fit_table
from plb_cli.results.traces import Trace, traces


def read(paths: Iterable[Path]) -> tuple[pd.DataFrame, list[str]]:
    """The rows of results files, or of trace files."""
    return frames.load(paths, families.spelling)


def fit(frame: pd.DataFrame, labels: names.Labels = (), start: float | None = None) -> tuple[pd.DataFrame, list[str]]:
    """One row for each curve of results, or for each series of traces."""
    require_start(frame, start)
    if is_trace(frame):
        runs, notes = traces(frame)
        fitted = [fit_series(each, start) for each in trace_fit.by_series(runs)]
        fits, notes = [each for each, _ in fitted], notes + [note for _, more in fitted for note in more]
    else:
        found, notes = curves(frame, predictions.predict)
        fits = [Fit.of(curve) for curve in found]
    places, own, relabelled = names.of_series([each.settings for each in fits], labels)
    try:
        return fit_table(fits, [relabelled[i] if relabelled[i] != own[i] else None for i in places]), notes
    except InputError as error:
        cause = "no trace has a slope to fit" if is_trace(frame) else error
        raise InputError("\n".join([str(cause), *(f"Note: {note}" for note in notes)])) from None


def fit_series(runs: Sequence[Trace], start: float | None) -> tuple[Fit, list[str]]:
    """The fit of some traces that differ only in their seed."""
    return trace_fit.fit_traces(runs, start, predictions.predict, predictions.floor)


def is_trace(frame: pd.DataFrame) -> bool:
    """Whether a table holds error against calls, and not one row a run."""
    return "oracle_calls" not in frame


def require_start(frame: pd.DataFrame, start: float | None) -> None:
    """Refuse a `--from` that does not apply."""
    if start is not None and require_positive("from", start) and not is_trace(frame):
        raise InputError("from applies to traces, not to results")


def with_titles(fits: pd.DataFrame) -> pd.DataFrame:
    """The table with the names that a reader of the paper knows."""
    instances, used = fits["instance"].fillna(""), fits["method"].fillna("")
    return fits.assign(instance=instances.map(families.title), method=used.map(methods.title))
