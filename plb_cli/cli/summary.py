"""What a command that runs methods prints when it is done."""

import shlex
from collections import Counter, defaultdict
from pathlib import Path
from statistics import fmean, stdev

from plb_cli.cli import printing
from plb_cli.results.schema import Row

CLASS = ("L", "tau", "delta0", "sigma2")


def table(rows: list[Row]) -> str:
    """One line for each instance and method. Where several methods ran, each is compared with the best."""
    by_budget = rows[0]["goal"] == "budget"
    lines: defaultdict[object, defaultdict[object, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        instance = tuple(row[name] for name in ("alpha", *CLASS, "budget" if by_budget else "eps"))
        lines[instance][_series(row), row["budget"]].append(row)
    series = {_series(row) for row in rows}
    varying = [name for name in CLASS if len({row[name] for row in rows}) > 1]
    several_budgets = any(len({key[0] for key in group}) < len(group) for group in lines.values())  # type: ignore[index]

    body = []
    for group in lines.values():
        scores = [_score(seeds) for seeds in group.values()]
        least = min((score for score in scores if score), default=None)
        for seeds, score in zip(group.values(), scores, strict=True):
            first = seeds[0]
            aim = first["budget"] if by_budget else f"{first['eps']:g}"
            budget = first["budget"] if several_budgets else None
            setup = [first["alpha"], *(first[name] for name in varying), aim, budget, first["chain_length"]]
            against = f"{score / least:.2f}" if len(group) > 1 and score and least else None
            numbers = _errors(seeds) if by_budget else _counts(seeds)
            name = _series(first) if len(series) > 1 else None
            body.append([name, *setup, printing.show(first["q"], 3), *numbers, against, _status(seeds)])
    mean = "mean " * (len(body) < len(rows))
    results = (
        [f"{mean}error", "s.d.", "floor", "ratio"]
        if by_budget
        else [f"{mean}calls", "s.d.", "lower bound", "ratio", "upper bound"]
    )
    header = [
        "method",
        "alpha",
        *varying,
        "budget" if by_budget else "eps",
        "budget",
        "N",
        "q",
        *results,
        "vs best",
        "status",
    ]
    who = series.pop() if len(series) == 1 else " and ".join(dict.fromkeys(row["method"] for row in rows))
    return f"{who} on {rows[0]['instance']}\n{printing.table(header, body, text_columns=1)}"


def _series(row: Row) -> str:
    tuning = None if row["tuning"] == "custom" else row["tuning"]
    details = ": ".join(filter(None, [tuning, row["params"]]))
    return f"{row['method']} ({details})" if details else row["method"]


def _is_finished(row: Row) -> bool:
    return row["status"] != "diverged" if row["goal"] == "budget" else row["status"] == "reached"


def _measured(seeds: list[Row]) -> list[float]:
    return [row["final_error" if row["goal"] == "budget" else "oracle_calls"] for row in seeds]


def _score(seeds: list[Row]) -> float | None:
    """The mean of what is measured, if every seed's run was finished."""
    return fmean(_measured(seeds)) if all(map(_is_finished, seeds)) else None


def _beside_bound(seeds: list[Row], column: str) -> list[object]:
    """The spread over seeds, the bound in this column, and the mean's ratio to it."""
    score = _score(seeds)
    bound = seeds[0][column] if all(row["lower_bound"] is not None for row in seeds) else None
    spread = stdev(_measured(seeds)) if score is not None and len(seeds) > 1 else None
    return [printing.show(spread, 3), bound, printing.show(score / bound, 3) if score is not None and bound else None]


def _counts(seeds: list[Row]) -> list[object]:
    mean = printing.show(fmean(_measured(seeds)))
    return [
        f"> {mean}" if _score(seeds) is None else mean,
        *_beside_bound(seeds, "lower_bound"),
        seeds[0]["upper_bound"],
    ]


def _errors(seeds: list[Row]) -> list[object]:
    return [_score(seeds), *_beside_bound(seeds, "eps")]


def _status(seeds: list[Row]) -> str:
    ends = Counter("spent" if (row["goal"], row["status"]) == ("budget", "budget") else row["status"] for row in seeds)
    return ", ".join(f"{count} {end}" if len(seeds) > 1 else end for end, count in ends.items())


ADVICE = {
    ("eps", "budget"): "Some runs spent their budget before they reached eps; --budget raises it.",
    ("eps", "stopped"): "In some runs the method returned before it reached eps.",
    ("budget", "stopped"): "In some runs the method returned before it had spent the budget.",
    ("budget", "reached"): "Some runs ended early, as near to the minimum as doubles can tell.",
}
DIVERGED = "Some runs diverged: a queried point or its error was NaN, infinite or astronomically large."
NO_CALLS = "Some runs made no call at all: the method never queried the oracle, or its first batch is above the budget."


def advice(rows: list[Row]) -> list[str]:
    """What the statuses mean."""
    ends = {(row["goal"], row["status"]) for row in rows}
    idle = any(row["oracle_calls"] == 0 and row["status"] in ("stopped", "budget") for row in rows)
    diverged = any(status == "diverged" for _, status in ends)
    return [*(text for end, text in ADVICE.items() if end in ends), DIVERGED * diverged, NO_CALLS * idle]


def next_commands(rows: list[Row], out: Path | None, trace: Path | None) -> str:
    """What is worth doing with these rows."""
    by_budget = rows[0]["goal"] == "budget"
    several = len({row["budget" if by_budget else "eps"] for row in rows}) > 1
    commands = [f"plb plot {shlex.quote(str(trace))}"] if trace else []
    if out and several:
        commands += [f"plb {command} {shlex.quote(str(out))}" for command in ("fit-rate", "plot")]
    if commands or not out:
        return "  or  ".join(commands)
    more = "more values of --budget" if by_budget else "--sweep in place of --eps"
    return f"the same command with {more}, to measure a slope"
