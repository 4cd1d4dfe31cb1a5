"""From stored rows to fits. `plb fit-rate` and `plb_cli.fit` both come here, and get a table and its notes."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from plb_cli import families, methods
from plb_cli.analysis import legend, trace_fit
from plb_cli.analysis.curves import NO_POWER_LAW, Fit, curves, distinctions
from plb_cli.analysis.traces import traces
from plb_cli.errors import InputError, require_positive
from plb_cli.store import rows
from plb_cli.store.rows import FACTS

NAMING = ("instance", "method", "tuning", "alpha")
FIT_COLUMNS = (*NAMING, "slope", "slope_low", "slope_high", "predicted", "points", "censored")


def read(paths: Iterable[Path]) -> tuple[pd.DataFrame, list[str]]:
    """The rows of results files, or of trace files."""
    return rows.load(paths, families.spelling)


def fit(frame: pd.DataFrame, labels: legend.Labels = (), start: float | None = None) -> tuple[pd.DataFrame, list[str]]:
    """One row for each curve of results, or for each series of traces."""
    require_start(frame, start)
    if is_trace(frame):
        runs, notes = traces(frame)
        fitted = [trace_fit.fit_traces(each, start) for each in trace_fit.by_series(runs)]
        fits, notes = [each for each, _ in fitted], notes + [note for _, more in fitted for note in more]
    else:
        found, notes = curves(frame)
        fits = [Fit.of(curve) for curve in found]
    places, own, relabelled = legend.of_series([each.settings for each in fits], labels)
    try:
        return fit_table(fits, [relabelled[i] if relabelled[i] != own[i] else None for i in places]), notes
    except InputError as error:
        cause = "no trace has a slope to fit" if is_trace(frame) else error
        raise InputError("\n".join([str(cause), *(f"Note: {note}" for note in notes)])) from None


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


def fit_table(fits: Sequence[Fit], names: Sequence[str | None] = ()) -> pd.DataFrame:
    """One row a fit. A `settings` column is added where the usual ones would not say which curve it is.

    A user's name for a fit's series stands for its method, its tuning and its parameters.
    """
    if all(fit.points < 2 for fit in fits):
        censored = sum(fit.censored for fit in fits)
        raise InputError(
            "no group has finished runs at two or more eps or budgets, so there is no slope to fit"
            + (f" ({censored} censored)" if censored else " (try --sweep, or fit a --trace)")
        )
    shown = [
        fit.settings | ({"method": name, "tuning": None, "params": None} if name else {})
        for fit, name in zip(fits, names or [None] * len(fits), strict=True)
    ]
    rows, details = [], []
    for fit, settings, apart in zip(
        fits, shown, distinctions([each | dict.fromkeys(FACTS) for each in shown], NAMING), strict=True
    ):
        numbers = fit.line.slope, fit.line.low, fit.line.high, fit.predicted, fit.points, fit.censored
        rows.append([*(settings[column] for column in NAMING), *numbers])
        facts = " ".join(f"{name}={settings[name]}" for name in FACTS if settings[name])
        details.append(", ".join(filter(None, [fit.kind, NO_POWER_LAW if fit.is_bent else "", apart, facts])))
    table = pd.DataFrame(rows, columns=FIT_COLUMNS)
    table = table.assign(settings=details) if any(details) else table
    return table.assign(ratio=[fit.ratio for fit in fits])
