"""The papers' statements as checks that run: the table of claims, and running them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from plb_cli import theory
from plb_cli.claims import (
    arjevani_chain,
    arjevani_oracles,
    certified,
    errata,
    examples,
    gated_chain,
    gated_oracle,
    main_text,
    yfl_bounds,
    yfl_chain,
)
from plb_cli.claims.base import Claim, Finding, Scope
from plb_cli.core import sampling
from plb_cli.errors import unknown
from plb_cli.families.gated import constants as gated_constants
from plb_cli.results.schema import Row
from plb_cli.theory import require_alpha

COLUMNS = ("claim", "statement", "status", "evidence", "stated", "found")


def _table() -> list[Claim]:
    modules = main_text, examples, yfl_chain, yfl_bounds, gated_chain, gated_oracle, certified, errata
    claims = [claim for module in (*modules, arjevani_chain, arjevani_oracles) for claim in module.SECTION.claims]
    sections = list(dict.fromkeys(claim.section for claim in claims))

    def order(claim: Claim) -> tuple[int, str]:
        number = "" if claim.section == "Errata" else re.sub(r"\d+", lambda digits: digits[0].zfill(2), claim.id)
        return sections.index(claim.section), number

    return sorted(claims, key=order)


CLAIMS = _table()


@dataclass(frozen=True)
class Verdict:
    """A claim and what its check found. A claim that is not checkable has no finding."""

    claim: Claim
    finding: Finding | None

    @property
    def status(self) -> str:
        """An erratum whose witness no longer shows the slip fails too."""
        if self.finding is None:
            return "not-checkable"
        return "fails" if not self.finding.holds else "erratum" if self.claim.erratum else "holds"

    def row(self) -> Row:
        """The line of `verify --out`. The statement ends with how far the evidence reaches."""
        claim, finding = self.claim, self.finding
        statement = f"{claim.statement} [{claim.basis}]" if self.status == "holds" else claim.statement
        numbers = (finding.stated, finding.found) if finding else (None, None)
        return dict(zip(COLUMNS, (claim.id, statement, self.status, claim.evidence, *numbers), strict=True))


def select(names: Sequence[str]) -> list[Claim]:
    """The claims that the names pick: an id, its start (`C.8`, `D`, `arjevani`) or its end (`E1`). None picks all."""

    def picks(name: str, claim: Claim) -> bool:
        return bool(re.search(rf"^{re.escape(name)}($|[(:.-])|:{re.escape(name)}$(?<=E\d)", claim.id, re.IGNORECASE))

    for name in names:
        if not any(picks(name, claim) for claim in CLAIMS):
            raise unknown("claim", name, [claim.id for claim in CLAIMS])
    return [claim for claim in CLAIMS if not names or any(picks(name, claim) for name in names)]


def verify(claims: Sequence[Claim], alphas: Sequence[float], constants: str, quick: bool) -> Iterator[Verdict]:
    """Check each claim. Its random numbers depend on its id alone, so `--claim` repeats what the full run found."""
    for alpha in alphas:
        require_alpha(alpha)
    for claim in claims:
        scope = Scope(
            tuple(alphas) or theory.ALPHAS, gated_constants.GATED_CONSTANTS[constants], quick, sampling.stream(claim.id)
        )
        try:
            with np.errstate(all="ignore"):  # NaN and infinity fail a comparison by themselves
                finding = claim.check(scope) if claim.check else None
        except Exception as error:  # a broken construction must fail its claim, not end the report
            finding = Finding(False, "", "error", f"{type(error).__name__}: {error}")
        yield Verdict(claim, finding)
