"""Methods for exact gradients. Each runs until the oracle ends the run."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from plb_cli import theory
from plb_cli.core import Instance, Method, Oracle, Pace, Params, Vector
from plb_cli.core.method import requiring
from plb_cli.core.minimizing import scipy_minimize
from plb_cli.core.schedules import Schedule, constant
from plb_cli.errors import InputError, require_count, require_fraction, require_positive
from plb_cli.theory import Problem


def gd(oracle: Oracle, step: float, schedule: Schedule = constant) -> None:
    """Gradient descent as in Proposition C.1: x ← x − step·∇f(x)."""
    x = oracle.x0
    while True:
        x = x - step * schedule() * oracle.gradient(x)


def heavy_ball(oracle: Oracle, step: float, momentum: float = 0.9, schedule: Schedule = constant) -> None:
    """Polyak (1964): x_(k+1) = x_k − step·∇f(x_k) + momentum·(x_k − x_(k−1))."""
    previous = x = oracle.x0
    while True:
        previous, x = x, x - step * schedule() * oracle.gradient(x) + momentum * (x - previous)


def nesterov(oracle: Oracle, step: float, schedule: Schedule = constant) -> None:
    """Nesterov (1983): x_k = y_k − step·∇f(y_k) and y_(k+1) = x_k + (t_k − 1)/t_(k+1)·(x_k − x_(k−1)).

    Here t_0 = 1 and t_(k+1) = (1 + √(1 + 4t_k²))/2. The queried points y_k are the ones measured.
    """
    x = y = oracle.x0
    t = 1.0
    while True:
        previous = x
        x = y - step * schedule() * oracle.gradient(y)
        t_next = (1 + math.sqrt(1 + 4 * t * t)) / 2
        y = x + (t - 1) / t_next * (x - previous)
        t = t_next


def polyak(oracle: Oracle, minimum: float) -> None:
    """Polyak (1969): x ← x − (f(x) − f*)/‖∇f(x)‖²·∇f(x). It is told f*."""
    x = oracle.x0
    while True:
        value, gradient = oracle.value_and_gradient(x)
        norm = np.linalg.norm(gradient)
        if norm == 0:
            return
        x = x - (value - minimum) / norm * (gradient / norm)


def lbfgs(oracle: Oracle, scale: float = 1.0, maxcor: int = 10) -> object:
    """SciPy's L-BFGS-B, the method of Byrd, Lu, Nocedal and Zhu (1995), with `maxcor` correction pairs."""
    return minimize(oracle, "L-BFGS-B", scale, maxcor=maxcor)


def cg(oracle: Oracle, scale: float = 1.0) -> object:
    """SciPy's nonlinear conjugate gradient: Polak and Ribière (1969) with β cut at zero (PR+), and a Wolfe search."""
    return minimize(oracle, "CG", scale)


WITHOUT_GRADIENTS = ("nelder-mead", "powell", "cobyla", "cobyqa")
LIMITS = {"tnc": ("maxfun",), "l-bfgs-b": ("maxiter", "maxfun"), "cobyqa": ("maxiter", "maxfev")}
"""The options by which each of SciPy's methods would give up, where that is not `maxiter` alone."""

COUNT_VALUES = {"nelder-mead": "maxfev", "powell": "maxfev", "cobyla": "maxiter", "cobyqa": "maxfev"}
"""The option that stops a method at an exact count. These move their answer between two callbacks."""


def minimize(oracle: Oracle, method: str = "BFGS", value_unit: float = 1.0, hess: Any = None, **options: Any) -> object:
    """`scipy.optimize.minimize` with its stopping rules switched off. Further keywords are its `options`.

    SciPy expects lengths and values near 1, so it sees x in units of a hinted length, and f in units of `value_unit`.
    For a budget, its answer is the last point that it has accepted, and never a trial point of its line search.
    """
    _require_possible(hess, options)
    length = oracle.hints.units[0] if oracle.hints.units else oracle.hints.length
    kind = str(method).lower()

    def value(y: Vector) -> float:
        return oracle.value(length * y) / value_unit

    def value_and_gradient(y: Vector) -> tuple[float, Vector]:
        height, gradient = oracle.value_and_gradient(length * y)
        return height / value_unit, gradient * (length / value_unit)

    def accept(y: Vector, *state: object) -> None:
        oracle.report(length * y)

    ours: Params = dict.fromkeys(LIMITS.get(kind, ("maxiter",)), 10**6 if kind == "cobyla" else 2**31 - 1)
    if kind == "powell":
        ours["xtol"] = 1e-4  # SciPy's default: it is no stopping rule, but the precision of a line search
    if not oracle.has_target:
        oracle.report(oracle.x0)
        if kind in COUNT_VALUES:
            ours[COUNT_VALUES[kind]] = min(oracle.budget, ours["maxiter"])
    form: Params = {"fun": value} if kind in WITHOUT_GRADIENTS else {"fun": value_and_gradient, "jac": True}
    if not oracle.has_target:
        form |= _accepting_with_gradients(value_and_gradient, accept) if kind == "slsqp" else {"callback": accept}
    result = scipy_minimize(x0=oracle.x0 / length, hess=hess, method=method, tol=1e-100, options=ours | options, **form)
    result.x = length * result.x
    if not oracle.has_target and oracle.calls == oracle.budget:
        oracle.report(result.x)
        oracle.value(result.x)  # which ends the run as one that has spent its budget
    return result


