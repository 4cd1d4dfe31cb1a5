"""Running the checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from plb_cli import theory
from plb_cli.claims import table
from plb_cli.claims.evidence.base import Claim, Finding, Scope
from plb_cli.claims.ours import compiled
from plb_cli.core import Progress, sampling
from plb_cli.engine.tasks import Job, Watcher, complete, together
from plb_cli.engine.workers import Workers
from plb_cli.errors import require_number, unknown
from plb_cli.families.gated import constants as gated_constants
from plb_cli.store.schema import Row

COLUMNS = ("claim", "statement", "status", "evidence", "stated", "found", "basis", "found_is", "uses")


@dataclass(frozen=True)
class Result:
    """A claim and what its check found. A claim that is not checkable has no finding."""

    claim: Claim
    finding: Finding | None

    @property
    def status(self) -> str:
        """An erratum whose witness no longer shows the slip fails too."""
        if self.finding is None:
            return "not-checkable"
        return self.claim.kind if self.finding.holds else "fails"

    @property
    def found_is(self) -> str:
        """What the number found is."""
        finding = self.finding
        if finding is None:
            return ""
        if finding.secondary:
            return f"in a further check of this claim, {finding.what or 'the extreme value'}"
        if isinstance(finding.found, str):
            return finding.what or self.claim.found
        return self.claim.found or finding.what

    def row(self) -> Row:
        """The line of `verify --out`. The statement ends with how far the evidence reaches."""
        claim = self.claim
        finding = self.finding
        basis = claim.basis if self.status == "holds" else None
        statement = f"{claim.statement} [{basis}]" if basis else claim.statement
        numbers = (finding.stated, finding.found) if finding else (None, None)
        uses = " ".join(table.uses(table.statement_of(claim)))
        cells = claim.id, statement, self.status, claim.evidence, *numbers, basis, self.found_is, uses
        return dict(zip(COLUMNS, cells, strict=True))


def verify(
    claims: Sequence[Claim],
    alphas: Sequence[float] = (),
    constants: str = "paper",
    quick: bool = False,
    jobs: int = 1,
    watcher: Watcher | None = None,
) -> list[Result]:
    """Check each claim. Its random numbers depend on its id alone, so neither `--claim` nor `--jobs` changes it."""
    if constants not in gated_constants.GATED_CONSTANTS:
        raise unknown("constants", constants, gated_constants.GATED_CONSTANTS)
    alphas = tuple(theory.require_alpha(require_number("alpha", alpha)) for alpha in alphas) or theory.ALPHAS
    # The claims on the compiled forms go first. Each compiles its own kernel, so no two workers compile the same.
    ids = [claim.id for claim in (*compiled.SECTION.claims, *claims) if claim.check and claim in claims]
    ids = list(dict.fromkeys(ids))
    checks = [Job(partial(_check, alphas, constants, quick, id), title=id) for id in ids]
    watcher = watcher or Watcher()
    watcher.expect(len(checks))
    with Workers(jobs) as workers:
        findings = dict(zip(ids, complete(together(checks), workers, watcher), strict=True))
    return [Result(claim, findings.get(claim.id)) for claim in claims]


def _check(alphas: tuple[float, ...], constants: str, quick: bool, id: str, progress: Progress | None) -> Finding:
    (check,) = (claim.check for claim in table.CLAIMS if claim.id == id and claim.check)
    scope = Scope(
        alphas=alphas, constants=gated_constants.GATED_CONSTANTS[constants], quick=quick, rng=sampling.stream(id)
    )
    try:
        with np.errstate(all="ignore"):  # NaN and infinity fail a comparison by themselves
            return check(scope)
    except Exception as error:  # a broken construction must fail its claim, not end the report
        return Finding(
            holds=False,
            stated="a result",
            found="error",
            witness=f"{type(error).__name__}: {error}",
            what="what the check gave",
        )
