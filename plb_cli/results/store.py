"""Writing files: rows are added whole or not at all, and nothing that a user has is overwritten by mistake."""

import csv
import os
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import portalocker

from plb_cli.errors import InputError, RunError
from plb_cli.results import schema
from plb_cli.results.reader import read_table
from plb_cli.results.schema import Row

TAIL_BYTES = 2**16
"""More than any one row takes."""


def require_writable(path: Path) -> None:
    """Refuse an output that cannot be written, without creating or changing anything."""
    try:
        if path.exists():
            path.open("ab").close()
        else:
            tempfile.TemporaryFile(dir=next(folder for folder in path.absolute().parents if folder.exists())).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def require_replaceable(path: Path, columns: Sequence[str]) -> None:
    """Refuse to write a report over any file but an earlier report of the same kind."""
    require_writable(path)
    header = ",".join(columns).encode()
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(header)) not in (b"", header):
                raise InputError(f"{path} holds something else and would be overwritten; choose another file")


def replace_file(path: Path, content: bytes) -> None:
    """Write a whole file. If the write fails, the old file is still there."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}") if path.is_file() or not path.exists() else path
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        if draft != path:
            draft.replace(target)
    except OSError as error:
        if draft != path:
            draft.unlink(missing_ok=True)
        raise RunError(f"cannot write {path}: {error.strerror}") from None


class Store:
    """A results or trace file that rows are added to. Without a path it holds nothing and keeps nothing."""

    def __init__(self, path: Path | None, columns: Sequence[str]) -> None:
        self.path, self.columns = path, list(columns)
        self.header = schema.to_csv([], columns).encode()
        self.runs: dict[tuple[object, ...], Row] = {}
        """The finished runs in the file, by `schema.run_key`."""
        self.notes: list[str] = []
        if path is None:
            return
        require_writable(path)
        if not path.is_file() or (path.stat().st_size < len(self.header) and self.header.startswith(path.read_bytes())):
            return
        table = read_table(path)
        if table.columns != self.columns or not table.extendable:
            cause = "other columns" if table.columns != self.columns else "another encoding, separator or decimal mark"
            raise InputError(f"{path} has {cause} than the new rows, so adding them would damage it; use another file")
        self.runs = {
            schema.run_key(row): row for row in table.rows if row["status"] and row.get("oracle_calls", 0) is not None
        }
        self.notes = table.notes

    def add(self, rows: Sequence[Row]) -> None:
        """Append rows under a lock, so that processes that share the file cannot mix or lose lines."""
        if self.path is None:
            return
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a+b", buffering=0) as file:
                portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)
                size, prefix, newline = self._mend_tail(file)
                data = prefix + schema.to_csv(rows, self.columns, header=size == 0, newline=newline).encode()
                try:
                    while data:
                        data = data[file.write(data) :]
                except BaseException:
                    with suppress(OSError):
                        file.truncate(size)
                    raise
        except (OSError, portalocker.LockException) as error:
            raise RunError(
                f"cannot add to {self.path}: {error.strerror}; its rows are intact, and the same command resumes"
            ) from None

    def _mend_tail(self, file: IO[bytes]) -> tuple[int, bytes, str]:
        """Drop a half-written last line. Returns the size, what must precede a new row, and the line ending in use."""
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - TAIL_BYTES))
        tail = file.read(min(size, TAIL_BYTES))
        newline, last = "\r\n" if b"\r\n" in tail else "\n", tail.rpartition(b"\n")[2]
        if not last:
            return size, b"", newline
        line = last.decode(errors="replace").strip()
        if not line.startswith("#") and schema.cut_short(next(csv.reader([line]), []), self.columns, ended=False):
            return file.truncate(size - len(last)), b"", newline
        if len(last) == size and self.header.startswith(last):
            return file.truncate(0), b"", newline
        return size, b"\n" if last.endswith(b"\r") else newline.encode(), newline
