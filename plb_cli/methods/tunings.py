"""What the stochastic methods declare: how each gets its step and batch, and how quick it then is.

`tuned` asks the family, which knows the instance. `textbook` knows only the class, and so does `proved`.
"""

from collections.abc import Callable
from typing import Any

from plb_cli.core.instance import Instance
from plb_cli.core.method import Method, Pace, Params, requiring
from plb_cli.errors import InputError, require_count, require_fraction, require_positive
from plb_cli.methods import proved, stochastic

ADAM_STEP = 0.03
"""Adam's step is a length. This is its share of the length over which the function changes."""


def _textbook(instance: Instance, given: Params) -> Params:
    return {"step": 1 / instance.problem.L, "batch": given.get("batch") or instance.family.textbook_batch(instance)}


def _constant_step(instance: Instance, tuning: str | None, given: Params) -> Params:
    if tuning == "textbook":
        return _textbook(instance, given)
    return instance.family.hinted(instance, given.get("batch"))


def _sgd(instance: Instance, tuning: str | None, given: Params) -> Params:
    if tuning == "textbook":
        return _textbook(instance, given)
    if tuning == "proved":
        problem = proved.aimed("sgd's tuning proved", instance, lambda aim: proved.Schedule.of(aim).calls)
        return {"step": 1 / problem.L, "batch": proved.Schedule.of(problem)}
    return instance.family.tuned_sgd(instance, given.get("batch"))


def _momentum(instance: Instance, tuning: str | None, given: Params) -> Params:
    """SGD's batch, and a step that moves as far in the end as SGD's does."""
    plain, momentum = _constant_step(instance, tuning, given), given.get("momentum", 0.9)
    return plain | {"step": (1 - momentum) * plain["step"], "momentum": momentum}


def _adam(instance: Instance, tuning: str | None, given: Params) -> Params:
    if not (instance.family.has_one_length or "step" in given):
        raise InputError(f"the step of adam is a length, and no one length suits all of {instance.name}; set step")
    step = ADAM_STEP * instance.family.hints(instance).length
    return _constant_step(instance, tuning, given) | {"step": step, "floor": 1e-8 * instance.gradient_unit}


def _recursive(instance: Instance, tuning: str | None, given: Params) -> Params:
    if tuning == "tuned":
        return instance.family.tuned_recursive(instance, given.get("batch"))
    if not (instance.exact or instance.family.mean_squared_smooth):
        raise InputError(
            f"the textbook settings of PAGE and SPIDER need a mean-squared-smooth oracle, and that of {instance.name} "
            "is not; use the tuning tuned"
        )
    return _textbook(instance, given)


def _ideal(instance: Instance, tuning: str | None, given: Params) -> Params:
    return instance.family.ideal(instance)


def _sgd_calls_bound(instance: Instance, arguments: Params) -> float | None:
    """The theorem covers its own step and batches, and nothing else."""
    schedule = arguments["batch"]
    covered = isinstance(schedule, proved.Schedule) and arguments["step"] == 1 / instance.problem.L
    return schedule.calls if covered and not arguments.get("decay") and instance.problem.eps > 0 else None


def _sgd_pace(instance: Instance, arguments: Params) -> Pace:
    if isinstance(schedule := arguments["batch"], proved.Schedule):
        return Pace(arguments["step"], batch=1, calls=1, total=schedule.calls)
    return Pace(arguments["step"], arguments["batch"], calls=arguments["batch"])


def _hinted_pace(instance: Instance, arguments: Params) -> Pace:
    return Pace(instance.family.hints(instance).step, arguments["batch"], calls=arguments["batch"])


def _adam_pace(instance: Instance, arguments: Params) -> Pace:
    hints = instance.family.hints(instance)
    slowdown = max(1, ADAM_STEP * hints.length / arguments["step"])
    return Pace(hints.step / slowdown, arguments["batch"], calls=arguments["batch"])


def _recursive_pace(instance: Instance, arguments: Params) -> Pace:
    """A step costs at most 3b′ in the mean, and b′ of those calls can reveal something."""
    small = arguments.get("small_batch") or stochastic.root_batch(arguments["batch"])
    return Pace(arguments["step"], small, calls=3 * small, once=10 * arguments["batch"])


_check_momentum = requiring(momentum=require_fraction)
_check_adam = requiring(beta1=require_fraction, beta2=require_fraction, floor=require_positive)
_check_recursive = requiring(small_batch=require_count)


def _method(name: str, title: str, function: Callable[..., object], **declared: Any) -> Method:
    usual: Params = {"tunings": ("tuned", "textbook"), "tosses_coins": False, "coordinatewise": True}
    return Method(name, function, title=title, **usual | declared)


METHODS = [
    _method(
        "sgd",
        "SGD",
        stochastic.sgd,
        tune=_sgd,
        pace=_sgd_pace,
        tunings=("tuned", "textbook", "proved"),
        calls_bound=_sgd_calls_bound,
    ),
    _method(
        "sgd-momentum",
        "SGD with momentum",
        stochastic.sgd_momentum,
        tune=_momentum,
        pace=_sgd_pace,
        check=_check_momentum,
    ),
    _method("adam", "Adam", stochastic.adam, tune=_adam, pace=_adam_pace, check=_check_adam),
    _method(
        "page",
        "PAGE",
        stochastic.page,
        tune=_recursive,
        pace=_recursive_pace,
        check=_check_recursive,
        tosses_coins=True,
    ),
    _method("spider", "SPIDER", stochastic.spider, tune=_recursive, pace=_recursive_pace, check=_check_recursive),
    proved.PAGE_RESTARTED,
    _method("ideal", "ideal", stochastic.ideal, tune=_ideal, pace=_hinted_pace, tunings=(), parameters={"batch": 1}),
]