def _accepting_with_gradients(
    value_and_gradient: Callable[[Vector], tuple[float, Vector]], accept: Callable[[Vector], None]
) -> Params:
    """SLSQP calls back at trial points. But it asks for a gradient only where it has just accepted a value."""
    gradients: dict[bytes, Vector] = {}

    def value(y: Vector) -> float:
        gradients.clear()
        height, gradients[y.tobytes()] = value_and_gradient(y)
        return height

    def gradient(y: Vector) -> Vector:
        accept(y)
        if y.tobytes() not in gradients:
            value(y)
        return gradients[y.tobytes()]

    return {"fun": value, "jac": gradient}


def _require_possible(hess: Any, options: Params) -> None:
    taken = options.keys() & {"args", "bounds", "callback", "constraints", "hessp", "jac", "tol"}
    if taken:
        raise InputError(
            f"minimize cannot be given {min(taken)}: plb supplies the function and ends the run, and has no constraints"
        )
    if callable(hess):
        raise InputError("the oracle gives no Hessians; use hess=2-point, whose differences are counted")


def inverse_smoothness(instance: Instance, tuning: str | None, given: Params) -> Params:
    """Step 1/L."""
    return {"step": 1 / instance.problem.L}


def typical_value(instance: Instance) -> float:
    """The unit in which SciPy sees f."""
    units = instance.hints().units
    return units[1] if units else instance.scale


def _tune_scale(instance: Instance, tuning: str | None, given: Params) -> Params:
    return {"scale": typical_value(instance)}


def _known_minimum(instance: Instance, tuning: str | None, given: Params) -> Params:
    if (math.isnan(instance.minimum) or instance.objective.measures == "loss") and "minimum" not in given:
        raise InputError(f"polyak needs the minimum value, which {instance.name} does not attain or does not state")
    return {"minimum": instance.minimum}


def _pace(instance: Instance, arguments: Params) -> Pace:
    return Pace(arguments.get("step", 1 / instance.problem.L), batch=1, calls=1)


def has_textbook_step(instance: Instance, arguments: Params) -> bool:
    """Whether the step is 1/L throughout, as the theorems ask."""
    return arguments["step"] == 1 / instance.problem.L and arguments["schedule"] == "constant"


def _gd_calls_bound(instance: Instance, arguments: Params) -> int | None:
    return instance.upper_bound if has_textbook_step(instance, arguments) else None


def _gd_error_bound(problem: Problem, step: float, calls: float) -> float:
    covered = problem.is_pl_class and not problem.sigma2 > 0 and math.isclose(step * problem.L, 1, rel_tol=1e-9)
    return theory.gd_gap_bound(problem, calls) if covered else math.nan


def _method(name: str, title: str, function: Callable[..., object], **declared: Any) -> Method:
    usual: Params = {"tune": inverse_smoothness, "needs": "exact gradients", "pace": _pace, "tosses_coins": False}
    return Method(name, function, title=title, **usual | declared)


_check_scipy = requiring(scale=require_positive, maxcor=require_count)

METHODS = [
    _method("gd", "GD", gd, calls_bound=_gd_calls_bound, error_bound=_gd_error_bound, coordinatewise=True),
    _method("heavy-ball", "heavy ball", heavy_ball, check=requiring(momentum=require_fraction), coordinatewise=True),
    _method("nesterov", "Nesterov", nesterov, coordinatewise=True),
    _method("polyak", "Polyak step", polyak, tune=_known_minimum, needs="function values"),
    _method("lbfgs", "L-BFGS", lbfgs, tune=_tune_scale, needs="function values", check=_check_scipy),
    _method("cg", "CG", cg, tune=_tune_scale, needs="function values", check=_check_scipy),
]
