"""The one description of a run."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

from plb_cli.core import notation
from plb_cli.core.instance import Instance
from plb_cli.core.method import Method, Params
from plb_cli.core.schedules import step_schedule
from plb_cli.version import __version__

MAX_SEED = 2**53
"""The seeds of reported rows lie below this, and those of a tuning do not."""


class Names(NamedTuple):
    """The texts that name a run in its row. They are settled once, before anything runs."""

    instance: str
    method: str
    params: str
    code: str
    """The version of the user's code. Empty for a built-in method on a built-in instance."""


@dataclass(frozen=True)
class Run:
    """One method on one instance with one seed."""

    instance: Instance
    method: Method
    params: Params
    """What the user set."""
    arguments: Params
    """What the method's function gets: the user's values, and the tuning's for the rest."""
    tuning: str | None
    """The row's `tuning`."""
    seed: int | None
    """None where nothing is random."""
    budget: int
    """The most calls that it may make."""
    names: Names
    """The texts of its row."""
    torch_type: str | None = None
    """torch's default type where the run was planned, if torch was loaded there."""

    @property
    def is_built_in(self) -> bool:
        """Whether no code from outside takes part, so that a stored row of this release can stand for the run."""
        return not self.names.code

    @property
    def has_a_tuning_seed(self) -> bool:
        """Whether its seed is one that no reported row can have."""
        return (self.seed or 0) >= MAX_SEED

    @property
    def title(self) -> str:
        """What the progress bar calls it."""
        return f"{self.names.method} {self.names.params} on {self.names.instance}".replace("  ", " ")

    def with_code(self, code: str) -> "Run":
        """The same run, as one of this version."""
        return replace(self, names=self.names._replace(code=code))

    def as_winner(self, searched: Collection[str]) -> "Run":
        """The same run, as the winner of a search over some parameters. Its row names them, unless they are all.

        A name may be followed by a colon and the values that were tried. Searches that differ there form two curves.
        """
        given, facts = notation.parse(self.names.params)
        if given.keys() - set(searched):
            facts["searched"] = ",".join(sorted(searched))
        return replace(self, tuning="best", names=self.names._replace(params=notation.params_text(given, facts)))

    def arguments_with(self, oracle: object) -> Params:
        """The arguments for one call of the method's function: a schedule's name becomes the schedule."""
        name = self.arguments.get("schedule")
        is_ours = self.method.takes_schedule and isinstance(name, str)
        return self.arguments | ({"schedule": step_schedule(str(name), oracle)} if is_ours else {})

    def columns(self) -> dict[str, Any]:
        """The part of this run's row that is known before it runs."""
        numbers = {name: value for name, value in self.arguments.items() if isinstance(value, Real)}
        names = {name: text or None for name, text in self.names._asdict().items()}
        own = {
            "tuning": self.tuning,
            "step": numbers.get("step"),
            "batch": numbers.get("batch"),
            "seed": self.seed,
            "budget": self.budget,
            "upper_bound": self.method.calls_bound(self.instance, self.arguments),
            "version": __version__,
        }
        return self.instance.columns() | names | own
