"""The table of families."""

import math
from collections.abc import Collection
from typing import Any

from plb_cli.core import Family, Request
from plb_cli.errors import InputError, unknown
from plb_cli.families import examples, fixed, quadratic
from plb_cli.families.arjevani import family as arjevani
from plb_cli.families.gated.family import GatedFamily
from plb_cli.families.gated.smooth import SmoothFamily
from plb_cli.families.skewed import SkewedFamily
from plb_cli.families.tapered.classes import NonconvexFamily, SmoothNoiseFamily, TaperedFamily
from plb_cli.families.yfl.family import YFLFamily
from plb_cli.families.yfl.stack import StackFamily

FAMILIES: dict[str, Family] = {
    family.name: family
    for family in [
        YFLFamily(),
        StackFamily(),
        GatedFamily(),
        TaperedFamily(),
        NonconvexFamily(),
        SmoothNoiseFamily(),
        SkewedFamily(),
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

CHAIN_WITH_PL = TaperedFamily.name
CHAIN_WITHOUT_PL = NonconvexFamily.name
BOWL = SkewedFamily.name
"""These three are the instances that `compare` takes by default."""

BUILT_IN = [form for family in FAMILIES.values() for form in (family, family.rotated) if form]
"""Ours, whatever a user adds to the table."""


def by_name(name: str | None) -> Family | None:
    """The family that a stored row names, in any letter case."""
    forms = [form for family in FAMILIES.values() for form in (family, family.rotated) if form]
    return next((family for family in forms if family.name.lower() == (name or "").lower()), None)


def chain_of_the_class(alpha: float, listed: Collection[str]) -> Family:
    """The hard function of the class that some instances stand for. They may all have mean-squared-smooth noise."""
    if not math.isnan(alpha):
        return FAMILIES[CHAIN_WITH_PL]
    chains = [family for family in map(by_name, listed) if isinstance(family, NonconvexFamily)]
    has_smooth_noise = bool(chains) and all(chain.mean_squared_smooth for chain in chains)
    return FAMILIES[SmoothNoiseFamily.name if has_smooth_noise else CHAIN_WITHOUT_PL]


def spelling(name: str) -> str:
    """An instance's name in a file, as the table spells it."""
    family = by_name(name)
    return family.name if family else name


def of_rows(name: str | None) -> Family | None:
    """The family that can say what theory predicts for stored rows. The names of users' functions hold a colon."""
    return by_name(name) or (fixed.UsersFunction() if ":" in (name or "") else None)


def resolve(wanted: object, rotate: bool = False) -> Family:
    """A family by its name in the table, or as the object itself."""
    found = wanted
    if isinstance(wanted, str) and (found := by_name(wanted)) is None:
        raise unknown("instance", wanted, [*FAMILIES, "file.py:name"])
    if not isinstance(found, Family):
        raise InputError(f"an instance is a name, a plb_cli.Function or a plb_cli.Family, not {type(found).__name__}")
    if not rotate or any(found is family.rotated for family in FAMILIES.values()):
        return found
    if found.rotated is None:
        raise InputError(f"{found.name} has no rotated form")
    return found.rotated


def request(wanted: object, alpha: float | None = None, *, rotate: bool = False, **options: Any) -> Request:
    """A family with the class that is asked of it."""
    return Request(resolve(wanted, rotate), alpha, **options)


def title(name: str | None) -> str:
    """What a reader of the paper calls the instance of some rows."""
    family = by_name(name)
    return family.title if family and family.title else name or ""
