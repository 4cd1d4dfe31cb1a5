"""The commands that are worth running next. Each is whole, and is offered only where it can succeed."""

import shlex
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from plb_cli import families
from plb_cli.core import Goal
from plb_cli.core.notation import value_text
from plb_cli.engine.experiment import Experiment
from plb_cli.store.keys import CurveKey, run_key
from plb_cli.store.schema import Row

TRACE = Path("results/trace.csv")


def command(**changes: Any) -> str:
    """The present command as the user typed it, with other values for some options. None leaves an option out."""
    context, words = click.get_current_context(), []
    for option in context.command.params:
        name, flag = str(option.name), option.opts[-1]
        is_typed = context.get_parameter_source(name) is ParameterSource.COMMANDLINE
        value = changes.get(name, context.params.get(name) if is_typed else None)
        if value is None or value is False or value in ((), []):
            continue
        for each in value if name in ("method", "param") else [value]:
            words += [flag] if each is True else [flag, shlex.quote(_as_text(name, each))]
    return " ".join(["plb", str(context.info_name), *words])


def _as_text(name: str, value: Any) -> str:
    if name == "param":
        return f"{value[0]}={_as_text('', value[1])}"
    return ",".join(map(value_text, value)) if isinstance(value, list | tuple) else str(value)


def next_commands(rows: list[Row], experiment: Experiment, out: Path | None, trace: Path | None) -> list[str]:
    """Fit and plot what is stored or, if it shows no slope yet, run what does."""
    goal, family = Goal(rows[0]["goal"]), families.of_rows(rows[0]["instance"])
    is_fixed, commands = bool(family and family.is_fixed), []
    if trace and any(row["oracle_calls"] for row in rows):
        is_long = any(row["status"] != "diverged" and row["oracle_calls"] >= 20 * (row["batch"] or 1) for row in rows)
        names = ("plot", "fit-rate") if is_fixed and is_long else ("plot",)
        commands += [f"plb {name} {shlex.quote(str(trace))}" for name in names]
    if out and _has_a_slope(rows, goal):
        commands += [f"plb {name} {shlex.quote(str(out))}" for name in ("fit-rate", "plot")]
    if commands or trace or not out or len({row[goal.given] for row in rows}) > 1:
        return commands
    if goal is Goal.TARGET and families.by_name(rows[0]["instance"]):
        sweep = replace(experiment.on(eps=(), sweep=True), budgets=())
        if sweep.refusal() is None:
            return [command(eps=None, sweep=True)]
    if is_fixed:
        return [command(trace=TRACE)]
    if goal is Goal.TARGET:
        return []
    # One run on a chain that is rebuilt for each budget shows no rate, and one on a fixed function does.
    name = "tapered" if rows[0]["alpha"] else "nonconvex"
    is_exact = not rows[0]["sigma2"]
    if experiment.on(family=name, constants="", exact=is_exact).refusal():
        return []
    noise = {"sigma2": [0]} if is_exact else {}
    return [command(name=name, constants=None, trace=TRACE, **noise)]


def _has_a_slope(rows: list[Row], goal: Goal) -> bool:
    """Whether some curve has finished all its runs at two values of ε, or at two budgets."""
    given: defaultdict[CurveKey, set[float]] = defaultdict(set)
    censored: defaultdict[CurveKey, set[float]] = defaultdict(set)
    for row in rows:
        curve = run_key(row).curve
        given[curve].add(row[goal.given])
        if not goal.is_finished(row):
            censored[curve].add(row[goal.given])
    return any(len(given[curve] - censored[curve]) > 1 for curve in given)
