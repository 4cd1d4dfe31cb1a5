"""The table of `compare`: as numbers for `table.csv`, and in a reader's words."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

import pandas as pd

from plb_cli.analysis import evidence, left_out, predictions, rule, tables
from plb_cli.analysis.curves import distinctions
from plb_cli.analysis.line import positive_low
from plb_cli.analysis.results import Comparison, Contest, Result
from plb_cli.analysis.tables import Interval, Math, Report
from plb_cli.core import Instance, notation
from plb_cli.core.schedules import OWN_SCHEDULE
from plb_cli.store import schema
from plb_cli.store.schema import Row

OF_A_METHOD = ("method", "settings", "error", "error_low", "error_high", "ratio", "verdict", "step_range", "trials")
OF_A_PROBLEM = ("instance", "alpha", "L", "tau", "delta0", "sigma2")
EVIDENCE = ("over_best", "over_best_low", "over_best_high", "hindsight", "hindsight_settings", "why")
COLUMNS = (*OF_A_METHOD, *OF_A_PROBLEM, "budget", *EVIDENCE, "left_out")

OF_THE_TUNING = ("Step", "Schedule", "Batch", "Other settings", "Step range", "Trials")
"""These are headings of the table for a reader."""


def table(comparison: Comparison) -> pd.DataFrame:
    """One row for each problem, budget and method."""
    lines = []
    for contests in comparison:
        for contest in contests:
            lines += [_line(contest, result) for result in contest.results]
    frame = pd.DataFrame(lines, columns=COLUMNS).astype(dict.fromkeys(OF_A_PROBLEM[1:], float))
    instances = [contest.instance for contests in comparison for contest in contests for _ in contest.results]
    if not all(map(_has_its_default_error, instances)):
        frame["error_kind"] = [instance.error_kind.name for instance in instances]
    return frame


def _has_its_default_error(instance: Instance) -> bool:
    return instance.error_kind == instance.family.error_kinds(instance)[0]


def interval(result: Result) -> Interval:
    """The mean error with its 95% interval. What cannot be had is NaN."""
    if result.has_diverged:
        return tables.UNKNOWN
    mean = result.point.y
    if mean == 0:
        return Interval(0.0, 0.0, 0.0)
    return Interval(mean, positive_low(mean, result.point.margin), mean + result.point.margin)


def _line(contest: Contest, result: Result) -> Row:
    first = result.rows[0]
    judgement = result.judgement
    error = interval(result)
    return {
        "method": first["method"],
        "settings": notation.params_text(result.settings),
        "error": error.value,
        "error_low": error.low,
        "error_high": error.high,
        "ratio": error.value / result.point.lower,
        "verdict": judgement.verdict,
        "step_range": result.step_range,
        "trials": result.trials,
        **{name: first[name] for name in OF_A_PROBLEM},
        "budget": int(first["budget"]) if first["budget"] < 2**53 else first["budget"],
        "over_best": judgement.over_best.value,
        "over_best_low": judgement.over_best.low,
        "over_best_high": judgement.over_best.high,
        "hindsight": judgement.hindsight,
        "hindsight_settings": judgement.hindsight_settings,
        "why": judgement.why,
        "left_out": left_out.cause(
            error=0.0 if _has_met_rounding(result) else error.value,
            rounding=contest.rounding,
            initial_error=fmean(contest.starts.errors),
            has_stopped_early=result.stopped_after is not None,
        ),
    }


def _has_met_rounding(result: Result) -> bool:
    """Whether any of its runs has ended early for that reason."""
    return not result.has_diverged and any(row["status"] == "reached" for row in result.rows)


def names_of(problems: Sequence[Row]) -> list[str]:
    """For each of some problems, the fewest words that tell it from the others."""

    def only(names: Sequence[str]) -> list[Row]:
        return [{name: schema.stored(each[name]) for name in names} for each in problems]

    def count_told_apart(names: Sequence[str]) -> int:
        return len(set(map(repr, only(names))))

    telling = ["instance"]
    for name in OF_A_PROBLEM:
        if count_told_apart([*telling, name]) > count_told_apart(telling):  # a default that follows α tells nothing new
            telling.append(name)
    details = distinctions(only(telling), ("instance",))
    return [tables.joined(each["instance"], more) for each, more in zip(problems, details, strict=True)]


def problem_names(comparison: Comparison) -> list[str]:
    """Those of a comparison's problems. Two functions of one title keep the names of their rows."""
    contests = [each[0] for each in comparison]
    problems = [contest.results[0].rows[0] for contest in contests]
    titles = {row["instance"]: contest.title for row, contest in zip(problems, contests, strict=True)}
    if len(set(titles.values())) == len(titles):
        problems = [row | {"instance": titles[row["instance"]]} for row in problems]
    return names_of(problems)


def for_readers(comparison: Comparison) -> Report:
    """The table at the largest budget."""
    largest = [contests[-1] for contests in comparison]
    names = problem_names(comparison)
    caption = [*map(_heading, largest), *rule.lines(comparison, names)]
    footnotes = evidence.lines(comparison, names)
    if len(largest) == 1:
        return Report(caption, _one_problem(largest[0]), footnotes, details=OF_THE_TUNING, naming=["Method"])
    return Report(caption, _several_problems(largest, names), footnotes)


