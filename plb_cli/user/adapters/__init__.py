"""The optimizers of PyTorch, Optax and SciPy as methods. Each gets the count that a careful loop by hand would."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any

from plb_cli.core import Instance, Method, Oracle, Params
from plb_cli.core.method import REQUIRED, keyword_parameters
from plb_cli.core.schedules import constant
from plb_cli.errors import OF_A_BAD_STEP, InputError, Rejected, RunError
from plb_cli.methods import deterministic
from plb_cli.methods.presets import usual_batch
from plb_cli.user import versions
from plb_cli.user.adapters import optax_loop, torch_loop
from plb_cli.user.adapters.facts import open_parameters

EXTRAS = ("torch", "optax")

ADDED: Params = {"batch": 1, "schedule": constant}
"""The parameters that an adapter adds to those of the library."""


def require_installed(module: str) -> None:
    """Refuse a module of an optional library that is missing, with the remedy."""
    library = module.partition(".")[0]
    if library in EXTRAS and find_spec(library) is None:
        raise InputError(f"{library} is not installed; install it with: {sys.executable} -m pip install {library}")


def torch_method(make: Callable[..., Any]) -> Method:
    """The method of a function that makes a PyTorch optimizer. It can be used as a decorator.

    Args:
        make: `make(params, ...)` returns any number of optimizers and learning-rate schedulers. If its first parameter
            is called `model`, it gets the module. Its further arguments are the method's parameters, and one called
            `budget` gets the run's budget.
    """
    takes_module = next(iter(keyword_parameters(make, skip=0)), None) == "model"
    run = partial(torch_loop.run, make, takes_module)
    parameters = ADDED | open_parameters(make, skip=1)
    return Method(versions.name_of(make), run, _tune_torch, parameters=parameters, library="torch")


def optax_method(make: Callable[..., Any]) -> Method:
    """The method of a function that makes an Optax transformation. It can be used as a decorator.

    Args:
        make: `make(...)` returns a gradient transformation. Its arguments are the method's parameters, and one called
            `budget` gets the run's budget.
    """
    parameters = ADDED | open_parameters(make, skip=0)
    run: Callable[..., None] = optax_loop.run
    if "key" in parameters and any(parameters["key"] is unset for unset in (None, REQUIRED)):  # Optax's word for a seed
        run = optax_loop.run_with_key
        parameters["key"] = None
    return Method(versions.name_of(make), partial(run, make), _tune, parameters=parameters, library="optax")


def adapt(found: Any, name: str) -> Method | None:
    """The method for one of the libraries' objects, or None. A library that is not yet imported cannot have made it."""
    torch = sys.modules.get("torch")
    scipy = sys.modules.get("scipy.optimize")
    inner, fixed = (found.func, found.keywords) if isinstance(found, partial) else (found, {})
    home = str(getattr(inner, "__module__", "")).partition(".")[0]
    if is_transformation(found):
        return replace(optax_method(lambda: found), name=name)
    if torch and isinstance(inner, type) and issubclass(inner, torch.optim.Optimizer):
        method = torch_method(found)
    elif home == "optax" and callable(found):
        method = optax_method(found)
    elif scipy and inner is scipy.minimize:
        fixed = {key: value for key, value in fixed.items() if key != "options"} | fixed.get("options", {})
        method = Method(name, partial(deterministic.minimize, **fixed), _tune_scipy, needs="function values")
    else:
        return None
    is_librarys = home in (*EXTRAS, "scipy")
    function = partial(_with_the_librarys_reason, name, method.function) if is_librarys else method.function
    return replace(method, name=name, function=function, bound_params=fixed)


def is_transformation(found: Any) -> bool:
    """Whether an object is one of Optax's gradient transformations."""
    optax = sys.modules.get("optax")
    return optax is not None and isinstance(found, (optax.GradientTransformation, optax.MultiSteps))


def _with_the_librarys_reason(name: str, function: Callable[..., object], oracle: Oracle, /, **given: Any) -> object:
    """A library checks what it is given only once it runs. Its traceback would show none of the user's code."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Unknown solver options")
            return function(oracle, **given)
    except (InputError, RunError):
        raise
    except Exception as error:
        kind = Rejected if isinstance(error, OF_A_BAD_STEP) else InputError
        raise kind(f"{name} cannot run here: {str(error) or type(error).__name__}") from None


def _tune(instance: Instance, tuning: str | None, given: Params) -> Params:
    return {"batch": usual_batch(instance, given)}


def _tune_scipy(instance: Instance, tuning: str | None, given: Params) -> Params:
    return {"value_unit": deterministic.typical_value(instance)}


def _tune_torch(instance: Instance, tuning: str | None, given: Params) -> Params:
    """Only L-BFGS needs `torch_loop.magnification`, but we cannot know which optimizer a function will make."""
    return _tune(instance, tuning, given) | {"magnification": torch_loop.magnification(instance)}
