"""The table of built-in methods, and the step from a name or a callable to a method."""

from collections.abc import Callable
from dataclasses import dataclass

from plb_cli.errors import InputError, unknown
from plb_cli.instances.base import Instance
from plb_cli.methods import deterministic, ideal, loading, stochastic, tunings
from plb_cli.methods.tunings import Choice, Settings
from plb_cli.oracle import Oracle


@dataclass(frozen=True)
class Method:
    """An optimizer: a function of the oracle and of the settings that `tune` gives it."""

    name: str
    function: Callable[..., object]
    tune: Callable[[Instance, Choice], Settings] | None = None
    """None for a user's method, which has its settings inside."""
    needs: str = ""
    """What it asks of the oracle beyond gradient samples."""
    tunable: bool = False
    """Whether it has a `tuned` and a `textbook` form."""

    @property
    def built_in(self) -> bool:
        """Whether this version of plb defines it, so that a stored run of it can stand for a new one."""
        return self.tune is not None


METHODS = {
    method.name: method
    for method in [
        Method("gd", deterministic.gd, tunings.inverse_smoothness, "exact gradients"),
        Method("heavy-ball", deterministic.heavy_ball, tunings.inverse_smoothness, "exact gradients"),
        Method("nesterov", deterministic.nesterov, tunings.inverse_smoothness, "exact gradients"),
        Method("polyak", deterministic.polyak, tunings.known_minimum, "function values"),
        Method("lbfgs", deterministic.lbfgs, tunings.chain_units, "function values"),
        Method("cg", deterministic.cg, tunings.chain_units, "function values"),
        Method("sgd", stochastic.sgd, tunings.sgd, tunable=True),
        Method("sgd-momentum", stochastic.sgd_momentum, tunings.sgd_momentum, tunable=True),
        Method("adam", stochastic.adam, tunings.adam, tunable=True),
        Method("page", stochastic.page, tunings.recursive, tunable=True),
        Method("spider", stochastic.spider, tunings.recursive, tunable=True),
        Method("ideal", ideal.ideal, tunings.known_optimum),
    ]
}


def resolve(method: str | Callable[[Oracle], object], name: str | None = None) -> Method:
    """A built-in method by name, or a user's by `file.py:callable`, `module:callable` or as the callable itself."""
    if not isinstance(method, str):
        found = Method(name or getattr(method, "__name__", type(method).__name__), method)
    elif ":" in method or method.lower().endswith(".py"):
        loaded = loading.load(method)
        found = Method(name or f"{loaded.place}:{loaded.attribute}", loaded)
    elif name is not None:
        raise InputError("name applies to a method of your own, not to a built-in one")
    elif method.lower() in METHODS:
        return METHODS[method.lower()]
    else:
        raise unknown("method", method, [*METHODS, "file.py:function", "module:function"])
    if found.name in METHODS:
        return Method(f"user:{found.name}", found.function)  # its rows must never pass for the built-in method's
    if not found.name.isprintable():
        raise InputError(f"a method's name must be printable text on one line, not {found.name!r}")
    return found
