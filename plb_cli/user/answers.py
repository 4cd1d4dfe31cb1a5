"""Finding the point in what a method yields or returns."""

import inspect

from plb_cli.core import Oracle, Vector
from plb_cli.core.objective import as_array

NOT_A_POINT = "The method returned something that is not a point of the instance, so that is not taken as its answer."


def as_point(answer: object, dimension: int) -> Vector | None:
    """All of it, the `x` of a SciPy result, or the first of a pair."""
    first = answer[0] if isinstance(answer, tuple) and answer else None
    for candidate in (answer, getattr(answer, "x", None), first):
        try:
            array = as_array(candidate)
        except (ValueError, TypeError, RuntimeError):
            continue
        if array.shape == (dimension,) and array.dtype.kind in "fiub":
            return array
    return None


def finish(answer: object, oracle: Oracle) -> object:
    """Run a generator to its end, reporting each point that it yields. Returns what the method returned."""
    if not inspect.isgenerator(answer):
        return answer
    dimension = len(oracle.x0)
    while True:
        try:
            yielded = next(answer)
        except StopIteration as end:
            return end.value
        if (point := as_point(yielded, dimension)) is not None:
            oracle.report(point)
        elif getattr(yielded, "ndim", 0):  # a loss or a log may be yielded, but an array is meant as a point
            raise ValueError(f"a yielded point must be a real vector of shape ({dimension},)")
