"""A case is a class with a number of calls. A finding is what a floor, or some runs, have shown there."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from plb_cli.core import Family
from plb_cli.theory import Problem

Verdict = Literal["impossible", "refuted", "not refuted"]

MARGIN = 1 + 1e-9
"""An error must exceed its bound by this factor, since a difference in the last digits counts for nothing."""


class Case(NamedTuple):
    """One place at which the claim is tested."""

    family: Family
    problem: Problem
    calls: float
    dimension: float = math.nan

    def __str__(self) -> str:
        return (
            f"{self.calls:g} {'call' if self.calls == 1 else 'calls'} on {self.family.name} ({self.problem.class_text})"
        )


@dataclass(frozen=True)
class Finding:
    """A row of the table."""

    case: Case
    evidence: Literal["floor", "runs"]
    bound: float
    error: float
    """The floor, or the mean over the seeds."""
    error_low: float = math.nan
    """The floor again, or the largest bound that the test would refute. NaN for runs that were not tested."""
    by_seed: Sequence[float] = ()
    """The errors of the runs."""
    proof: str = ""
    """Where a floor comes from."""

    @property
    def ratio(self) -> float:
        """The error over the bound."""
        if self.bound > 0:
            return self.error / self.bound
        return math.inf if self.error > 0 else 0.0

    @property
    def is_above_the_bound(self) -> bool:
        """Whether the error is. For runs, that may still be luck."""
        return self.ratio > MARGIN

    @property
    def verdict(self) -> Verdict:
        """The claim falls where even `error_low` lies above the bound."""
        if not self.error_low > MARGIN * self.bound:
            return "not refuted"
        return "impossible" if self.evidence == "floor" else "refuted"

    def is_along(self, other: "Finding") -> bool:
        """Whether the two differ in their calls alone."""
        if self.case.family is not other.case.family or self.proof != other.proof:
            return False
        return self.case.problem.has_the_class_of(other.case.problem)
