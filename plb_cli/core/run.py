"""The one description of a run."""

from dataclasses import asdict, dataclass
from numbers import Real
from typing import Any

from plb_cli.core.instance import Instance
from plb_cli.core.method import Method, Params
from plb_cli.fingerprint import combine, params_text
from plb_cli.version import __version__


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
    seed: int | None
    """None where nothing is random."""
    budget: int

    @property
    def repeatable(self) -> bool:
        """Whether a stored row with the same columns can stand for this run."""
        function = self.instance.family.fingerprint
        return self.method.repeatable and (function is None or function.complete)

    def columns(self) -> dict[str, Any]:
        """The part of this run's row that is known before it runs."""
        instance, method, function = self.instance, self.method, self.instance.family.fingerprint
        numbers = {name: value for name, value in self.arguments.items() if isinstance(value, Real)}
        return asdict(instance.problem) | {
            "instance": instance.name,
            "method": method.name,
            "tuning": self.tuning,
            "sigma2": instance.problem.sigma2 if instance.objective.random else None,
            "constants": instance.constants,
            "chain_length": instance.objective.length,
            "q": instance.q,
            "step": numbers.get("step"),
            "batch": numbers.get("batch"),
            "seed": self.seed,
            "budget": self.budget,
            "upper_bound": method.calls_bound(instance, self.arguments),
            "version": __version__,
            "params": params_text(method.bound_params | self.params | instance.params) or None,
            "code": combine(method.code, function.code if function else "") or None,
            "dimension": instance.dimension,
            "goal": "eps" if instance.budget is None else "budget",
        }
