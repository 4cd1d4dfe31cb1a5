"""Ordinary models and optimizers equal a loop by hand on the same rows, or are refused with the true cause."""

import copy
import subprocess
import sys
import warnings
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import minimize

import plb_cli
from plb_cli import Function, InputError, build

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")

RNG = np.random.default_rng(0)
X = RNG.standard_normal((60, 4)).astype(np.float32)
Y = np.sin(X[:, :1]) + 0.1 * RNG.standard_normal((60, 1)).astype(np.float32)
LABELS, TOKENS = (X[:, 0] > 1).astype(np.int64), RNG.integers(7, size=(60, 3))
STEP, BATCH, STEPS = 0.05, 4, 10


def drawn_rows(function, steps=STEPS, batch=BATCH):
    rng = build(function, budget=steps * batch).stream(0, "oracle")
    return [rng.integers(len(X), size=batch) for _ in range(steps)]


def final_loss(function, method="sgd", calls=STEPS * BATCH, **params):
    return plb_cli.run(function, (method, params or {"step": STEP}), budget=calls, batch=BATCH, seeds=1)[
        "final_error"
    ].item()


@pytest.fixture
def t():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    nn, F = torch.nn, torch.nn.functional

    def mlp(*middle, out=1):
        return nn.Sequential(nn.Linear(4, 5), *middle, nn.Linear(5, out))

    class Custom(nn.Module):
        def __init__(self, forward):
            super().__init__()
            self.linear, self.scale, self.function = nn.Linear(4, 1), torch.eye(4) / 2, forward

        def forward(self, X):
            return self.function(self, X)

    class Recurrent(nn.Module):
        def __init__(self):
            super().__init__()
            self.lstm = nn.LSTM(1, 1, batch_first=True)

        def forward(self, X):
            return self.lstm(X[:, :, None])[0][:, -1]

    def old_weight_norm():
        with warnings.catch_warnings(action="ignore"):
            return nn.utils.weight_norm(nn.Linear(4, 1))

    def frozen():
        model = mlp(nn.Tanh())
        model[0].requires_grad_(False)
        return model

    def mse(model, X, y):
        return F.mse_loss(model(X), y)

    return SimpleNamespace(**locals())


def embedding(t, **options):
    return t.nn.Sequential(t.nn.Embedding(7, 2, **options), t.nn.Flatten(), t.nn.Linear(6, 1))


def cross_entropy(t, **options):
    return lambda model, X, y: t.F.cross_entropy(model(X), y, **options).mean()


def weights(t):
    return t.torch.tensor([1.0, 6.0], dtype=t.torch.float64)


def with_penalty(t, model, of):
    return model, lambda m, X, y: t.mse(m, X, y) + 0.1 * of(m).weight.pow(2).sum(), (X, Y)


