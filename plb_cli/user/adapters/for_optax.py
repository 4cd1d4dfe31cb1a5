"""Driving an Optax gradient transformation."""

from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from plb_cli.core import Oracle, Vector
from plb_cli.core.ending import RunEnded
from plb_cli.core.schedules import Batch, Schedule, TakesNoSchedule, constant
from plb_cli.errors import InputError


class _Model:
    """The oracle in terms of the pytree that Optax works on. The user's function keeps the precision that it had."""

    def __init__(self, jax: Any, oracle: Oracle) -> None:
        self.jax, self.oracle = jax, oracle
        self.had_doubles = jax.config.jax_enable_x64
        self.latest: dict[bytes, tuple[float, Vector]] = {}
        self.raised: BaseException | None = None

    def tree(self, x: Any) -> Any:
        layout = self.oracle.layout
        parts = layout.split(x)
        if layout.tree is None:
            return parts[0] if len(parts) == 1 else parts
        return self.jax.tree.unflatten(self.jax.tree.structure(layout.tree), parts)

    def flat(self, tree: Any) -> Any:
        return self.jax.numpy.concatenate([leaf.ravel() for leaf in self.jax.tree.leaves(tree)])

    def ask(self, question: Callable[..., Any], *arguments: Any) -> Any:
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


def run(
    make: Callable[..., Any], oracle: Oracle, /, batch: Batch = 1, schedule: Schedule = constant, **options: Any
) -> None:
    """Apply the transformation that `make` returns. One that needs values, as a line search does, gets the oracle's."""
    import jax
    import optax

    model, x = _Model(jax, oracle), oracle.x0
    with jax.enable_x64(True):
        transformation = make(**options)
        state = transformation.init(model.tree(jax.numpy.asarray(x)))
        if _states(jax, state, optax.LookaheadState):
            raise InputError(
                "optax.lookahead keeps a fast and a slow copy of the parameters, and a transformation here gets one; "
                "write its loop as a function of the oracle, and yield the slow copy"
            )

        def update(gradient: Any, state: Any, x: Any, **more: Any) -> tuple[Any, Any]:
            change, state = transformation.update(model.tree(gradient), state, model.tree(x), **more)
            return model.flat(change), state

        try:
            jax.eval_shape(update, x, state, x)
        except TypeError:  # it asks for `value`, and perhaps for `grad` and `value_fn`
            _require_constant(schedule, "one that searches along a line")
            _with_values(model, update, state)
        step, answer = jax.jit(update), _schedule_free_answer(model, optax, state)
        if answer:
            _require_constant(schedule, "a schedule-free one")
        while True:
            factor = schedule()
            change, state = step(model.ask(oracle.gradient, x, batch), state, x)
            x = x + factor * np.asarray(change)
            if answer:
                model.ask(oracle.report, np.asarray(answer(state, x)))


def _require_constant(schedule: Schedule, kind: str) -> None:
    if schedule is not constant:
        raise TakesNoSchedule(f"a schedule multiplies an Optax optimizer's updates, which would break {kind}")


def run_with_key(make: Callable[..., Any], oracle: Oracle, /, key: Any = None, **options: Any) -> None:
    """The same for a transformation that draws random numbers. Unless it is given a key, each seed has its own."""
    import jax

    run(make, oracle, key=jax.random.key(int(oracle.rng.integers(2**31))) if key is None else key, **options)


def _states(jax: Any, state: Any, kind: type) -> list[Any]:
    """The states of one kind within that of a whole transformation."""
    nodes = jax.tree.leaves(state, is_leaf=lambda node: isinstance(node, kind))
    return [node for node in nodes if isinstance(node, kind)]


def _schedule_free_answer(model: _Model, optax: Any, state: Any) -> Callable[[Any, Any], Any] | None:
    """From the state and the queried point to the point at which a schedule-free method is evaluated."""
    kind = optax.contrib.ScheduleFreeState

    def answer(state: Any, x: Any) -> Any:
        return model.flat(optax.contrib.schedule_free_eval_params(_states(model.jax, state, kind)[0], model.tree(x)))

    return model.jax.jit(answer) if _states(model.jax, state, kind) else None


def _with_values(model: _Model, update: Callable[..., Any], state: Any) -> NoReturn:
    """As with `optax.value_and_grad_from_state`, what a line search has stored is not paid for again."""
    from optax.tree_utils import tree_get

    value_fn, x = model.value_function(), model.oracle.x0

    @model.jax.jit
    def step(value: Any, gradient: Any, state: Any, x: Any) -> tuple[Any, Any]:
        return update(gradient, state, x, value=value, grad=model.tree(gradient), value_fn=value_fn)

    is_stuck = False
    while True:
        before, model.latest = model.oracle.calls, {}
        value, stored = tree_get(state, "value"), tree_get(state, "grad")
        if stored is None or value is None or not np.isfinite(value) or is_stuck:  # a stuck one must pay, to end
            value, gradient = model.value_and_gradient(x)
        else:
            gradient = model.flat(stored)
        change, state = step(value, gradient, state, x)
        x = x + np.asarray(change)
        if model.raised:
            raise model.raised
        is_stuck = model.oracle.calls == before
