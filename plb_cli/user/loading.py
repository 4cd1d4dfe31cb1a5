"""From what a user names, or hands over as an object, to a family or a method."""

import copy
import inspect
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from types import FunctionType
from typing import Any

import numpy as np

from plb_cli import families, methods
from plb_cli.core import Family, Instance, Method, Oracle, Params, Request, Traits
from plb_cli.core.method import REQUIRED, keyword_parameters
from plb_cli.errors import InputError
from plb_cli.methods.presets import usual_batch
from plb_cli.user import adapters, answers, code, versions
from plb_cli.user.code import UserCode
from plb_cli.user.functions.function import Function

FACTORY_HINT = "A function that makes a library's optimizer needs @plb_cli.torch_method or @plb_cli.optax_method."
WHAT_A_METHOD_IS = (
    "a method is a function of the oracle that calls oracle.gradient(x) in a loop, such as\n"
    "    def descend(oracle):\n"
    "        x = oracle.x0\n"
    "        while True:\n"
    "            x = x - oracle.gradient(x) / oracle.problem.L\n" + FACTORY_HINT
)


def family(wanted: object, rotate: bool = False, distrusted: Collection[str] = ()) -> Family:
    """A family for one command: by its name, by `file.py:name` or `module:name`, or as the object itself.

    A `Function` whose name is `distrusted` has no known minimum.
    """
    if isinstance(wanted, str) and code.is_spec(wanted):
        wanted = _family_in(code.find(wanted, "an instance"))
    found = families.resolve(wanted, rotate).for_command()
    if isinstance(found, Function) and found.name in distrusted:
        found.source = "unknown"
    return found


def request(wanted: object, *, rotate: bool = False, **options: Any) -> Request:
    """A family by any of its names, with the class that is asked of it."""
    return Request(family(wanted, rotate), **options)


def _family_in(origin: UserCode) -> object:
    """A `Function` is named after its place. A family keeps the name that it declares."""
    with origin.loaded(seed=0) as found:
        if not isinstance(found, Family):
            return found
        origin.label = versions.of_code(origin, found)
        found = copy.copy(found)
    if isinstance(found, Function):
        found.name = origin.name
    found.origin = None if origin.imported_by_caller else origin
    return found


def method(wanted: object, name: str | None = None) -> Method:
    """A built-in method by name, or a user's by `file.py:name`, by `module:name` or as the object itself."""
    if isinstance(wanted, str) and not code.is_spec(wanted):
        if name is not None:
            raise InputError("name applies to a method of your own, not to a built-in one")
        wanted = methods.resolve(wanted)
    for ours in methods.BUILT_IN:
        if ours is wanted and name is None:
            return ours
    if isinstance(wanted, str):
        found = _method_in(code.find(wanted, "a method"), name)
    else:
        found = replace(_declared(wanted, name or _name(wanted)), code=versions.of_object(wanted))
    if not (isinstance(found.name, str) and found.name.isprintable()):
        raise InputError(f"a method's name must be printable text on one line, not {found.name!r}")
    is_taken = any(found.name == each.name for each in methods.BUILT_IN)  # its rows must never pass for ours
    return replace(found, name=f"user:{found.name}") if is_taken else found


def _method_in(origin: UserCode, name: str | None) -> Method:
    """It is loaded once here, so that a mistake shows early."""
    adapters.require_installed(origin.place)
    with origin.loaded() as found:
        names_itself = isinstance(found, Method) and not found.library  # a decorator only copies a function's name
        own_name = found.name if names_itself else origin.name
        declared = _declared(found, name or own_name)
        declared = replace(declared, code=versions.of_code(origin, found))
    return declared if origin.imported_by_caller else replace(declared, function=_Reloaded(origin))


def instance_names(instances: Sequence[Instance]) -> list[tuple[str, str]]:
    """The name and the label of each instance of one command. Two different families of one name are told apart."""
    distinct: list[tuple[Traits, type]] = []
    places = []
    for instance in instances:
        family = instance.family
        kind = type(instance.objective)
        is_same = [kind is other_kind and _are_alike(family, other) for other, other_kind in distinct]
        if any(is_same):
            places.append(is_same.index(True))
        else:
            places.append(len(distinct))
            distinct.append((family, kind))
    names = versions.told_apart(family.name for family, _ in distinct)
    labels = [_label(family, kind) for family, kind in distinct]
    return [(names[place], labels[place]) for place in places]


def _stated(family: Traits) -> dict[str, Any]:
    """What it holds, without what has been worked out from that."""
    return {name: value for name, value in vars(family).items() if name != "found"}


def _are_alike(one: Traits, other: Traits) -> bool:
    """Whether two families come from one file, or are of one type and hold the same things."""
    if one is other:
        return True
    if one.origin and other.origin:
        return (one.origin.name, one.origin.label) == (other.origin.name, other.origin.label)
    mine = _stated(one)
    theirs = _stated(other)
    if type(one) is not type(other) or mine.keys() != theirs.keys():
        return False
    with suppress(ValueError, RuntimeError):  # what cannot be compared counts as different
        return all(value is theirs[key] or np.array_equal(value, theirs[key]) for key, value in mine.items())
    return False


def _label(family: Traits, objective: type) -> str:
    """Empty for one of ours."""
    if any(family is ours for ours in families.BUILT_IN):
        return "" if objective.__module__.startswith("plb_cli.") else versions.of_object(objective)
    if family.origin:
        return family.origin.label
    parts = family.parts if isinstance(family, Function) else (family, objective)
    return versions.combine(*map(versions.of_object, parts))


@dataclass(frozen=True)
class _Reloaded:
    """Looks the method up anew for each run."""

    origin: UserCode

    def __call__(self, oracle: Oracle, /, **arguments: Any) -> object:
        with self.origin.loaded() as found:
            return answers.finish(_declared(found, self.origin.name).function(oracle, **arguments), oracle)


def _declared(found: Any, name: str) -> Method:
    if isinstance(found, Method):
        return replace(found, name=name)
    if adapted := adapters.adapt(found, name):
        return adapted
    try:
        inspect.signature(found).bind_partial("the oracle")
    except (TypeError, ValueError):
        raise InputError(f"{name} cannot be called with an oracle; {WHAT_A_METHOD_IS}") from None
    return Method(name, found, partial(_open_batch, keyword_parameters(found)), bound_params=_built_in_values(found))


def _open_batch(parameters: Params, instance: Instance, tuning: str | None, given: Params) -> Params:
    """A function whose `batch` has no default gets that of SGD."""
    if parameters.get("batch") is REQUIRED:
        return {"batch": usual_batch(instance, given)}
    return {}


def _name(found: Any) -> str:
    if isinstance(found, Method):
        return found.name
    if isinstance(found, partial):
        return _name(found.func)
    if adapters.is_transformation(found):  # they have no names
        return "optax"
    return versions.name_of(found)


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
    public = {name: value for name, value in values.items() if not name.startswith("_")}
    return {name: value for name, value in public.items() if isinstance(value, Real | str)}
