"""The column `code`, which keeps the versions of a user's code apart.

A *label* is a digest of source text. It sees no data file and no global, so equal labels do not show that two runs
come from one version. `engine/repeats.py` settles that by repeating a stored run.
"""

import ast
import hashlib
import inspect
import json
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from tokenize import TokenError
from typing import Any, NamedTuple

from plb_cli.core import Method, notation
from plb_cli.user.code import UserCode
from plb_cli.user.ownership import is_users_path


def digest(text: str) -> str:
    """Eight letters. They hold no digit, so that a spreadsheet never takes them for a number."""
    hashed = hashlib.sha256(text.encode(errors="backslashreplace")).digest()
    return "".join(chr(ord("a") + byte % 26) for byte in hashed[:8])


def combine(*labels: str) -> str:
    """One label for several, some of which may be empty."""
    present = [label for label in labels if label]
    if len(present) > 1:
        return digest(" ".join(present))
    return "".join(present)


class Version(NamedTuple):
    """The column `code`, taken apart. Its text is `label.instance-suffix`, without the parts that are empty."""

    label: str
    """That of all the user's source in a run."""
    instance: str = ""
    """That of the user's function alone, if the method has one too."""
    suffix: str = ""
    """It tells apart the versions that have one label."""

    @classmethod
    def of_run(cls, method_label: str, instance_label: str) -> "Version":
        """Before any repeat."""
        return cls(combine(method_label, instance_label), instance_label if method_label else "")

    @classmethod
    def parse(cls, code: str) -> "Version":
        """From a row."""
        labels, _, suffix = code.partition("-")
        label, _, instance = labels.partition(".")
        return cls(label, instance, suffix)

    @property
    def text(self) -> str:
        """For a row."""
        labels = f"{self.label}.{self.instance}" if self.instance else self.label
        return f"{labels}-{self.suffix}" if self.suffix else labels

    @property
    def instance_label(self) -> str:
        """That of the user's function, in a run on one."""
        return self.instance or self.label

    def unlike(self, stored: Iterable["Version"]) -> "Version":
        """One that differs from those stored for a curve. Commands that see the same rows get the same one."""
        earlier = " ".join(sorted({each.text for each in stored}))
        return self._replace(suffix=digest(earlier)) if earlier else self


def of_code(code: UserCode, found: Any) -> str:
    """The label of what `file.py:name` or `module:name` has just loaded: its source, and that of its helpers."""
    if code.imported_by_caller:  # its file may have been changed since
        return of_object(found)
    sources = sorted(_without_comments(source) for source in (code.source or b"", *code.helpers.values()))
    return digest("\0".join([*sources, _library_version(code.place if code.source is None else "")]))


def of_object(thing: Any) -> str:
    """The label of a function or a class, or of those that an object is made of."""
    if isinstance(thing, Method):
        return of_object(thing.function)
    if isinstance(thing, partial):
        return combine(*map(of_object, filter(callable, (thing.func, *thing.args))))
    is_written = inspect.isroutine(thing) or inspect.isclass(thing) or hasattr(thing, "__wrapped__")
    written = thing if is_written else type(thing)
    with suppress(OSError, TypeError, SyntaxError, TokenError):  # what was typed at a prompt has no source
        if is_users_path(inspect.getfile(inspect.unwrap(written))):
            return digest(_without_comments(textwrap.dedent(inspect.getsource(written)).encode()))
    return digest(f"{getattr(written, '__qualname__', '')} {_library_version(str(getattr(written, '__module__', '')))}")


def _without_comments(source: bytes) -> str:
    """Nor does the layout enter. Text that does not parse, such as half a line around a lambda, stays as it is."""
    with suppress(SyntaxError, ValueError):
        return ast.unparse(ast.parse(source))
    return source.decode(errors="replace").partition("  #")[0].strip()


def _library_version(module: str) -> str:
    library = module.partition(".")[0]
    if library == "plb_cli":
        return ""
    return str(getattr(sys.modules.get(library), "__version__", ""))


def name_of(thing: Any) -> str:
    """A callable's own name. A lambda has none, and is told from its like by what it computes."""
    name: str = getattr(thing, "__name__", type(thing).__name__)
    if name != "<lambda>":
        return name
    written = inspect.unwrap(thing).__code__
    numbers = list(filter(notation.is_plain, written.co_consts))
    return f"lambda-{digest(repr((written.co_names, numbers, written.co_code)))}"


def value_text(value: Any) -> str:
    """The text of any parameter's value. One that cannot be typed gets its name, and a digest of its numbers."""
    if notation.is_plain(value):
        return notation.value_text(value)
    content = json.dumps(value, skipkeys=True, default=_as_json)
    return f"{getattr(value, '__name__', type(value).__name__)}#{digest(content)}"


def told_apart(names: Iterable[str]) -> list[str]:
    """Two things in one command are never one curve: the second of a name becomes `name#2`."""
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return distinct


def _as_json(value: Any) -> Any:
    """An array as its numbers, and any other object as its label."""
    if hasattr(value, "tolist"):
        return value.tolist()
    return of_object(value)
