"""The loop that Optax documents: `update`, and then `apply_updates`."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np

from plb_cli.core import Oracle, Params
from plb_cli.core.method import keyword_parameters
from plb_cli.core.schedules import OWN_SCHEDULE, STEP_NAMES, Batch, Schedule, TakesNoSchedule, constant
from plb_cli.errors import InputError
from plb_cli.user.adapters.facts import facts_for
from plb_cli.user.adapters.optax_values import TreeOracle

LOOKAHEAD = (
    "optax.lookahead keeps a fast and a slow copy of the parameters, and a transformation here gets one; write its "
    "loop as a function of the oracle, and yield the slow copy"
)
NEEDS_VALUES = (
    "the optimizer asks for function values, as line searches, MoMo and reduce_on_plateau do, but a noisy oracle gives "
    "gradient samples only; use a model with data, or sigma2 = 0"
)
NEEDS_A_FUNCTION = "the optimizer searches along a line, which a minibatch does not serve here; use sigma2 = 0"
FOR_EACH_EXAMPLE = "takes a gradient for each example, as dpsgd does, and the oracle gives the mean of a minibatch"
KNOWN_NEEDS = {
    "obj_fn": "needs products with the Hessian, and the oracle gives only gradients",
    "grad_fn": "asks for gradients of its own choosing; for SAM, use opaque_mode=False",
    "per_example": FOR_EACH_EXAMPLE,
}
"""Why we cannot run a transformation whose error names one of these."""


class _Scheduled(NamedTuple):
    """A transformation that depends on a number, which the schedule sets anew in each step."""

    at: Callable[[Any], Any]
    """From that number to the transformation."""
    unit: float = 1.0
    """The number is the schedule's factor times this."""


def run(
    make: Callable[..., Any], oracle: Oracle, /, batch: Batch = 1, schedule: Schedule = constant, **options: Any
) -> None:
    """Apply the transformation that `make` returns. One that needs values, as a line search does, gets the oracle's."""
    import jax
    import optax

    trees = TreeOracle(jax, oracle)
    options |= facts_for(make, oracle, batch)
    with jax.enable_x64(True):
        transformation = make(**options)
        loop = _Loop(trees, _Scheduled(lambda number: transformation))
        if loop.states(optax.LookaheadState):
            raise InputError(LOOKAHEAD)
        loop.choose_arguments()
        rate_is_a_schedule = any(callable(options.get(name)) for name in STEP_NAMES)
        if rate_is_a_schedule or loop.states(optax.ScaleByScheduleState):
            oracle.declare(OWN_SCHEDULE)
        if schedule is not constant:
            loop = _with_a_schedule(loop, make, options)
        objective = oracle.objective_in("jax")
        if objective and objective.is_sampled and not loop.answers_elsewhere and isinstance(batch, int):
            if schedule is constant:
                loop = _with_an_open_rate(loop, make, options)
            loop.train_model(objective.model, batch, schedule)
        loop.train(batch, schedule)


def run_with_key(make: Callable[..., Any], oracle: Oracle, /, key: Any = None, **options: Any) -> None:
    """The same for a transformation that draws random numbers. Unless it is given a key, each seed has its own."""
    import jax

    if key is None:
        key = jax.random.key(int(oracle.rng.integers(2**31)))
    run(make, oracle, key=key, **options)


def _with_a_schedule(plain: "_Loop", make: Callable[..., Any], options: Params) -> "_Loop":
    """The first way of applying a schedule that this transformation takes."""
    if plain.searches_along_a_line or plain.is_schedule_free:
        raise TakesNoSchedule(
            "a schedule would break an Optax optimizer that searches along a line or is schedule-free"
        )
    cause = "it reads its learning rate only at the start"
    for scheduled in _ways_to_schedule(make, options):
        try:
            loop = _Loop(plain.trees, scheduled, plain.needs_values)
            if loop.uses_its_number():
                return loop
        except (TypeError, ValueError, AttributeError) as error:
            cause = str(error).splitlines()[0]
    raise TakesNoSchedule(f"a schedule cannot multiply the learning rate of this Optax optimizer: {cause}")