def _several_problems(contests: Sequence[Contest], names: Sequence[str]) -> tables.Columns:
    """The problems stand one below the other, so that the table's width does not grow with their number."""
    headings = {error_name(contest) for contest in contests}
    heading = headings.pop() if len(headings) == 1 else "Error"
    titles = []
    for name, contest in zip(names, contests, strict=True):
        titles.append(f"{name} ({error_name(contest).lower()})" if heading == "Error" else name)
        titles += [""] * (len(contest.results) - 1)
    results = [result for contest in contests for result in contest.results]
    columns: dict[str, Sequence[str]] = {
        "Problem": titles,
        "Method": [result.name for result in results],
        heading: _error_cells(contests),
        "Over the best": _over_best_cells(results),
        "Verdict": list(map(_verdict_cell, results)),
    }
    return tables.without_empty(columns)


def error_name(contest: Contest) -> str:
    """What is measured, as a heading has it."""
    instance = contest.instance
    return "Final loss" if instance.objective.measures == "loss" else instance.error_kind.words.capitalize()


def _heading(contest: Contest) -> str:
    instance = contest.instance
    problem = instance.problem
    known = f" ({problem.class_text})" if problem.class_text else ""
    floor = f"; the proved floor is {instance.floor:.3g}" if problem.has_eps else ""
    return f"{error_name(contest)} after {instance.budget:.6g} calls on {contest.title}{known}{floor}."


def _error_cells(contests: Sequence[Contest]) -> list[Math]:
    """With enough digits to show that a method that is worse has a larger error."""
    errors = [interval(result) for contest in contests for result in contest.results]
    return tables.intervals(errors, smallest_share=min(map(_least_deficit, contests)))


def _least_deficit(contest: Contest) -> float:
    """The least share by which the mean of a method that is worse lies above the best one's. 1 if there is none."""
    means = defaultdict(list)
    for result in contest.results:
        means[result.judgement.verdict].append(result.point.y)
    if not (means["worse"] and means["best"][0] > 0):
        return 1.0
    return min(means["worse"]) / means["best"][0] - 1


def _over_best_cells(results: Sequence[Result]) -> list[Math]:
    """The best method's own cell is empty."""
    judgements = [result.judgement for result in results]
    return tables.intervals([tables.UNKNOWN if each.verdict == "best" else each.over_best for each in judgements])


def _verdict_cell(result: Result) -> str:
    verdict = result.judgement.verdict + (evidence.SMALLER_STEP if result.rejected_step else "")
    if result.stopped_after is None:
        return verdict
    return f"{verdict}; stopped early, after {result.stopped_after:g} calls"


def _schedule_cell(result: Result) -> str:
    ours = result.settings.get("schedule")
    if not result.has_own_schedule:
        return ours or "takes none"
    return OWN_SCHEDULE if ours in (None, "constant") else f"{OWN_SCHEDULE}, times {ours}"


class _BesideTheBound(NamedTuple):
    heading: str
    cells: list[Math]


def _beside_the_bound(contest: Contest) -> _BesideTheBound:
    """Where the floor falls geometrically, a few more calls make a huge ratio of errors. So calls are compared."""
    is_geometric = predictions.planned_regime(contest.instance, budget=contest.instance.budget).is_geometric
    ratios = []
    for result in contest.results:
        errors = interval(result)
        row = schema.filled(result.rows[0])
        if is_geometric and row["lower_bound"] > 0:
            least_calls = [predictions.calls_to(row, error) for error in errors]
            shares = [row["budget"] / calls if calls > 0 else math.nan for calls in least_calls]
            ratios.append(Interval(*shares))
        else:
            ratios.append(Interval(*(error / result.point.lower for error in errors)))
    return _BesideTheBound("Calls over the bound" if is_geometric else "Over the floor", tables.intervals(ratios))


def _one_problem(contest: Contest) -> tables.Columns:
    results = contest.results
    steps = [result.settings.get(result.step_name or "", "none") for result in results]
    batches = [result.settings.get("batch", "its own") for result in results]
    unremarkable = {"1", "its own"} if contest.instance.exact else set()
    shows_batches = len(set(batches) - unremarkable) > 1
    others = []
    for result in results:
        shown = (result.step_name, "schedule", "batch")
        others.append(notation.params_text({name: text for name, text in result.settings.items() if name not in shown}))
    bound = _beside_the_bound(contest)
    columns: dict[str, Sequence[str]] = {
        "Method": [result.name for result in results],
        "Step": tables.typed_numbers(steps),
        "Schedule": list(map(_schedule_cell, results)),
        "Batch": batches if shows_batches else [],
        "Other settings": others,
        error_name(contest): _error_cells([contest]),
        bound.heading: bound.cells,
        "Over the best": _over_best_cells(results),
        "Verdict": list(map(_verdict_cell, results)),
        "Step range": [Math("" if math.isnan(each.step_range) else f"{each.step_range:.1f}") for each in results],
        "Trials": [Math(result.trials) for result in results],
    }
    return tables.without_empty(columns)
