"""Files of any format as one pandas table of today's format."""

from collections.abc import Callable, Iterable
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from plb_cli.errors import InputError
from plb_cli.results.migrate import migrate
from plb_cli.results.reader import Table, read_table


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
        respelt = {name: spelling(name) for name in frame["instance"].dropna().unique() if spelling(name) != name}
        frame = frame.assign(instance=frame["instance"].replace(respelt)) if respelt else frame
    frame = migrate(frame)
    if "status" not in frame and not table.is_trace:  # a user's own file lists finished runs, unless it says otherwise
        short = frame["final_error"] > frame["eps"] if "final_error" in frame else False
        frame["status"] = np.where(short | (frame["goal"] == "budget"), "budget", "reached")
    frame["source"] = pd.Series([f"{path} line {number}" for number in frame.index.tolist()], frame.index, object)
    return frame