def _with_an_open_rate(plain: "_Loop", make: Callable[..., Any], options: Params) -> "_Loop":
    """The same loop with the learning rate as its number, if it can be one. All rates then share one program."""
    name, rate = _learning_rate(make, options)
    if name is None or callable(rate):
        return plain
    with suppress(TypeError, ValueError, AttributeError):
        loop = _Loop(plain.trees, _Scheduled(partial(_with_rate, make, options, name), unit=rate), plain.needs_values)
        if loop.uses_its_number():
            return loop
    return plain


def _with_rate(make: Callable[..., Any], options: Params, name: str, learning_rate: Any) -> Any:
    return make(**options | {name: learning_rate})


def _learning_rate(make: Callable[..., Any], options: Params) -> tuple[str | None, Any]:
    """Its name and its value, if there is one."""
    values = keyword_parameters(make, skip=0) | options
    for name in STEP_NAMES:
        if values.get(name) is not None:
            return name, values[name]
    return None, None


def _ways_to_schedule(make: Callable[..., Any], options: Params) -> Iterator[_Scheduled]:
    """As a schedule for the learning rate, or else as a number. Without a learning rate, the updates are scaled."""
    import optax

    name, rate = _learning_rate(make, options)
    if name is None:
        yield _Scheduled(lambda factor: optax.chain(make(**options), optax.scale(factor)))
        return

    with_rate = partial(_with_rate, make, options, name)

    def with_scaled_schedule(factor: Any) -> Any:
        return with_rate(lambda count: rate(count) * factor)

    def with_constant_schedule(number: Any) -> Any:
        return with_rate(lambda count: number)

    if callable(rate):
        yield _Scheduled(with_scaled_schedule)
    else:
        yield _Scheduled(with_constant_schedule, unit=rate)
        yield _Scheduled(with_rate, unit=rate)


