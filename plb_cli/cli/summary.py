"""What a command that runs methods prints when it is done."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable

from plb_cli import families
from plb_cli.analysis import predictions
from plb_cli.analysis.seeds import Point
from plb_cli.cli import printing
from plb_cli.core import Goal
from plb_cli.store import schema
from plb_cli.store.schema import Row
from plb_cli.theory import CLASS_PARAMETERS, Problem

BELOW_THE_BOUND = "With noise the bound is on the expectation, so a few seeds can give a ratio below 1."


def table(results: list[Row]) -> str:
    """One line for each instance and method. Where several methods ran, each is compared with the best."""
    rows = [schema.filled(row) for row in results]
    goal, series = Goal(rows[0]["goal"]), {_series(row) for row in rows}
    family = families.by_name(rows[0]["instance"])
    varying = [name for name in CLASS_PARAMETERS if len({row[name] for row in results}) > 1]

    lines, is_any_below = [], False
    for same_instance in _grouped(rows, lambda row: [row[name] for name in ("alpha", *CLASS_PARAMETERS, goal.given)]):
        rivals = _grouped(same_instance, lambda row: [_series(row), row["budget"]])
        points = [Point.of_rows(goal, seeds) for seeds in rivals]
        is_any_below |= any(point.ratio < 1 for point in points)
        several_budgets = len({_series(row) for row in same_instance}) < len(rivals)
        best = min((point.y for point in points if not point.censored and point.y > 0), default=math.nan)
        is_ranked = len(rivals) > 1 and not (goal is Goal.BUDGET and family and family.no_ranking)
        for seeds, point in zip(rivals, points, strict=True):
            first = seeds[0]
            line: Row = {"method": _series(first) if len(series) > 1 else None}
            line |= {name: first[name] for name in ("alpha", *varying)}
            target = "target loss" if first["minimum"] == "unknown" else "eps"
            line[target] = f"{first['eps']:g}" if goal is Goal.TARGET else None
            line["budget"] = first["budget"] if goal is Goal.BUDGET or several_budgets else None
            line |= {"N": first["chain_length"], "q": printing.show(first["q"], 3)}
            line |= _counts(point) if goal is Goal.TARGET else _errors(point, seeds)
            line["vs best"] = f"{point.y / best:.2f}" if is_ranked and not point.censored and best > 0 else None
            lines.append(line | {"status": _status(seeds)})
    averaged = len(lines) < len(rows)
    header = [f"mean {name}" if averaged and name in ("calls", "error", "loss") else name for name in lines[0]]
    who = series.pop() if len(series) == 1 else ", ".join(dict.fromkeys(row["method"] for row in rows))
    text = f"{who} on {rows[0]['instance']}\n{printing.table(header, [list(line.values()) for line in lines], 1)}"
    return f"{text}\n{BELOW_THE_BOUND}" if is_any_below else text


def _grouped(rows: list[Row], key: Callable[[Row], list[object]]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(map(schema.stored, key(row)))].append(row)
    return list(groups.values())


def _series(row: Row) -> str:
    details = ": ".join(filter(None, [None if row["tuning"] == "custom" else row["tuning"], row["params"]]))
    return f"{row['method']} ({details})" if details else row["method"]


def _beside_bound(point: Point, heading: str) -> Row:
    """The spread over seeds, the bound under this heading, and the mean's ratio to it with its 95% interval."""
    interval = f" ± {point.margin / point.lower:.2g}" if point.ratio > 0 and point.margin > 1e-9 * point.y else ""
    spread = None if point.censored else point.deviation
    return {"s.d.": printing.show(spread, 3), heading: point.lower, "ratio": printing.show(point.ratio, 3) + interval}


def _counts(point: Point) -> Row:
    calls = f"{'> ' if point.censored else ''}{printing.show(point.y)}"
    return {"calls": calls, **_beside_bound(point, "lower bound"), "upper bound": point.upper}


def _errors(point: Point, seeds: list[Row]) -> Row:
    """Where the instance is rebuilt for each budget, the error is mostly our scaling, and its share is the method's."""
    error = None if any(row["status"] == "diverged" for row in seeds) else point.y
    family, share = families.by_name(seeds[0]["instance"]), None
    if error is not None and family and not family.is_fixed:
        share = f"{error / predictions.initial_error(seeds[0]):.1%}"
    return {
        "loss" if seeds[0]["minimum"] == "unknown" else "error": error,
        "of initial": share,
        **_beside_bound(point, "floor"),
    }


def _status(seeds: list[Row]) -> str:
    ends = Counter("spent" if (row["goal"], row["status"]) == ("budget", "budget") else row["status"] for row in seeds)
    return ", ".join(f"{count} {end}" if len(seeds) > 1 else end for end, count in ends.items())


def classes(rows: list[Row]) -> str:
    """The classes of some rows."""
    return "; ".join(dict.fromkeys(Problem.of_row(schema.filled(row)).class_text for row in rows))
