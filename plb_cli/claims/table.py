"""All the claims, which of them a name picks, and which the proof of each uses."""

import re
from collections.abc import Iterable, Sequence

from plb_cli.claims import arjevani, ours, sublevel
from plb_cli.claims.evidence.base import Claim, Theorem
from plb_cli.errors import unknown

USES = sublevel.USES | arjevani.USES | ours.USES
THEOREMS = [*sublevel.THEOREMS, *arjevani.THEOREMS]


def _in_order() -> list[Claim]:
    claims = [claim for paper in (sublevel, arjevani, ours) for section in paper.SECTIONS for claim in section.claims]
    sections = list(dict.fromkeys(claim.section for claim in claims))

    def order(claim: Claim) -> tuple[int, str]:
        number = "" if claim.section == "Errata" else re.sub(r"\d+", lambda digits: digits[0].zfill(2), claim.id)
        return sections.index(claim.section), number

    return sorted(claims, key=order)


CLAIMS = _in_order()
OURS = {claim.id for section in ours.SECTIONS for claim in section.claims}


def statement_of(claim: Claim) -> str:
    """The numbered statement that a claim is a part of: `C.8` for `C.8(3)`. Each claim of ours stands alone."""
    if claim.id in OURS:
        return claim.id
    match = re.match(r"C\.2\([AB]\)|(arjevani:)?[^(:]+", claim.id)  # C.2(A) and C.2(B) lie in Section C.2
    assert match
    return match[0]


def uses(statement: str) -> list[str]:
    """The statements that a statement's proof uses."""
    return USES.get(statement, "").split()


def parts(statement: str) -> list[Claim]:
    """The claims that make up a statement, with its errata."""
    return [claim for claim in CLAIMS if statement in (statement_of(claim), claim.id)]


def beneath(statements: Iterable[str]) -> list[str]:
    """Some statements and all that they rest on, each once."""
    return list(dict.fromkeys(each for top in statements for each in (top, *beneath(uses(top)))))


def support(statements: Iterable[str]) -> list[Claim]:
    """Every claim that some statements rest on."""
    return [claim for statement in beneath(statements) for claim in parts(statement)]


def theorems_named(names: Sequence[str]) -> list[Theorem]:
    """The main theorems among some names."""
    return [theorem for theorem in THEOREMS if theorem.id.lower() in map(str.lower, names)]


def select(names: Sequence[str]) -> list[Claim]:
    """The claims that names pick: an id, its start (`C.8`, `D`, `ours`) or its end (`E1`). No name picks all.

    A main theorem picks all that it rests on.
    """

    def picks(name: str, claim: Claim) -> bool:
        is_start = rf"^{re.escape(name)}($|[(:.-])"
        is_erratum = rf":{re.escape(name)}$(?<=E\d)"
        return bool(re.search(f"{is_start}|{is_erratum}", claim.id, re.IGNORECASE))

    for name in names:
        if not any(picks(name, claim) for claim in CLAIMS):
            raise unknown("claim", name, [claim.id for claim in CLAIMS])
    tops = [top for theorem in theorems_named(names) for top in (theorem.id, *theorem.ties, *theorem.our_proof)]
    needed = {claim.id for claim in support(tops)}
    if not names:
        return list(CLAIMS)
    return [claim for claim in CLAIMS if claim.id in needed or any(picks(name, claim) for name in names)]
