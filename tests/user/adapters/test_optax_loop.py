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


def loss_on(params, X, Y):
    return ((X @ params["value"] + params["grad"] - Y) ** 2).mean()


def on_minibatches(function, transformation, params=START, loss=loss_on, steps=STEPS, seed=0):
    rng = plb_cli.build(function, budget=1).stream(seed, "oracle")
    with jax.enable_x64(True):
        transformation = optax.with_extra_args_support(transformation)
        state = transformation.init(params)
        for _ in range(steps):
            rows = rng.integers(len(X), size=4)
            value, gradient = jax.value_and_grad(loss)(params, X[rows], Y[rows])
            change, state = transformation.update(gradient, state, params, value=value)
            params = optax.apply_updates(params, change)
        return float(loss(params, X, Y))


WITH_DATA = Function.from_jax(loss_on, START, data=(X, Y), minimum=0)


def errors_of(methods, function=WITH_DATA, budget=4 * STEPS, **options):
    return plb_cli.run(function, methods, budget=budget, batch=4, **{"seeds": 1} | options)["final_error"].tolist()


@pytest.mark.parametrize("name", ["polyak_sgd", "momo", "noisy_sgd"])
def test_the_minibatch_loss_and_a_key_reach_an_optimizer(name):
    given = {"learning_rate": 0.05, "key": 3} if name == "noisy_sgd" else {}
    with jax.enable_x64(True):
        expected = on_minibatches(WITH_DATA, OPTIMIZERS[name](**given))
    assert errors_of((OPTIMIZERS[name], given)) == pytest.approx([expected], rel=1e-9)


def test_polyak_sgd_is_the_same_on_a_torch_model_and_a_line_search_is_refused():
    torch = pytest.importorskip("torch")
    model = torch.nn.ParameterDict({name: torch.tensor(value) for name, value in START.items()})
    in_torch = Function.from_torch(model, loss_on, (X, Y), minimum=0)
    assert errors_of("optax:polyak_sgd", in_torch) == pytest.approx(errors_of("optax:polyak_sgd"), rel=1e-9)
    with pytest.raises(InputError, match="searches along a line"):
        errors_of("optax:lbfgs")


def test_a_method_is_told_each_budget():
    def cosine(budget, batch):
        return optax.sgd(optax.cosine_decay_schedule(0.1, budget // batch))

    with jax.enable_x64(True):
        expected = [on_minibatches(WITH_DATA, cosine(4 * steps, 4), steps=steps) for steps in (3, 6)]
    assert errors_of(plb_cli.optax_method(cosine), budget=[12, 24]) == pytest.approx(expected, rel=1e-6)


def test_two_methods_whose_programs_read_alike_stay_apart():
    def calling_back(factor):
        def scale(leaf):
            in_singles = leaf.astype(np.float32)
            return jax.pure_callback(lambda each: np.float32(-factor) * np.asarray(each), in_singles, in_singles)

        return optax.stateless(lambda gradient, params: jax.tree.map(scale, gradient))

    chain = plb_cli.optax_method(lambda learning_rate: optax.chain(optax.chain(optax.adam(learning_rate))))
    adam, chained = errors_of(["optax:adam", chain], params={"learning_rate": 0.1})
    assert adam == chained
    found = errors_of([calling_back(0.1), calling_back(0.01)])
    assert found == pytest.approx([on_minibatches(WITH_DATA, optax.sgd(rate)) for rate in (0.1, 0.01)], rel=1e-5)


@pytest.mark.parametrize("function", [FUNCTION, WITH_DATA])
def test_sam_answers_with_its_last_true_point(function):
    sam = optax.contrib.sam(optax.sgd(0.1), ARGUMENTS["adv_optimizer"])
    two, three, four = errors_of(sam, function, budget=[8, 12, 16])
    assert two == three != four


def test_each_seed_has_its_own_leaves_that_are_not_trained():
    def make(key):
        return START | {"order": jax.random.permutation(key, 3)}

    def loss(params, X, Y):
        return loss_on(params, X[:, params["order"]], Y)

    function = Function.from_jax(loss, make, (X, Y), minimum="unknown")
    expected = []
    for seed in range(4):
        order = function.maker(plb_cli.build(function, budget=1).stream(seed, "instance"))["order"]
        own = lambda params, X, Y, order=order: loss_on(params, X[:, order], Y)  # noqa: E731
        expected.append(on_minibatches(function, optax.sgd(0.1), loss=own, seed=seed))
    assert errors_of("optax:sgd learning_rate=0.1", function, seeds=4) == pytest.approx(expected, rel=1e-9)


def test_an_equinox_mlp_gives_the_same_with_two_jobs():
    eqx = pytest.importorskip("equinox")

    def make(key):
        return eqx.nn.MLP(3, 2, 4, 1, key=key)

    def loss(model, X, Y):
        return ((jax.vmap(model)(X) - Y) ** 2).mean()

    functions = [Function.from_jax(loss, each, (X, Y), minimum=0) for each in (make, make(jax.random.key(0)))]
    instances = [plb_cli.build(function, budget=16) for function in functions]
    methods = ["optax:adam learning_rate=0.1", "sgd step=0.1"]
    one, two = (plb_cli.run(instances, methods, batch=4, seeds=2, jobs=jobs)["final_error"] for jobs in (1, 2))
    assert one.tolist() == two.tolist()


def test_an_nnx_module_is_refused_and_the_remedy_trains_its_weights_alone():
    nnx = pytest.importorskip("flax.nnx")

    class Net(nnx.Module):
        def __init__(self, key):
            rngs = nnx.Rngs(key)
            self.linear, self.dropout = nnx.Linear(3, 2, rngs=rngs), nnx.Dropout(0.5, rngs=rngs)
            self.gain = nnx.Variable(jax.numpy.ones(2))

        def __call__(self, X):
            return self.gain[...] * self.dropout(self.linear(X))

    model = Net(0)
    for given in (model, lambda key: Net(key), nnx.state(model)):
        with pytest.raises(InputError, match=r"nnx\.split"):
            Function.from_jax(lambda model, X, Y: ((model(X) - Y) ** 2).mean(), given, (X, Y))
    model.eval()
    graph, params, rest = nnx.split(model, nnx.Param, ...)
    function = Function.from_jax(lambda p, X, Y: ((nnx.merge(graph, p, rest)(X) - Y) ** 2).mean(), params, (X, Y))
    assert len(function.x0) == 8
    assert errors_of("optax:sgd learning_rate=0.1", function) == pytest.approx(errors_of("sgd step=0.1", function))
