"""The claim that is tested, and the classes in which it is tested. No default may change it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from plb_cli import families
from plb_cli.core import Family, Request, error_kinds
from plb_cli.core.error_kinds import ErrorKind
from plb_cli.errors import InputError
from plb_cli.refuting.bound import Bound
from plb_cli.theory import Problem
from plb_cli.user import loading

NEEDS_AN_ERROR = (
    "without alpha the class is the smooth one, whose theorems bound different things. Say which with --error: "
    + ", ".join(kind.name for kind in error_kinds.NORMS)
)


@dataclass(frozen=True)
class Claim:
    """On every problem of the class, the expected error after so many calls is at most the bound."""

    bound: Bound
    error: ErrorKind
    families: Sequence[Family]
    given: Mapping[str, Sequence[float]]
    """The values of α and of each constant that the user has fixed. The other constants are *open*."""

    @classmethod
    def of(cls, bound: object, instances: Sequence[object], error: str | None, options: Mapping[str, Any]) -> "Claim":
        """From the options as the user gave them. Whatever can be refused without a run is refused here."""
        lists = {name: np.atleast_1d(options[name]).tolist() for name in options if options[name] is not None}
        given = {name: values for name, values in lists.items() if values}
        has_alpha = "alpha" in given
        if not (error or has_alpha):
            raise InputError(NEEDS_AN_ERROR)
        kind = error_kinds.by_name(error) if error else error_kinds.GAP
        if has_alpha and kind is not error_kinds.GAP:
            raise InputError("with alpha the error is the gap. For a gradient norm, leave out alpha")
        if not has_alpha and kind is error_kinds.GAP:
            raise InputError("the gap needs a PŁ condition, so give alpha. docs/refute.md treats convex theorems too")
        if not has_alpha and "tau" in given:
            raise InputError("tau is the constant of the PŁ condition, so give alpha too")
        usual = [families.CHAIN_WITH_PL if has_alpha else families.CHAIN_WITHOUT_PL, families.BOWL]
        claim = cls(Bound(bound), kind, list(dict.fromkeys(map(loading.family, instances or usual))), given)
        for family in claim.families:
            if not family.assumptions(Problem(math.nan, math.nan, L=1, tau=1, delta0=1)):
                raise InputError(
                    f"{family.name} cannot be a witness. That takes one function which is proved to lie in any class "
                    "that is asked for: tapered, nonconvex, nonconvex-mss or skewed"
                )
            list(claim.usual_classes(family))
        return claim

    def usual_classes(self, family: Family) -> Iterator[Problem]:
        """For each combination of the given values, the class that has the family's defaults for the rest."""
        for values in product(*self.given.values()):
            chosen: dict[str, Any] = dict(zip(self.given, values, strict=True))
            yield Request(family, **chosen).problem()

    def moved(self, problem: Problem, name: str, factor: float) -> list[Problem]:
        """The class with one constant times a factor. There is none if that constant is given or does not apply."""
        value = getattr(problem, name)
        if name in self.given or math.isnan(value):
            return []
        return [replace(problem, **{name: float(f"{factor * value:.6g}")})]

    def request(self, family: Family, problem: Problem) -> Request:
        """The request that builds the family's instances in one class."""
        stated: dict[str, Any] = problem.known_constants
        return Request(family, error=self.error.name, **stated)
