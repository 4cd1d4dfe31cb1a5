"""From stored rows to fits. `plb fit-rate` and `plb_cli.fit` both come here, and get a table and its notes."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from plb_cli import families, methods, predictions
from plb_cli.errors import InputError
from plb_cli.results import frames
from plb_cli.results.curves import curves
from plb_cli.results.fit import fit_table


def read(paths: Iterable[Path]) -> tuple[pd.DataFrame, list[str]]:
    """The rows of results files, or of trace files."""
    return frames.load(paths, families.spelling)


def fit(frame: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """One row for each curve."""
    found, notes = curves(frame, predictions.predict)
    try:
        return fit_table(found), notes
    except InputError as error:
        raise InputError("\n".join([str(error), *(f"Note: {note}" for note in notes)])) from None


def with_titles(fits: pd.DataFrame) -> pd.DataFrame:
    """The table with the names that a reader of the paper knows."""
    names = fits[["instance", "method"]].fillna("")
    return fits.assign(instance=names["instance"].map(families.title), method=names["method"].map(methods.title))
