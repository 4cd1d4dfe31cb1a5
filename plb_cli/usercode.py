"""A user's code, named as `file.py:name` or `module:name`, run as `python` would run it."""

import os
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import decode_source
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from plb_cli.errors import InputError, RunError, crash
from plb_cli.fingerprint import is_users


def is_spec(text: str) -> bool:
    """Whether a name points into code, and not into one of our tables."""
    return ":" in text or text.lower().endswith(".py")


@contextmanager
def undisturbed() -> Iterator[None]:
    """Undo what a user's code may do to the process: a new folder, new streams, or NumPy raising on underflow."""
    folder, streams = os.getcwd(), (sys.stdout, sys.stderr)
    try:
        with np.errstate():
            yield
    finally:
        os.chdir(folder)
        sys.stdout, sys.stderr = streams


@dataclass(frozen=True)
class UserCode:
    """A named object, which can be looked up anew for each run, in whichever process runs it.

    A file is read once and executed each time. So an edit cannot reach a sweep under way, and the file's globals
    cannot carry anything from one run into the next.
    """

    place: str
    attribute: str
    folder: Path
    source: bytes | None
    """The file's contents. None for a module."""

    @property
    def name(self) -> str:
        """What rows call it."""
        return f"{self.place}:{self.attribute}"

    @contextmanager
    def loaded(self) -> Iterator[Any]:
        """The object. Within the block, the code's folder is on the path, and it sees none of our arguments."""
        saved, known = (sys.path, sys.argv, sys.dont_write_bytecode), set(sys.modules)
        # Bytecode is matched to its source by size and whole seconds, so it would hide a quick edit.
        sys.path, sys.argv, sys.dont_write_bytecode = [str(self.folder), *sys.path], [self.place], True
        try:
            with undisturbed():
                yield self._look_up()
        finally:
            sys.path, sys.argv, sys.dont_write_bytecode = saved
            if self.source is not None:
                self._forget(set(sys.modules) - known)

    def keep(self) -> Any:
        """The object, for use outside `loaded`. What it imports later is still found."""
        with self.loaded() as found:
            pass
        if str(self.folder) not in sys.path:
            sys.path.append(str(self.folder))
        return found

    def _look_up(self) -> Any:
        try:
            module = pkgutil.resolve_name(f"{self.place}:") if self.source is None else self._execute(self.source)
        except (InputError, RunError):
            raise
        except (Exception, SystemExit) as error:
            if isinstance(error, ModuleNotFoundError) and f"{self.place}.".startswith(f"{error.name}."):
                raise InputError(f"there is no module {self.place!r} here or among the installed packages") from None
            raise crash(f"loading {self.place}", error) from error
        try:
            return attrgetter(self.attribute)(module)
        except AttributeError:
            raise InputError(
                f"{self.place} defines no function {self.attribute!r}, nor anything else of that name"
            ) from None

    def _execute(self, source: bytes) -> ModuleType:
        """`runpy` would read the file again, and would not leave the module where pickle and dataclasses look."""
        path = Path(self.place)
        name = path.stem if path.stem.isidentifier() and path.stem not in sys.modules else "_plb_user_file"
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(self.folder / path.name)
        exec(compile(decode_source(source), self.place, "exec", dont_inherit=True), module.__dict__)
        return module

    def _forget(self, names: set[str]) -> None:
        """Drop the file and its neighbours, so that another folder's files of the same names are not taken for them."""
        for name in names:
            file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__") or ""
            if file.lower().endswith(".py") and Path(file).is_relative_to(self.folder) and is_users(sys.modules[name]):
                del sys.modules[name]


def find(spec: str, what: str) -> UserCode:
    """The code behind `spec`. `what` says what it was meant to be."""
    place, _, attribute = spec.rpartition(":")
    is_file = place.lower().endswith(".py")
    if not attribute or not (is_file or all(part.isidentifier() for part in place.split("."))):
        raise InputError(f"{what} of your own is written file.py:name or module:name, not {spec!r}")
    if not is_file:
        return UserCode(place, attribute, Path.cwd(), None)
    path = Path(place).expanduser()
    try:
        return UserCode(str(path), attribute, path.resolve().parent, path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {place}: {error.strerror}") from None
