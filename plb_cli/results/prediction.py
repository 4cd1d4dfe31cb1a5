"""What a fit is handed for each row, since this package knows no family."""

import math
from collections.abc import Callable
from typing import NamedTuple

from plb_cli.results.schema import Row


class Prediction(NamedTuple):
    """What is known of a row beside its columns. The first four are those of a `Regime`."""

    slope: float = math.nan
    regime: str = ""
    note: str = ""
    height: float = math.nan
    initial_error: float = math.nan
    by_construction: bool = False
    """Whether the instance is rebuilt for each budget, so that its scaling gives any method the same slope."""


Predict = Callable[[Row], Prediction]