class _Loop:
    """One transformation with its state."""

    def __init__(self, trees: TreeOracle, scheduled: _Scheduled, needs_values: bool = False) -> None:
        import optax

        self.trees = trees
        self.jax = trees.jax
        self.scheduled = scheduled
        self.needs_values = needs_values
        self.gives_a_function = trees.oracle.is_exact
        """Whether a transformation that needs values may ask for them at points of its own."""
        self.x = trees.oracle.x0
        self.state = scheduled.at(scheduled.unit).init(trees.tree(self.jax.numpy.asarray(self.x)))
        self.line_searches = optax.ScaleByZoomLinesearchState, optax.ScaleByBacktrackingLinesearchState
        self.searches_along_a_line = bool(self.states(self.line_searches))
        self.is_schedule_free = bool(self.states(optax.contrib.ScheduleFreeState))
        self.answers_elsewhere = self.is_schedule_free or bool(self.states(optax.contrib.SAMState))
        """Whether its answer is another point than the one that it queries next."""

    def states(self, kind: Any, state: Any = None) -> list[Any]:
        """The states of some kinds within that of the whole transformation."""
        whole = self.state if state is None else state
        nodes = self.jax.tree.leaves(whole, is_leaf=lambda node: isinstance(node, kind))
        return [node for node in nodes if isinstance(node, kind)]

    def _update(self, number: Any, value: Any, gradient: Any, state: Any, x: Any) -> tuple[Any, Any]:
        """The change of x as a vector, and the next state."""
        trees = self.trees
        more = {}
        if self.needs_values:
            more = {"value": value, "grad": trees.tree(gradient)}
        if self.needs_values and self.gives_a_function:
            more["value_fn"] = trees.value_function()
        change, state = self.scheduled.at(number).update(trees.tree(gradient), state, trees.tree(x), **more)
        shapes = tuple(leaf.shape for leaf in self.jax.tree.leaves(change))
        if shapes != trees.oracle.layout.shapes:
            raise InputError(
                f"the optimizer's updates have the shapes {shapes}, and the parameters {trees.oracle.layout.shapes}. "
                f"The usual cause is that it {FOR_EACH_EXAMPLE}"
            )
        return trees.flat(change), state

    def _traced(self) -> Any:
        """One update as JAX sees it. A new function is traced each time, since JAX remembers the last."""
        trace = self.jax.make_jaxpr(lambda *arguments: self._update(*arguments))
        return trace(1.0, 1.0, self.x, self.state, self.x).jaxpr

    def choose_arguments(self) -> None:
        """Give it function values only if it fails without them, and works with them."""
        try:
            self._traced()
        except InputError:
            raise
        except Exception as error:
            self.needs_values = True
            if not self._can_be_traced(with_a_function=True):
                _refuse(error)
            oracle = self.trees.oracle
            if not oracle.gives_values:
                raise InputError(NEEDS_VALUES) from None
            if not self._can_be_traced(with_a_function=oracle.is_exact):
                raise InputError(NEEDS_A_FUNCTION) from None

    def _can_be_traced(self, with_a_function: bool) -> bool:
        self.gives_a_function = with_a_function
        try:
            self._traced()
        except Exception:
            return False
        return True

    def uses_its_number(self) -> bool:
        """Whether the schedule enters an update at all."""
        traced = self._traced()
        return any(variable is traced.invars[0] for equation in traced.eqns for variable in equation.invars)

    def train(self, batch: Batch, schedule: Schedule) -> NoReturn:
        """Step until the oracle ends the run."""
        trees = self.trees
        oracle = trees.oracle
        step = self.jax.jit(self._update)
        answer = self.jax.jit(self._answer)
        reports_accepted_points = self.searches_along_a_line and not oracle.has_target
        has_paid = True
        while True:
            if reports_accepted_points:
                trees.ask(oracle.report, self.x)
            calls = oracle.calls
            number = self.scheduled.unit * schedule()
            if self.searches_along_a_line:
                value, gradient = self._value_and_gradient(may_reuse=has_paid)  # one that is stuck must pay, to end
            elif self.needs_values:
                value, gradient = trees.ask(oracle.value_and_gradient, self.x, batch)
            else:
                value = 0.0
                gradient = trees.ask(oracle.gradient, self.x, batch)
            change, self.state = step(number, value, gradient, self.state, self.x)
            self.x = self.x + np.asarray(change)
            if trees.raised:
                raise trees.raised
            if self.answers_elsewhere:
                trees.ask(oracle.report, np.asarray(answer(self.state, self.x)))
            has_paid = oracle.calls > calls

    def train_model(self, model: Any, batch: int, schedule: Schedule) -> NoReturn:
        """The same on minibatches of a JAX model, whose gradient is compiled into the step as in a user's own loop."""
        oracle = self.trees.oracle

        def step(number: Any, state: Any, x: Any, rows: Any) -> tuple[Any, Any]:
            value, gradient = self.jax.value_and_grad(model.flat_loss)(x, *rows)
            change, state = self._update(number, value, gradient, state, x)
            return state, x + change

        compiled = None
        state, x = self.jax.tree.map(_strongly_typed, (self.state, self.x))
        while True:
            number = np.float64(self.scheduled.unit * schedule())
            rows = model.rows(oracle.next_draw(batch))
            oracle.pay_at(np.asarray(x))
            compiled = compiled or model.compiled(step, number, state, x, rows)
            state, x = compiled(number, state, x, rows)

    def _value_and_gradient(self, may_reuse: bool) -> tuple[Any, Any]:
        """As with `optax.value_and_grad_from_state`, what a line search has stored is not paid for again."""
        self.trees.latest = {}
        for search in self.states(self.line_searches) if may_reuse else ():
            if search.grad is not None and np.isfinite(search.value):
                return search.value, self.trees.flat(search.grad)
        return self.trees.value_and_gradient(self.x)

    def _answer(self, state: Any, x: Any) -> Any:
        """A schedule-free optimizer answers with its average. SAM answers with the last point that was no ascent."""
        import optax

        for sam in self.states(optax.contrib.SAMState, state)[:1]:
            x = self.jax.numpy.where(sam.steps_since_sync == 0, x, self.trees.flat(sam.cache))
        for average in self.states(optax.contrib.ScheduleFreeState, state)[:1]:
            x = self.trees.flat(optax.contrib.schedule_free_eval_params(average, self.trees.tree(x)))
        return x


def _strongly_typed(leaf: Any) -> Any:
    """A compiled step takes the same types each time, and JAX counts a Python number's as another."""
    import jax

    array = jax.numpy.asarray(leaf)
    is_a_key = jax.dtypes.issubdtype(array.dtype, jax.dtypes.prng_key)
    return array if is_a_key else array.astype(array.dtype)


def _refuse(error: Exception) -> NoReturn:
    """Raise the transformation's own error, unless that is about a need that we know."""
    for argument, cause in KNOWN_NEEDS.items():
        if argument in str(error):
            raise InputError(f"the optimizer {cause}") from None
    raise error from None
