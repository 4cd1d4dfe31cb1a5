"""What a method, or a claimed bound, is told of a problem."""

import math
from dataclasses import dataclass, field
from typing import Any

from plb_cli.errors import InputError
from plb_cli.theory import CLASS_PARAMETERS, Problem

CONSTANTS = frozenset(("alpha", "eps", *CLASS_PARAMETERS))


@dataclass(frozen=True)
class ToldProblem(Problem):
    """A problem with its dimension. A constant that is not stated is NaN, and reading one is noted."""

    dimension: float = 0
    """The length of a point. It is an int, unless it is beyond 2^53."""
    missed: set[str] = field(default_factory=set, repr=False, compare=False)
    """The constants that have been read although they are not stated."""

    @classmethod
    def of(cls, problem: Problem, dimension: float) -> "ToldProblem":
        """With the same values."""
        return cls(**vars(problem), dimension=int(dimension) if dimension < 2**53 else dimension)

    def __getattribute__(self, name: str) -> Any:
        value = object.__getattribute__(self, name)
        if name in CONSTANTS and math.isnan(value):
            self.missed.add(name)
        return value

    def blame_for_a_nan(self, instance_name: str) -> None:
        """Called when a method has come to a point that is NaN. Raises InputError if it has read a missing constant."""
        if self.missed:
            names = " and ".join(f"oracle.problem.{name}" for name in sorted(self.missed))
            raise InputError(
                f"the method reads {names}, which {instance_name} does not state, and so comes to a point that is NaN. "
                "State what it needs, as in --L 10, or let it take a parameter called step"
            )
