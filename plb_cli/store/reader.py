"""The one place that reads a results or trace file, as we wrote it or as a spreadsheet or a person saved it."""

import csv
import io
import unicodedata
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any, get_args

import numpy as np
import pandas as pd
import webencodings

from plb_cli.core import Vector
from plb_cli.core.recorder import Status
from plb_cli.errors import InputError
from plb_cli.store import files, numbers, schema
from plb_cli.store.header import KNOWN, column_names, find_header

SPARE_COLUMNS = 4
"""How far past the header's end a row is searched for cells that have slipped."""

CHOICES = {"status": get_args(Status), "goal": schema.GOALS}


@dataclass(frozen=True)
class Table:
    """The contents of one file. Its frame is indexed by line number, and has unknown columns as text."""

    columns: list[str]
    frame: pd.DataFrame
    notes: list[str]
    extendable: bool
    """Whether it is UTF-8 with commas between fields and decimal points, so that our rows can follow its own."""

    @property
    def is_trace(self) -> bool:
        """Whether it holds error against calls, not one row a run."""
        return "oracle_calls" not in self.columns


@dataclass
class _Column:
    """A column as its distinct texts, and for each row which of them it has. Most columns have very few."""

    texts: list[str]
    codes: Vector

    @classmethod
    def of(cls, cells: pd.Series) -> "_Column":
        codes, texts = pd.factorize(cells.to_numpy(object))
        return cls([text.strip() for text in texts], codes)

    def each(self, function: Callable[[str], Any], kind: type = bool) -> Vector:
        return np.array([function(text) for text in self.texts], kind)[self.codes]

    def keep(self, rows: Vector) -> "_Column":
        if rows.all():
            return self
        codes, used = pd.factorize(self.codes[rows])
        return _Column([self.texts[code] for code in used], codes)


