"""`verify`."""

from __future__ import annotations

import sys
import textwrap
from collections import Counter, defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from plb_cli.cli import options, printing
from plb_cli.results import schema

if TYPE_CHECKING:
    from plb_cli.claims import Verdict

WIDTH = 100


@click.command()
@click.option("--claim", "names", multiple=True, metavar="ID", help="Detail on C.8(3), C.8, D, E1... May be repeated.")
@click.option("--alpha", type=float, multiple=True, help="May be repeated.  [default: 1, 1.25, 1.5, 1.75, 1.9]")
@options.constants
@click.option("--quick", is_flag=True, help="Shorter searches and fewer cases; every claim still runs.")
@click.option("--out", type=options.FILE, help="Also write one row a claim to this CSV; - is stdout.")
def verify(names: tuple[str, ...], alpha: tuple[float, ...], constants: str, quick: bool, out: Path | None) -> None:
    """Check the papers' statements. Exits 1 if one fails."""
    from plb_cli import claims

    printing.check_report(out, ",".join(claims.COLUMNS))
    chosen, verdicts = claims.select(names), []
    with printing.progress_bar("verify") as progress:
        for verdict in claims.verify(chosen, alpha, constants, quick):
            verdicts.append(verdict)
            if progress:
                progress(len(verdicts) / len(chosen))
    printing.write_report(out, schema.to_csv([verdict.row() for verdict in verdicts], claims.COLUMNS))
    failed = [verdict for verdict in verdicts if verdict.status == "fails"]
    parts = [*map(_detail, verdicts)] if names else [*_overview(verdicts), *map(_detail, failed)]
    counts = ", ".join(f"{count} {status}" for status, count in Counter(v.status for v in verdicts).items())
    parts.append(f"{len(verdicts)} claim(s): {counts}." + ("" if names else " For detail: --claim C.8, --claim E1."))
    click.echo("\n\n".join(parts), err=printing.is_stdout(out))
    sys.exit(1 if failed else 0)


def _overview(verdicts: list[Verdict]) -> list[str]:
    from plb_cli.claims.base import CONSTRUCTION, PROVED, SEARCHED

    tallies: defaultdict[str, Counter[str | None]] = defaultdict(Counter)
    for verdict in verdicts:
        tallies[verdict.claim.section][verdict.claim.basis if verdict.status == "holds" else verdict.status] += 1
    kinds = PROVED, SEARCHED, CONSTRUCTION, "erratum", "not-checkable", "fails"
    sections = printing.table(
        ["", "proved", "no counterexample", "by construction", "erratum", "not-checkable", "fails"],
        [[section, *(tally[kind] or "." for kind in kinds)] for section, tally in tallies.items()],
    )
    constants = printing.table(
        ["constant", "claim", "stated", "extreme found"],
        [
            [v.claim.constant, v.claim.id, v.finding.stated, v.finding.found]
            for v in verdicts
            if v.claim.constant and v.finding
        ],
    )
    errata = [
        textwrap.shorten(f"{v.claim.id} {v.claim.statement.split('. ')[0]}.", WIDTH - 2, placeholder=" ...")
        for v in verdicts
        if v.status == "erratum"
    ]
    return [sections, constants, textwrap.indent("\n".join(errata), "  ")]


def _detail(verdict: Verdict) -> str:
    claim, finding = verdict.claim, verdict.finding
    basis = f": {claim.basis}" if verdict.status == "holds" else ""
    lines = [claim.statement]
    if finding:
        stated, found = printing.show(finding.stated, 9), printing.show(finding.found, 9)
        lines.append(f"stated {stated}, found {found}")
        lines += f"witness: {finding.witness}".splitlines() if finding.witness else []
    body = [textwrap.fill(line, WIDTH, initial_indent="  ", subsequent_indent="    ") for line in lines]
    return "\n".join([f"{claim.id}  {verdict.status}" + (f" ({claim.evidence}{basis})" if finding else ""), *body])
