"""From stored rows to fits. `plb fit-rate` and `plb_cli.fit` both come here, and get a table and its notes."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from plb_cli import families, methods
from plb_cli.analysis import legend, tables, trace_fit
from plb_cli.analysis.curves import NO_POWER_LAW, Fit, curves, distinctions, near_miss
from plb_cli.analysis.line import positive_low
from plb_cli.analysis.tables import Math
from plb_cli.analysis.traces import traces
from plb_cli.errors import InputError, require_positive
from plb_cli.store import rows
from plb_cli.store.schema import FACTS, Row, fact_text

NAMING = ("instance", "method", "tuning", "alpha")
FIT_COLUMNS = (*NAMING, "slope", "slope_low", "slope_high", "predicted", "points", "censored")

NO_BOUND = "no bound applies"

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
        found = []
        for series in trace_fit.by_series(runs):
            fitted, remarks = trace_fit.fit_traces(series, start)
            found.append(fitted)
            notes += remarks
        cause = "no trace has a slope to fit"
    else:
        measured, notes = curves(frame)
        found = [Fit.of(curve) for curve in measured]
        notes += [note for curve in measured for note in near_miss(curve)]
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
    if start is None:
        return
    require_positive("from", start)
    if not is_trace(frame):
        raise InputError("from applies to traces, not to results")


def _shown(found: Sequence[Fit], labels: legend.Labels) -> list[tuple[Row, str]]:
    """Each fit's settings, and what tells it from others that have the same `NAMING`.

    A user's label for a series stands for its method, its tuning and its parameters.
    """
    places, own, relabelled = legend.of_series([each.settings for each in found], labels)
    shown = []
    for each, place in zip(found, places, strict=True):
        settings = dict(each.settings)
        if relabelled[place] != own[place]:
            settings |= {"method": relabelled[place], "tuning": None, "params": None}
        shown.append(settings)
    without_facts = [settings | dict.fromkeys(FACTS) for settings in shown]
    return list(zip(shown, distinctions(without_facts, NAMING), strict=True))


def as_table(found: Sequence[Fit], labels: legend.Labels) -> pd.DataFrame:
    """One row a fit. A `settings` column is added where the usual ones would not say which curve it is."""
    lines = []
    details = []
    for each, (settings, apart) in zip(found, _shown(found, labels), strict=True):
        numbers = each.line.slope, each.line.low, each.line.high, each.predicted, each.points, each.censored
        lines.append([*(settings[column] for column in NAMING), *numbers])
        facts = " ".join(fact_text(name, settings[name]) for name in FACTS if settings[name])
        span = "{:.3g} to {:.3g}".format(*each.span) if each.span else ""
        bent = NO_POWER_LAW if each.is_bent else ""
        details.append(tables.joined(each.kind, span, bent, apart, facts))
    table = pd.DataFrame(lines, columns=FIT_COLUMNS)
    if any(details):
        table["settings"] = details
    if any(each.span for each in found):
        table["final_error"] = [each.final_error for each in found]
    ratios, margins = np.array([(each.ratio, each.ratio_margin) for each in found]).T
    return table.assign(ratio=ratios, ratio_low=positive_low(ratios, margins), ratio_high=ratios + margins)


def for_readers(found: Sequence[Fit], labels: legend.Labels) -> tables.Report:
    """The same table with the names that a reader of the paper knows, and the digits that its intervals support."""
    lines = []
    for each, (settings, apart) in zip(found, _shown(found, labels), strict=True):
        lines.append(_names(settings, apart) | _slopes(each))
    ratios = tables.with_margins([each.ratio for each in found], [each.ratio_margin for each in found])
    more: dict[str, Sequence[str]] = {
        "Final error": tables.with_margins([each.final_error for each in found]),
        "From call": tables.with_margins([each.span[0] if each.span else math.nan for each in found]),
        "Points": [Math("" if each.span else each.points) for each in found],
        "Censored": [Math(each.censored or "") for each in found],
        "Ratio to bound": [
            NO_BOUND if _lacks_a_bound(each) else cell for each, cell in zip(found, ratios, strict=True)
        ],
        "Remarks": list(map(_remarks, found)),
    }
    columns = tables.columns(lines) | tables.without_empty(more)
    details = ("From call", "Points", "Censored", "Remarks")
    return tables.Report([], columns, details=details, naming=("Instance", "Method", "α"))


def _names(settings: Row, apart: str) -> dict[str, str]:
    tuning = None if settings["tuning"] == "custom" else settings["tuning"]
    alpha = "" if settings["alpha"] is None else f"{settings['alpha']:g}"
    return {
        "Instance": families.title(settings["instance"]),
        "Method": tables.joined(methods.title(settings["method"]), tuning, apart),
        Math("α"): Math(alpha),
    }


def _lacks_a_bound(fit: Fit) -> bool:
    return math.isnan(fit.ratio) and fit.points > 0


def _slopes(fit: Fit) -> dict[str, str]:
    """A prediction stands in brackets if its bound does not cover the method."""
    half_width = fit.line.high - fit.line.slope
    digits = tables.decimals(half_width)
    slope = _with_digits(fit.line.slope, digits)
    if not math.isnan(half_width):
        slope += f" ± {_with_digits(half_width, digits)}"
    predicted = _with_digits(fit.predicted, digits)
    if predicted and _lacks_a_bound(fit):
        predicted = f"({predicted})"
    return {"Fitted slope (95% interval)": Math(slope), "Predicted": Math(predicted)}


def _with_digits(number: float, digits: int) -> str:
    return "" if math.isnan(number) else f"{number:.{digits}f}"


def _remarks(fit: Fit) -> str:
    remarks = []
    if fit.kind and not fit.span:
        remarks.append(fit.kind)
    if fit.is_bent:
        remarks.append(NO_POWER_LAW)
    if fit.settings["minimum"]:
        remarks.append(MINIMUM[fit.settings["minimum"]])
    return "; ".join(remarks)
