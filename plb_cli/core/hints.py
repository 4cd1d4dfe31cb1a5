"""What a family tells a tuning, what a method tells a family, and what theory tells a fit or a test."""

import math
from collections.abc import Callable
from typing import NamedTuple

from plb_cli.core.objective import Vector


class Differences(NamedTuple):
    """Settings for a method that updates its gradient estimate by differences, as PAGE and SPIDER do."""

    step: float
    batch: int
    small_batch: int | None = None
    """The batch of a difference. None leaves it to the method."""


class Hints(NamedTuple):
    """What a tuning may know of an instance, in the problem's units. Only the first three are needed."""

    step: float
    """A good constant step for SGD."""
    batch: int
    """The constant batch that goes with it."""
    length: float
    """A distance over which the function changes markedly."""
    has_one_length: bool = True
    """Whether that distance suits every coordinate."""
    decaying_step: float | None = None
    """The c for which SGD with the step c/t at step t does better than with a constant one."""
    decaying_batch: int = 1
    """The batch that goes with that step."""
    growing_batch: Callable[[int], float] | None = None
    """The batch `growing`, with which SGD does better than with a constant one. Pass it to `oracle.gradient`."""
    tuned_for: tuple[str, ...] = ("sgd",)
    """The built-in methods that were tuned on this family. The others get defaults, and are not called `tuned`."""
    momentum_gain: float = 1.0
    """How many times further than SGD's a step of SGD with momentum should move in the end."""
    adam: tuple[float, float] | None = None
    """A step and an eps for Adam, where no one length suits a whole run."""
    differences: Differences | None = None
    """Settings for PAGE and SPIDER, where SGD's do not suit them."""
    waiting_batch: int | Vector = 1
    """A batch that wastes few calls while a method waits for a reveal, or one such batch for each link."""
    units: tuple[float, float] | None = None
    """A length and a value that are typical of the whole way down, where `length` and the scale S are not."""


class Regime(NamedTuple):
    """What theory says about one point of a curve."""

    slope: float = math.nan
    """The slope of log(calls) on log(ε) there, or NaN if none is predicted."""
    label: str = ""
    """Points with different labels are fitted apart."""
    note: str = ""
    """What a reader of the fit must be told."""
    height: float = math.nan
    """The bound there, if it is no power law. The predicted slope is then the one fitted through these."""
    is_geometric: bool = False
    """Whether the calls grow as log(1/ε). No power is then fitted, and plots put the calls on a linear axis."""


class ProvedFloor(NamedTuple):
    """After some numbers of calls, every method has at least these expected errors on some function of a class."""

    errors: Vector
    """The gap, or the least gradient norm. It is 0 where nothing is proved."""
    dimensions: Vector
    """The dimension of that function."""
    proof: str
    """Which function that is, and where the manual proves this."""


class Pace(NamedTuple):
    """The plain SGD that a method is about as quick as. The default budget follows from it."""

    step: float
    """That SGD's step."""
    batch: int
    """Its batch."""
    calls: int
    """The mean cost of one step."""
    once: int = 0
    """Calls beyond those, such as a first large batch."""
    total: float | None = None
    """The calls within which the method ends by itself, if it does."""
