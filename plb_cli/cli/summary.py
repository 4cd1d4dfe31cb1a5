"""What a command that runs methods prints when it is done."""

from collections import Counter, defaultdict
from collections.abc import Callable

from plb_cli import families
from plb_cli.analysis import predictions
from plb_cli.analysis.seeds import SeedMean
from plb_cli.cli import printing
from plb_cli.core import Goal
from plb_cli.store import schema
from plb_cli.store.schema import Row
from plb_cli.theory import CLASS_PARAMETERS, Problem

BELOW_THE_BOUND = "With noise the bound is on the expectation, so a few seeds can give a ratio below 1."

MEANS = {"calls": "mean calls", "error": "mean error", "loss": "mean loss"}
"""The headings of a table whose lines have several seeds."""


def table(results: list[Row]) -> str:
    """One line for each instance and method. Where several methods ran, each is compared with the best."""
    rows = [schema.filled(row) for row in results]
    goal = Goal(rows[0]["goal"])
    series = {_series(row) for row in rows}
    varying = [name for name in CLASS_PARAMETERS if _varies(name, results)]
    of_an_instance = ("alpha", *CLASS_PARAMETERS, goal.given)

    lines = []
    is_any_below = False
    for same_instance in _grouped(rows, lambda row: [row[name] for name in of_an_instance]):
        rivals = _grouped(same_instance, lambda row: [_series(row), row["budget"]])
        points = [SeedMean.of_rows(goal, seeds) for seeds in rivals]
        is_any_below |= any(point.ratio < 1 for point in points)
        has_several_budgets = len(set(map(_series, same_instance))) < len(rivals)
        best = _best(points, same_instance[0])
        for seeds, point in zip(rivals, points, strict=True):
            line: Row = {"method": _series(seeds[0]) if len(series) > 1 else None}
            line |= _setting(seeds[0], varying, has_several_budgets)
            line |= _counts(point) if goal is Goal.TARGET else _errors(point, seeds)
            line["vs best"] = f"{point.y / best:.2f}" if best and not point.censored else None
            line["status"] = _status(seeds)
            lines.append(line)

    header = list(lines[0])
    if len(lines) < len(rows):
        header = [MEANS.get(name, name) for name in header]
    names = series if len(series) == 1 else dict.fromkeys(row["method"] for row in rows)
    parts = [
        f"{', '.join(names)} on {rows[0]['instance']}",
        printing.table(header, [list(line.values()) for line in lines], left=[0]),
    ]
    if is_any_below:
        parts.append(BELOW_THE_BOUND)
    return "\n".join(parts)


def _varies(name: str, rows: list[Row]) -> bool:
    return len({row[name] for row in rows}) > 1


def _best(points: list[SeedMean], row: Row) -> float | None:
    """The least mean on one instance, if the methods are ranked there."""
    family = families.by_name(row["instance"])
    if len(points) == 1 or (row["goal"] == "budget" and family and family.no_ranking):
        return None
    finished = [point.y for point in points if not point.censored and point.y > 0]
    return min(finished, default=None)


def _setting(row: Row, varying: list[str], has_several_budgets: bool) -> Row:
    """The columns that say what was run."""
    has_target = row["goal"] == "eps"
    target = "target loss" if row["minimum"] == "unknown" else "eps"
    columns = {name: row[name] for name in ("alpha", *varying)}
    columns[target] = f"{row['eps']:g}" if has_target else None
    columns["budget"] = row["budget"] if has_several_budgets or not has_target else None
    columns["N"] = row["chain_length"]
    columns["q"] = printing.show(row["q"], 3)
    return columns


def _grouped(rows: list[Row], key: Callable[[Row], list[object]]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(map(schema.stored, key(row)))].append(row)
    return list(groups.values())


def _series(row: Row) -> str:
    details = ": ".join(filter(None, [None if row["tuning"] == "custom" else row["tuning"], row["params"]]))
    if details:
        return f"{row['method']} ({details})"
    return row["method"]


def _beside_bound(point: SeedMean, heading: str) -> Row:
    """The spread over seeds, the bound under this heading, and the mean's ratio to it with its 95% interval."""
    if point.ratio > 0 and point.margin > 1e-9 * point.y:
        interval = f" ± {point.margin / point.lower:.2g}"
    else:
        interval = ""
    spread = None if point.censored else point.deviation
    return {"s.d.": printing.show(spread, 3), heading: point.lower, "ratio": printing.show(point.ratio, 3) + interval}


def _counts(point: SeedMean) -> Row:
    calls = f"{'> ' if point.censored else ''}{printing.show(point.y)}"
    return {"calls": calls, **_beside_bound(point, "lower bound"), "upper bound": point.upper}


def _errors(point: SeedMean, seeds: list[Row]) -> Row:
    """Where the instance is rebuilt for each budget, the error is mostly our scaling, and its share is the method's."""
    has_diverged = any(row["status"] == "diverged" for row in seeds)
    error = None if has_diverged else point.y
    family = families.by_name(seeds[0]["instance"])
    share = None
    if error is not None and family and not family.is_fixed:
        share = f"{error / predictions.initial_error(seeds[0]):.1%}"
    return {
        "loss" if seeds[0]["minimum"] == "unknown" else "error": error,
        "of initial": share,
        **_beside_bound(point, "floor"),
    }


def _status(seeds: list[Row]) -> str:
    if len(seeds) == 1:
        return _ending(seeds[0])
    counts = Counter(map(_ending, seeds))
    return ", ".join(f"{count} {ending}" for ending, count in counts.items())


def _ending(row: Row) -> str:
    has_spent_its_budget = row["goal"] == "budget" and row["status"] == "budget"
    return "spent" if has_spent_its_budget else row["status"]


def classes(rows: list[Row]) -> str:
    """The classes of some rows."""
    return "; ".join(dict.fromkeys(Problem.of_row(schema.filled(row)).class_text for row in rows))
