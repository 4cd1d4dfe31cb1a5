"""What a command that runs methods prints when it is done."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import fmean, stdev

from plb_cli.cli import printing
from plb_cli.results.schema import FINISHED, Row, split_params
from plb_cli.theory import CLASS_PARAMETERS


def table(rows: list[Row]) -> str:
    """One line for each instance and method. Where several methods ran, each is compared with the best."""
    by_budget = rows[0]["goal"] == "budget"
    aim = "budget" if by_budget else "eps"
    varying = [name for name in CLASS_PARAMETERS if len({row[name] for row in rows}) > 1]
    series = {_series(row) for row in rows}

    lines = []
    for same_instance in _grouped(rows, lambda row: [row[name] for name in ("alpha", *CLASS_PARAMETERS, aim)]):
        rivals = _grouped(same_instance, lambda row: [_series(row), row["budget"]])
        several_budgets = len({_series(row) for row in same_instance}) < len(rivals)
        best = min(filter(None, map(_score, rivals)), default=None)
        for seeds in rivals:
            first, score = seeds[0], _score(seeds)
            line: Row = {"method": _series(first) if len(series) > 1 else None}
            line |= {name: first[name] for name in ("alpha", *varying)}
            line["eps"] = None if by_budget else f"{first['eps']:g}"
            line["budget"] = first["budget"] if by_budget or several_budgets else None
            line |= {"N": first["chain_length"], "q": printing.show(first["q"], 3)}
            line |= _errors(seeds) if by_budget else _counts(seeds)
            line["vs best"] = f"{score / best:.2f}" if len(rivals) > 1 and score and best else None
            lines.append(line | {"status": _status(seeds)})
    averaged = len(lines) < len(rows)
    header = [f"mean {name}" if averaged and name in ("calls", "error") else name for name in lines[0]]
    who = series.pop() if len(series) == 1 else ", ".join(dict.fromkeys(row["method"] for row in rows))
    return f"{who} on {rows[0]['instance']}\n{printing.table(header, [list(line.values()) for line in lines], 1)}"


def _grouped(rows: list[Row], key: Callable[[Row], list[object]]) -> list[list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(key(row))].append(row)
    return list(groups.values())


def _series(row: Row) -> str:
    tuning = None if row["tuning"] == "custom" else row["tuning"]
    details = ": ".join(filter(None, [tuning, split_params(row["params"] or "")[0]]))
    return f"{row['method']} ({details})" if details else row["method"]


def _is_finished(row: Row) -> bool:
    return row["status"] in FINISHED[row["goal"]]


def _measured(seeds: list[Row]) -> list[float]:
    return [row["final_error" if row["goal"] == "budget" else "oracle_calls"] for row in seeds]


def _score(seeds: list[Row]) -> float | None:
    """The mean of what is measured, if every seed's run was finished."""
    return fmean(_measured(seeds)) if all(map(_is_finished, seeds)) else None


def _beside_bound(seeds: list[Row], column: str, heading: str) -> Row:
    """The spread over seeds, the bound in this column, and the mean's ratio to it."""
    score = _score(seeds)
    bound = seeds[0][column] if all(row["lower_bound"] is not None for row in seeds) else None
    spread = stdev(_measured(seeds)) if score is not None and len(seeds) > 1 else None
    ratio = score / bound if score is not None and bound else None
    return {"s.d.": printing.show(spread, 3), heading: bound, "ratio": printing.show(ratio, 3)}


def _counts(seeds: list[Row]) -> Row:
    mean = printing.show(fmean(_measured(seeds)))
    calls = f"> {mean}" if _score(seeds) is None else mean
    return {
        "calls": calls,
        **_beside_bound(seeds, "lower_bound", "lower bound"),
        "upper bound": seeds[0]["upper_bound"],
    }


def _errors(seeds: list[Row]) -> Row:
    """Where the instance is rebuilt for each budget, the error is mostly our scaling, and its share is the method's."""
    from plb_cli import families, predictions

    error = None if any(row["status"] == "diverged" for row in seeds) else fmean(_measured(seeds))
    family, share = families.by_name(seeds[0]["instance"]), None
    if error is not None and family and not family.is_fixed:
        share = f"{error / predictions.initial_error(seeds[0]):.1%}"
    return {"error": error, "of initial": share, **_beside_bound(seeds, "eps", "floor")}


def _status(seeds: list[Row]) -> str:
    ends = Counter("spent" if (row["goal"], row["status"]) == ("budget", "budget") else row["status"] for row in seeds)
    return ", ".join(f"{count} {end}" if len(seeds) > 1 else end for end, count in ends.items())


def next_commands(rows: list[Row], out: Path | None, trace: Path | None) -> str:
    """What is worth doing with these rows."""
    by_budget = rows[0]["goal"] == "budget"
    several = len({row["budget" if by_budget else "eps"] for row in rows}) > 1
    commands = [f"plb {command} {shlex.quote(str(trace))}" for command in ("plot", "fit-rate") if trace]
    if out and several:
        commands += [f"plb {command} {shlex.quote(str(out))}" for command in ("fit-rate", "plot")]
    if commands or not out:
        return "  or  ".join(commands)
    more = "--trace FILE" if by_budget else "--sweep in place of --eps"
    return f"the same command with {more}, to measure a slope"