TORCH_RUNS = {
    "linear": lambda t: (t.nn.Linear(4, 1), t.mse, (X, Y)),
    "ReLU with dropout": lambda t: (t.mlp(t.nn.ReLU(), t.nn.Dropout(0.5)), t.mse, (X, Y)),
    "layer norm": lambda t: (t.mlp(t.nn.LayerNorm(5), t.nn.GELU()), t.mse, (X, Y)),
    "batch norm": lambda t: (t.mlp(t.nn.BatchNorm1d(5)), t.mse, (X, Y)),
    "a frozen layer": lambda t: (t.frozen(), t.mse, (X, Y)),
    "convolution": lambda t: (
        t.nn.Sequential(t.nn.Unflatten(1, (1, 4)), t.nn.Conv1d(1, 1, 4), t.nn.Flatten()),
        t.mse,
        (X, Y),
    ),
    "LSTM": lambda t: (t.Recurrent(), t.mse, (X, Y)),
    "cross-entropy": lambda t: (t.mlp(out=2), cross_entropy(t, label_smoothing=0.1), (X, LABELS)),
    "int32 labels": lambda t: (t.mlp(out=2), cross_entropy(t), (X, LABELS.astype(np.int32))),
    "class weights, by the remedy": lambda t: (
        t.mlp(out=2),
        cross_entropy(t, weight=weights(t), reduction="none"),
        (X, LABELS),
    ),
    "squeeze": lambda t: (
        t.mlp(),
        lambda m, X, y: t.F.binary_cross_entropy_with_logits(m(X).squeeze(), y),
        (X, 1.0 * LABELS),
    ),
    "a penalty": lambda t: with_penalty(t, t.nn.Linear(4, 1), lambda m: m),
    "a plain attribute": lambda t: (t.Custom(lambda m, X: m.linear(X @ m.scale.to(X.dtype))), t.mse, (X, Y)),
    "weight_norm": lambda t: (t.old_weight_norm(), t.mse, (X, Y)),
    "a parametrization": lambda t: (t.nn.utils.parametrizations.weight_norm(t.nn.Linear(4, 1)), t.mse, (X, Y)),
    "a sparse embedding": lambda t: (embedding(t, sparse=True), t.mse, (TOKENS, Y)),
    "bfloat16 data": lambda t: (t.mlp(), t.mse, (t.torch.tensor(X).bfloat16(), Y)),
    "a TensorDataset": lambda t: (
        t.mlp(),
        t.mse,
        t.torch.utils.data.TensorDataset(t.torch.tensor(X), t.torch.tensor(Y)),
    ),
    "a loss that changes its data": lambda t: (t.mlp(), lambda m, X, y: t.mse(m, X.mul_(2), y), (X, Y)),
}


@pytest.mark.parametrize("name", TORCH_RUNS)
def test_a_torch_model_equals_a_hand_loop(t, name):
    model, loss, data = TORCH_RUNS[name](t)
    generator = t.torch.get_rng_state()
    function = Function.from_torch(model, loss, data, minimum="unknown")
    found = final_loss(function)
    assert t.torch.equal(generator, t.torch.get_rng_state())

    tensors = [t.torch.as_tensor(part) for part in getattr(data, "tensors", data)]
    tensors = [part.double() if part.is_floating_point() else part.long() for part in tensors]
    optimizer = t.torch.optim.SGD(model.double().eval().parameters(), STEP)
    for rows in drawn_rows(function):
        optimizer.zero_grad()
        loss(model, *(part[rows] for part in tensors)).backward()
        optimizer.step()
    assert found == pytest.approx(loss(model, *tensors).item(), rel=1e-9)
    assert ("batch normalisation" in build(function, budget=1).caveat) == (name == "batch norm")


def reading_the_original(t):
    model = t.nn.Linear(4, 1)
    return with_penalty(t, model, lambda _: model)


TORCH_REFUSALS = {
    "class weights": (lambda t: (t.mlp(out=2), cross_entropy(t, weight=weights(t)), (X, LABELS)), "class weights"),
    "one rare class": (
        lambda t: (t.mlp(out=2), cross_entropy(t, weight=weights(t)), (X, 1 * (np.arange(60) == 41))),
        "class weights",
    ),
    "broadcasting": (lambda t: (t.mlp(), lambda m, X, y: ((m(X) - y) ** 2).mean(), (X, Y[:, 0])), "broadcast"),
    "a sum that starts with zeros": (
        lambda t: (t.nn.Linear(4, 1, bias=False), lambda m, X: (m(X) ** 2).sum(), X * (np.arange(60) >= 8)[:, None]),
        "must be a mean",
    ),
    "a root of a mean": (lambda t: (t.mlp(), lambda *a: t.mse(*a).sqrt(), (X, Y)), "must be a mean"),
    "batch statistics": (
        lambda t: (t.mlp(t.nn.BatchNorm1d(5, track_running_stats=False)), t.mse, (X, Y)),
        "statistics of the batch",
    ),
    "the original model": (reading_the_original, "original model"),
    "X.float()": (lambda t: (t.mlp(), lambda m, X, y: t.mse(m, X.float(), y), (X, Y)), r"leave out \.float"),
    "a float32 weight": (
        lambda t: (t.mlp(out=2), cross_entropy(t, weight=weights(t).float()), (X, LABELS)),
        r"call \.double",
    ),
    "a tuple": (lambda t: (t.mlp(), lambda *a: (t.mse(*a), 1), (X, Y)), "it is a tuple"),
    "an item": (lambda t: (t.mlp(), lambda *a: t.mse(*a).item(), (X, Y)), "it is a float"),
    "another device": (lambda t: (t.mlp().to("meta"), t.mse, (X, Y)), "on the CPU"),
    "complex weights": (lambda t: (t.nn.Linear(4, 1, dtype=t.torch.cfloat), t.mse, (X, Y)), "must be real"),
    "a random forward pass": (
        lambda t: (t.Custom(lambda m, X: m.linear(t.F.dropout(X))), t.mse, (X, Y)),
        "draws random numbers",
    ),
    "NaN in the data": (lambda t: (t.mlp(), t.mse, (X, np.where(Y > 0, np.nan, Y))), "NaN in the data"),
}


