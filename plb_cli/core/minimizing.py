"""SciPy's minimiser, which both the built-in methods and the search for a minimum call."""

import sys
from contextlib import nullcontext
from typing import Any


def scipy_minimize(*arguments: Any, **keywords: Any) -> Any:
    """`scipy.optimize.minimize`, with its linear algebra on one thread if torch is loaded.

    SciPy and torch each have threads that wait busily for more work. When the two take turns, those threads fight for
    the cores, and a small model runs ten to a hundred times slower.
    """
    from scipy import optimize
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1, "blas") if "torch" in sys.modules else nullcontext():
        return optimize.minimize(*arguments, **keywords)
