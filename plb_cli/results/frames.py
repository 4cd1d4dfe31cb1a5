"""Files as pandas tables."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import pandas as pd

from plb_cli.errors import InputError
from plb_cli.results.reader import read_table


def load(paths: Iterable[str | PathLike[str]]) -> tuple[pd.DataFrame, list[str]]:
    """The rows of several files in order, and notes on what was not read. Floats come back to the last digit."""
    tables = [read_table(Path(path)) for path in paths]
    if len({table.is_trace for table in tables}) > 1:
        raise InputError("results files and trace files cannot be read together")
    notes = [note for table in tables for note in table.notes]
    for table in tables:
        if "status" not in table.columns:  # a user's own file lists the runs that finished, unless it says otherwise
            for row in table.rows:
                row["status"] = "budget" if (row.get("final_error") or 0) > (row["eps"] or 0) else "reached"
    if not (rows := [row for table in tables for row in table.rows]):
        raise InputError(" ".join(["there is no usable row below the header.", *notes]))
    return pd.DataFrame(rows), notes
