"""Each optimizer of Optax agrees with its documented loop, or is refused with the true cause."""

import inspect
import warnings

import numpy as np
import pytest
from scipy import optimize

import plb_cli
from plb_cli import Function, InputError

pytestmark = [
    pytest.mark.libraries,
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning", "ignore::DeprecationWarning"),
]

optax = pytest.importorskip("optax")
jax = pytest.importorskip("jax")

RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((30, 3)), RNG.standard_normal((30, 2))
START = {"value": RNG.standard_normal((3, 2)), "grad": np.ones(2)}  # names that Optax's own states have too
STEPS = 8


def loss(params):
    return ((X @ params["value"] + params["grad"] - Y) ** 2).mean()


FUNCTION = Function.from_jax(loss, START, minimum=0)

ARGUMENTS = {
    "learning_rate": 0.05,
    "key": jax.random.key(0),
    "l2_norm_clip": 1.0,
    "noise_multiplier": 0.1,
    "base_optimizer": optax.sgd(0.05),
    "optimizer": optax.sgd(0.05),
    "inner": optax.sgd(0.05),
    "adv_optimizer": optax.chain(optax.contrib.normalize(), optax.sgd(0.01)),
}
REFUSED = {"dpsgd": "for each example", "sophia": "products with the Hessian"}
NEED_A_VALUE = ("polyak_sgd", "momo", "momo_adam", "reduce_on_plateau")
NO_OPTIMIZERS = ("scale_by", "differentially", "hutchinson", "normalize", "schedule_free_eval")

OPTIMIZERS = {
    name: function
    for module in (optax, optax.contrib)
    for name, function in vars(module).items()
    if inspect.isfunction(function) and not name.startswith(NO_OPTIMIZERS) and name != "lbfgs"
    if module is optax.contrib or function.__module__.endswith("alias")
}


def by_hand(transformation, needs_a_value=False):
    with jax.enable_x64(True), warnings.catch_warnings(action="ignore"):
        params = jax.tree.map(jax.numpy.asarray, START)
        state, update = transformation.init(params), jax.jit(transformation.update)
        for _ in range(STEPS):
            value, gradient = jax.value_and_grad(loss)(params)
            change, state = update(gradient, state, params, **{"value": value} if needs_a_value else {})
            params = optax.apply_updates(params, change)
        if isinstance(state, optax.contrib.ScheduleFreeState):
            params = optax.contrib.schedule_free_eval_params(state, params)
        return float(loss(params))


def through_plb(method, **params):
    return plb_cli.run(FUNCTION, (method, params), budget=STEPS)["final_error"].item()


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_an_optimizer_equals_its_documented_loop(name):
    make = OPTIMIZERS[name]
    given = {key: value for key, value in ARGUMENTS.items() if key in inspect.signature(make).parameters}
    method = plb_cli.optax_method(lambda: make(**given))
    if name in REFUSED:
        with pytest.raises(InputError, match=REFUSED[name]):
            through_plb(method)
        return
    with jax.enable_x64(True):
        expected = by_hand(make(**given), name in NEED_A_VALUE)
    assert through_plb(method) == pytest.approx(expected, rel=1e-9)


FACTORIES = {
    "lars": optax.lars,
    "adamw": optax.adamw,
    "injected": lambda learning_rate: optax.inject_hyperparams(optax.sgd)(learning_rate, momentum=0.9),
}


@pytest.mark.parametrize("name", FACTORIES)
def test_a_schedule_multiplies_the_learning_rate(name):
    method = plb_cli.optax_method(FACTORIES[name])
    expected = by_hand(FACTORIES[name](lambda count: 0.5 * (1 - count / STEPS)))
    assert through_plb(method, learning_rate=0.5, schedule="linear") == pytest.approx(expected, rel=1e-6)


