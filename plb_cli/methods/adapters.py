"""The optimizers of PyTorch, Optax and SciPy as methods, in double precision and with every evaluation counted."""

import sys
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any, NoReturn

import numpy as np

from plb_cli.core.ending import RunEnded
from plb_cli.core.instance import Instance
from plb_cli.core.method import Method, Params, keyword_parameters
from plb_cli.core.objective import Vector
from plb_cli.core.oracle import Oracle
from plb_cli.errors import InputError, RunError
from plb_cli.methods import deterministic

EXTRAS = ("torch", "optax")


def require_installed(module: str) -> None:
    """Refuse a module of an optional library that is missing, with the remedy."""
    if (library := module.partition(".")[0]) in EXTRAS and find_spec(library) is None:
        raise InputError(f"{library} is not installed; install it with: {sys.executable} -m pip install {library}")


def adapt(found: Any, name: str) -> Method | None:
    """The method for one of the libraries' objects, or None. A library that is not yet imported cannot have made it."""
    torch, scipy = sys.modules.get("torch"), sys.modules.get("scipy.optimize")
    home = str(getattr(found, "__module__", "")).partition(".")[0]
    with_batch = partial(_hinted_batch, {})
    if torch and isinstance(found, type) and issubclass(found, torch.optim.Optimizer):
        parameters = {"batch": 1} | keyword_parameters(found)
        stopping = {key: 0.0 for key in parameters if key.startswith("tolerance_")}
        method = Method(name, partial(run_torch, found), partial(_hinted_batch, stopping), parameters=parameters)
    elif is_transformation(found):
        method = Method(name, partial(run_optax, lambda: found), with_batch, parameters={"batch": 1})
    elif home == "optax" and callable(found):
        parameters = {"batch": 1} | keyword_parameters(found, skip=0)
        method = Method(name, partial(run_optax, found), with_batch, parameters=parameters)
    elif scipy and found is scipy.minimize:
        method = Method(name, deterministic.minimize, deterministic.value_unit, needs="function values")
    else:
        return None
    is_librarys = home in ("torch", "optax", "scipy") and not is_transformation(found)
    return replace(method, function=partial(_blaming_parameters, name, method.function)) if is_librarys else method


def is_transformation(found: Any) -> bool:
    """Whether an object is one of Optax's gradient transformations."""
    return "optax" in sys.modules and isinstance(found, sys.modules["optax"].GradientTransformation)


def _blaming_parameters(name: str, function: Callable[..., object], oracle: Oracle, /, **arguments: Any) -> object:
    """A library checks its parameters only once it runs. Its traceback would show none of the user's code."""
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", "Unknown solver options")
            return function(oracle, **arguments)
    except (InputError, RunError):
        raise
    except Exception as error:
        raise InputError(f"{name} cannot run with these parameters: {error}") from None


def _hinted_batch(fixed: Params, instance: Instance, tuning: str | None, given: Params) -> Params:
    return fixed | {"batch": instance.family.hints(instance).batch}


class _NoValue:
    """What a closure returns where the oracle gives no function values. Only a use of it is an error."""

    def __init__(self, oracle: Oracle) -> None:
        self.oracle = oracle

    def __float__(self) -> float:
        return self.oracle.value(self.oracle.x0)  # a noisy oracle refuses, and says why

    item = __float__

    def detach(self) -> "_NoValue":
        return self


def run_torch(kind: Any, oracle: Oracle, /, batch: int = 1, **options: Any) -> None:
    """Step a `torch.optim.Optimizer` on one vector. Each call of its closure is one query."""
    import torch

    x = torch.tensor(oracle.x0, dtype=torch.float64, requires_grad=True)

    def closure() -> Any:
        point = x.detach().numpy()
        if oracle.problem.sigma2 > 0 or batch > 1:
            x.grad = torch.from_numpy(oracle.gradient(point, batch))
            return _NoValue(oracle)
        value, gradient = oracle.value_and_gradient(point)
        x.grad = torch.from_numpy(gradient)
        return torch.tensor(value, dtype=torch.float64)

    previous = torch.get_default_dtype()
    torch.set_default_dtype(torch.float64)  # some optimizers keep scalars in the default type
    try:
        optimizer = kind([x], **options)
        try:
            optimizer.step(closure)
        except (TypeError, AttributeError):
            if oracle.calls:
                raise
        while oracle.calls:
            optimizer.step(closure)
        optimizer = kind([x], **options)  # it takes no closure, or ignores it
        while True:
            closure()
            optimizer.step()
    finally:
        torch.set_default_dtype(previous)


def run_optax(make: Any, oracle: Oracle, /, batch: int = 1, **options: Any) -> None:
    """Apply an Optax gradient transformation. One that needs values, as a line search does, gets the oracle's."""
    import jax

    previous = jax.config.read("jax_enable_x64")
    jax.config.update("jax_enable_x64", True)
    try:
        transformation, x = make(**options), oracle.x0
        state = transformation.init(jax.numpy.asarray(x))
        try:
            jax.eval_shape(transformation.update, x, state, x)
        except TypeError:  # it asks for `value`, and perhaps for `grad` and `value_fn`
            _search_lines(transformation, state, oracle)
        update = jax.jit(transformation.update)
        while True:
            change, state = update(oracle.gradient(x, batch), state, x)
            x = x + np.asarray(change)
    finally:
        jax.config.update("jax_enable_x64", previous)


class _Values:
    """The oracle as a line search sees it.

    The point that a search accepts is paid for once, as with `optax.value_and_grad_from_state`. No exception can pass
    through compiled JAX code, so one that is raised there is kept for `check`.
    """

    def __init__(self, oracle: Oracle) -> None:
        self.oracle = oracle
        self.latest: dict[bytes, tuple[float, Vector]] = {}
        self.raised: BaseException | None = None

    def at(self, x: Any) -> tuple[Any, Vector]:
        x = np.asarray(x)
        if self.raised is None and x.tobytes() not in self.latest:
            try:
                self.latest = {x.tobytes(): self.oracle.value_and_gradient(x)}
            except (Exception, RunEnded) as error:
                self.raised = error
        value, gradient = self.latest.get(x.tobytes(), (np.nan, x))
        return np.float64(value), gradient

    def check(self) -> None:
        if self.raised:
            raise self.raised


def _search_lines(transformation: Any, state: Any, oracle: Oracle) -> NoReturn:
    import jax

    values, x = _Values(oracle), oracle.x0
    shapes = jax.ShapeDtypeStruct((), float), jax.ShapeDtypeStruct(x.shape, float)

    def with_derivative(points: Any, directions: Any) -> tuple[Any, Any]:
        value, gradient = jax.pure_callback(values.at, shapes, points[0])
        return value, gradient @ directions[0]

    value_fn = jax.custom_jvp(lambda point: jax.pure_callback(values.at, shapes, point)[0])
    value_fn.defjvp(with_derivative)
    update = jax.jit(partial(transformation.update, value_fn=value_fn))
    while True:
        before = oracle.calls
        value, gradient = values.at(x)
        change, state = update(gradient, state, x, value=value, grad=gradient)
        x = x + np.asarray(change)
        values.check()
        if oracle.calls == before:  # it is stuck, and must still pay, or the run would never end
            values.latest = {}
