"""A JAX loss, compiled once for each size of batch and differentiated in double precision."""

import sys
from collections.abc import Callable
from functools import cached_property, partial
from itertools import compress
from typing import Any

import jax
import numpy as np

from plb_cli.core import Layout, Vector
from plb_cli.core.objective import joined
from plb_cli.errors import InputError
from plb_cli.user.functions.models import Model, require_scalar
from plb_cli.user.functions.starts import Maker


class JaxModel(Model):
    """Its floating-point leaves are trained. The others, such as an Equinox module's functions, stay as they are."""

    library = "jax"
    advice = "The loss is called as loss(params, *data) in double precision, and must work under jax.jit and jax.grad."

    def __init__(self, loss: Callable[..., Any], params: Any, data: Any) -> None:
        super().__init__(loss, data)
        if callable(params) and jax.tree_util.all_leaves([params]):  # an Equinox module is callable, but is no leaf
            self.make = params
            self.maker = Maker(partial(_from_a_key, params, jax.config.jax_enable_x64))
            params = self.maker.first()
        _require_stateless(params)
        self.leaves, self.structure = jax.tree.flatten(params)
        if any(np.iscomplexobj(leaf) for leaf in self.leaves if not _is_key(leaf)):
            raise InputError(
                "params must be real; keep their real and imaginary parts apart, and join them in the loss"
            )
        self.is_trained = jax.tree.leaves(jax.tree.map(_trained_in, params, is_leaf=_is_module))
        arrays = [np.array(leaf, float) for leaf in self._trained(params)]
        if not arrays:
            raise InputError("params holds no floating-point array, so there is nothing to train")
        tree = self.structure.unflatten([0 if is_trained else None for is_trained in self.is_trained])
        self.x0 = joined(arrays)
        self.layout = Layout(tuple(array.shape for array in arrays), tree)
        types = [jax.numpy.asarray(leaf).dtype for leaf in self._trained(params)]
        resolution = max(float(jax.numpy.finfo(kind).eps) for kind in types)
        with self.examining():
            self.check(lambda: float(loss(params, *jax.device_put(self.data))), resolution)

    def _trained(self, params: Any) -> list[Any]:
        return list(compress(jax.tree.leaves(params), self.is_trained))

    def weights_of(self, made: Any) -> Vector:
        return joined(np.array(leaf, float) for leaf in self._trained(made))

    def flat_loss(self, x: Any, *rows: Any) -> Any:
        """The user's loss as a function of one vector, for JAX to trace."""
        arrays = iter(self.layout.split(x))
        pairs = zip(self.leaves, self.is_trained, strict=True)
        leaves = [next(arrays) if is_trained else leaf for leaf, is_trained in pairs]
        params = self.structure.unflatten(leaves)
        result = self.loss(params, *rows)
        require_scalar(result)
        return result.reshape(())

    @cached_property
    def _working(self) -> tuple[Any, Any, list[Any]]:
        """The compiled loss and gradient, and the data in JAX's own memory, so that it is not copied at each call."""
        loss = partial(self.flat_loss)  # a new function, so that JAX has no earlier trace of it
        return jax.jit(loss), jax.jit(jax.grad(loss)), jax.device_put(self.data)

    @cached_property
    def _programs(self) -> dict[str, Any]:
        return {}

    def compiled(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A training step for arguments like these. The runs of a tuning have one program, and compile it once."""
        lowered = jax.jit(function).lower(*arguments)
        text = lowered.as_text()
        if text not in self._programs:
            self._programs[text] = lowered.compile()
        return self._programs[text]

    def value(self, x: Vector) -> float:
        with jax.enable_x64(True):
            loss, _, data = self._working
            return float(loss(x, *data))

    def gradient_on(self, x: Vector, rows: list[Vector] | None) -> Vector:
        with jax.enable_x64(True):
            _, gradient, data = self._working
            return np.array(gradient(x, *(data if rows is None else rows)))


def _from_a_key(make: Callable[[Any], Any], has_doubles: bool, rng: np.random.Generator) -> Any:
    """JAX's random numbers depend on its precision, so that is the one in which the user gave the function."""
    with jax.enable_x64(has_doubles):
        return make(jax.random.key(int(rng.integers(2**31))))


def _require_stateless(params: Any) -> None:
    """JAX has no modes, so there is no place where running statistics would be updated or dropout drawn."""
    equinox = sys.modules.get("equinox")
    nnx = sys.modules.get("flax.nnx")
    statistics = [equinox.nn.BatchNorm, equinox.nn.State] if equinox else []
    statistics += [nnx.BatchStat] if nnx else []
    dropouts = (equinox.nn.Dropout,) if equinox else ()
    nodes = jax.tree.leaves_with_path(params, is_leaf=lambda node: isinstance(node, (*statistics, *dropouts)))
    for path, node in nodes:
        is_in_batch_stats = any(getattr(key, "key", None) == "batch_stats" for key in path)
        if is_in_batch_stats or isinstance(node, tuple(statistics)):
            raise InputError(
                f"params{jax.tree_util.keystr(path)} holds running statistics, which would be trained as if they were "
                "weights. Pass only the weights, and let the loss use fixed statistics; or use layer normalisation"
            )
        if isinstance(node, dropouts) and not node.inference and node.p > 0:
            raise InputError(
                f"params{jax.tree_util.keystr(path)} is dropout, which needs a new key at each step, and a JAX loss "
                "gets none. Switch it off with equinox.nn.inference_mode(model)"
            )


def _is_key(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _is_module(node: Any) -> bool:
    return "equinox" in sys.modules and isinstance(node, sys.modules["equinox"].Module)


def _is_float_array(leaf: Any) -> bool:
    return hasattr(leaf, "dtype") and jax.dtypes.issubdtype(leaf.dtype, np.floating)


def _trained_in(node: Any) -> Any:
    """Within an Equinox module, a Python float is a setting, such as a rate of dropout. Elsewhere it is a weight."""
    if _is_module(node):
        return jax.tree.map(_is_float_array, node)
    return isinstance(node, float) or _is_float_array(node)
