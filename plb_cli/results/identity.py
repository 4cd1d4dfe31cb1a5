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
DERIVED = ("x", "predicted_slope", "facts")
"""The columns that `normalised` adds."""

OUTCOME = ("oracle_calls", "final_error", "calls", "error")
"""What a run found, in results or in a trace."""

SAME_RESULT = 1e-6
"""The relative difference up to which two errors are one. A library's threads can move the last digits."""

OTHER_LABEL = (
    "come from an earlier version of your code and are left out; if the code is in fact the same, add runs with "
    "--resume (resume=True), which continues the stored version"
)
OTHER_RESULT = "are left out as an earlier version of your code: a later run of the same kind gave another result"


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
    params = table["params"]
    table["params"] = _each(params, lambda text: schema.split_params(text)[0], object)
    table["predicted_slope"] = _each(params, lambda text: schema.split_params(text)[1].get("predicted_slope"), float)
    table["facts"] = _each(params, _facts, object)
    if "source" in table and (table["method"] == "").any():
        table["method"] = _named_after_files(table["method"], table["source"])
    return table


def _facts(params: str) -> str:
    """What sets an instance apart, beside its columns."""
    facts = schema.split_params(params)[1]
    return " ".join(f"{name}={value}" for name, value in facts.items() if name != "predicted_slope")


def _named_after_files(methods: pd.Series, sources: pd.Series) -> pd.Series:
    """Rows of several files that name no method are a curve for each file."""
    files = sources.astype(str).str.rpartition(" line ")[0]
    return methods if files.nunique() == 1 else _each(methods.astype(object).where(methods != "", files), str, object)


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


def with_curves(table: pd.DataFrame, others: Sequence[str] = ()) -> pd.DataFrame:
    """The table with `curve`, which numbers the curves. `others` are further columns that set curves apart.

    The winners of a search form one curve, so there `searched` has the parameters' names in place of `params`.
    """
    is_best = table["tuning"] == "best"
    names = _each(table["params"], lambda text: " ".join(re.findall(r"(?:^| )(\w+)=", text)), object)
    table = table.assign(searched=names.astype(object).where(is_best, table["params"].astype(object)))
    table["curve"] = numbered(table, ["searched" if name == "params" else name for name in (*CURVE, "facts", *others)])
    return table


def current(table: pd.DataFrame, others: Sequence[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """The rows of each curve's latest code and, after a search, of the latest winner at each ε; see `with_curves`."""
    table = with_curves(table, others)
    edited = _superseded(table, ["curve"], "code")
    contradicted = _contradicted(table[~edited]).reindex(table.index, fill_value=False)
    edited_or_contradicted = edited | contradicted
    outdated = _superseded(table[~edited_or_contradicted], ["curve", "x"], "params")
    outdated = outdated.reindex(table.index, fill_value=False)
    notes = [
        f"{count} row(s) of {method or 'a method'} on {instance or 'its function'} {reason}."
        for rows, reason in (
            (edited, OTHER_LABEL),
            (contradicted, OTHER_RESULT),
            (outdated, "hold the winner of an earlier search and are left out"),
        )
        for (method, instance), count in table[rows].groupby(["method", "instance"], observed=True).size().items()
    ]
    return table[~(edited_or_contradicted | outdated)] if notes else table, notes


def _contradicted(table: pd.DataFrame) -> pd.Series:
    """Evidence beats the label: whether a row of outside code is older than a rerun that gave another result."""
    older = pd.Series(False, table.index)
    ends = table[(table["code"] != "") & (table["status"] != "")]  # each run's row, or the last row of its trace
    if ends.empty:
        return older
    result = ends.reindex(columns=OUTCOME)
    same_run = numbered(ends, ["curve", "x", "params", "seed", "budget", "version"])
    position = pd.Series(ends.index, ends.index)
    earlier, earlier_position = result.groupby(same_run).shift(), position.groupby(same_run).shift()
    differs = earlier_position.notna() & ~np.isclose(result, earlier, SAME_RESULT, 0, equal_nan=True).all(axis=1)
    first_row = position.groupby(ends["curve"]).shift() + 1
    version_start: dict[int, float] = {}  # by curve
    for row in ends.index[differs]:
        if earlier_position[row] >= version_start.get(ends["curve"][row], 0):  # or the two are told apart already
            version_start[ends["curve"][row]] = first_row[row]
    return older | (table.index < table["curve"].map(version_start))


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
        "are duplicates of a later row, which is used": repeated.sum(),
        "were cut off by a small budget; the same run's earlier or later row is used": cut_short.sum(),
    }
    notes = [f"{count} row(s) {text}." for text, count in counts.items() if count]
    return table[~(repeated | cut_short)] if notes else table, notes


def stored_runs(frame: pd.DataFrame, planned: Sequence[Row]) -> list[Row | None]:
    """For each planned run, the finished row that can stand for it, if the table has one."""
    finished = frame["status"].notna() & (frame["oracle_calls"].notna() if "oracle_calls" in frame else True)
    frame = frame[finished & frame["method"].isin({row["method"] for row in planned})].reset_index(drop=True)
    needed = [name for name in (*schema.RUN, "status", *OUTCOME) if name in frame]
    table = current(normalised(frame[needed]))[0]
    for name in ("eps", "seed"):  # so that only rows that may match are looked at one by one
        wanted = {schema.rounded(row[name]) if name == "eps" else row[name] for row in planned}
        table = table[table[name].isin(wanted - {None}) | table[name].isna()]
    rows = [
        {name: schema.stored(value) for name, value in row.items()} for row in frame.loc[table.index].to_dict("records")
    ]
    known = {schema.run_key(row): row for row in rows}
    return [known.get(schema.run_key(row)) for row in planned]


def latest_codes(frame: pd.DataFrame, planned: Sequence[Row]) -> list[str]:
    """For each planned run, the `code` of the last stored row of its curve, or nothing."""
    stored = frame[frame["method"].isin({row["method"] for row in planned})]
    both = [*stored[list(CURVE)].to_dict("records"), *planned]
    curve = with_curves(normalised(pd.DataFrame(both, columns=CURVE)))["curve"].tolist()
    latest = dict(zip(curve, stored["code"].fillna(""), strict=False))
    return [latest.get(number, "") for number in curve[len(stored) :]]
