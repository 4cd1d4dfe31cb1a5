"""Starting points: one that is given, or one for each seed that a user's function draws."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plb_cli.core import Vector
from plb_cli.errors import InputError, RunError, crash
from plb_cli.user import global_state


def as_start(x0: Any) -> Vector:
    """A new array of doubles. Refuses what is no starting point."""
    try:
        start = np.array(x0, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"x0 must be an array of real numbers: {error}") from None
    if not (start.size and np.isfinite(start).all()):
        raise InputError("x0 must be finite, and must not be empty")
    return start


@dataclass(frozen=True)
class Maker:
    """A user's function that makes a start, a model or its parameters. The global generators are seeded for it."""

    make: Callable[[np.random.Generator], Any]
    torch_type: str | None = field(default_factory=global_state.torch_default)
    """torch's default type where the user gave the function. Its random numbers depend on that."""

    def __call__(self, rng: np.random.Generator) -> Any:
        with global_state.seeded(int(rng.integers(2**32)), self.torch_type):
            try:
                return self.make(rng)
            except InputError:
                raise
            except Exception as error:  # no step has caused it, so it is never a `Failure`
                raise RunError(str(crash("making a start", error))) from error

    def first(self) -> Any:
        """The one on which the function is checked. It is no seed's."""
        return self(np.random.default_rng(0))
