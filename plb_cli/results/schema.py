"""The columns of the CSV files, and how a value is written."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

Row = dict[str, Any]

SETTINGS = ("instance", "method", "tuning", "alpha", "L", "tau", "delta0", "sigma2", "constants")
"""The columns that are constant along one rate curve."""

_PARAMETERS = (*SETTINGS[:4], "eps", *SETTINGS[4:], "chain_length", "q", "step", "batch", "seed", "budget")
_OUTCOME = ("oracle_calls", "status", "final_error", "error_at_bound", "left_sublevel", "lower_bound", "upper_bound")

RESULT_COLUMNS = (*_PARAMETERS, *_OUTCOME, "version")
TRACE_COLUMNS = (*_PARAMETERS, "calls", "error", "status", "lower_bound", "upper_bound", "version")
TEXT_COLUMNS = ("instance", "method", "tuning", "constants", "status", "left_sublevel", "version")

FORMULA_STARTS = ("=", "+", "-", "@", "'")
"""Text that starts so is written behind an apostrophe, which keeps a spreadsheet from running it."""


def run_key(row: Row) -> tuple[object, ...]:
    """What makes two rows the same run by the same release."""
    values = (stored(row.get(column)) for column in (*_PARAMETERS, "version"))
    return tuple(float(value) if isinstance(value, int) else value for value in values)


def stored(value: Any) -> Any:
    """A value as a file gives it back: NaN is missing, and a count past 2^53 is a float, so that any tool reads it."""
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    return float(value) if isinstance(value, int) and value > 2**53 else value


def cell(value: Any) -> str:
    """The text of one value. Floats round-trip."""
    value = stored(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and value.startswith(FORMULA_STARTS):
        return f"'{value}"
    return "" if value is None else str(value)


def to_csv(rows: Iterable[Row], columns: Sequence[str], header: bool = True, newline: str = "\n") -> str:
    """Rows as CSV text."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator=newline)
    if header:
        writer.writerow(columns)
    writer.writerows([cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def cut_short(cells: Sequence[str], columns: Sequence[str], ended: bool) -> bool:
    """Whether a line is the start of one of our rows, left by a write that was cut off. Ours end with the version."""
    if columns[-1] != "version":
        return False
    if len(cells) < len(columns):
        return True
    return not ended and re.fullmatch(r"(\d+(\.(\d+\.?)?)?)?\0*", cells[len(columns) - 1]) is not None
