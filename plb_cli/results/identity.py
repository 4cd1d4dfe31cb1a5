"""Which rows belong to one curve, and which of them stand. Resuming and fitting both go by this."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from plb_cli.core.objective import Vector
from plb_cli.results import schema
from plb_cli.results.migrate import migrate
from plb_cli.results.schema import CURVE, Row

KNOWN = (*schema.RESULT_COLUMNS, "calls", "error", "source")


def normalised(frame: pd.DataFrame) -> pd.DataFrame:
    """Any table with all our columns, missing text empty and missing numbers NaN, and settings rounded alike.

    `x` is added: what a curve runs along, which is ε, or the budget where that was the goal.
    """
    frame = migrate(frame).reset_index(drop=True)
    columns = {}
    for name in dict.fromkeys([*schema.RESULT_COLUMNS, *map(str, frame)]):
        if name in KNOWN and name not in (*schema.TEXT_COLUMNS, "source"):
            values = pd.to_numeric(frame[name], errors="coerce").astype(float) if name in frame else np.nan
            columns[name] = (
                _each(values, schema.rounded, float) if name in frame and name in (*CURVE, "eps") else values
            )
        elif name == "source":
            columns[name] = frame[name]
        else:
            cells = frame.rename(columns=str)[name] if name in map(str, frame) else pd.Series(None, frame.index, object)
            columns[name] = _each(cells, lambda value: "" if pd.isna(value) else str(value), object)
    table = pd.DataFrame(columns, frame.index, copy=False)
    table["x"] = table["budget"].where(table["goal"] == "budget", table["eps"])
    return table


def _each(cells: pd.Series, function: Callable[[Any], object], kind: type) -> pd.Series:
    """Apply a function once to each distinct cell. Text becomes categories, which are quick to group by."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    values: Vector = np.array([function(value) for value in distinct], kind)
    if kind is float:
        return pd.Series(values[codes], cells.index)
    merged, texts = pd.factorize(values)
    return pd.Series(pd.Categorical.from_codes(merged[codes], pd.Index(texts, dtype=object)), cells.index)


def numbered(table: pd.DataFrame, columns: Sequence[str]) -> Vector:
    """One number for each row, the same for rows that agree in these columns, in order of first appearance."""
    numbers = np.zeros(len(table), np.int64)
    for name in columns:
        codes, distinct = pd.factorize(table[name], use_na_sentinel=False)
        if len(distinct) > 1:
            numbers = pd.factorize(numbers * len(distinct) + codes)[0]
    return numbers


def current(table: pd.DataFrame, others: Sequence[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """The rows of each curve's latest code and, after a search, of the latest winner at each ε.

    `curve` is added, which numbers the curves. `others` are further columns that set curves apart. The winners of a
    search form one curve, so there `searched` has the parameters' names in place of `params`.
    """
    is_best = table["tuning"] == "best"
    names = _each(table["params"], lambda text: " ".join(re.findall(r"(?:^| )(\w+)=", text)), object)
    table = table.assign(searched=names.astype(object).where(is_best, table["params"].astype(object)))
    table["curve"] = numbered(table, ["searched" if name == "params" else name for name in (*CURVE, *others)])
    edited = _superseded(table, ["curve"], "code")
    outdated = _superseded(table[~edited], ["curve", "x"], "params").reindex(table.index, fill_value=False)
    notes = [
        f"{count} row(s) of {method or 'a method'} on {instance or 'its function'} {reason}."
        for rows, reason in (
            (edited, "come from an earlier version of your code and are left out; the latest version is used alone"),
            (outdated, "hold the winner of an earlier search and are left out"),
        )
        for (method, instance), count in table[rows].groupby(["method", "instance"], observed=True).size().items()
    ]
    return table[~(edited | outdated)] if notes else table, notes


def _superseded(table: pd.DataFrame, group: Sequence[str], column: str) -> pd.Series:
    """Whether a row differs in this column from the last row of its group."""
    values = pd.Series(numbered(table, [column]), table.index)
    return values != values.groupby(numbered(table, group)).transform("last")


def latest_runs(table: pd.DataFrame, has_seeds: bool) -> tuple[pd.DataFrame, list[str]]:
    """One row for each run. The later one stands, unless it was cut off at a budget that another got beyond."""
    # Without seeds or budgets to tell runs by, repeated rows are replicates.
    named = (table["seed"].notna() | (table["budget"].notna() & has_seeds)).to_numpy()
    run = numbered(table, ["curve", "x", "seed"])
    furthest = table["oracle_calls"].groupby(run).transform("max")
    cut_short = named & ((table["status"] == "budget") & (table["budget"] < furthest)).to_numpy()
    cut_short &= (table["oracle_calls"] < furthest).to_numpy()
    repeated = np.zeros(len(table), bool)
    repeated[~cut_short] = pd.Series(run[~cut_short]).duplicated(keep="last").to_numpy()
    repeated &= named
    counts = {
        "hold a run that stands again further on; the later row is used": repeated.sum(),
        "were cut off by a small budget; the same run's earlier or later row is used": cut_short.sum(),
    }
    notes = [f"{count} row(s) {text}." for text, count in counts.items() if count]
    return table[~(repeated | cut_short)] if notes else table, notes


def stored_runs(frame: pd.DataFrame, planned: Sequence[Row]) -> list[Row | None]:
    """For each planned run, the finished row that can stand for it, if the table has one."""
    finished = frame["status"].notna() & (frame["oracle_calls"].notna() if "oracle_calls" in frame else True)
    frame = frame[finished & frame["method"].isin({row["method"] for row in planned})].reset_index(drop=True)
    table = current(normalised(frame[[*schema.RUN, "status"]]))[0]
    for name in ("eps", "seed"):  # so that only rows that may match are looked at one by one
        wanted = {schema.rounded(row[name]) if name == "eps" else row[name] for row in planned}
        table = table[table[name].isin(wanted - {None}) | table[name].isna()]
    rows = [
        {name: schema.stored(value) for name, value in row.items()} for row in frame.loc[table.index].to_dict("records")
    ]
    known = {schema.run_key(row): row for row in rows}
    return [known.get(schema.run_key(row)) for row in planned]