def read_table(path: Path, file: IO[bytes] | None = None) -> Table:
    """Read one file, through its open handle if one is given, or refuse it with the cause."""
    try:
        with nullcontext(file) if file else path.open("rb") as source:
            data = source.read(min(files.MAX_BYTES, path.stat().st_size or files.MAX_BYTES) + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > files.MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {files.MAX_BYTES >> 20} MiB")
    old_mac = b"\n" not in data and b"\r" in data
    text, encoding = webencodings.decode(data, "utf-8", errors="backslashreplace")
    del data  # a large file is held at most twice at any time
    data = text.replace("\r\n", "\n").replace("\r", "\n").encode()
    del text
    try:
        sheet = _Sheet(data, path)
    except (csv.Error, pd.errors.ParserError) as error:
        cause = "a quotation mark is never closed" if "EOF inside string" in str(error) else error
        raise InputError(f"{path} is not a CSV file: {cause}") from None
    del data
    frame, decimal_points = sheet.frame()
    plain = encoding.name == "utf-8" and sheet.delimiter == "," and decimal_points and not old_mac
    return Table(columns=sheet.names, frame=frame, notes=sheet.notes, extendable=plain)


class _Sheet:
    """The cells of a file's data rows."""

    def __init__(self, data: bytes, path: Path) -> None:
        self.data = data
        self.path = path
        self.notes: list[str] = []
        self.header_line, self.delimiter, self.names = find_header(data, path)
        self.columns = self._split_cells()
        self.line = self._line_numbers()
        is_data = self._data_rows()
        self._refuse_extra_cells(is_data)
        is_data &= ~self._half_written(is_data)
        self.columns = [column.keep(is_data) for column in self.columns[: len(self.names)]]
        self.line = self.line[is_data]
        del self.data
        vars(self).pop("lines", None)

    @cached_property
    def lines(self) -> list[bytes]:
        return self.data.split(b"\n")

    def _split_cells(self) -> list[_Column]:
        """pandas does the bulk. The first line that it sees is ours, so that it expects enough columns."""
        stream = io.BytesIO(self.data)
        width = len(self.names) + SPARE_COLUMNS
        start = sum(map(len, islice(stream, self.header_line)))
        end = len(self.data) - len(self._torn_inside_quotes())
        header = self.delimiter.join(map(str, range(width))).encode() + b"\n"
        cells = pd.read_csv(
            io.BytesIO(header + memoryview(self.data)[start:end]),
            sep=self.delimiter,
            usecols=range(width),
            index_col=False,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
        return [_Column.of(column) for _, column in cells.items()]

    def _torn_inside_quotes(self) -> bytes:
        last = self.data[self.data.rfind(b"\n") + 1 :]
        if last.count(b'"') % 2 == 0 or not schema.cut_short(self._cells(last), self.names, ended=False):
            return b""
        self._note_half_written(self.data.count(b"\n") + 1)
        return last

    def _line_numbers(self) -> Vector:
        """A quoted cell may hold line breaks."""
        breaks = np.zeros(len(self.columns[0].codes), int)
        swallowing = np.zeros(len(breaks), bool)
        for column in self.columns if b'"' in self.data else ():
            breaks += column.each(lambda text: text.count("\n"), int)
            swallowing |= column.each(lambda text: "\n" in text and text.count(self.delimiter) >= len(self.names) - 1)
        line = self.header_line + 1 + np.arange(len(breaks)) + np.cumsum(breaks) - breaks
        if swallowing.any():
            raise InputError(f"{self.path} line {line[swallowing][0]} opens a quotation mark that swallows later rows")
        return line

    def _data_rows(self) -> Vector:
        """All but blank rows, comments and repeated headers."""
        first = self.columns[0]
        is_data = ~first.each(lambda text: text.startswith("#"))
        blank = first.each(lambda text: not text)
        if blank.any():
            for column in self.columns[1:]:
                blank &= column.each(lambda text: not text)
        starts_like_the_header = first.each(lambda text: bool(text) and column_names([text]) == self.names[:1])
        for row in np.flatnonzero(starts_like_the_header):
            names = column_names([column.texts[column.codes[row]] for column in self.columns])
            is_data[row] = names[: len(self.names)] != self.names[: len(names)]
        return is_data & ~blank

    def _refuse_extra_cells(self, is_data: Vector) -> None:
        extra = np.any([column.each(bool) for column in self.columns[len(self.names) :]], axis=0) & is_data
        if extra.any():
            raise InputError(
                f"{self.path} line {self.line[extra][0]} has more fields than the header's {len(self.names)}; a "
                "decimal comma or a thousands separator needs quotes around the number, or semicolons between fields"
            )

    def _half_written(self, is_data: Vector) -> Vector:
        """pandas fills a short row with empty cells, so the few rows that may be short are read once more."""
        half = np.zeros(len(is_data), bool)
        if not schema.is_ours(self.names):
            return half
        suspect = self.columns[len(self.names) - 1].each(lambda text: not text)
        suspect[-1:] |= not self.data.endswith(b"\n")
        for row in np.flatnonzero(suspect & is_data):
            number = self.line[row]
            if schema.cut_short(self._cells(self.lines[number - 1]), self.names, ended=number < len(self.lines)):
                half[row] = True
                self._note_half_written(number)
        return half

    def _cells(self, line: bytes) -> list[str]:
        return next(csv.reader([line.decode().strip()], delimiter=self.delimiter, skipinitialspace=True), [])

    def _note_half_written(self, number: int) -> None:
        self.notes.append(f"{self.path} line {number} is half written and is not read as a run.")

    def frame(self) -> tuple[pd.DataFrame, bool]:
        """The values, and whether all numbers were written without a comma."""
        columns = dict(zip(_distinct(self.names), self.columns, strict=True))
        numeric = {
            name: columns[name] for name in columns if name in KNOWN.values() and name not in schema.TEXT_COLUMNS
        }

        def place(name: str, text: str) -> str:
            column = columns[name]
            return f"{self.path} line {self.line[column.codes == column.texts.index(text)][0]}"

        texts = {name: column.texts for name, column in numeric.items()}
        parsed, decimal_points = numbers.parse_columns(texts, self.delimiter == ",", place)
        values = {}
        for name, column in columns.items():
            if name in numeric:
                distinct = parsed[name]
            else:
                distinct = np.array([_text(name, text) for text in column.texts], object)
            if name in CHOICES:
                for text, value in zip(column.texts, distinct, strict=True):
                    if value not in (None, *CHOICES[name]):
                        choices = ", ".join(CHOICES[name])
                        raise InputError(f"{place(name, text)}: {name} {value!r} is none of {choices}")
            values[name] = pd.Series(distinct[column.codes], self.line, distinct.dtype, copy=False)
        return pd.DataFrame(values, copy=False), decimal_points


def _distinct(names: list[str]) -> list[str]:
    """Columns without a name of their own are named by their place."""
    distinct = []
    for index, name in enumerate(names):
        is_taken = name in ("", "source", *names[:index])
        distinct.append(f"column_{index + 1}" if is_taken else name)
    return distinct


def _text(column: str, text: str) -> str | bool | None:
    if column in ("method", "params") or column not in schema.TEXT_COLUMNS:
        return unicodedata.normalize("NFC", text.removeprefix("'")) or None
    if text.lower() in numbers.MISSING:
        return None
    if column == "left_sublevel":
        return {"true": True, "false": False}.get(text.lower(), text)
    if column == "instance":
        return text.removeprefix("'")
    return text.lower()
