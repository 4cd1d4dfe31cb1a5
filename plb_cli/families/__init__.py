"""The table of families, and the step from what a user names to one of them."""

import copy
from dataclasses import replace
from typing import Any

from plb_cli import labels, usercode
from plb_cli.core.family import Family, Request
from plb_cli.errors import InputError, unknown
from plb_cli.families import examples, quadratic
from plb_cli.families.arjevani import family as arjevani
from plb_cli.families.gated.family import GatedFamily
from plb_cli.families.gated.smooth import SmoothFamily
from plb_cli.families.own import function
from plb_cli.families.tapered.family import TaperedFamily
from plb_cli.families.yfl.family import YFLFamily
from plb_cli.families.yfl.stack import StackFamily

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in [
        YFLFamily(),
        StackFamily(),
        GatedFamily(),
        TaperedFamily(),
        SmoothFamily(),
        quadratic.QuadraticPLFamily(),
        examples.CONVEX,
        examples.NONCONVEX,
        examples.POWER,
        arjevani.BV,
        arjevani.MSS,
        arjevani.SL,
        arjevani.ACTIVE,
        quadratic.QuadraticFamily(),
    ]
}

BUILT_IN = [form for family in FAMILIES.values() for form in (family, family.rotated) if form]
"""Ours, whatever a user adds to the table."""


def by_name(name: str | None) -> Family | None:
    """The family that a stored row names, in any letter case."""
    forms = [form for family in FAMILIES.values() for form in (family, family.rotated) if form]
    return next((family for family in forms if family.name.lower() == (name or "").lower()), None)


def spelling(name: str) -> str:
    """An instance's name in a file, as the table spells it."""
    return family.name if (family := by_name(name)) else name


def of_rows(name: str | None) -> Family | None:
    """The family that can say what theory predicts for stored rows. The names of users' functions hold a colon."""
    return by_name(name) or (function.STORED if ":" in (name or "") else None)


def resolve(wanted: object, rotate: bool = False) -> Family:
    """A family by its name, by `file.py:name` or `module:name`, or as the object itself."""
    found = wanted
    if isinstance(wanted, str) and usercode.is_spec(wanted):
        found = _load(usercode.find(wanted, "an instance"))
    elif isinstance(wanted, str) and (found := by_name(wanted)) is None:
        raise unknown("instance", wanted, [*FAMILIES, "file.py:name"])
    if not isinstance(found, Family):
        raise InputError(f"an instance is a name, a plb_cli.Function or a plb_cli.Family, not {type(found).__name__}")
    if not rotate or any(found is family.rotated for family in FAMILIES.values()):
        return found
    if found.rotated is None:
        raise InputError(f"{found.name} has no rotated form")
    return found.rotated


def _load(code: usercode.UserCode) -> object:
    """A `Function` is named after its place. A family keeps the name that it declares."""
    with code.loaded() as found:
        if not isinstance(found, Family):
            return found
        family = copy.copy(found)
        if not code.imported_by_caller:  # or it is labelled as any object is, when it runs
            family.origin = replace(code, label=labels.of_code(code, found))
    if isinstance(family, function.Function):
        family.name = code.name
    return family


def request(wanted: object, alpha: float | None = None, *, rotate: bool = False, **options: Any) -> Request:
    """A family by any of its names, with the class that is asked of it."""
    return Request(resolve(wanted, rotate), alpha, **options)


def title(name: str | None) -> str:
    """What a reader of the paper calls the instance of some rows."""
    family = by_name(name)
    return family.title if family and family.title else name or ""
