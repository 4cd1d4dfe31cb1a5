"""What happens when a run goes below the minimum that gaps are measured from.

The rows that were measured from it are wrong, so they move to a file of their own. If the minimum was only found by a
search, the command then starts again and measures the loss itself.
"""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TypeVar

from plb_cli.core import Instance
from plb_cli.engine.notes import Notes
from plb_cli.errors import RunError
from plb_cli.store import appending
from plb_cli.user.functions.given import BelowMinimum

Result = TypeVar("Result")


def attempts(work: Callable[[frozenset[str]], Result], paths: Sequence[Path], notes: Notes) -> Result:
    """Do the work, which is told the functions whose found minimum is refuted."""
    distrusted: frozenset[str] = frozenset()
    while True:
        try:
            return work(distrusted)
        except BelowMinimum as refuted:
            told = [str(refuted)]
            for path in paths:
                if count := appending.set_aside(path, refuted.name, refuted.initial_gap):
                    told.append(f"{count} row(s) that were measured from it have moved to {appending.aside(path)}.")
            if refuted.source == "stated" or refuted.name in distrusted:
                raise RunError(" ".join(told)) from None
            notes.add(*told)
            distrusted |= {refuted.name}


def require_unrefuted(instances: Iterable[Instance], paths: Sequence[Path]) -> None:
    """A search finds the same minimum again. If an earlier command has refuted it, that still holds."""
    for instance in instances:
        name, gap = instance.name, instance.problem.delta0
        if instance.params.get("minimum") == "found" and any(appending.is_set_aside(p, name, gap) for p in paths):
            raise BelowMinimum(f"An earlier run went below the minimum that was found for {name}.", name, "found", gap)
