"""Short texts that tell one version of a user's code, or one set of parameters, from another."""

import dis
import hashlib
import re
import shlex
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property, partial
from importlib import import_module
from itertools import pairwise
from numbers import Integral, Real
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from plb_cli.core.objective import as_array
from plb_cli.errors import PACKAGE

SCALARS = (bool, int, float, complex, str, bytes, type(None), np.number)

READS_OUTSIDE = re.compile(r"open|input|environ|getenv|argv|stdin|genfromtxt|fromfile|memmap|load\w*|read\w*")
"""Names by which code gets at files or the environment, whose contents no fingerprint sees."""


def digest(text: str) -> str:
    """Eight letters. They hold no digit, so that a spreadsheet never takes them for a number."""
    return "".join(chr(ord("a") + byte % 26) for byte in hashlib.sha256(text.encode()).digest()[:8])


def combine(*codes: str) -> str:
    """One fingerprint for several, some of which may be empty."""
    present = [code for code in codes if code]
    return digest(" ".join(present)) if len(present) > 1 else "".join(present)


def name_of(thing: Any, otherwise: str) -> str:
    """A callable's own name. A lambda has none, so its fingerprint tells it from other lambdas."""
    name: str = getattr(thing, "__name__", otherwise)
    return f"lambda-{Fingerprint(thing).code}" if name == "<lambda>" else name


def value_text(value: Any) -> str:
    """A parameter's value without spaces. Equal numbers give equal text, whatever their type."""
    if isinstance(value, bool | np.bool_) or value is None:
        return str(value).lower()
    if isinstance(value, Integral) and abs(int(value)) < 2**53:
        return str(int(value))
    if isinstance(value, Real):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, str):
        return shlex.quote(" ".join(value.split()))
    if isinstance(value, tuple):
        return f"({','.join(map(value_text, value))})"
    return f"{getattr(value, '__name__', type(value).__name__)}#{Fingerprint(value).code}"


def params_text(params: Mapping[str, Any]) -> str:
    """The column `params`: `beta=0.9 step=0.01`, sorted by name."""
    return " ".join(f"{name}={value_text(params[name])}" for name in sorted(params))


@cache
def _library_folders() -> list[Path]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages(), str(PACKAGE)]
    return [Path(folder).resolve() for folder in folders]


@cache
def _is_library_file(file: str) -> bool:
    return file.startswith("<frozen") or any(Path(file).resolve().is_relative_to(f) for f in _library_folders())


def is_users(module: ModuleType | None) -> bool:
    """Whether a module is the user's own, and not part of Python, of an installed package or of plb."""
    file = getattr(module, "__file__", None)
    return not _is_library_file(file) if file else module is None or module.__name__ == "__main__"


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """The instructions of a function and of those defined inside it."""
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _instructions(instruction.argval)
        elif instruction.opname != "NOP":
            yield instruction


def _written(function: FunctionType) -> set[str]:
    """The outer variables and the attributes that a function assigns to or appends to."""
    names = set()
    for first, second in pairwise(_instructions(function.__code__)):
        stored = first.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
        logged = first.opname in ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_ATTR") and second.argval in ("append", "extend")
        if stored or logged:
            names.add(first.argval)
    return names


def _settings(values: Mapping[str, Any], written: set[str]) -> dict[str, Any]:
    """Values without the counters and logs that running changes. A float may be a step that decays, so it stays."""
    return {name: value for name, value in values.items() if name not in written or isinstance(value, float | str)}


def closure_values(function: FunctionType) -> dict[str, Any]:
    """The settings that a function reads from the functions around it."""
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    return _settings(values, _written(function))


def attribute_values(thing: Any) -> dict[str, Any]:
    """The settings that an object holds."""
    members = [(name, member) for base in type(thing).__mro__ for name, member in vars(base).items()]
    methods = [member for name, member in members if isinstance(member, FunctionType) and not name.endswith("init__")]
    return _settings(getattr(thing, "__dict__", {}), set().union(*map(_written, methods)))


