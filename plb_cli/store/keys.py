"""The keys by which planned runs and stored rows are matched. Each is a frozen value, made from a row's columns."""

from typing import NamedTuple

from plb_cli.core import Goal
from plb_cli.store import schema
from plb_cli.store.schema import Row

CLASS_COLUMNS = ("alpha", "L", "tau", "delta0", "sigma2", "constants")


class Subject(NamedTuple):
    """One method on one instance, in one class and for one kind of goal."""

    instance: str
    method: str
    problem_class: tuple[object, ...]
    facts: tuple[str, ...]
    goal: Goal


class CurveKey(NamedTuple):
    """The runs that differ only in their ε or budget, and in their seed."""

    subject: Subject
    tuning: str
    params: str


class RunKey(NamedTuple):
    """One run, whatever the version of the code that makes it."""

    curve: CurveKey
    params: str
    """Unlike the curve's, these have the values that a search chose."""
    eps: float | None
    budget: float | None
    seed: float | None


def _setting(value: object) -> float | None:
    return schema.rounded(schema.stored(value))


def run_key(row: Row) -> RunKey:
    """The key of a stored row, or of the columns of a planned run."""
    filled = schema.filled(row)
    subject = Subject(
        instance=filled["instance"],
        method=filled["method"],
        problem_class=tuple(_setting(filled[name]) for name in CLASS_COLUMNS),
        facts=tuple(filled[name] for name in schema.FACTS),
        goal=Goal(filled["goal"]),
    )
    return RunKey(
        curve=CurveKey(subject, filled["tuning"], schema.curve_params(filled)),
        params=filled["params"],
        eps=_setting(filled["eps"]),
        budget=_setting(filled["budget"]),
        seed=schema.stored(filled["seed"]),
    )
