"""Which rows belong to one curve, and which of them count. Resuming and fitting both go by this.

A *curve* is the runs that differ only in their ε or budget, and in their seed. The tables here are `rows.normalised`.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from plb_cli.core import Vector
from plb_cli.store import schema
from plb_cli.store.keys import CLASS_COLUMNS
from plb_cli.store.rows import normalised, numbered
from plb_cli.store.schema import CURVE, FACTS, RUN, Row

EARLIER_VERSION = "come from an earlier version of your code and are left out"
EARLIER_WINNER = "hold the winner of an earlier search and are left out"


def with_curves(table: pd.DataFrame, others: Sequence[str] = ()) -> pd.DataFrame:
    """The table with `curve`, which numbers the curves. `others` are further columns that set curves apart.

    The winners of a search form one curve, so `curve_params` has what they share in place of `params`.
    """
    shared = table["params"].to_numpy(object, copy=True)
    is_best = (table["tuning"] == "best").to_numpy()
    winners = table.loc[is_best, ["tuning", "params", "given", "searched"]].to_dict("records")
    shared[is_best] = [schema.curve_params(row) for row in winners]
    table = table.assign(curve_params=shared)
    columns = [*CURVE, *FACTS, *others]
    columns[columns.index("params")] = "curve_params"
    table["curve"] = numbered(table, columns)
    return table


def current(table: pd.DataFrame, others: Sequence[str] = ()) -> tuple[pd.DataFrame, list[str]]:
    """The rows of each curve's latest version and, after a search, of the latest winner at each ε."""
    table = with_curves(table, others)
    table, on_versions = _latest(table, "code", within=["curve"], reason=EARLIER_VERSION)
    table, on_winners = _latest(table, "params", within=["curve", "x"], reason=EARLIER_WINNER)
    return table, on_versions + on_winners


def _latest(table: pd.DataFrame, column: str, within: list[str], reason: str) -> tuple[pd.DataFrame, list[str]]:
    """In each group of rows, those that agree in a column with the group's last row. The notes count the others."""
    values = pd.Series(numbered(table, [column]), table.index)
    last_values = values.groupby(numbered(table, within)).transform("last")
    is_old = values != last_values
    if not is_old.any():
        return table, []
    counts = table[is_old].groupby(["method", "instance"], observed=True).size()
    notes = []
    for (method, instance), count in counts.items():
        notes.append(f"{count} row(s) of {method or 'a method'} on {instance or 'its function'} {reason}.")
    return table[~is_old], notes


def latest_runs(table: pd.DataFrame, is_named: Vector, what: str = "row") -> tuple[pd.DataFrame, list[str]]:
    """One row for each run. The later one counts, unless it was cut off at a budget that another got beyond.

    Rows that `is_named` leaves out have nothing to tell their runs by. They are replicates, and all count.
    """
    run = numbered(table, ["curve", "x", "seed"])
    furthest = table["oracle_calls"].groupby(run).transform("max")
    is_short = (table["status"] == "budget") & (table["budget"] < furthest) & (table["oracle_calls"] < furthest)
    cut_short = is_named & is_short.to_numpy()
    repeated = np.zeros(len(table), bool)
    repeated[~cut_short] = pd.Series(run[~cut_short]).duplicated(keep="last").to_numpy()
    repeated &= is_named
    counts = {
        f"are duplicates of a later {what}, which is used": repeated.sum(),
        f"were cut off by a small budget; the same run's earlier or later {what} is used": cut_short.sum(),
    }
    notes = [f"{count} {what}(s) {text}." for text, count in counts.items() if count]
    if notes:
        table = table[~(repeated | cut_short)]
    return table, notes


def _beside(frame: pd.DataFrame, planned: Sequence[Row]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The stored rows of the planned methods, and one table of them with the planned rows after them."""
    stored = frame[frame["method"].isin({row["method"] for row in planned})].reset_index(drop=True)
    new = pd.DataFrame([_as_stored(row, RUN) for row in planned], dtype=object)
    both = {}
    for name in RUN:
        old_values = stored[name].to_numpy()
        both[name] = np.concatenate([old_values, new[name].to_numpy(stored[name].dtype)])
    return stored, normalised(pd.DataFrame(both, copy=False).assign(status=""))


def _as_stored(row: Row, columns: Iterable[str]) -> Row:
    return {name: schema.stored(row[name]) for name in columns}


def _records(stored: pd.DataFrame) -> list[Row]:
    return [_as_stored(row, row.keys()) for row in stored.to_dict("records")]


def stored_runs(frame: pd.DataFrame, planned: Sequence[Row]) -> list[list[Row]]:
    """For each planned run, the stored rows of that very run by this release, if they still count."""
    stored, both = _beside(frame, planned)
    run = numbered(both, (*RUN, *FACTS))
    counting = current(both[: len(stored)])[0].index
    return _grouped(stored, counting, run)


def stored_subject(frame: pd.DataFrame, planned: Row) -> list[Row]:
    """All stored rows of a planned run's method on its instance, whatever their parameters and their version."""
    stored, both = _beside(frame, [planned])
    subject = numbered(both, ("instance", "method", *CLASS_COLUMNS, *FACTS, "goal"))
    return _grouped(stored, stored.index, subject)[0]


def _grouped(stored: pd.DataFrame, among: pd.Index, numbers: Vector) -> list[list[Row]]:
    """For each planned row, the stored ones that have its number. Only rows that match are looked at one by one."""
    wanted = numbers[len(stored) :]
    matching = among[np.isin(numbers[among], wanted)]
    groups: dict[int, list[Row]] = {number: [] for number in wanted}
    for number, row in zip(numbers[matching], _records(stored.loc[matching]), strict=True):
        groups[number].append(row)
    return [groups[number] for number in wanted]
