"""The file beside a results or trace file that takes the rows measured from a refuted minimum."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from plb_cli.store import files, schema
from plb_cli.store.appending import locked
from plb_cli.store.schema import Row


class Refutation(NamedTuple):
    """A run has gone below the minimum of one version of a function."""

    function: str
    initial_gap: float
    """The value at the start less that minimum."""
    label: str

    def heading(self, with_version: bool = True) -> bytes:
        """The comment above its rows."""
        text = f"# A run went below the minimum of {self.function} that gives delta0 = {self.initial_gap:.9g}.\n"
        if with_version:
            text += f"# The function's code is {self.label}.\n"
        return text.encode()


def file_of(path: Path) -> Path:
    """Where the refuted rows of a file go. No fit reads it unasked."""
    return path.with_name(f"{path.name}.refuted")


def has(path: Path, refutation: Refutation, any_version: bool = False) -> bool:
    """Whether `move` has been called for this minimum."""
    other = file_of(path)
    return other.is_file() and refutation.heading(with_version=not any_version) in other.read_bytes()


def move(path: Path, refutation: Refutation, is_wrong: Callable[[Row], bool]) -> int:
    """Move the rows that are wrong, and return how many. They are copied before they go."""
    from plb_cli.store.reader import read_table

    path.resolve().parent.mkdir(parents=True, exist_ok=True)
    with locked(path) as file:
        file.seek(0)
        lines = file.read().splitlines(keepends=True)
        moved = set()
        if len(lines) > 1:
            rows = read_table(path).frame.to_dict("index")
            moved = {number - 1 for number, row in rows.items() if is_wrong(schema.filled(row))}
        if moved or not has(path, refutation):
            with file_of(path).open("ab") as other:
                other.writelines([refutation.heading(), *lines[:1], *(lines[index] for index in sorted(moved))])
        if moved:
            files.replace_file(path, b"".join(line for index, line in enumerate(lines) if index not in moved))
    return len(moved)
