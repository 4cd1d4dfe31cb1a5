"""Look for a witness against a claim, among the floors and among runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from plb_cli.core import Vector
from plb_cli.engine import method_entries
from plb_cli.engine.method_entries import Entry
from plb_cli.engine.session import Session
from plb_cli.errors import InputError, require_count
from plb_cli.refuting import floors
from plb_cli.refuting.case import Case, Finding, Verdict
from plb_cli.refuting.claim import Claim
from plb_cli.refuting.runs import Trials, without_presets


@dataclass(frozen=True)
class Search:
    """What a search has found."""

    claim: Claim
    of_floors: list[Finding]
    of_runs: list[Finding]
    skipped: list[tuple[Case, str]]

    @cached_property
    def findings(self) -> list[Finding]:
        """Those of the table: one of the floors and all of the runs. The witness, or the closest case, comes first."""
        found = [floors.most_telling(self.of_floors)] if self.of_floors else []
        return sorted([*found, *self.of_runs], key=_rank)

    @property
    def verdict(self) -> Verdict:
        """That of the first finding."""
        return self.findings[0].verdict

    def along(self, finding: Finding) -> list[Finding]:
        """A finding with those that differ from it in their calls alone, from the fewest."""
        own = [each for each in (*self.of_floors, *self.of_runs) if each.is_along(finding)]
        return sorted(own, key=lambda each: each.case.calls)

    def floor_in(self, case: Case, calls: Vector) -> Vector:
        """The highest floor in the class of a case. It is 0 where there is none."""
        heights = np.zeros(len(calls))
        for family in self.claim.families:
            for floor in floors.proved(family, case.problem, calls):
                heights = np.maximum(heights, floor.errors**self.claim.error.power)
        return heights


def _rank(finding: Finding) -> tuple[int, float]:
    return ["impossible", "refuted", "not refuted"].index(finding.verdict), -round(finding.ratio, 9)


def method_of(wanted: object, params: Sequence[tuple[str, Sequence[object]]]) -> Entry | None:
    """The method of a claim, if it has one."""
    if wanted is None and params:
        raise InputError(f"{params[0][0]} is a parameter of the method, so give a method")
    if wanted is None:
        return None
    (entry,) = method_entries.resolve([wanted], None, params, None)
    return without_presets(entry)


def search(claim: Claim, entry: Entry | None, budgets: Sequence[float], seed: int, session: Session) -> Search:
    """Raises InputError where nothing could be tested, since `not refuted` would then mislead."""
    counts = sorted({require_count("budget", budget) for budget in budgets})
    if entry and entry.method.needs != "gradient samples" and "sigma2" not in claim.given:
        claim = replace(claim, given={**claim.given, "sigma2": [0.0]})
        session.notes.add(f"{entry.method.name} needs {entry.method.needs}, so only sigma2 = 0 was searched.")
    trials = Trials(claim, entry, counts, require_count("seed", seed, 0)) if entry else None
    with claim.bound.opened() as evaluate:
        of_floors = floors.findings(claim, evaluate, counts)
        planned = trials.plan(evaluate) if trials else []
    of_runs = trials.findings(planned, session) if trials and planned else []
    found = Search(claim, of_floors, of_runs, trials.skipped if trials else [])

    if found.skipped and not of_runs:
        case, cause = found.skipped[0]
        raise InputError(f"every case was skipped, so there is no verdict. The first is {case}: {cause}")
    if not found.findings or (entry and not of_runs and found.verdict == "not refuted"):
        raise InputError(_why_nothing_was_tested(claim, has_a_method=entry is not None))
    return found


def _why_nothing_was_tested(claim: Claim, has_a_method: bool) -> str:
    classes = [(family, problem) for family in claim.families for problem in claim.usual_classes(family)]
    has_a_floor = any(floors.proved(family, problem, floors.CALLS) for family, problem in classes)
    family, problem = classes[0]
    if has_a_method or has_a_floor:
        cases = "that was to be run" if has_a_method else "that has a floor"
        return f"the bound is None in every case {cases}, such as {Case(family, problem, 1000)}. So there is no verdict"
    return f"{family.name} gives no floor at {problem.class_text}, so there is no verdict without a method"
