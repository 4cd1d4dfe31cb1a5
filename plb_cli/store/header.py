"""Finding a file's header, below any title, and its delimiter."""

import csv
import io
import re
from itertools import islice
from pathlib import Path

import webencodings

from plb_cli.errors import InputError
from plb_cli.store import schema

HEADER_WITHIN = 50
"""Lines that may stand above the header."""

KNOWN = {column.lower(): column for column in (*schema.RESULT_COLUMNS, *schema.TRACE_COLUMNS)}
NEEDED = ({"eps", "oracle_calls"}, {"calls", "error"})


def kind_of(path: Path) -> str | None:
    """Whether a file is one of `results` or a `trace`, by its header alone. None if it is neither."""
    try:
        with path.open("rb") as file:
            text, _ = webencodings.decode(file.read(2**18), "utf-8")
        _, _, names = find_header(text.replace("\r", "\n").encode(), path)
    except (OSError, InputError, csv.Error):
        return None
    return "results" if "oracle_calls" in names else "trace"


def column_names(cells: list[str]) -> list[str]:
    """A header's cells in our spelling."""
    names = [re.sub(r"[\s-]+", "_", cell.strip('#\ufeff"').strip().lower()) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return [KNOWN.get(name, name) for name in names]


def find_header(data: bytes, path: Path) -> tuple[int, str, list[str]]:
    """Its line number, its delimiter and its names."""
    top = [line[:10_000].decode(errors="replace") for line in islice(io.BytesIO(data), HEADER_WITHIN + 1)]
    nearest: list[str] = []
    for number, line in enumerate(top, 1):
        for delimiter in ",;\t| ":
            cells = csv.reader([line.replace("\0", "?").strip("# \n")], delimiter=delimiter, skipinitialspace=True)
            names = column_names(next(cells, []))
            has_needed_columns = any(needed <= set(names) for needed in NEEDED)
            if has_needed_columns and (delimiter != " " or _is_mostly_columns(names)):
                twice = [column for column in KNOWN.values() if names.count(column) > 1]
                if twice:
                    raise InputError(f"{path} has two columns named {twice[0]}")
                return number, delimiter, names
            if not nearest:
                nearest = [name for name in names if name in set().union(*NEEDED)]
    if not data.strip():
        raise InputError(f"{path} is empty")
    hint = "; a workbook must be saved as CSV first" if b"\0" in data[:1000] else ""
    has = f"has {nearest[0]} alone, and " if nearest else ""
    raise InputError(
        f"{path} is not a results file: it has no header with the columns eps and oracle_calls, or calls and "
        f"error (it {has}starts {top[0].strip()[:40]!r}){hint}"
    )


def _is_mostly_columns(names: list[str]) -> bool:
    """Whether a line split at spaces is a header, and not a title that happens to mention two columns."""
    return 2 * sum(name in KNOWN.values() for name in names) > len(names)
