"""The optimizers of PyTorch, Optax and SciPy as methods, in double precision and with every evaluation counted."""

import sys
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from typing import Any, NoReturn

import numpy as np

from plb_cli.core.ending import RunEnded
from plb_cli.core.family import Hints
from plb_cli.core.instance import Instance
from plb_cli.core.method import REQUIRED, Method, Params, keyword_parameters
from plb_cli.core.objective import Vector
from plb_cli.core.oracle import Oracle
from plb_cli.errors import InputError
from plb_cli.fingerprint import digest, is_users
from plb_cli.methods import deterministic
from plb_cli.theory import Problem

EXTRAS = ("torch", "optax")


def require_installed(module: str) -> None:
    """Refuse a module of an optional library that is missing, with the remedy."""
    if (library := module.partition(".")[0]) in EXTRAS and find_spec(library) is None:
        raise InputError(f"{library} is not installed; install it with: {sys.executable} -m pip install {library}")


def adapt(found: Any, name: str) -> Method | None:
    """The method for one of the libraries' objects, or None. A library that is not yet imported cannot have made it."""
    torch, optax, scipy = (sys.modules.get(module) for module in ("torch", "optax", "scipy.optimize"))
    home = str(getattr(found, "__module__", "")).partition(".")[0]
    with_batch = partial(_hinted_batch, {})
    if torch and isinstance(found, type) and issubclass(found, torch.optim.Optimizer):
        parameters = {"batch": 1} | keyword_parameters(found)
        stopping = {key: 0.0 for key in parameters if key.startswith("tolerance_")}
        method = Method(name, partial(run_torch, found), partial(_hinted_batch, stopping), parameters=parameters)
    elif optax and isinstance(found, optax.GradientTransformation):
        method = Method(name, partial(run_optax, lambda: found), with_batch, parameters={"batch": 1})
        home = ""  # the user put it together, so it counts as their code
    elif home == "optax" and callable(found):
        parameters = {"batch": 1} | keyword_parameters(found, skip=0)
        method = Method(name, partial(run_optax, found), with_batch, parameters=parameters)
    elif scipy and found is scipy.minimize:
        method = Method(name, deterministic.minimize, deterministic.value_unit, needs="function values")
    else:
        return None
    # A library's own optimizer is known by the library's version. A user's gets its fingerprint later.
    library = sys.modules.get(home)
    code = "" if is_users(library) else digest(f"{home} {getattr(library, '__version__', '')}")
    return replace(method, check=partial(_try_out, method), code=code, tosses_coins=not code)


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
            except (Exception, RunEnded, _Enough) as error:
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


class _Enough(BaseException):
    """Ends a trial."""


class _Trial:
    """An oracle for ‖x − 1‖² that allows a few queries. A library checks its parameters only once it runs."""

    problem = Problem(np.nan, np.nan, 2.0, np.nan, np.nan)
    hints = Hints(step=0.5, batch=1, length=0.3)
    x0 = property(lambda self: np.zeros(2))

    def __init__(self) -> None:
        self.calls = 0

    def value_and_gradient(self, x: Any) -> tuple[float, Vector]:
        self.calls += 1
        if self.calls > 2:
            raise _Enough
        offset = np.asarray(x) - 1
        return float(offset @ offset), 2 * offset

    def value(self, x: Any) -> float:
        return self.value_and_gradient(x)[0]

    def gradient(self, x: Any, batch: int = 1) -> Vector:
        return self.value_and_gradient(x)[1]


def _try_out(method: Method, given: Params) -> None:
    if any(default is REQUIRED and name not in given for name, default in method.parameters.items()):
        return  # the plan refuses that, and names the parameter
    function: Callable[..., object] = method.function
    try:
        with warnings.catch_warnings(), suppress(_Enough):
            warnings.simplefilter("ignore")
            warnings.filterwarnings("error", "Unknown solver options")
            function(_Trial(), **given | ({"batch": 1} if "batch" in given else {}))
    except Exception as error:
        raise InputError(f"{method.name} cannot run with these parameters: {error}") from None
