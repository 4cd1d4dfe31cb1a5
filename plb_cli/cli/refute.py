"""`refute`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from plb_cli.cli import help_layout, options, printing, runs

if TYPE_CHECKING:
    from plb_cli.refuting.case import Finding

CLASS_OPTIONS = ("alpha", "L", "tau", "delta0", "sigma2")


@click.command(cls=help_layout.GroupedCommand)
@click.option(
    "--bound",
    required=True,
    metavar="FILE.py:NAME",
    help="The claim: bound(p, calls) is at least the expected error. It returns None where it does not apply.",
)
@click.option("--method", metavar="NAME", help="The theorem's method. Without one, only the floors are searched.")
@options.instances("the class's chain and skewed")
@options.repeated("budget", options.Count(), "The calls of each run.  [default: 10,100,1000,10000]")
@options.error
@options.repeated("alpha", float, "The PL exponent, in [1, 2].  [default: the smooth class, without PL]")
@options.repeated("L", float, "The smoothness constant.  [default: it is varied]")
@options.repeated("tau", float, "The PL constant.  [default: it is varied]")
@options.repeated("delta0", float, "The bound on the initial gap.  [default: it is varied]")
@options.repeated("sigma2", float, "The variance of a gradient; 0 is exact.  [default: it is varied]")
@options.parameters
@options.batch
@options.seed
@click.option("--out", type=options.FILE, default="results/refute", show_default=True, help="The folder to write to.")
@options.jobs
@options.resume
def refute(out: Path, jobs: int, resume: bool, **given: Any) -> None:
    """Test a theorem as it is stated: look for a problem of its class on which its bound is false."""
    from plb_cli.cli import progress
    from plb_cli.engine.session import Session
    from plb_cli.refuting import folder, report
    from plb_cli.refuting.claim import Claim
    from plb_cli.refuting.search import method_of, search

    if printing.is_stdout(out):
        raise click.BadParameter("refute writes several files, so give a folder", param_hint="--out")
    claim = Claim.of(given["bound"], given["name"], given["error"], {name: given[name] for name in CLASS_OPTIONS})
    entry = method_of(given["method"], runs.parameters(given))
    folder.require_replaceable(out)
    printing.allow_resume()
    with progress.bar() as watcher:
        session = Session(out=out, resume=resume, jobs=jobs, watcher=watcher)
        found = search(claim, entry, given["budget"], given["seed"], session)
    folder.write(found, out)

    click.echo(found.verdict)
    if found.verdict == "not refuted":
        printing.paragraphs(report.closest(found))
    else:
        printing.paragraphs(report.witness(found))
        click.echo(f"To repeat it: {_command_for(found.findings[0])}")
        printing.paragraphs([report.assumptions(found)])
    printing.notes([*session.notes, *report.skipped(found)])
    click.echo(f"Wrote to {out}: figure (.pdf, .png), table.csv{', and the runs' if found.of_runs else ''}.")
    sys.exit(0 if found.verdict == "not refuted" else 1)


def _command_for(witness: Finding) -> str:
    """The present command, for this case alone."""
    from plb_cli.cli import next_commands

    case = witness.case
    changes: dict[str, Any] = dict.fromkeys(CLASS_OPTIONS)
    changes |= {name: [value] for name, value in case.problem.known_constants.items()}
    changes |= {"name": case.family.name, "budget": [case.calls], "resume": None}
    if witness.evidence == "floor":
        changes |= dict.fromkeys(("method", "param", "step", "batch", "schedule", "seed", "jobs"))
    return next_commands.command(**changes)
