"""The table of built-in methods, and the step from what a user names to a method."""

from dataclasses import replace

from plb_cli import usercode
from plb_cli.core.method import Method
from plb_cli.errors import InputError, unknown
from plb_cli.methods import deterministic, ideal, loading, proved, recursive, sgd

BUILT_IN = (
    *deterministic.METHODS,
    sgd.SGD,
    sgd.MOMENTUM,
    sgd.ADAM,
    recursive.PAGE,
    recursive.SPIDER,
    proved.PAGE_RESTARTED,
    ideal.IDEAL,
)
METHODS: dict[str, Method] = {method.name: method for method in BUILT_IN}


def resolve(wanted: object, name: str | None = None) -> Method:
    """A built-in method by name, or a user's by `file.py:name`, by `module:name` or as the object itself."""
    if isinstance(wanted, str) and not usercode.is_spec(wanted):
        if name is not None:
            raise InputError("name applies to a method of your own, not to a built-in one")
        known = {key.lower(): method for key, method in METHODS.items()}
        if wanted.lower() not in known:
            raise unknown("method", wanted, [*METHODS, "file.py:function", "module:function"])
        wanted = known[wanted.lower()]
    if name is None and (ours := next((method for method in BUILT_IN if method is wanted), None)):
        return ours
    found = loading.from_spec(wanted, name) if isinstance(wanted, str) else loading.from_object(wanted, name)
    if not (isinstance(found.name, str) and found.name.isprintable()):
        raise InputError(f"a method's name must be printable text on one line, not {found.name!r}")
    # Its rows must never pass for a built-in method's.
    is_taken = any(found.name == method.name for method in BUILT_IN)
    return replace(found, name=f"user:{found.name}") if is_taken else found


def title(name: str | None) -> str:
    """What a reader of the paper calls the method of some rows."""
    method = METHODS.get(name or "")
    return method.title if method and method.title else name or ""
