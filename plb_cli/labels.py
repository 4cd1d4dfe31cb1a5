"""The texts of the columns `code` and `params`.

A *label* keeps the versions of a user's code apart in a fit. It may call equal things different, and it never decides
whether a run is skipped.
"""

import ast
import hashlib
import shlex
import sys
import uuid
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from plb_cli import usercode


def digest(content: str | bytes) -> str:
    """Eight letters. They hold no digit, so that a spreadsheet never takes them for a number."""
    data = content.encode() if isinstance(content, str) else content
    return "".join(chr(ord("a") + byte % 26) for byte in hashlib.sha256(data).digest()[:8])


def combine(*labels: str) -> str:
    """One label for several, some of which may be empty."""
    present = [label for label in labels if label]
    return digest(" ".join(present)) if len(present) > 1 else "".join(present)


def of_code(code: usercode.UserCode, found: Any) -> str:
    """The label of what `file.py:name` or `module:name` has just loaded: its source, and that of its helpers."""
    if code.imported_by_caller:  # it may have been changed in memory, or its file since
        return of_object(found)
    sources = [code.source or b"", *map(Path.read_bytes, code.helper_files())]
    return combine(_of_sources(sources), _library_version(code.place if code.source is None else ""))


def of_object(thing: Any) -> str:
    """The label of an object as it is now, and of the user's modules that it may import when it runs."""
    try:
        state = usercode.pickled(thing)
    except Exception:  # nothing can show that it equals anything else
        return digest(uuid.uuid4().bytes)
    home = str(getattr(thing, "__module__", ""))
    helpers = usercode.helpers_named_in(state).values()
    return combine(digest(state), _of_sources(map(Path.read_bytes, helpers)), _library_version(home))


def _of_sources(sources: Iterable[bytes]) -> str:
    """Comments and layout do not enter."""
    texts = []
    for source in sources:
        with suppress(SyntaxError, ValueError):  # a helper that is never imported need not compile
            source = ast.unparse(ast.parse(source)).encode()
        texts.append(source)
    return digest(b"\0".join(sorted(texts)))


def _library_version(module: str) -> str:
    library = module.partition(".")[0]
    version = getattr(sys.modules.get(library), "__version__", None)
    return digest(f"{library} {version}") if version else ""


def name_of(thing: Any) -> str:
    """A callable's own name. One that has none, such as a lambda, is told from its like by its label."""
    name: str = getattr(thing, "__name__", type(thing).__name__)
    return f"lambda-{of_object(thing)}" if name == "<lambda>" else name


def is_plain(value: Any) -> bool:
    """Whether a parameter's value is one that can be typed on the command line, and so is no code."""
    if isinstance(value, tuple):
        return all(map(is_plain, value))
    return value is None or isinstance(value, Real | np.bool_ | str)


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
    return f"{getattr(value, '__name__', type(value).__name__)}#{of_object(value)}"


def texts(params: Mapping[str, Any]) -> dict[str, str]:
    """Each parameter's value as text."""
    return {name: value_text(value) for name, value in params.items()}


def params_text(values: Mapping[str, str]) -> str:
    """The column `params`, from the values' texts: `beta=0.9 step=0.01`, sorted by name."""
    return " ".join(f"{name}={values[name]}" for name in sorted(values))
