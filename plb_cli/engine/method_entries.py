"""The methods of one command. They are loaded, told apart and given their parameters here, once."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeGuard

import numpy as np

from plb_cli.core import Method, notation, schedules
from plb_cli.errors import InputError
from plb_cli.user import loading, versions

Grid = Mapping[str, Sequence[Any]]
"""The values of each of some parameters. Every combination runs."""


@dataclass(frozen=True)
class Entry:
    """A method as it stands in one command."""

    method: Method
    """No other method of the command has both its name and the values that are built into it."""
    grid: Grid = field(default_factory=dict)
    """The values that the user has given it."""
    plain_name: str = ""
    """The method's name without the number that may tell it from another."""
    details: str = ""
    """What sets it apart from other entries of that name, for a reader."""


def resolve(
    wanted: Sequence[object], name: str | None, params: Sequence[tuple[str, Sequence[Any]]], tuning: str | None
) -> list[Entry]:
    """The entries for what a user has named. `params` are for every method that takes them."""
    if name is not None and len(wanted) > 1:
        raise InputError("name applies to a single method")
    loaded: list[tuple[object, Entry]] = []
    entries = []
    for each in wanted:
        source, own_grid = _with_own_grid(each)
        entry = next((entry for other, entry in loaded if _is_same(source, other)), None)
        if entry is None:
            method = loading.method(source, name)
            earlier = [entry.method for _, entry in loaded]
            entry = Entry(_with_unique_name(method, earlier), plain_name=method.name)
            loaded.append((source, entry))
        entries.append(replace(entry, grid=own_grid))

    shared: dict[str, list[Any]] = {}
    for parameter, values in params:
        shared.setdefault(parameter, []).extend(values)
    return _with_details(completed(entries, shared, tuning))


def completed(entries: Sequence[Entry], shared: Grid, tuning: str | None) -> list[Entry]:
    """Each entry with the shared values that it takes. Refuses a parameter or a tuning that no method takes."""
    methods = [entry.method for entry in entries]
    if methods:
        _require_taken(methods, shared)
        _require_offered(methods, tuning)
    whole = []
    for entry in entries:
        _require_taken([entry.method], entry.grid)
        taken = {name: values for name, values in shared.items() if entry.method.takes(name)}
        whole.append(replace(entry, grid=taken | dict(entry.grid)))
    return whole


def listed(value: Any) -> list[Any]:
    """A list, range or array is several values. A tuple is one, as in `betas=(0.9, 0.99)`."""
    if hasattr(value, "tolist"):  # an array or a number of NumPy's, or a column of pandas
        value = value.tolist()
    return list(value) if isinstance(value, list | range) else [value]


def is_pair(wanted: object) -> TypeGuard[tuple[object, Mapping[str, Any]]]:
    """Whether a method comes as `(method, params)`."""
    return isinstance(wanted, tuple) and len(wanted) == 2 and isinstance(wanted[1], Mapping)


def as_python(value: Any) -> Any:
    """A value that can be typed, in the type that typing it would give."""
    if isinstance(value, schedules.GrowingBatch):
        return repr(value)
    return value.item() if isinstance(value, np.generic) else value


def as_text(value: Any) -> str:
    """A parameter's value as a row has it."""
    return versions.value_text(as_python(value))


def built_in_texts(method: Method) -> dict[str, str]:
    """The text of each value that is built into a method."""
    return {name: as_text(value) for name, value in method.bound_params.items()}


def _with_own_grid(wanted: object) -> tuple[object, Grid]:
    """A method apart from its own parameters, which follow its name or are the second of a pair."""
    if is_pair(wanted):
        method, grid = _with_own_grid(wanted[0])
        own = {name: listed(value) for name, value in wanted[1].items()}
        return method, dict(grid) | own
    if not isinstance(wanted, str):
        return wanted, {}
    try:
        return notation.read_method(wanted)
    except ValueError:
        raise InputError(f'a method with its own parameters is written "adam step=0.01,0.1", not {wanted!r}') from None


def _is_same(one: object, other: object) -> bool:
    """`mine.py:f` and `./mine.py:f` are one method."""
    if isinstance(one, str) and isinstance(other, str):
        return os.path.abspath(one) == os.path.abspath(other)
    return one is other


def _with_unique_name(method: Method, earlier: Sequence[Method]) -> Method:
    """Methods of one name are told apart by the values that are built into them or, failing that, by a number."""
    if any(method is other for other in earlier):
        return method
    values = built_in_texts(method)
    taken = {other.name for other in earlier if built_in_texts(other) == values}
    name = method.name
    number = 1
    while name in taken:
        number += 1
        name = f"{method.name}#{number}"
    return method if number == 1 else replace(method, name=name)


def _texts(entry: Entry) -> dict[str, str]:
    given = {name: ",".join(map(as_text, values)) for name, values in entry.grid.items()}
    return built_in_texts(entry.method) | given


def _others(entry: Entry, entries: Sequence[Entry]) -> list[Entry]:
    return [other for other in entries if other.method.name != entry.method.name]


def _with_details(entries: list[Entry]) -> list[Entry]:
    detailed = []
    for position, entry in enumerate(entries, 1):
        namesakes = [_texts(other) for other in entries if other.plain_name == entry.plain_name]
        differing = {}
        for name, text in _texts(entry).items():
            if any(other.get(name) != text for other in namesakes):
                differing[name] = text
        details = notation.params_text(differing)
        other_names = [other.plain_name for other in _others(entry, entries)]
        if not details and entry.plain_name in other_names:
            details = f"given as method {position}"  # they differ in nothing that we can see
        detailed.append(replace(entry, details=details))
    return detailed


def _either(methods: Sequence[Method]) -> str:
    return " or ".join(method.name for method in methods)


def _require_offered(methods: Sequence[Method], tuning: str | None) -> None:
    offered = list(dict.fromkeys(each for method in methods for each in method.tunings))
    if tuning is not None and tuning not in offered:
        choice = f"; choose from {', '.join(offered)}" if offered else ""
        raise InputError(f"the tuning {tuning!r} does not apply to {_either(methods)}{choice}")


def _require_taken(methods: Sequence[Method], grid: Grid) -> None:
    for name, values in grid.items():
        if not any(method.takes(name) for method in methods):
            known = ", ".join(dict.fromkeys(key for method in methods for key in method.parameters))
            message = f"{name} does not apply to {_either(methods)}; the known parameters are: {known or 'none'}"
            if not known and any(method.code for method in methods):
                message += f". {loading.FACTORY_HINT}"
            raise InputError(message)
        if not len(values):
            raise InputError(f"{name} is given no value")
