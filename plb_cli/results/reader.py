"""The one place that reads a results or trace file, as we wrote it or as a spreadsheet or a person saved it."""

import csv
import io
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import get_args

import webencodings

from plb_cli.errors import InputError
from plb_cli.instances import INSTANCES
from plb_cli.recorder import Status
from plb_cli.results import schema
from plb_cli.results.numbers import MISSING, parse_numbers
from plb_cli.results.schema import Row

MAX_BYTES = 2**28
HEADER_WITHIN = 50
"""Lines that may stand above the header."""

STATUSES = get_args(Status)
KNOWN = {column.lower(): column for column in (*schema.RESULT_COLUMNS, *schema.TRACE_COLUMNS)}
INSTANCE_NAMES = {f"{name}{form}".lower(): f"{name}{form}" for name in INSTANCES for form in ("", "-rotated")}


@dataclass(frozen=True)
class Table:
    """The known columns of one file. Each row also has `source`, its file and line."""

    columns: list[str]
    rows: list[Row]
    notes: list[str]
    extendable: bool
    """Whether it is UTF-8 with commas between fields and decimal points, so that our rows can follow its own."""

    @property
    def is_trace(self) -> bool:
        """Whether it holds error against calls, not one row a run."""
        return "oracle_calls" not in self.columns


def read_table(path: Path) -> Table:
    """Read one file, or refuse it with the cause."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB")
    text, encoding = webencodings.decode(data, "utf-8", errors="backslashreplace")
    lines = io.StringIO(text, newline=None).readlines()
    try:
        start, delimiter, columns = _find_header(lines, path)
        rows, notes = _read_rows(lines, start, delimiter, columns, path)
    except csv.Error as error:
        raise InputError(f"{path} is not a CSV file: {error}") from None

    numeric = [column for column in columns if column in KNOWN.values() and column not in schema.TEXT_COLUMNS]
    places = {row[column]: f"{row['source']}, {column}" for row in reversed(rows) for column in numeric}
    numbers = parse_numbers(dict(reversed(places.items())), comma_separated=delimiter == ",")
    for row in rows:
        row.update({column: numbers[row[column]] for column in numeric})
        row.update({column: _text(column, row[column]) for column in schema.TEXT_COLUMNS if column in row})
        if row.get("status") not in (None, *STATUSES):
            raise InputError(f"{row['source']}: status {row['status']!r} is none of {', '.join(STATUSES)}")
    plain = encoding.name == "utf-8" and delimiter == "," and not any("," in number for number in numbers)
    return Table(columns, rows, notes, plain and (b"\n" in data or b"\r" not in data))


def _names(cells: list[str]) -> list[str]:
    names = [re.sub(r"[\s-]+", "_", cell.strip('#\ufeff"').strip().lower()) for cell in cells]
    while names and not names[-1]:
        names.pop()
    return [KNOWN.get(name, name) for name in names]


def _find_header(lines: list[str], path: Path) -> tuple[int, str, list[str]]:
    for number, line in enumerate(islice(lines, HEADER_WITHIN + 1)):
        for delimiter in ",;\t|":
            columns = _names(next(csv.reader([line[:10_000].replace("\0", "?")], delimiter=delimiter), []))
            if "eps" in columns and ("oracle_calls" in columns or {"calls", "error"} <= set(columns)):
                if twice := [column for column in KNOWN.values() if columns.count(column) > 1]:
                    raise InputError(f"{path} has two columns named {twice[0]}")
                return number, delimiter, columns
    if not any(line.strip() for line in lines):
        raise InputError(f"{path} is empty")
    raise InputError(
        f"{path} is not a results file: it has no header with the columns eps and oracle_calls "
        f"(it starts {lines[0].strip()[:40]!r}); a workbook must be saved as CSV first"
    )


def _read_rows(
    lines: list[str], start: int, delimiter: str, columns: list[str], path: Path
) -> tuple[list[Row], list[str]]:
    rows, notes, done = [], [], 0
    reader = csv.reader(lines[start + 1 :], delimiter=delimiter, skipinitialspace=True)
    for raw in reader:
        source, cells = f"{path} line {start + 2 + done}", [cell.strip() for cell in raw]
        spans, done = reader.line_num - done, reader.line_num
        ended = lines[start + done].endswith("\n")
        if spans > 1 and any(cell.count(delimiter) >= len(columns) - 1 for cell in cells if "\n" in cell):
            raise InputError(f"{source} opens a quotation mark that swallows the rows after it")
        if not any(cells) or cells[0].startswith("#") or (cells[0].lower() in KNOWN and _names(cells) == columns):
            continue
        if any(cells[len(columns) :]):
            raise InputError(
                f"{source} has more fields than the header's {len(columns)}; a decimal comma or a thousands "
                "separator needs quotes around the number, or semicolons between fields"
            )
        if schema.cut_short(cells, columns, ended):
            notes.append(f"{source} is half written and is not read as a run.")
            continue
        cells += [""] * len(columns)
        rows.append({c: cell for c, cell in zip(columns, cells, strict=False) if c in KNOWN.values()})
        rows[-1]["source"] = source
    return rows, notes


def _text(column: str, text: str) -> str | bool | None:
    if column == "method":
        return text.removeprefix("'") or None
    if text.lower() in MISSING:
        return None
    if column == "left_sublevel":
        return {"true": True, "false": False}.get(text.lower(), text)
    return INSTANCE_NAMES.get(text.lower(), text) if column == "instance" else text.lower()
