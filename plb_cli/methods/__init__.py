"""The table of built-in methods, and the step from what a user names to a method."""

from dataclasses import replace

from plb_cli import usercode
from plb_cli.core.method import Method
from plb_cli.errors import InputError, unknown
from plb_cli.methods import deterministic, loading, tunings

METHODS: dict[str, Method] = {method.name: method for method in [*deterministic.METHODS, *tunings.METHODS]}


def resolve(wanted: object, name: str | None = None) -> Method:
    """A built-in method by name, or a user's by `file.py:name`, by `module:name` or as the object itself."""
    if not isinstance(wanted, str):
        found = loading.from_object(wanted, name)
    elif usercode.is_spec(wanted):
        found = loading.from_spec(wanted, name)
    elif name is not None:
        raise InputError("name applies to a method of your own, not to a built-in one")
    elif known := next((method for key, method in METHODS.items() if key.lower() == wanted.lower()), None):
        return known
    else:
        raise unknown("method", wanted, [*METHODS, "file.py:function", "module:function"])
    if not (isinstance(found.name, str) and found.name.isprintable()):
        raise InputError(f"a method's name must be printable text on one line, not {found.name!r}")
    # Its rows must never pass for a built-in method's.
    return replace(found, name=f"user:{found.name}") if found.name in METHODS else found


def title(name: str | None) -> str:
    """What a reader of the paper calls the method of some rows."""
    method = METHODS.get(name or "")
    return method.title if method and method.title else name or ""
