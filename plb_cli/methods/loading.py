"""Users' methods, named as `file.py:callable` or `module:callable`."""

import sys
import traceback
from dataclasses import dataclass
from importlib import import_module
from importlib.util import decode_source
from pathlib import Path
from types import ModuleType
from typing import Any

from plb_cli.errors import InputError, RunError
from plb_cli.oracle import Oracle

PACKAGE = Path(__file__).parents[1]


def crash(what: str, error: BaseException) -> RunError:
    """An error that carries the traceback through the user's code, without our own frames."""
    report = traceback.TracebackException.from_exception(error)
    frames = [f for f in report.stack if PACKAGE not in Path(f.filename).parents and "<frozen" not in f.filename]
    report.stack = traceback.StackSummary.from_list(frames)
    return RunError(f"{what} failed:\n{''.join(report.format()).rstrip()}")


@dataclass(frozen=True)
class UserMethod:
    """A callable that is looked up anew for each run, in whichever process runs it.

    A file is read once and executed for each run: an edit cannot reach a sweep under way, and the file's globals
    cannot carry anything from one run into the next.
    """

    place: str
    attribute: str
    source: bytes | None

    def __call__(self, oracle: Oracle) -> object:
        return self.load()(oracle)

    def load(self) -> Any:
        """Import or execute the user's code, with the folder that holds it on the path as `python` would have it."""
        folder = Path.cwd() if self.source is None else Path(self.place).resolve().parent
        if str(folder) not in sys.path:
            sys.path.insert(0, str(folder))
        # Bytecode is matched to its source by size and whole seconds, so it would hide a quick edit.
        writes_bytecode, sys.dont_write_bytecode = sys.dont_write_bytecode, True
        try:
            module = import_module(self.place) if self.source is None else self._execute(self.source)
        except (Exception, SystemExit) as error:
            if isinstance(error, ModuleNotFoundError) and f"{self.place}.".startswith(f"{error.name}."):
                raise InputError(f"there is no module {self.place!r} here or among the installed packages") from None
            raise crash(f"loading {self.place}", error) from error
        finally:
            sys.dont_write_bytecode = writes_bytecode
        function: object = module
        for name in self.attribute.split("."):
            function = getattr(function, name, None)
        if not callable(function):
            raise InputError(f"{self.place} defines no function {self.attribute!r}")
        return function

    def _execute(self, source: bytes) -> ModuleType:
        module = sys.modules["_plb_method"] = ModuleType("_plb_method")
        module.__file__ = self.place
        exec(compile(decode_source(source), self.place, "exec", dont_inherit=True), module.__dict__)
        return module


def load(spec: str) -> UserMethod:
    """The method behind `spec`. It is loaded once here, so that a mistake shows before any run starts."""
    place, _, attribute = spec.rpartition(":")
    if not place or not attribute:
        raise InputError(f"a method of your own is written file.py:function or module:function, not {spec!r}")
    try:
        source = Path(place).expanduser().read_bytes() if place.lower().endswith(".py") else None
    except OSError as error:
        raise InputError(f"cannot read the method's file {place}: {error.strerror}") from None
    method = UserMethod(place if source is None else str(Path(place).expanduser()), attribute, source)
    method.load()
    return method
