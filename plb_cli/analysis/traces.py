"""From the rows of a trace file to runs."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from plb_cli.analysis.curves import dividing_columns, shared_settings
from plb_cli.core import Vector
from plb_cli.errors import InputError
from plb_cli.store import identity, rows
from plb_cli.store.schema import Row


@dataclass(frozen=True, eq=False)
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

    def at(self, counts: Vector) -> Vector:
        """The error after some counts of calls: straight on log axes between its points, and level after its end."""
        calls = self.calls[self.drawable]
        errors = self.errors[self.drawable]
        return np.exp(np.interp(np.log(counts), np.log(calls), np.log(errors)))


def traces(frame: pd.DataFrame) -> tuple[list[Trace], list[str]]:
    """Split rows into runs. A trace starts at 0 calls, and only a whole one has a status in its last row."""
    if not {"calls", "error"} <= set(frame):
        raise InputError("this needs the columns eps and oracle_calls, or calls and error")
    table = rows.normalised(frame)
    others, notes = dividing_columns(table, along="calls")
    table, left_out = identity.current(table, others)
    number = _run_numbers(table)
    calls = table["calls"].to_numpy()
    errors = table["error"].to_numpy()
    members = pd.Series(number).groupby(number).indices
    is_last = ~pd.Series(number).duplicated(keep="last").to_numpy()
    ends = table.assign(oracle_calls=table["calls"], number=number)[is_last].sort_values("number")
    has_status = "status" in frame
    ended = ends[ends["status"] != ""] if has_status else ends
    counting, repeated = identity.latest_runs(ended, np.full(len(ended), has_status), "trace")
    whole = []
    for end in counting.to_dict("records"):
        own = members[end["number"]]
        whole.append(Trace(shared_settings(end, others), end, calls=calls[own], errors=errors[own]))
    lost = [(run.calls != 0) & ~run.drawable for run in whole]
    counts = {
        "trace(s) were not written to the end and are left out.": len(ends) - len(ended),
        "point(s) left out, as a log axis needs positive numbers.": sum(mask[:-1].sum() for mask in lost),
    }
    notes += left_out + repeated + [f"{count} {text}" for text, count in counts.items() if count]
    usable = [run for run in whole if ((run.errors > 0) & (run.errors < np.inf)).any()]
    if not any((run.calls > 0).any() for run in usable):
        raise InputError(" ".join(["no usable row: no trace has a positive error and one call or more.", *notes]))
    return usable, notes


def _run_numbers(table: pd.DataFrame) -> Vector:
    """One number for each trace. Among the rows of one curve, x and seed, a new one starts where the calls go back."""
    same = rows.numbered(table, ["curve", "x", "seed"])
    starts = (table["calls"] == 0) | (table["calls"].groupby(same).diff() < 0)
    repeats = starts.groupby(same).cumsum().to_numpy()
    return same * (repeats.max(initial=0) + 1) + repeats
