"""The oracle in terms of the pytree that Optax works on."""

from collections.abc import Callable
from typing import Any

import numpy as np

from plb_cli.core import Oracle, Vector
from plb_cli.core.ending import RunEnded


class TreeOracle:
    """The user's function keeps the precision that it had."""

    def __init__(self, jax: Any, oracle: Oracle) -> None:
        self.jax = jax
        self.oracle = oracle
        self.had_doubles = jax.config.jax_enable_x64
        self.latest: dict[bytes, tuple[float, Vector]] = {}
        """The last point of a line search, with its value and its gradient."""
        self.raised: BaseException | None = None

    def tree(self, x: Any) -> Any:
        """A vector as the arrays that it is made of."""
        layout = self.oracle.layout
        parts = layout.split(x)
        if layout.tree is None:
            return parts[0] if len(parts) == 1 else parts
        return self.jax.tree.unflatten(self.jax.tree.structure(layout.tree), parts)

    def flat(self, tree: Any) -> Any:
        """The way back."""
        return self.jax.numpy.concatenate([leaf.ravel() for leaf in self.jax.tree.leaves(tree)])

    def ask(self, question: Callable[..., Any], *arguments: Any) -> Any:
        """Call one of the oracle's methods."""
        with self.jax.enable_x64(self.had_doubles):
            return question(*arguments)

    def value_and_gradient(self, x: Any) -> tuple[Any, Vector]:
        """For a line search. No exception can pass through compiled code, so one that is raised is kept."""
        x = np.asarray(x)
        if self.raised is None and x.tobytes() not in self.latest:
            try:
                self.latest = {x.tobytes(): self.ask(self.oracle.value_and_gradient, x)}
            except (Exception, RunEnded) as error:
                self.raised = error
        value, gradient = self.latest.get(x.tobytes(), (np.nan, x))
        return np.float64(value), gradient

    def value_function(self) -> Callable[[Any], Any]:
        """f as JAX can differentiate it.

        JAX calls back from a thread of its own, where doubles may be off. So they travel as pairs of 32-bit words.
        """
        jax = self.jax
        words = jax.ShapeDtypeStruct((1 + len(self.oracle.x0), 2), np.uint32)

        def callback(x: Any) -> Vector:
            return np.append(*self.value_and_gradient(np.array(x).view(float).ravel())).view(np.uint32).reshape(-1, 2)

        def value_and_gradient(x: Any) -> tuple[Any, Any]:
            answer = jax.pure_callback(callback, words, jax.lax.bitcast_convert_type(x, np.uint32))
            both = jax.lax.bitcast_convert_type(answer, float)
            return both[0], both[1:]

        def with_derivative(points: Any, directions: Any) -> tuple[Any, Any]:
            value, gradient = value_and_gradient(points[0])
            return value, gradient @ directions[0]

        function = jax.custom_jvp(lambda x: value_and_gradient(x)[0])
        function.defjvp(with_derivative)
        return lambda tree: function(self.flat(tree))
