"""Adding rows to a file: whole or not at all, and safely beside other processes that do the same."""

from __future__ import annotations

import csv
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

import portalocker

from plb_cli.errors import InputError, Interruption, RunError
from plb_cli.store import files, schema
from plb_cli.store.schema import Row

if TYPE_CHECKING:
    import pandas as pd

    from plb_cli.store.index import RunIndex

TAIL_BYTES = 2**16
"""More than any one row takes."""


class Store:
    """A results or trace file that rows are added to. Without a path it holds nothing and keeps nothing."""

    def __init__(self, path: Path | None, columns: Sequence[str]) -> None:
        self.shown = path
        self.path = path and path.absolute()
        self.columns = list(columns)
        self.old_columns = [name for name in columns if name not in schema.ADDED_COLUMNS]
        self.header = schema.to_csv([], columns).encode()
        self.frame: pd.DataFrame | None = None
        self.indexes: dict[str, RunIndex | None] = {}
        """By method. Each is made when it is first needed."""
        self.outdated = False
        """Whether the file is of format 1. It is upgraded when the first row is added."""
        self.notes: list[str] = []
        self.seen_bytes = 0
        """How much of the file was there before this command, or has been looked at since."""
        self.added_by_others: set[int] = set()
        """The hash of each line that another command has added in the meantime."""
        if path is None:
            return
        files.require_writable(path)
        _require_locks(path)
        if not path.is_file() or (path.stat().st_size < len(self.header) and self.header.startswith(path.read_bytes())):
            return
        from plb_cli.store.reader import read_table  # here, because pandas takes long to import

        self.seen_bytes = path.stat().st_size
        table = read_table(path)
        ours = table.columns in (self.columns, self.old_columns)
        if not (ours and table.extendable):
            cause = "another encoding, separator or decimal mark" if ours else "other columns"
            raise InputError(f"{path} has {cause} than the new rows, so adding them would damage it; use another file")
        self.outdated = table.columns == self.old_columns
        self.notes = table.notes
        self.frame = None if self.outdated or table.frame.empty else table.frame

    def rows_of(self, planned: Row) -> list[Row]:
        """The rows of this release that the file had for a planned run when it was opened."""
        index = self._index(planned["method"])
        return index.of_run(planned) if index else []

    def of_subject(self, planned: Row) -> list[Row]:
        """The finished runs of a planned run's method on its instance. Of a trace, that is its last row."""
        index = self._index(planned["method"])
        return index.of_subject(planned) if index else []

    def _index(self, method: str) -> RunIndex | None:
        if self.frame is None:
            return None
        if method not in self.indexes:
            from plb_cli.store.index import RunIndex

            own_rows = self.frame[self.frame["method"] == method]
            self.indexes[method] = RunIndex(own_rows) if len(own_rows) else None
        return self.indexes[method]

    def add(self, rows: Sequence[Row]) -> None:
        """Append rows under a lock, so that processes that share the file cannot mix or lose lines."""
        if self.path is None:
            return
        try:
            self.path.resolve().parent.mkdir(parents=True, exist_ok=True)
            if self.outdated:
                self._upgrade(self.path)
            with locked(self.path) as file:
                size, prefix, newline = self._mend_tail(file, self.columns)
                text = schema.to_csv(rows, self.columns, header=size == 0, newline=newline)
                data = text.encode(errors="backslashreplace")
                if not self._has_been_added(file, size, data):
                    self._require_room(size + len(data))
                    _append(file, size, prefix + data)
                self.seen_bytes = file.seek(0, os.SEEK_END)
        except (OSError, portalocker.LockException) as error:
            cause = getattr(error, "strerror", None) or error
            raise Interruption(f"cannot add to {self.shown}: {cause}; its rows are intact") from None

    def _has_been_added(self, file: IO[bytes], size: int, data: bytes) -> bool:
        """Whether a command that runs beside this one has written these very lines."""
        if size > self.seen_bytes:
            file.seek(self.seen_bytes)
            self.added_by_others.update(map(hash, file.read().splitlines()))
        return self.added_by_others.issuperset(map(hash, data.splitlines()))

    def _require_room(self, size: int) -> None:
        if size > files.MAX_BYTES:
            limit = f"{files.MAX_BYTES >> 20} MiB"
            raise RunError(f"{self.shown} has reached the limit of {limit}; its rows are intact, so use another file")

    def _upgrade(self, path: Path) -> None:
        """Put a whole file of format 2 in the place of the old one. Until then the old one is not touched."""
        from plb_cli.store.migrate import upgraded
        from plb_cli.store.reader import read_table

        with locked(path) as file:
            file.seek(0)
            table = read_table(path, file)
            if table.columns == self.old_columns:  # or another process has been quicker
                _, prefix, _ = self._mend_tail(file, self.old_columns)
                file.seek(0)
                content = upgraded(file.read() + prefix, table)
                if os.name == "nt":  # Windows replaces no file that anyone has open, which is also what keeps it safe
                    file.close()
                files.replace_file(path, content)
        self.outdated = False

    def _mend_tail(self, file: IO[bytes], columns: Sequence[str]) -> tuple[int, bytes, str]:
        """Drop a half-written last line. Returns the size, what must precede a new row, and the line ending in use."""
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - TAIL_BYTES))
        tail = file.read(min(size, TAIL_BYTES))
        newline = "\r\n" if b"\r\n" in tail else "\n"
        last = tail.rpartition(b"\n")[2]
        if not last:
            return size, b"", newline
        line = last.decode(errors="replace").strip()
        if not line.startswith("#") and schema.cut_short(next(csv.reader([line]), []), columns, ended=False):
            return file.truncate(size - len(last)), b"", newline
        if len(last) == size and self.header.startswith(last):
            return file.truncate(0), b"", newline
        return size, b"\n" if last.endswith(b"\r") else newline.encode(), newline


def _require_locks(path: Path) -> None:
    """Refuse a file system without locks now, and not when a finished run is to be stored."""
    try:
        with path.open("ab") if path.exists() else files.scratch_beside(path) as file:
            portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)
    except (OSError, portalocker.LockException) as error:
        raise InputError(f"cannot lock {path} to add rows to it ({error}); use a file on another disk") from None


@contextmanager
def locked(path: Path) -> Iterator[IO[bytes]]:
    """The file under an exclusive lock. If an upgrade replaced it during the wait, the new one is taken."""
    while True:
        with path.open("a+b", buffering=0) as file:
            portalocker.lock(file, portalocker.LockFlags.EXCLUSIVE)
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                yield file
                return


def _append(file: IO[bytes], size: int, data: bytes) -> None:
    try:
        while data:
            data = data[file.write(data) :]
    except BaseException:
        with suppress(OSError):
            file.truncate(size)
        raise
