"""The lines under a comparison's table. They tell of each row that its numbers alone do not explain."""

from collections.abc import Sequence

from plb_cli.analysis.results import Comparison, Contest, Result

SMALLER_STEP = "*"
"""Marks a row whose step is smaller than the one that won its tuning."""


def lines(comparison: Comparison, names: Sequence[str]) -> list[str]:
    """`names` are those of the problems. The table shows the largest budget, so only its ties are explained."""
    found = [f"{SMALLER_STEP} {line}" for line in smaller_steps(comparison, names)]
    for contests, name in zip(comparison, names, strict=True):
        where = f" on {name}" if len(comparison) > 1 else ""
        for result in contests[-1].results:
            if reason := _why_it_ties(result):
                found.append(f"{result.name}{where} loses the t-test at its own step, and ties since {reason}.")
    return found


def smaller_steps(comparison: Comparison, names: Sequence[str]) -> list[str]:
    """A line for each row, at any budget, whose step is not the one that won its tuning."""
    found = []
    for contests, name in zip(comparison, names, strict=True):
        for contest in contests:
            where = f" on {name}" if len(comparison) > 1 else ""
            when = f" at {contest.instance.budget:g} calls" if len(contests) > 1 else ""
            found += _smaller_steps_in(contest, where + when)
    return found


def _smaller_steps_in(contest: Contest, place: str) -> list[str]:
    found = []
    for result in contest.results:
        if result.rejected_step:
            step = result.settings[str(result.step_name)]
            found.append(
                f"{result.name}{place} has the step {step}. The step {result.rejected_step:g} won its tuning, but did "
                "far worse on the reported seeds."
            )
    return found


def _why_it_ties(result: Result) -> str:
    """Empty unless it is a tie that the t-test does not explain."""
    judgement = result.judgement
    if judgement.verdict != "tie":
        return ""
    ratio = f"{judgement.hindsight:.3g} times the best error, with {judgement.hindsight_settings}"
    if judgement.why == "hindsight":
        return f"hindsight finds a setting that does not lose: {ratio}"
    if judgement.why == "undecided":
        return f"a step between those that hindsight tried might not lose. The nearest has {ratio}"
    if judgement.why == "scans":
        factor = judgement.over_best.value / judgement.hindsight
        return f"five shifted scans of one method differ by more than that: by a factor of {factor:.3g}"
    return ""
