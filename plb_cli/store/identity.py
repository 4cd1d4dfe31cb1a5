"""Which rows belong to one curve, and which of them count. Fits and plots go by this.

A *curve* is the runs that differ only in their ε or budget, and in their seed. The tables here are `rows.normalised`.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from plb_cli.core import Vector
from plb_cli.store import schema
from plb_cli.store.rows import numbered
from plb_cli.store.schema import CURVE, FACTS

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
