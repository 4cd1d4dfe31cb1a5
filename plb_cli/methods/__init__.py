"""The table of built-in methods."""

from plb_cli.core import Method
from plb_cli.errors import unknown
from plb_cli.methods import deterministic, ideal, proved, recursive, sgd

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


def resolve(name: str) -> Method:
    """The method of a name in the table, in any letter case."""
    known = {key.lower(): method for key, method in METHODS.items()}
    if name.lower() not in known:
        raise unknown("method", name, [*METHODS, "file.py:function", "module:function"])
    return known[name.lower()]


def title(name: str | None) -> str:
    """What a reader of the paper calls the method of some rows."""
    method = METHODS.get(name or "")
    if method and method.title:
        return method.title
    return name or ""
