"""Where the runs of some seeds start."""

import hashlib
from collections.abc import Sequence
from functools import partial

from plb_cli.analysis.results import Starts
from plb_cli.core import Instance, Progress
from plb_cli.engine.tasks import Job, Task
from plb_cli.user import code, global_state


def starts_of(instance: Instance, seeds: Sequence[int]) -> Task[Starts]:
    """A function that draws its starts is asked for each. It may still give the same one every time."""
    if not instance.objective.draws_start:
        return Starts([instance.initial_error], are_drawn=False)
    found = yield [Job(partial(_start, instance, seed)) for seed in seeds]
    errors = [error for error, _ in found]
    points = {digest for _, digest in found}
    return Starts(errors, are_drawn=len(points) > 1)


def _start(instance: Instance, seed: int, progress: Progress | None) -> tuple[float, bytes]:
    """The error at one seed's start, and a digest of that point."""
    with code.around(instance.family.origin), global_state.one_torch_thread():
        own = instance.for_seed(seed)
        return own.initial_error, hashlib.sha256(own.x0.tobytes()).digest()
