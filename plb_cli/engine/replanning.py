"""From a stored row back to its run. This is the one place in which a row's text becomes a method's values again."""

from dataclasses import replace
from typing import Any

from plb_cli.core import Instance, Request, Run, notation
from plb_cli.engine import method_entries
from plb_cli.engine.method_entries import Entry
from plb_cli.engine.plan import NamedInstance, Options, plan_entries
from plb_cli.store import schema
from plb_cli.store.schema import Row


class Replanner:
    """For the stored rows of one method on one instance, of which some runs are planned now."""

    def __init__(self, planned: list[Run]) -> None:
        self.planned = planned
        self.first = planned[0]
        self.built_in = method_entries.built_in_texts(self.first.method)
        self.values: dict[tuple[str, str], Any] = {}
        """By name and text, the values of the planned runs. An object can be had in no other way."""
        for run in planned:
            texts = notation.parse(run.names.params).given
            self.values |= {(name, texts[name]): value for name, value in run.params.items()}

    def entry_of(self, row: Row) -> Entry | None:
        """The method with the values that the user had set. None if the row has one that cannot be had again."""
        method = self.first.method
        texts = notation.parse(row["params"]).given
        if self.built_in.keys() - texts.keys():
            return None
        grid = {}
        for name, text in texts.items():
            if (name, text) in self.values:
                grid[name] = [self.values[name, text]]
            elif self.built_in.get(name) == text or name in (*self.first.instance.params, "tuning", "regime"):
                continue
            elif name in self.built_in or "#" in text or not method.takes(name):
                return None
            else:
                try:
                    grid[name] = [notation.read_value(text)]
                except ValueError:
                    return None
        return Entry(method, grid)

    def run_of(self, row: Row) -> Run | None:
        """The run behind a row, or None if today's code refuses it."""
        first = self.first
        entry = self.entry_of(row)
        if entry is None or (row["seed"] is None and first.seed is not None):
            return None
        tuning = notation.parse(row["params"]).given.get("tuning", row["tuning"])
        try:
            place = NamedInstance(self._instance_of(row), first.names.instance, first.names.code)
            (run,) = plan_entries([place], [entry], Options(tuning=tuning, budgets=[row["budget"]], seeds=1))
        except ValueError:
            return None
        return replace(run, seed=None if row["seed"] is None else int(row["seed"]), tuning=row["tuning"])

    def _instance_of(self, row: Row) -> Instance:
        goal = self.first.instance.goal
        for run in self.planned:
            if schema.rounded(run.columns()[goal.given]) == schema.rounded(row[goal.given]):
                return run.instance
        return Request.behind(self.first.instance).for_goal(goal, row[goal.given])
