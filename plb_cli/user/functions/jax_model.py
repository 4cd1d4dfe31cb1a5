"""A JAX loss, compiled once for each size of batch and differentiated in double precision."""

import copy
import sys
from collections.abc import Callable
from functools import cached_property, partial
from itertools import compress
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from plb_cli.core import Layout, Vector
from plb_cli.core.objective import joined
from plb_cli.errors import InputError
from plb_cli.user.functions.models import Model, require_scalar
from plb_cli.user.functions.starts import Maker
from plb_cli.user.versions import name_of


class JaxModel(Model):
    """Its floating-point leaves are trained. The others, such as an Equinox module's functions, stay as they are."""

    library = "jax"
    advice = "The loss is called as loss(params, *data) in double precision, and must work under jax.jit and jax.grad."

    def __init__(self, loss: Callable[..., Any], params: Any, data: Any) -> None:
        super().__init__(loss, data)
        _require_no_nnx(params)
        if callable(params) and jax.tree_util.all_leaves([params]):  # an Equinox module is callable, but is no leaf
            self.make = params
            self.maker = Maker(partial(_from_a_key, params, jax.config.jax_enable_x64))
            params = self.maker.first()
        _require_no_nnx(params)
        _require_stateless(params)
        self.given = None if self.maker else jax.tree.map(_own_leaf, params)
        """A worker gets this, or else `make`."""
        self.name = name_of(loss)
        tree = _Tree.of(params)
        if any(np.iscomplexobj(leaf) for leaf in tree.leaves if not _is_key(leaf)):
            raise InputError(
                "params must be real; keep their real and imaginary parts apart, and join them in the loss"
            )
        if not tree.trained:
            raise InputError("params holds no floating-point array, so there is nothing to train")
        self.x0 = tree.vector
        types = [jax.numpy.asarray(leaf).dtype for leaf in tree.trained]
        resolution = max(float(jax.numpy.finfo(kind).eps) for kind in types)
        with self.examining():
            self.check(lambda: float(loss(params, *jax.device_put(self.data))), resolution)

    @cached_property
    def _loss(self) -> "_CompiledLoss":
        tree = _Tree.of(self.maker.first() if self.maker else self.given)
        if len(tree.vector) != len(self.x0):
            raise InputError(
                "a worker cannot load its copy of your code, as JAX does not know a class in params there. Use a "
                "dict, a NamedTuple or an Equinox module"
            )
        return _CompiledLoss(self.loss, tree, self.data)

    @property
    def layout(self) -> Layout:  # type: ignore[override]
        """It has the pytree too."""
        return self._loss.layout

    def for_run(self, rng: np.random.Generator) -> Self:
        """Seeds whose pytrees differ only in what is trained share their compiled programs."""
        if not self.maker:
            return self
        tree = _Tree.of(self.maker(rng))
        self.require_layout(tree.layout)
        fresh = copy.copy(self)
        fresh.x0 = tree.vector
        fresh._loss = self._loss if tree.has_the_rest_of(self._loss.tree) else _CompiledLoss(self.loss, tree, self.data)
        return fresh

    def flat_loss(self, x: Any, *rows: Any) -> Any:
        """The user's loss as a function of one vector, for JAX to trace."""
        return self._loss.flat(x, *rows)

    def compiled(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """A training step for arguments like these. The runs of a tuning have one program, and compile it once."""
        lowered = jax.jit(function).lower(*arguments)
        text = lowered.as_text()
        if "callback" in text:  # the text does not say which function is called back
            return lowered.compile()
        programs = self._loss.programs
        key = text, jax.tree.structure(arguments)
        if key not in programs:
            programs[key] = lowered.compile()
        return programs[key]

    def value(self, x: Vector) -> float:
        with jax.enable_x64(True):
            return float(self._loss.value(x, *self._loss.data))

    def value_and_gradient_on(self, x: Vector, rows: list[Vector] | None) -> tuple[Any, Vector]:
        with jax.enable_x64(True):
            loss, gradient = self._loss.value_and_gradient(x, *(self._loss.data if rows is None else rows))
            return loss, np.array(gradient)


class _Tree(NamedTuple):
    """A pytree, taken apart."""

    leaves: list[Any]
    structure: Any
    is_trained: list[bool]

    @classmethod
    def of(cls, params: Any) -> "_Tree":
        leaves, structure = jax.tree.flatten(params)
        return cls(leaves, structure, jax.tree.leaves(jax.tree.map(_trained_in, params, is_leaf=_is_module)))

    @property
    def trained(self) -> list[Any]:
        return list(compress(self.leaves, self.is_trained))

    @property
    def vector(self) -> Vector:
        return joined([np.zeros(0), *(np.array(leaf, float) for leaf in self.trained)])

    @property
    def layout(self) -> Layout:
        tree = self.structure.unflatten([0 if is_trained else None for is_trained in self.is_trained])
        return Layout(tuple(map(np.shape, self.trained)), tree)

    def has_the_rest_of(self, other: "_Tree") -> bool:
        """Whether the two differ at most in the leaves that are trained."""
        if self.structure != other.structure:
            return False
        triples = zip(self.leaves, other.leaves, self.is_trained, strict=True)
        return all(is_trained or _are_equal(ours, theirs) for ours, theirs, is_trained in triples)


class _CompiledLoss:
    """The loss with the untrained leaves of one pytree."""

    def __init__(self, loss: Callable[..., Any], tree: _Tree, data: list[Vector]) -> None:
        self.loss = loss
        self.tree = tree
        self.layout = tree.layout
        self.value = jax.jit(self.flat)
        self.value_and_gradient = jax.jit(jax.value_and_grad(self.flat))
        with jax.enable_x64(True):
            self.data = jax.device_put(data)  # so that it is not copied at each call
        self.programs: dict[object, Any] = {}

    def flat(self, x: Any, *rows: Any) -> Any:
        arrays = iter(self.layout.split(x))
        pairs = zip(self.tree.leaves, self.tree.is_trained, strict=True)
        leaves = [next(arrays) if is_trained else leaf for leaf, is_trained in pairs]
        result = self.loss(self.tree.structure.unflatten(leaves), *rows)
        require_scalar(result)
        return result.reshape(())


def _own_leaf(leaf: Any) -> Any:
    """The user may go on to change an array of NumPy's."""
    return leaf.copy() if isinstance(leaf, np.ndarray) else leaf


def _are_equal(one: Any, other: Any) -> bool:
    if _is_key(one) and _is_key(other):
        return np.array_equal(jax.random.key_data(one), jax.random.key_data(other))
    return one is other or np.array_equal(one, other)


def _from_a_key(make: Callable[[Any], Any], has_doubles: bool, rng: np.random.Generator) -> Any:
    """JAX's random numbers depend on its precision, so that is the one in which the user gave the function."""
    with jax.enable_x64(has_doubles):
        return make(jax.random.key(int(rng.integers(2**31))))


def _require_no_nnx(params: Any) -> None:
    """Such a module changes as it runs, and holds numbers that are no weights."""
    nnx = sys.modules.get("flax.nnx")
    if nnx is None:
        return
    for node in jax.tree.leaves(params, is_leaf=lambda node: isinstance(node, nnx.Module | nnx.Variable)):
        if isinstance(node, nnx.Module | nnx.Variable) and not isinstance(node, nnx.Param):
            raise InputError(
                "a Flax NNX module holds more than its weights, such as random keys and running statistics. Write "
                "graph, params, rest = nnx.split(model, nnx.Param, ...) after model.eval(), pass params, and let the "
                "loss call nnx.merge(graph, params, rest)"
            )


def _require_stateless(params: Any) -> None:
    """JAX has no modes, so there is no place where running statistics would be updated or dropout drawn."""
    equinox = sys.modules.get("equinox")
    statistics = (equinox.nn.BatchNorm, equinox.nn.State) if equinox else ()
    dropouts = (equinox.nn.Dropout,) if equinox else ()
    nodes = jax.tree.leaves_with_path(params, is_leaf=lambda node: isinstance(node, (*statistics, *dropouts)))
    for path, node in nodes:
        is_in_batch_stats = any(getattr(key, "key", None) == "batch_stats" for key in path)
        if is_in_batch_stats or isinstance(node, statistics):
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
