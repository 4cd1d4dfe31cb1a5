"""From files, or from any table, to rows in one form. Fits, plots and resuming all start from `normalised`."""

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from plb_cli.core import Goal, Vector
from plb_cli.errors import InputError
from plb_cli.store import schema
from plb_cli.store.migrate import migrate
from plb_cli.store.reader import Table, read_table
from plb_cli.store.schema import FACTS

KNOWN = (*schema.RESULT_COLUMNS, "calls", "error", "source")

OF_PARAMS = tuple(schema.parsed_params(None))

DERIVED = ("x", *(name for name in OF_PARAMS if name != "params"))
"""The columns that `normalised` adds."""


def load(paths: Iterable[str | PathLike[str]], spelling: Callable[[str], str]) -> tuple[pd.DataFrame, list[str]]:
    """The rows of several files in order, and notes on what was not read. `source` names each row's file and line.

    `spelling` gives an instance's name as plb writes it, since a spreadsheet may have changed its letter case.
    """
    tables = [(path, read_table(Path(path))) for path in paths]
    if len({table.is_trace for _, table in tables}) > 1:
        raise InputError("results files and trace files cannot be read together")
    notes = [note for _, table in tables for note in table.notes]
    frames = [_rows(table, path, spelling) for path, table in tables if len(table.frame)]
    if not frames:
        raise InputError(" ".join(["there is no usable row below the header.", *notes]))
    return (frames[0] if len(frames) == 1 else pd.concat(frames)).reset_index(drop=True), notes


def _rows(table: Table, path: str | PathLike[str], spelling: Callable[[str], str]) -> pd.DataFrame:
    frame = table.frame
    if "instance" in frame:
        names = frame["instance"].dropna().unique()
        respelt = {name: spelling(name) for name in names if spelling(name) != name}
        if respelt:
            frame = frame.assign(instance=frame["instance"].replace(respelt))
    frame = _completed(frame)
    frame["source"] = pd.Series([f"{path} line {number}" for number in frame.index.tolist()], frame.index, object)
    return frame


def _completed(frame: pd.DataFrame) -> pd.DataFrame:
    """In today's format, with a status. Results from elsewhere are of finished runs, unless their errors say not."""
    frame = migrate(frame)
    if "status" in frame or not {"eps", "oracle_calls"} <= set(frame):
        return frame
    error, eps = (pd.to_numeric(frame.get(name, np.nan), errors="coerce") for name in ("final_error", "eps"))
    return frame.assign(status=np.where((error > eps) | (frame["goal"] == "budget"), "budget", "reached"))


def normalised(frame: pd.DataFrame) -> pd.DataFrame:
    """Any table with each row as `schema.filled` gives it, and with its settings rounded alike.

    `x` is what a curve runs along: ε, or the budget where that was the goal.
    """
    frame = _completed(frame).reset_index(drop=True).rename(columns=str)
    columns = {}
    for name in dict.fromkeys([*schema.MISSING, *frame]):
        if name == "source":
            columns[name] = frame[name]
        elif name in KNOWN and schema.MISSING.get(name) != "":
            columns[name] = _numbers(frame, name)
        elif name in DERIVED:
            columns[f"{name} (column)"] = _texts(frame, name)
        else:
            columns[name] = _texts(frame, name)
    table = pd.DataFrame(columns, frame.index, copy=False)
    table["x"] = by_goal(table, lambda goal: table[goal.given])
    codes, distinct = pd.factorize(table["params"])
    parsed = pd.DataFrame([schema.parsed_params(text) for text in distinct], columns=OF_PARAMS)
    for name, values in parsed.items():
        table[name] = (values.astype("category") if name in ("params", *FACTS) else values).array[codes]
    if "source" in table and (table["method"] == "").any():
        table["method"] = _named_after_files(table["method"], table["source"])
    return table


def by_goal(table: pd.DataFrame, column: Callable[[Goal], pd.Series]) -> pd.Series:
    """For each row, its value in the column that belongs to its goal."""
    return column(Goal.BUDGET).where(table["goal"] == Goal.BUDGET.value, column(Goal.TARGET))


def _named_after_files(methods: pd.Series, sources: pd.Series) -> pd.Series | pd.Categorical:
    """Rows of several files that name no method are a curve for each file."""
    files = sources.astype(str).str.rpartition(" line ")[0]
    if files.nunique() == 1:
        return methods
    return _each(methods.astype(object).where(methods != "", files), str, object)


def _each(cells: pd.Series, function: Callable[[Any], object], kind: type) -> Vector | pd.Categorical:
    """Apply a function once to each distinct cell. Text becomes categories, which are quick to group by."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    values: Vector = np.array([function(value) for value in distinct], kind)
    if kind is float:
        return values[codes]
    merged, texts = pd.factorize(values)
    return pd.Categorical.from_codes(merged[codes], pd.Index(texts, dtype=object), validate=False)


def numbered(table: pd.DataFrame, columns: Sequence[str]) -> Vector:
    """One number for each row, the same for rows that agree in these columns, in order of first appearance."""
    numbers = np.zeros(len(table), np.int64)
    for name in columns:
        codes, distinct = pd.factorize(table[name], use_na_sentinel=False)
        if len(distinct) > 1:
            numbers = pd.factorize(numbers * len(distinct) + codes)[0]
    return numbers


def _numbers(frame: pd.DataFrame, name: str) -> Any:
    if name not in frame:
        return np.nan
    values = frame[name]
    if values.dtype != float:
        values = pd.to_numeric(values, errors="coerce").astype(float)
    is_setting = name in (*schema.CURVE, "eps")
    return _each(values, schema.rounded, float) if is_setting else values


def _texts(frame: pd.DataFrame, name: str) -> Any:
    cells = frame[name] if name in frame else pd.Series(None, frame.index, object)
    return _each(cells, lambda value: "" if pd.isna(value) else str(value), object)
