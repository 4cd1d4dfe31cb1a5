"""What a search has found, as a table and in words."""

from collections import defaultdict

import pandas as pd

from plb_cli.analysis.comparison_table import OF_A_PROBLEM
from plb_cli.refuting import markov
from plb_cli.refuting.case import Case, Finding
from plb_cli.refuting.search import Search

OF_A_FINDING = ("evidence", "bound", "error", "error_low", "verdict")
COLUMNS = (*OF_A_PROBLEM, "budget", *OF_A_FINDING)

SCOPE_OF_A_FLOOR = (
    "A floor covers every method that sees only gradient samples, and that fixes all points of a draw before any "
    "answer. It covers function values only at sigma2 = 0. Its proof is ours, and is not peer reviewed."
)

GROWTH = 1.05
"""A ratio still grows if it rises by this factor between the last two budgets."""


def table(search: Search) -> pd.DataFrame:
    """What `table.csv` holds."""
    lines = []
    for finding in search.findings:
        case = finding.case
        calls = int(case.calls) if case.calls < 2**53 else case.calls
        line = {name: getattr(case.problem, name) for name in OF_A_PROBLEM[1:]}
        line |= {"instance": case.family.name, "budget": calls}
        line |= {name: getattr(finding, name) for name in OF_A_FINDING}
        lines.append(line)
    return pd.DataFrame(lines, columns=COLUMNS)


def witness(search: Search) -> list[str]:
    """The first finding, where that speaks against the claim."""
    finding = search.findings[0]
    case = finding.case
    words = search.claim.error.words
    lines = [f"Witness: {case}, in {case.dimension:g} dimensions. The bound there is {finding.bound:.4g}."]
    if finding.evidence == "floor":
        lines.append(f"It is proved that no method brings the expected {words} below {finding.error:.4g}.")
        lines.append(f"The function is {finding.proof}.")
        return [" ".join(lines), SCOPE_OF_A_FLOOR]
    seeds = len(finding.by_seed)
    runs = f"on {seeds} fresh seeds averages" if seeds > 1 else "depends on no seed, and is"
    lines.append(f"The {words} {runs} {finding.error:.4g}, which refutes any bound below {finding.error_low:.4g}.")
    lines.append(f"A true bound is refuted at most once in {markov.ODDS} commands.")
    return [" ".join(lines)]


def assumptions(search: Search) -> str:
    """Those that the witness meets."""
    case = search.findings[0].case
    met = "; ".join(case.family.assumptions(case.problem))
    text = f"The witness meets these assumptions: {met}. A theorem that assumes more is untouched."
    if case.problem.sigma2 and "sigma2" not in search.claim.given:
        text += " If yours is for exact gradients, give --sigma2 0."
    return text


def closest(search: Search) -> list[str]:
    """Without a witness: what was searched, and how close each kind of evidence came."""
    lines = []
    for evidence, count in (("runs", len(search.of_runs)), ("floor", len(search.of_floors))):
        if finding := next((each for each in search.findings if each.evidence == evidence), None):
            what = "mean error" if evidence == "runs" else "floor"
            lines.append(
                f"{evidence.capitalize()}: in {count:,} cases, the {what} is at most {finding.ratio:.3g} times the "
                f"bound. That is at {finding.case}. {_trend(search, finding)}".strip()
            )
    if any(each.is_above_the_bound for each in search.of_runs):
        lines.append("A mean lies above the bound, but not by enough to rule out luck.")
    if search.of_floors:
        lines.append(SCOPE_OF_A_FLOOR)
    without_runs = "" if search.of_runs else " Runs can come much closer than a floor, so give the --method too."
    return [*lines, f"This was a search without a counterexample, and proves nothing.{without_runs}"]


def _trend(search: Search, finding: Finding) -> str:
    along = search.along(finding)
    if len(along) < 2:
        return ""
    before, last = along[-2:]
    change = f"from {before.ratio:.3g} at {before.case.calls:g} to {last.ratio:.3g} at {last.case.calls:g} calls"
    if last.ratio > GROWTH * before.ratio:
        return f"In that class the ratio still grows, {change}. A larger --budget may show more."
    return f"In that class the ratio does not grow with the budget: it goes {change}."


def skipped(search: Search) -> list[str]:
    """A note for each cause, which names its cases."""
    by_cause: defaultdict[str, list[Case]] = defaultdict(list)
    for case, cause in search.skipped:
        by_cause[cause].append(case)
    return [f"Skipped, as {cause.rstrip('.')}: {_listed(cases)}." for cause, cases in by_cause.items()]


def _listed(cases: list[Case]) -> str:
    budgets = defaultdict(list)
    for case in cases:
        budgets[f"{case.family.name} ({case.problem.class_text})"].append(case.calls)
    parts = []
    for place, own in budgets.items():
        counts = ", ".join(f"{calls:g}" for calls in sorted(own))
        parts.append(f"{counts} calls on {place}")
    return "; ".join(sorted(parts))
