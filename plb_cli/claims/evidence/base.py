"""What a claim is, and what a check of one returns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from plb_cli.core import Vector
from plb_cli.families.gated.constants import GatedConstants

Evidence = Literal["exact", "interval", "search", "sampled"]
Kind = Literal["holds", "erratum", "remark"]
"""The status of a claim whose check passes."""

Basis = Literal["proved", "searched without a counterexample", "true by construction"]
PROVED: Basis = "proved"
SEARCHED: Basis = "searched without a counterexample"
CONSTRUCTION: Basis = "true by construction"

ROUNDING = 1e-7
"""The relative slack of a floating-point comparison: a difference quotient with step 1e-6 carries about 1e-9."""

Size = TypeVar("Size")


@dataclass(frozen=True)
class Scope:
    """What a check is to cover."""

    alphas: tuple[float, ...]
    constants: GatedConstants
    quick: bool
    rng: np.random.Generator

    def pick(self, quick: Size, full: Size) -> Size:
        """One of two sizes."""
        return quick if self.quick else full


class Extreme(NamedTuple):
    """A value that was attained, and where. `max` of several picks the largest."""

    value: float
    where: str = ""

    def __neg__(self) -> "Extreme":
        return Extreme(-self.value, self.where)

    def on(self, label: str) -> "Extreme":
        """The same, saying on what it was found."""
        return Extreme(self.value, f"{label}, {self.where}" if self.where else label)


@dataclass(frozen=True)
class Finding:
    """The result of a check. For an erratum, `holds` says that the witness shows the slip."""

    holds: bool
    stated: float | str
    found: float | str
    witness: str = ""
    relation: str = ""
    """How `found` must stand to `stated`, in words."""
    what: str = ""
    """What `found` is, where the kind of check says so. Otherwise the claim does."""
    secondary: bool = False
    """Whether this is not the claim's first check, whose number the claim describes."""


def largest(*extremes: Extreme) -> Extreme:
    """The largest of some extremes. NaN wins, so that it cannot pass unseen."""
    return extremes[int(np.argmax([extreme.value for extreme in extremes]))]


def at_most(stated: float, *found: Extreme) -> Finding:
    """The largest value found must not exceed the stated one."""
    worst = largest(*found)
    return Finding(
        holds=bool(worst.value <= stated + ROUNDING * abs(stated)),
        stated=stated,
        found=float(worst.value),
        witness=worst.where,
        relation="at most",
    )


def at_least(stated: float, *found: Extreme) -> Finding:
    """The smallest value found must not fall below the stated one."""
    worst = -largest(*(-extreme for extreme in found))
    return Finding(
        holds=bool(worst.value >= stated - ROUNDING * abs(stated)),
        stated=stated,
        found=float(worst.value),
        witness=worst.where,
        relation="at least",
    )


def in_use(stated: float, used: float) -> Finding:
    """The code must use the constant that a statement names."""
    return Finding(
        holds=used == stated,
        stated=stated,
        found=used,
        witness="",
        relation="exactly",
        what="the constant that the code uses",
    )


def never(violations: list[str], cases: int) -> Finding:
    """A statement without a constant: count the cases that break it."""
    witness = violations[0] if violations else f"none in {cases} cases"
    return Finding(
        holds=cases > 0 and not violations,
        stated=0,
        found=len(violations),
        witness=witness,
        relation="exactly",
        what="the cases that break it",
    )


def all_of(*findings: Finding) -> Finding:
    """The first part that fails, or else the first part."""
    failed = next((finding for finding in findings if not finding.holds), findings[0])
    return failed if failed is findings[0] else replace(failed, secondary=True)


def point(x: Vector) -> str:
    """A point to the last digit, with runs of one value folded."""
    runs = [(value, len(list(run))) for value, run in groupby(float(value) for value in x)]
    return "(" + ", ".join(f"{value!r}" + (f" ×{count}" if count > 1 else "") for value, count in runs) + ")"


Check = Callable[[Scope], Finding]


@dataclass(frozen=True)
class Claim:
    """One statement of a paper, and how it is checked."""

    id: str
    section: str
    statement: str
    evidence: Evidence | None
    basis: Basis | None
    check: Check | None
    kind: Kind = "holds"
    found: str = ""
    """What the number that the check finds is."""
    constant: str = ""
    """A short name, if the report is to show this claim's constant beside the extreme found."""


@dataclass(frozen=True)
class Theorem:
    """A main result, on which the report gives a verdict."""

    id: str
    title: str
    methods: str | None
    """The methods for which it can be checked, if any."""
    ties: tuple[str, ...] = ()
    """The claims that tie the code to it: on the compiled forms, and on the numbers that rows print."""
    gap: str = ""
    """What is wrong with its proof, in the text that we had. The verdict says this first."""
    our_proof: tuple[str, ...] = ()
    """The claims of a second proof, by us and for all methods."""
    our_proof_adds: str = ""
    """What that proof adds. The verdict says this last."""


@dataclass
class Section:
    """The claims of one part of a paper."""

    title: str
    claims: list[Claim] = field(default_factory=list)

    def claim(
        self, id: str, evidence: Evidence, basis: Basis = SEARCHED, *, statement: str = "", **details: Any
    ) -> Callable[[Check], Check]:
        """Add the decorated check, whose docstring is the statement. `details` are further fields of `Claim`.

        The basis is PROVED only if the check covers the whole statement.
        """

        def add(check: Check) -> Check:
            text = statement or " ".join((check.__doc__ or "").split())
            self.claims.append(
                Claim(id=id, section=self.title, statement=text, evidence=evidence, basis=basis, check=check, **details)
            )
            return check

        return add

    def proved(self, id: str, statement: str, check: Callable[[], Finding]) -> None:
        """Add a claim that interval arithmetic proves on its whole domain."""
        self.claim(id, "interval", PROVED, statement=statement)(lambda scope: check())

    def not_checkable(self, id: str, statement: str, reason: str) -> None:
        """Add a statement that cannot be run."""
        self.claims.append(
            Claim(
                id=id,
                section=self.title,
                statement=f"{statement} Not checkable: {reason}",
                evidence=None,
                basis=None,
                check=None,
            )
        )