class Fingerprint:
    """Follows a callable into all of the user's code and data that it refers to.

    Comments, layout and unrelated functions in the same file do not enter. Libraries enter by name alone.
    """

    def __init__(self, root: Any) -> None:
        self.complete = True
        """False if the code may read something that was not seen, such as a file."""
        self._seen: dict[int, Any] = {}
        self.code = digest(self._describe(root))
        self._seen.clear()

    def _describe(self, thing: Any) -> str:
        if isinstance(thing, SCALARS):
            return repr(thing)
        if isinstance(thing, tuple | list):
            return self._once(thing) or f"[{', '.join(map(self._describe, thing))}]"
        if isinstance(thing, set | frozenset):
            return str(sorted(map(self._describe, thing)))
        if isinstance(thing, Mapping):
            return self._once(thing) or self._describe([list(item) for item in thing.items()])
        if isinstance(thing, partial):
            return self._describe([thing.func, thing.args, thing.keywords])
        if isinstance(thing, MethodType):
            return self._describe([thing.__func__, thing.__self__])
        if isinstance(thing, cached_property):
            return self._describe(thing.func)
        if isinstance(thing, property):
            return self._describe(thing.fget)
        if isinstance(thing, FunctionType) and not _is_library_file(thing.__code__.co_filename):
            return self._once(thing) or self._function(thing)
        if isinstance(thing, ModuleType | type):
            return self._once(thing) or self._namespace(thing)
        return self._once(thing) or self._object(thing)

    def _once(self, thing: Any) -> str:
        """Empty when a thing is first met. This ends cycles."""
        if id(thing) in self._seen and not isinstance(thing, tuple):  # Python shares equal tuples as it pleases
            return "again"
        self._seen[id(thing)] = thing  # holding it keeps its id from being reused
        return ""

    def _function(self, function: FunctionType) -> str:
        parts: list[Any] = [function.__defaults__, function.__kwdefaults__, closure_values(function)]
        written = _written(function)
        self.complete &= len(parts[-1]) == len(function.__code__.co_freevars)
        for instruction in _instructions(function.__code__):
            operation, argument = instruction.opname, instruction.argval
            parts.append(f"{operation} {self._describe(argument)}")
            if operation != "LOAD_CONST" and isinstance(argument, str) and READS_OUTSIDE.fullmatch(argument):
                self.complete = False
            if operation == "LOAD_GLOBAL":
                parts.append(_settings({argument: function.__globals__.get(argument)}, written))
                self.complete &= bool(parts[-1])
            elif operation == "IMPORT_NAME":
                with suppress(Exception):  # the run itself will report it
                    parts.append(import_module(argument))
        return self._describe(parts)

    def _namespace(self, space: ModuleType | type) -> str:
        module = space if isinstance(space, ModuleType) else sys.modules.get(space.__module__)
        if not is_users(module):
            return space.__name__
        members = {name: member for name, member in vars(space).items() if _is_content(name)}
        return self._describe([members, getattr(space, "__bases__", None)])

    def _object(self, thing: Any) -> str:
        if hasattr(thing, "__wrapped__"):  # a decorator's result, such as a jitted function
            return self._describe(thing.__wrapped__)
        if hasattr(thing, "__array__"):
            with suppress(Exception):
                array = as_array(thing)
                content = repr(array.tolist()).encode() if array.dtype.hasobject else array.tobytes()
                return f"{array.shape} {hashlib.sha256(content).hexdigest()}"
        if isinstance(thing, FunctionType):  # a library's closure may hold the user's function or numbers
            held = [value for value in closure_values(thing).values() if callable(value) or isinstance(value, SCALARS)]
            return self._describe([thing.__qualname__, held])
        if callable(thing) and hasattr(thing, "__name__") and not is_users(sys.modules.get(type(thing).__module__)):
            return str(thing.__name__)
        fields, home = attribute_values(thing), type(thing).__module__
        self.complete &= hasattr(thing, "__dict__") and len(fields) == len(vars(thing))
        if not (is_users(sys.modules.get(home)) or home.startswith(f"{__package__}.")):
            self.complete = False
            fields = {name: value for name, value in fields.items() if isinstance(value, SCALARS)}
        return self._describe([type(thing), fields])


def _is_content(name: str) -> bool:
    """Whether a member of a module or class is the user's doing."""
    return name in ("__init__", "__call__", "__post_init__") or not name.startswith(("__", "_abc_"))
