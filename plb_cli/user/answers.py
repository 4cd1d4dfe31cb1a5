"""Finding the point in what a method yields or returns."""

import inspect
from collections.abc import Iterable, Mapping

from plb_cli.core import Oracle, Vector
from plb_cli.core.objective import as_array
from plb_cli.errors import InputError

NOT_A_POINT = "The method returned something that is not a point of the instance, so that is not taken as its answer."


def points_in(answer: object, dimension: int) -> list[Vector]:
    """All of it, the `x` of a SciPy result, or else those members of a tuple, list or dict that are points."""
    members: Iterable[object] = ()
    if isinstance(answer, Mapping):
        members = answer.values()
    elif isinstance(answer, tuple | list):
        members = answer
    for candidates in ([answer], [getattr(answer, "x", None)], members):
        points = [_as_point(each, dimension) for each in candidates]
        found = [point for point in points if point is not None]
        if found:
            return found
    return []


def _as_point(thing: object, dimension: int) -> Vector | None:
    try:
        array = as_array(thing)
    except (ValueError, TypeError, RuntimeError):
        return None
    if array.shape == (dimension,) and array.dtype.kind in "fiub":
        return array
    return None


def finish(answer: object, oracle: Oracle) -> object:
    """Run a generator to its end, reporting the point in all that it yields. Returns what the method returned."""
    if not inspect.isgenerator(answer):
        return answer
    dimension = len(oracle.x0)
    while True:
        try:
            yielded = next(answer)
        except StopIteration as end:
            return end.value
        points = points_in(yielded, dimension)
        if len(points) == 1:
            oracle.report(points[0])
        elif yielded is not None:
            raise InputError(
                f"a method must yield its answer: one real vector of shape ({dimension},), alone or in a tuple. "
                f"This one yields {len(points)} such vectors in a value of type {type(yielded).__name__}"
            )
