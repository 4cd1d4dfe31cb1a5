"""From a user's callable, or its name in a file or module, to a method."""

import inspect
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from types import FunctionType
from typing import Any

from plb_cli import labels, usercode
from plb_cli.core.method import Method, Params
from plb_cli.core.oracle import Oracle
from plb_cli.errors import InputError
from plb_cli.methods import adapters, answers

FACTORY_HINT = "A function that makes a library's optimizer needs @plb_cli.torch_method or @plb_cli.optax_method."
WHAT_A_METHOD_IS = (
    "a method is a function of the oracle that calls oracle.gradient(x) in a loop, such as\n"
    "    def descend(oracle):\n"
    "        x = oracle.x0\n"
    "        while True:\n"
    "            x = x - oracle.gradient(x) / oracle.problem.L\n" + FACTORY_HINT
)


def from_object(found: Any, name: str | None) -> Method:
    """A declared `Method`, a library's optimizer or a plain callable, labelled as it is now."""
    return replace(_declared(found, name or _name(found)), code=labels.of_object(found))


def from_spec(spec: str, name: str | None) -> Method:
    """The method behind `file.py:name` or `module:name`. It is loaded once here, so that a mistake shows early."""
    code = usercode.find(spec, "a method")
    adapters.require_installed(code.place)
    with code.loaded() as found:
        method = _declared(found, name or (found.name if isinstance(found, Method) else code.name))
        method = replace(method, code=labels.of_code(code, found))
    return method if code.imported_by_caller else replace(method, function=_Reloaded(code))


@dataclass(frozen=True)
class _Reloaded:
    """Looks the method up anew for each run."""

    code: usercode.UserCode

    def __call__(self, oracle: Oracle, /, **arguments: Any) -> object:
        with self.code.loaded() as found:
            return answers.finish(_declared(found, self.code.name).function(oracle, **arguments), oracle)


def _declared(found: Any, name: str) -> Method:
    if isinstance(found, Method):
        return replace(found, name=name)
    if adapted := adapters.adapt(found, name):
        return adapted
    try:
        inspect.signature(found).bind_partial("the oracle")
    except (TypeError, ValueError):
        raise InputError(f"{name} cannot be called with an oracle; {WHAT_A_METHOD_IS}") from None
    return Method(name, found, bound_params=_built_in_values(found))


def _name(found: Any) -> str:
    if isinstance(found, Method):
        return found.name
    if isinstance(found, partial):
        return _name(found.func)
    if adapters.is_transformation(found):  # they have no names, and each is a method of its own
        return f"optax-{labels.of_object(found)}"
    return labels.name_of(found)


def _built_in_values(found: Any) -> Params:
    """The numbers and words that tell apart two callables that were made from one piece of code."""
    if isinstance(found, partial):
        positional = {f"argument{place}": value for place, value in enumerate(found.args, 1)}
        return _built_in_values(found.func) | positional | found.keywords
    values = {}
    if isinstance(found, FunctionType):
        for name, cell in zip(found.__code__.co_freevars, found.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                values[name] = cell.cell_contents
    elif not isinstance(owner := getattr(found, "__self__", found), type):
        values = getattr(owner, "__dict__", {})
    return {name: value for name, value in values.items() if isinstance(value, Real | str) and name[0] != "_"}
