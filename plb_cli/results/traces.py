"""From the rows of a trace file to runs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plb_cli.core.objective import Vector
from plb_cli.errors import InputError
from plb_cli.results import identity
from plb_cli.results.curves import dividing_columns, shared_settings
from plb_cli.results.schema import Row


@dataclass(frozen=True)
class Trace:
    """One run's error against its calls."""

    settings: Row
    end: Row
    """Its last row."""
    calls: Vector
    errors: Vector

    @property
    def drawable(self) -> Vector:
        """Whether each point has a place on log axes."""
        return (self.calls > 0) & (self.errors > 0) & (self.errors < np.inf)


def traces(frame: pd.DataFrame) -> tuple[list[Trace], list[str]]:
    """Split rows into runs. A trace starts at 0 calls, and only a whole one has a status in its last row."""
    if not {"calls", "error"} <= set(frame):
        raise InputError("this needs the columns eps and oracle_calls, or calls and error")
    table = identity.normalised(frame)
    others, notes = dividing_columns(table, along="calls")
    table, left_out = identity.current(table, others)
    whole, repeated, broken = [], 0, 0
    for _, rows in table.groupby(identity.numbered(table, ["curve", "x", "seed"]), sort=False):
        starts = (rows["calls"] == 0) | (rows["calls"].diff() < 0)
        runs = [_trace(run, others) for _, run in rows.groupby(starts.cumsum())]
        ended = [run for run in runs if run.end["status"] or "status" not in frame]
        broken += len(runs) - len(ended)
        if "status" in frame:  # as with results, the later run stands, unless a small budget cut it off
            furthest = max((run.calls[-1] for run in ended), default=0)
            standing = [run for run in ended if not (run.end["status"] == "budget" and run.end["budget"] < furthest)]
            repeated, ended = repeated + max(len(ended) - 1, 0), (standing or ended)[-1:]
        whole += ended

    lost = [(run.calls != 0) & ~run.drawable for run in whole]
    counts = {
        "trace(s) are duplicates of a later one, which is used.": repeated,
        "trace(s) were not written to the end and are left out.": broken,
        "point(s) left out, as a log axis needs positive numbers.": sum(mask[:-1].sum() for mask in lost),
    }
    notes += left_out + [f"{count} {text}" for text, count in counts.items() if count]
    usable = [run for run in whole if ((run.errors > 0) & (run.errors < np.inf)).any()]
    if not any((run.calls > 0).any() for run in usable):
        raise InputError(" ".join(["no usable row: no trace has a positive error and one call or more.", *notes]))
    return usable, notes


def _trace(rows: pd.DataFrame, others: list[str]) -> Trace:
    end = rows.iloc[-1].to_dict()
    return Trace(shared_settings(end, others), end, rows["calls"].to_numpy(), rows["error"].to_numpy())
