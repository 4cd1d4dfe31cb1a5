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
    context = click.get_current_context()
    words = ["plb", str(context.info_name)]
    for option in context.command.params:
        name = str(option.name)
        if name in changes:
            words += _as_words(option, changes[name])
        elif context.get_parameter_source(name) is ParameterSource.COMMANDLINE:
            words += _as_words(option, context.params[name])
    return " ".join(words)


def _as_words(option: click.Parameter, value: Any) -> list[str]:
    flag = option.opts[-1]
    if value is None or value is False or value in ((), []):
        return []
    if value is True:
        return [flag]
    takes_no_list = option.multiple and option.name in ("method", "param")
    words = []
    for each in value if takes_no_list else [value]:
        words += [flag, shlex.quote(_as_text(str(option.name), each))]
    return words


def _as_text(name: str, value: Any) -> str:
    if name == "param":
        return f"{value[0]}={_as_text('', value[1])}"
    if isinstance(value, list | tuple):
        return ",".join(map(value_text, value))
    return str(value)


def after(rows: list[Row], experiment: Experiment, out: Path | None, trace: Path | None) -> list[str]:
    """Fit and plot what is stored or, if it shows no slope yet, run what does."""
    goal = Goal(rows[0]["goal"])
    family = families.of_rows(rows[0]["instance"])
    is_fixed = bool(family and family.is_fixed)
    commands = []
    if trace and any(row["oracle_calls"] for row in rows):
        commands.append(f"plb plot {shlex.quote(str(trace))}")
        if is_fixed and any(map(_is_long, rows)):
            commands.append(f"plb fit-rate {shlex.quote(str(trace))}")
    if out and _has_a_slope(rows, goal):
        commands += [f"plb {name} {shlex.quote(str(out))}" for name in ("fit-rate", "plot")]
    if commands or trace or not out:
        return commands
    if len({row[goal.given] for row in rows}) > 1:
        return []
    return _towards_a_slope(rows[0], experiment, is_fixed)


def _is_long(row: Row) -> bool:
    """Whether a run has enough steps for its trace to be fitted."""
    return row["status"] != "diverged" and row["oracle_calls"] >= 20 * (row["batch"] or 1)


def _towards_a_slope(row: Row, experiment: Experiment, is_fixed: bool) -> list[str]:
    """After runs at one ε or one budget: a sweep, or a trace on a fixed function."""
    goal = Goal(row["goal"])
    if goal is Goal.TARGET and families.by_name(row["instance"]):
        sweep = replace(experiment.on(eps=(), sweep=True), budgets=())
        if sweep.refusal() is None:
            return [command(eps=None, sweep=True)]
    if is_fixed:
        return [command(trace=TRACE)]
    if goal is Goal.TARGET:
        return []
    # One run on a chain that is rebuilt for each budget shows no rate, and one on a fixed function does.
    name = "tapered" if row["alpha"] else "nonconvex"
    is_exact = not row["sigma2"]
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