@pytest.mark.parametrize("name", TORCH_REFUSALS)
def test_a_torch_model_is_refused_with_the_cause(t, name):
    make, cause = TORCH_REFUSALS[name]
    with pytest.raises(InputError, match=cause):
        Function.from_torch(*make(t))


@pytest.fixture
def j():
    jax, eqx = pytest.importorskip("jax"), pytest.importorskip("equinox")
    key, jnp = jax.random.key(0), jax.numpy

    def of_module(model, X, y):
        return jnp.mean((jax.vmap(model)(X) - y) ** 2)

    def squares(p, X, y):
        return (X @ p["w"] + p["b"] - y) ** 2

    return SimpleNamespace(**locals())


LINEAR = {"w": np.full((4, 1), 0.1, np.float32), "b": 0.5}
JAX_RUNS = {
    "a dict with a Python float": lambda j: (lambda *a: j.squares(*a).mean(), LINEAR),
    "whole numbers and keys": lambda j: (
        lambda p, X, y: j.squares(p, X[:, p["order"]], y).mean(),
        LINEAR | {"order": np.array([1, 0, 3, 2]), "key": j.key},
    ),
    "an Equinox MLP": lambda j: (j.of_module, j.eqx.nn.MLP(4, 1, 5, 1, key=j.key)),
    "Equinox with dropout": lambda j: (
        j.of_module,
        j.eqx.nn.Sequential([j.eqx.nn.Linear(4, 1, key=j.key), j.eqx.nn.Dropout(0.3, inference=True)]),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", JAX_RUNS)
@pytest.mark.parametrize("users_doubles", [False, True])
def test_a_jax_model_equals_a_hand_loop_in_doubles_and_leaves_the_precision_alone(j, name, users_doubles):
    loss, params = JAX_RUNS[name](j)
    with j.jax.enable_x64(users_doubles):
        function = Function.from_jax(loss, params, (X, Y), minimum="unknown")
        found = [final_loss(function), final_loss(function, "optax:sgd", learning_rate=STEP)]
    assert not j.jax.config.jax_enable_x64

    with j.jax.enable_x64(True):
        params = params | {"b": np.array(params["b"])} if isinstance(params, dict) else params
        params = j.jax.tree.map(lambda a: j.jnp.asarray(a, float) if j.eqx.is_inexact_array(a) else a, params)
        for rows in drawn_rows(function):
            gradient = j.eqx.filter_grad(loss)(params, X[rows].astype(float), Y[rows].astype(float))
            params = j.eqx.apply_updates(params, j.jax.tree.map(lambda g: -STEP * g, gradient))
        assert found == pytest.approx([float(loss(params, X.astype(float), Y.astype(float)))] * 2, rel=1e-9)


JAX_REFUSALS = {
    "complex": (lambda j: (lambda p, X, y: abs(p - 1j).sum(), np.ones(2, complex)), "must be real"),
    "a pair": (lambda j: (lambda *a: (j.squares(*a).mean(), {}), LINEAR), "it is a tuple"),
    "weights over their sum": (
        lambda j: (lambda p, X, y: (j.squares(p, X, y) * y**2).sum() / (y**2).sum(), LINEAR),
        "must be a mean",
    ),
    "NumPy's noise": (lambda j: (lambda *a: j.squares(*a).mean() + np.random.rand(), LINEAR), "draws random numbers"),
    "a Python branch": (lambda j: (lambda *a: max(j.squares(*a).mean(), 0), LINEAR), "must work under jax.jit"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", JAX_REFUSALS)
def test_a_jax_model_is_refused_with_the_cause(j, name):
    make, cause = JAX_REFUSALS[name]
    with pytest.raises(InputError, match=cause):
        Function.from_jax(*make(j), (X, Y))


def optimizers(torch):
    class TwoPoints(torch.optim.Optimizer):
        def __init__(self, params, lr=STEP, repeats=1):
            super().__init__(params, {"lr": lr})
            self.all, self.repeats, self.previous = self.param_groups[0]["params"], repeats, None

        def gradient_at(self, point, closure):
            for parameter, part in zip(self.all, point, strict=True):
                parameter.data.copy_(part)
            closure()
            return [parameter.grad.clone() for parameter in self.all]

        def step(self, closure):
            here = [parameter.data.clone() for parameter in self.all]
            direction = self.direction(here, self.gradient_at(here, closure), closure)
            for parameter, part, move in zip(self.all, here, direction, strict=True):
                parameter.data.copy_(part - self.param_groups[0]["lr"] * move)

    class Storm(TwoPoints):
        def direction(self, here, new, closure):
            point, estimate = self.previous or (here, new)
            old = self.gradient_at(point, closure)
            self.previous = here, [n + 0.9 * (e - o) for n, e, o in zip(new, estimate, old, strict=True)]
            return self.previous[1]

    class Sam(TwoPoints):
        def direction(self, here, gradient, closure):
            return self.gradient_at([x + 0.05 * g for x, g in zip(here, gradient, strict=True)], closure)

    class Greedy(TwoPoints):
        """Walks down the chain for as long as one lucky draw lasts."""

        def direction(self, here, gradient, closure):
            point = here
            for _ in range(19):
                point = [x - g / max(1, 2 * g.norm()) for x, g in zip(point, gradient, strict=True)]
                gradient = self.gradient_at(point, closure)
            return [(x - y) / self.param_groups[0]["lr"] for x, y in zip(here, point, strict=True)]

    return {"STORM": Storm, "SAM": Sam, "greedy": Greedy}


@pytest.mark.parametrize("name", ["STORM", "SAM"])
def test_the_closures_of_one_step_share_a_minibatch(t, name):
    model, kind = t.mlp(t.nn.Tanh()).double(), optimizers(t.torch)[name]
    function, data = Function.from_torch(model, t.mse, (X, Y), minimum=0), [t.torch.tensor(a).double() for a in (X, Y)]
    found = final_loss(function, kind, calls=2 * STEPS * BATCH + BATCH, lr=STEP)  # it ends halfway through a step
    optimizer = kind(model.parameters())
    for rows in drawn_rows(function):
        optimizer.step(lambda rows=rows: (optimizer.zero_grad(), t.mse(model, *(a[rows] for a in data)).backward()))
    assert found == pytest.approx(t.mse(model, *data).item(), rel=1e-9)


@pytest.mark.parametrize("rotate", [False, True])
def test_no_bound_is_printed_that_a_shared_draw_can_beat(t, rotate):
    kinds, instance = optimizers(t.torch), build("tapered", alpha=1.5, budget=3000, rotate=rotate)
    with pytest.warns(plb_cli.DataWarning, match="lucky draw"):
        runs = plb_cli.run(instance, [kinds["greedy"], kinds["STORM"]], batch=4, params={"lr": 0.3}, seeds=3)
    assert runs["lower_bound"].notna().tolist() == [False] * 3 + [True] * 3


YFL = build("yfl", alpha=1.5, eps=1e-3)


def test_lbfgs_from_a_function_is_as_the_class_and_a_plateau_gets_its_value(t):
    small = build("yfl", alpha=1.9, eps=1e-20)
    made = plb_cli.torch_method(lambda params: t.torch.optim.LBFGS(params, line_search_fn="strong_wolfe"))
    runs = plb_cli.run(small, [made, ("torch.optim:LBFGS", {"line_search_fn": "strong_wolfe"})])
    assert (set(runs["status"]), runs["oracle_calls"].nunique()) == ({"reached"}, 1)

    def plateau(params):
        return t.torch.optim.lr_scheduler.ReduceLROnPlateau(t.torch.optim.SGD(params, 0.3), "min", 0.5, 0, 0.05)

    x = t.torch.tensor(YFL.x0, requires_grad=True)
    scheduler = plateau([x])
    with plb_cli.Oracle(YFL, 5000) as oracle:
        while True:
            value, gradient = oracle.value_and_gradient(x)
            x.grad = t.torch.tensor(gradient)
            scheduler.optimizer.step()
            scheduler.step(value)
    ours = plb_cli.run(YFL, plb_cli.torch_method(plateau), budget=5000)
    assert (ours["final_error"].item(), scheduler.get_last_lr()[0] < 0.3) == (oracle.outcome.final_error, True)
    with pytest.raises(InputError, match="ReduceLROnPlateau"):
        plb_cli.run(build("gated", alpha=1.5, eps=1e-3), plb_cli.torch_method(plateau))


@pytest.mark.slow
def test_wrappers_of_optax():
    optax = pytest.importorskip("optax")
    assert plb_cli.run(YFL, optax.MultiSteps(optax.sgd(1 / 37), 2))["oracle_calls"].item() == 2 * 119
    with pytest.raises(InputError, match="a fast and a slow copy"):
        plb_cli.run(YFL, optax.lookahead(optax.sgd(0.01), 5, 0.5))


def test_partials_of_minimize():
    runs = plb_cli.run(YFL, [partial(minimize, method="L-BFGS-B", options={"maxcor": 3}), ("lbfgs", {"maxcor": 3})])
    assert runs["oracle_calls"].nunique() == 1
    with pytest.raises(InputError, match=r"cannot be given bounds.*no constraints"):
        plb_cli.run(YFL, partial(minimize, bounds=[(0, 1)] * YFL.dimension))


def test_a_seed_means_the_same_in_any_integer_type_and_a_sample_may_spawn():
    def sample(x, rng, batch):
        return 2 * x + rng.spawn(2)[1].standard_normal(1)

    instance = build(Function(lambda x: x @ x, lambda x: 2 * x, [1.0], sample=sample), budget=10)
    answers = [plb_cli.Oracle(instance, 10, seed).gradients([[1.0]] * 2) for seed in (3, np.int64(3), np.uint8(3), 4)]
    assert len(np.unique(answers[:3])) == 1
    assert len(np.unique(answers)) == 2


@pytest.mark.parametrize(
    ("top", "draw"),
    [
        ("import numpy as np\nnp.random.seed(0)", "gain = np.random.rand()"),
        pytest.param("", "import torch; gain = torch.rand(1).item()", marks=pytest.mark.slow),
    ],
)
def test_seeds_differ_and_repeat_whatever_the_file_seeds_or_imports(plb, rows, top, draw):
    pytest.importorskip("numpy" if top else "torch")
    Path("m.py").write_text(f"{top}\ndef it(oracle):\n    {draw}\n    yield -gain / 37 * oracle.gradient(oracle.x0)")
    line = [
        sys.executable,
        "-m",
        "plb_cli",
        *["run", "--instance", "yfl", "--alpha", "1.5", "--eps", "1e-3", "--method", "m.py:it", "--out", "-"],
    ]
    first, again = (
        subprocess.run([*line, *seeds], capture_output=True, text=True) for seeds in (["--seeds", "2"], ["--seed", "1"])
    )
    errors = [row["final_error"] for row in rows(first) + rows(again)]
    assert errors[0] != errors[1] == errors[2]


@pytest.mark.slow
@pytest.mark.parametrize("start", range(6))
def test_compare_runs_on_a_small_relu_network_with_default_settings(t, start, tmp_path):
    t.torch.manual_seed(start)
    model = t.nn.Sequential(t.nn.Linear(4, 3), t.nn.ReLU(), t.nn.Linear(3, 1))
    function = Function.from_torch(copy.deepcopy(model), t.mse, (X, Y))
    table = plb_cli.compare(function, ["sgd", "adam", "torch.optim:RMSprop"], budget=1000, out=tmp_path)
    assert set(table["verdict"]) <= {"best", "tie", "worse"}
    assert all("minimum=unknown" in params for params in plb_cli.read(tmp_path / "runs.csv")["params"])
    assert "Final loss" in (tmp_path / "table.tex").read_text()


HIDDEN_WELL = """
import numpy as np, plb_cli
def dip(x): return 2 * np.exp(-(x[0] - 50) ** 2)
def gradient(x): return 2 * np.tanh(x) / np.cosh(x) ** 2 + 2 * (x - 50) * dip(x)
it = plb_cli.Function(lambda x: 3 + np.tanh(x[0]) ** 2 - dip(x), gradient, [0.5], {})
def jump(oracle):
    oracle.gradient(oracle.x0)
    return oracle.x0 * 100
"""


def test_no_stored_row_is_measured_from_a_refuted_minimum(plb, rows):
    line = "run --instance m.py:it --budget 5 --trace t.csv --method 'gd step=0.1'"
    Path("m.py").write_text(HIDDEN_WELL.format("'find'"))
    plb("run-gd --alpha 1.5 --eps 1e-3 --out results/run.csv")
    plb(line)
    assert rows("results/run.csv")[1]["params"] == "minimum=found step=0.1"
    result = plb(f"{line} --method m.py:jump")
    assert ("loss" in result.stdout, "below its found minimum" in " ".join(result.stderr.split())) == (True, True)
    plb(line)  # which would find that minimum again
    stored = plb_cli.read("results/run.csv")
    assert stored["final_error"][2] == pytest.approx(2)
    assert [("unknown" in str(params)) for params in stored["params"]] == [False, True, True, True]
    assert "minimum=found" not in Path("t.csv").read_text()
    assert len(plb_cli.read("results/run.csv.refuted")) == 2
    assert plb_cli.plot(plb_cli.read("t.csv")).axes[0].get_ylabel() == "loss"

    Path("m.py").write_text(HIDDEN_WELL.format("3"))
    assert "have moved to s.csv.refuted" in plb(f"{line} --method m.py:jump --out s.csv", 1).stderr
    assert rows("s.csv") == []


@pytest.mark.parametrize("method", ["'gd step=0.1'", "m.py:stay"])
def test_a_refuted_minimum_takes_only_its_own_versions_rows_and_stays_refuted(plb, rows, method):
    stay = "def stay(oracle):\n    oracle.gradient(oracle.x0)\n"
    line = f"run --instance m.py:it --budget 5 --method {method}"
    Path("m.py").write_text(HIDDEN_WELL.format("3").replace("return 2 * np.exp", "return 0 * np.exp") + stay)
    plb(line)
    (valid,) = rows("results/run.csv")
    Path("m.py").write_text(HIDDEN_WELL.format("3") + stay)
    plb(line)
    assert (
        "1 row(s) that were measured from it" in plb("run --instance m.py:it --budget 5 --method m.py:jump", 1).stderr
    )
    assert "An earlier run went below the stated minimum" in plb(line, 1).stderr
    assert rows("results/run.csv") == [valid]


@pytest.mark.slow
def test_a_registered_dataclass_in_a_worker_gets_the_true_cause(plb):
    pytest.importorskip("jax")
    Path("m.py").write_text(
        "import dataclasses, jax, numpy, plb_cli\n@jax.tree_util.register_dataclass\n@dataclasses.dataclass\n"
        "class P:\n    w: object\nit = plb_cli.Function.from_jax(lambda p: (p.w**2).sum(), P(numpy.ones(2)), minimum=0)"
    )
    assert (
        "cannot load its copy" in plb("run --instance m.py:it --method gd --step 0.1,0.2 --budget 5 --jobs 2", 2).stderr
    )
