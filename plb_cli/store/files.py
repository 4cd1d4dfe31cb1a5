"""Writing whole files, so that nothing that a user has is lost or overwritten by mistake."""

import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import IO

from plb_cli.errors import InputError, RunError

MAX_BYTES = 2**29
"""No larger file of rows is read, or written."""


def scratch_beside(path: Path) -> IO[bytes]:
    """A temporary file in the nearest folder above a path that exists."""
    existing = filter(Path.exists, path.resolve().parents)
    return tempfile.TemporaryFile(dir=next(existing))


def require_writable(path: Path) -> None:
    """Refuse an output that cannot be written, without creating or changing anything."""
    try:
        if path.exists():
            path.open("ab").close()
        else:
            scratch_beside(path).close()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def require_replaceable(path: Path, opening: str) -> None:
    """Refuse to write a report over any file but an earlier report of the same kind, which has this opening."""
    require_writable(path)
    if path.is_file():
        with path.open("rb") as file:
            if file.read(len(opening.encode())) not in (b"", opening.encode()):
                raise InputError(f"{path} holds something else and would be overwritten; choose another file")


def replace_file(path: Path, content: bytes) -> None:
    """Write a whole file. If the write fails or is killed, the old file is still there."""
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}")
    try:
        if path.exists() and not path.is_file():  # a pipe or a device
            path.write_bytes(content)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
