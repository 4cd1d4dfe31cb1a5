"""PAGE and SPIDER, which update their estimate of the gradient by differences. g is the mean of a minibatch."""

import math
from collections.abc import Iterable, Iterator
from itertools import count

from plb_cli.core import Differences, Instance, Oracle, Pace, Params, Vector
from plb_cli.core.method import requiring
from plb_cli.core.schedules import Schedule, constant
from plb_cli.errors import InputError, require_count
from plb_cli.methods.presets import step_and_batch, stochastic_method


def root_batch(batch: int) -> int:
    """⌈√b⌉, the usual batch b′ on which PAGE and SPIDER take a difference."""
    return math.isqrt(batch - 1) + 1


def refresh_probability(batch: int, small_batch: int) -> float:
    """PAGE's b′/(b + b′)."""
    return small_batch / (batch + small_batch)


def refresh_period(batch: int, small_batch: int) -> int:
    """SPIDER's ⌈b/b′⌉."""
    return -(-batch // small_batch)


def page(
    oracle: Oracle, step: float, batch: int, small_batch: int | None = None, schedule: Schedule = constant
) -> None:
    """Li, Bao, Zhang and Richtárik (2021): the recursive estimate, refreshed with probability b′/(b + b′)."""
    small = small_batch or root_batch(batch)
    refreshes = (oracle.rng.random() < refresh_probability(batch, small) for _ in count())
    for _ in recursive_steps(oracle, oracle.x0, step, (batch, small), refreshes, schedule):
        pass


def spider(
    oracle: Oracle, step: float, batch: int, small_batch: int | None = None, schedule: Schedule = constant
) -> None:
    """The estimate of Fang, Li, Lin and Zhang (2018), refreshed every ⌈b/b′⌉ steps. The step is not normalised."""
    small = small_batch or root_batch(batch)
    refreshes = (t % refresh_period(batch, small) == 0 for t in count(1))
    for _ in recursive_steps(oracle, oracle.x0, step, (batch, small), refreshes, schedule):
        pass


def recursive_steps(
    oracle: Oracle,
    x: Vector,
    step: float,
    batches: tuple[int, int],
    refreshes: Iterable[bool],
    schedule: Schedule = constant,
) -> Iterator[Vector]:
    """x ← x − step·v; then v is a fresh batch of b, or v ← v + g(new x) − g(old x) on one shared batch of b′.

    Yields each point at which v has been estimated, the first included.
    """
    large, small = batches
    factor = schedule()
    estimate = oracle.gradient(x, large)
    yield x
    for refresh in refreshes:
        previous = x
        x = x - step * factor * estimate
        factor = schedule()
        if refresh:
            estimate = oracle.gradient(x, large)
        else:
            old, new = oracle.gradients([previous, x], small)
            estimate = estimate + (new - old)
        yield x


def _tune(instance: Instance, tuning: str | None, given: Params) -> Params:
    if tuning == "tuned":
        hints = instance.hints(given.get("batch"))
        return (hints.differences or Differences(hints.step, hints.batch))._asdict()
    if not (instance.exact or instance.family.mean_squared_smooth):
        raise InputError(
            f"the textbook settings of PAGE and SPIDER need a mean-squared-smooth oracle, and that of {instance.name} "
            "is not; use the tuning tuned"
        )
    return step_and_batch(instance, tuning, given)


def _pace(instance: Instance, arguments: Params) -> Pace:
    """A step costs at most 3b′ in the mean, and b′ of those calls can reveal something."""
    small = arguments.get("small_batch") or root_batch(arguments["batch"])
    return Pace(arguments["step"], small, calls=3 * small, once=10 * arguments["batch"])


def _require_constant(name: str, batch: object) -> object:
    if isinstance(batch, str):
        raise InputError(
            f"PAGE and SPIDER compute with their batch, so it cannot be {batch}; give one, as in --batch 32"
        )
    return batch


_DECLARED: Params = {
    "tune": _tune,
    "pace": _pace,
    "check": requiring(small_batch=require_count, batch=_require_constant),
}
PAGE = stochastic_method("page", "PAGE", page, tosses_coins=True, **_DECLARED)
SPIDER = stochastic_method("spider", "SPIDER", spider, **_DECLARED)
