"""The columns of the CSV files, and how a value is written."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

from plb_cli.core import Goal, notation

Row = dict[str, Any]

_CLASS = ("L", "tau", "delta0", "sigma2", "constants")
_NAMES = ("instance", "method", "tuning", "alpha")
_SETUP = (*_NAMES, "eps", *_CLASS, "chain_length", "q", "step", "batch", "seed", "budget")
_OUTCOME = ("oracle_calls", "status", "final_error", "error_at_bound", "left_sublevel", "lower_bound", "upper_bound")

ADDED_COLUMNS = ("params", "code", "dimension", "goal")
"""The columns that format 2 has beyond those of format 1."""

RESULT_COLUMNS = (*_SETUP, *_OUTCOME, "version", *ADDED_COLUMNS)
TRACE_COLUMNS = (*_SETUP, "calls", "error", "status", "lower_bound", "upper_bound", "version", *ADDED_COLUMNS)
TEXT_COLUMNS = (*_NAMES[:3], "constants", "status", "left_sublevel", "version", "params", "code", "goal")
GOALS = tuple(goal.value for goal in Goal)

CURVE = (*_NAMES, *_CLASS, "params", "goal")
"""What the user asked for, but for ε, budget and seed. The rows of one curve agree in all of it."""

RUN = (*CURVE, "code", "eps", "budget", "seed", "version")
"""What makes two rows the same run by the same release."""

FACTS = {"minimum": "minimum", "noise": "noise", "error_kind": "error", "start": "start", "mode": "mode"}
"""The facts in `params` that set an instance apart: the column that each gets in a fit, and its name in the text."""

MISSING: Row = dict.fromkeys(RESULT_COLUMNS, math.nan) | dict.fromkeys(TEXT_COLUMNS, "")
"""What stands for an empty cell in a *filled* row. Such a row also has the columns of `parsed_params`."""

FORMULA_STARTS = ("=", "+", "-", "@", "'")
"""Text that starts so is written behind an apostrophe, which keeps a spreadsheet from running it."""


def rounded(value: Any) -> Any:
    """Twelve digits, so that a spreadsheet's fifteen do not make one setting into two."""
    if isinstance(value, float | int):
        return float(f"{value:.12g}")
    return value


def parsed_params(params: str | None) -> Row:
    """The column `params` as several: the method's parameters as text and by name, and each fact about the instance."""
    given, facts = notation.parse(params)
    return {
        "params": notation.params_text(given) if facts else params or "",
        "given": given,
        "predicted_slope": float(facts.get("predicted_slope", math.nan)),
        "searched": facts.get("searched", ""),
        **{column: facts.get(name, "") for column, name in FACTS.items()},
    }


def curve_params(row: Row) -> str:
    """What the rows of one curve share of `params`.

    The winners of a search share the names of what was searched, and then the values of the rest. Unless a row says
    what was searched, everything was.
    """
    if row["tuning"] != "best":
        return str(row["params"])
    searched = row["searched"].split(",") if row["searched"] else list(row["given"])
    names = [each.partition(":")[0] for each in searched]
    fixed = {name: text for name, text in row["given"].items() if name not in names}
    return " ".join([*searched, notation.params_text(fixed)]).strip()


def fact_text(column: str, value: str) -> str:
    """A fact as `params` has it."""
    return f"{FACTS[column]}={value}"


def filled(row: Row) -> Row:
    """One row, filled. It needs no pandas, which takes longer to import than most runs take."""
    whole = MISSING | {name: value for name, value in row.items() if value is not None}
    return whole | parsed_params(whole["params"])


def stored(value: Any) -> Any:
    """A value as a file gives it back: NaN is missing, and a count past 2^53 is a float, so that any tool reads it."""
    if isinstance(value, float):
        return None if math.isnan(value) else float(value)
    if isinstance(value, int) and value > 2**53:
        return float(value)
    return value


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


def is_ours(columns: Sequence[str]) -> bool:
    """Whether a header ends as one of ours does. Our rows always fill that last column."""
    return columns[-1] == "version" or tuple(columns[-5:]) == ("version", *ADDED_COLUMNS)


def cut_short(cells: Sequence[str], columns: Sequence[str], ended: bool) -> bool:
    """Whether a line is the start of one of our rows, left by a write that was cut off."""
    if not is_ours(columns):
        return False
    if len(cells) < len(columns):
        whole_in_format_1 = ended and len(cells) == columns.index("version") + 1
        return not whole_in_format_1
    last = cells[len(columns) - 1].rstrip("\0")
    if columns[-1] == "version":
        return not ended and re.fullmatch(r"(\d+(\.(\d+\.?)?)?)?", last) is not None
    return not ended and last.lower() not in GOALS
