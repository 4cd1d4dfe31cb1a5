"""From stored rows to fits. `plb fit-rate` and `plb_cli.fit` both come here, and get a table and its notes."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from plb_cli import families, methods
from plb_cli.analysis import legend, tables, trace_fit
from plb_cli.analysis.curves import NO_POWER_LAW, Fit, curves, distinctions
from plb_cli.analysis.line import positive_low
from plb_cli.analysis.tables import Math
from plb_cli.analysis.traces import traces
from plb_cli.errors import InputError, require_positive
from plb_cli.store import rows
from plb_cli.store.schema import FACTS, Row, fact_text

NAMING = ("instance", "method", "tuning", "alpha")
FIT_COLUMNS = (*NAMING, "slope", "slope_low", "slope_high", "predicted", "points", "censored")

MINIMUM = {"found": "gaps from a minimum that a search found", "unknown": "the error is the loss itself"}
"""A reader's words for that fact of a row."""


def read(paths: Iterable[Path]) -> tuple[pd.DataFrame, list[str]]:
    """The rows of results files, or of trace files."""
    return rows.load(paths, families.spelling)


def fit(frame: pd.DataFrame, labels: legend.Labels = (), start: float | None = None) -> tuple[pd.DataFrame, list[str]]:
    """The table of `fit-rate`, and its notes."""
    found, notes = fits(frame, start)
    return as_table(found, labels), notes


def fits(frame: pd.DataFrame, start: float | None = None) -> tuple[list[Fit], list[str]]:
    """One for each curve of results, or for each series of traces."""
    require_start(frame, start)
    if is_trace(frame):
        runs, notes = traces(frame)
        fitted = [trace_fit.fit_traces(each, start) for each in trace_fit.by_series(runs)]
        found, notes = [each for each, _ in fitted], notes + [note for _, more in fitted for note in more]
        cause = "no trace has a slope to fit"
    else:
        measured, notes = curves(frame)
        found = [Fit.of(curve) for curve in measured]
        censored = sum(each.censored for each in found)
        cause = "no group has finished runs at two or more eps or budgets, so there is no slope to fit"
        cause += f" ({censored} censored)" if censored else " (try --sweep, or fit a --trace)"
    if all(each.points < 2 for each in found):
        raise InputError("\n".join([cause, *(f"Note: {note}" for note in notes)]))
    return found, notes


def is_trace(frame: pd.DataFrame) -> bool:
    """Whether a table holds error against calls, and not one row a run."""
    return "oracle_calls" not in frame


def require_start(frame: pd.DataFrame, start: float | None) -> None:
    """Refuse a `--from` that does not apply."""
    if start is not None and require_positive("from", start) and not is_trace(frame):
        raise InputError("from applies to traces, not to results")


def _shown(found: Sequence[Fit], labels: legend.Labels) -> list[tuple[Row, str]]:
    """Each fit's settings, and what tells it from others that have the same `NAMING`.

    A user's label for a series stands for its method, its tuning and its parameters.
    """
    places, own, relabelled = legend.of_series([each.settings for each in found], labels)
    shown = [
        each.settings | ({"method": relabelled[i], "tuning": None, "params": None} if relabelled[i] != own[i] else {})
        for each, i in zip(found, places, strict=True)
    ]
    return list(zip(shown, distinctions([each | dict.fromkeys(FACTS) for each in shown], NAMING), strict=True))


def as_table(found: Sequence[Fit], labels: legend.Labels) -> pd.DataFrame:
    """One row a fit. A `settings` column is added where the usual ones would not say which curve it is."""
    lines, details = [], []
    for each, (settings, apart) in zip(found, _shown(found, labels), strict=True):
        numbers = each.line.slope, each.line.low, each.line.high, each.predicted, each.points, each.censored
        lines.append([*(settings[column] for column in NAMING), *numbers])
        facts = " ".join(fact_text(name, settings[name]) for name in FACTS if settings[name])
        span = "{:.3g} to {:.3g}".format(*each.span) if each.span else ""
        details.append(", ".join(filter(None, [each.kind, span, NO_POWER_LAW * each.is_bent, apart, facts])))
    table = pd.DataFrame(lines, columns=FIT_COLUMNS)
    table = table.assign(settings=details) if any(details) else table
    if any(each.span for each in found):
        table["final_error"] = [each.final_error for each in found]
    ratios, margins = np.array([(each.ratio, each.ratio_margin) for each in found]).T
    return table.assign(ratio=ratios, ratio_low=positive_low(ratios, margins), ratio_high=ratios + margins)


def for_readers(found: Sequence[Fit], labels: legend.Labels) -> tables.Columns:
    """The same table with the names that a reader of the paper knows, and the digits that its intervals support."""
    lines = []
    for each, (settings, apart) in zip(found, _shown(found, labels), strict=True):
        half = each.line.high - each.line.slope
        digits = tables.decimals(half)
        slope, predicted = ("" if math.isnan(x) else f"{x:.{digits}f}" for x in (each.line.slope, each.predicted))
        is_unbounded = math.isnan(each.ratio) and each.points > 0
        tuning = None if settings["tuning"] == "custom" else settings["tuning"]
        remarks = ["" if each.span else each.kind, NO_POWER_LAW * each.is_bent, MINIMUM.get(settings["minimum"])]
        lines.append(
            {
                "Instance": families.title(settings["instance"]),
                "Method": ", ".join(filter(None, [methods.title(settings["method"]), tuning, apart])),
                Math("α"): Math("" if settings["alpha"] is None else f"{settings['alpha']:g}"),
                "Fitted slope (95% interval)": Math(slope + ("" if math.isnan(half) else f" ± {half:.{digits}f}")),
                "Predicted": Math(f"({predicted})" if predicted and is_unbounded else predicted),
                "Final error": tables.with_margin(each.final_error),
                "From call": tables.with_margin(each.span[0] if each.span else math.nan),
                "Points": Math("" if each.span else each.points),
                "Censored": Math(each.censored or ""),
                "Ratio to bound": "no bound applies"
                if is_unbounded
                else tables.with_margin(each.ratio, each.ratio_margin),
                "Remarks": "; ".join(filter(None, remarks)),
            }
        )
    return tables.columns(lines)