def test_a_schedule_leaves_the_ascent_of_sam_alone_and_serves_a_rate_that_must_be_a_number():
    def sam(learning_rate):
        return optax.contrib.sam(optax.sgd(learning_rate), ARGUMENTS["adv_optimizer"])

    expected = by_hand(sam(lambda count: 0.3 * (1 - (2 * count + 1) / STEPS)))  # it descends in every second step
    assert through_plb(plb_cli.optax_method(sam), learning_rate=0.3, schedule="linear") == pytest.approx(expected)
    scaling = plb_cli.optax_method(lambda learning_rate: optax.scale(-learning_rate))
    found = [through_plb(each, learning_rate=0.3, schedule="linear") for each in (scaling, "optax:sgd")]
    assert found == pytest.approx([through_plb(optax.sgd(0.3), schedule="linear")] * 2)
    with pytest.raises(InputError, match="a schedule cannot multiply"):
        through_plb("optax:rprop", learning_rate=0.3, schedule="linear")


def test_an_error_is_the_methods_own_and_a_need_for_values_is_named():
    branching = optax.stateless(lambda gradient, params: gradient if gradient["grad"][0] > 0 else params)
    with pytest.raises(plb_cli.RunError, match="TracerBoolConversionError"):
        through_plb(branching, schedule="linear")
    with pytest.raises(InputError, match="asks for function values"):
        plb_cli.compare("tapered", ["sgd", optax.contrib.momo], alpha=1.5, budget=100)


def test_a_line_search_answers_with_its_last_accepted_point():
    values = []

    def value(x):
        jax.debug.callback(lambda x: values.append(x), x)
        return 100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2

    with jax.enable_x64(True):
        solver, x = optax.lbfgs(), jax.numpy.array([-1.2, 1])
        state, from_state, accepted = solver.init(x), optax.value_and_grad_from_state(value), {}

        @jax.jit
        def step(x, state):
            height, gradient = from_state(x, state=state)
            change, state = solver.update(gradient, state, x, value=height, grad=gradient, value_fn=value)
            return optax.apply_updates(x, change), state

        for _ in range(12):
            x, state = step(x, state)
            jax.effects_barrier()
            accepted[len(values)] = optimize.rosen(np.array(x))
    rosenbrock = Function(optimize.rosen, optimize.rosen_der, [-1.2, 1])
    budgets = list(range(min(accepted), max(accepted)))
    expected = [accepted[max(calls for calls in accepted if calls <= budget)] for budget in budgets]
    assert plb_cli.run(rosenbrock, "optax:lbfgs", budget=budgets[::5])["final_error"].tolist() == pytest.approx(
        expected[::5]
    )


@pytest.mark.parametrize(
    ("name", "schedule"), [("adam", "constant"), ("lars", "linear"), ("rprop", "constant"), ("adamw", "linear")]
)
def test_minibatches_of_a_model_equal_a_hand_loop_at_each_of_two_rates(name, schedule):
    def loss_on(params, X, Y):
        return ((X @ params["value"] + params["grad"] - Y) ** 2).mean()

    function = Function.from_jax(loss_on, START, data=(X, Y), minimum=0)
    expected = []
    for rate in (0.3, 0.02):  # the second run reuses the first one's compiled step
        rng = plb_cli.build(function, budget=4 * STEPS).stream(0, "oracle")
        rates = rate if schedule == "constant" else lambda count, rate=rate: rate * (1 - count / STEPS)
        with jax.enable_x64(True):
            transformation = OPTIMIZERS[name](learning_rate=rates)
            params = jax.tree.map(jax.numpy.asarray, START)
            state = transformation.init(params)
            for _ in range(STEPS):
                rows = rng.integers(len(X), size=4)
                gradient = jax.grad(loss_on)(params, X[rows], Y[rows])
                change, state = transformation.update(gradient, state, params)
                params = optax.apply_updates(params, change)
            expected.append(float(loss_on(params, X, Y)))
    method = plb_cli.optax_method(OPTIMIZERS[name])
    params = {"learning_rate": [0.3, 0.02], "schedule": schedule}
    runs = plb_cli.run(function, (method, params), budget=4 * STEPS, batch=4, seeds=1)
    assert runs["final_error"].tolist() == pytest.approx(expected, rel=1e-6)
