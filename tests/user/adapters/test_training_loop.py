"""Ordinary models and optimizers equal a loop by hand on the same rows, or are refused with the true cause."""

import copy
import subprocess
import sys
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import minimize

import plb_cli
from plb_cli import Function, InputError, build
from plb_cli.user.global_state import TorchType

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

    class LoRA(nn.Linear):
        def __init__(self):
            super().__init__(4, 1)
            self.requires_grad_(False)
            self.A, self.B, self.merged = nn.Parameter(torch.randn(2, 4)), nn.Parameter(torch.zeros(1, 2)), False

        def train(self, mode=True):
            if self.merged == mode:
                self.weight.data += (-1 if mode else 1) * (self.B @ self.A).data
                self.merged = not mode
            return super().train(mode)

        def forward(self, X):
            return super().forward(X) + (0 if self.merged else X @ self.A.T @ self.B.T)

    class Experts(nn.Module):
        def __init__(self):
            super().__init__()
            self.experts = nn.ModuleList([nn.Linear(4, 1), nn.Linear(4, 1)])

        def forward(self, X):
            return torch.stack([self.experts[int(row[0] > 1)](row) for row in X])

    def scripted():
        with warnings.catch_warnings(action="ignore"):
            return torch.jit.script(mlp(nn.Tanh()))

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


WITH_MODES = ("ReLU with dropout", "batch norm", "LoRA", "spectral norm", "the older spectral norm")
TORCH_RUNS = {
    "linear": lambda t: (t.nn.Linear(4, 1), t.mse, (X, Y)),
    "ReLU with dropout": lambda t: (t.mlp(t.nn.ReLU(), t.nn.Dropout(0.5)), t.mse, (X, Y)),
    "layer norm": lambda t: (t.mlp(t.nn.LayerNorm(5), t.nn.GELU()), t.mse, (X, Y)),
    "batch norm": lambda t: (t.mlp(t.nn.BatchNorm1d(5)), t.mse, (X, Y)),
    "LoRA": lambda t: (t.LoRA(), t.mse, (X, Y)),
    "spectral norm": lambda t: (t.mlp(t.nn.utils.parametrizations.spectral_norm(t.nn.Linear(5, 5))), t.mse, (X, Y)),
    "the older spectral norm": lambda t: (t.mlp(t.nn.utils.spectral_norm(t.nn.Linear(5, 5))), t.mse, (X, Y)),
    "max_norm": lambda t: (embedding(t, max_norm=1), t.mse, (TOKENS, Y)),
    "padding": lambda t: (embedding(t, padding_idx=0), t.mse, (TOKENS, Y)),
    "routed experts": lambda t: (t.Experts(), t.mse, (X, Y)),
    "TorchScript": lambda t: (t.scripted(), t.mse, (X, Y)),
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


class Spent(Exception):
    pass


def by_hand(function, model, loss, data, make, style="plain", factors=lambda spent: 1, calls=STEPS * BATCH):
    """The loop that everyone writes, on our minibatches and our dropout. Returns the loss and the backward passes."""
    torch = sys.modules["torch"]
    instance = build(function, budget=calls)
    rng = instance.stream(0, "oracle")
    tensors = [torch.as_tensor(part) for part in getattr(data, "tensors", data)]
    tensors = [part.double() if part.is_floating_point() else part.long() for part in tensors]
    passes = 0

    def closure():
        nonlocal passes
        if (passes + 1) * BATCH > calls:
            raise Spent
        passes += 1
        for optimizer in optimizers:
            optimizer.zero_grad()
        value = loss(model, *(part[rows] for part in tensors))
        value.backward()
        return value

    with TorchType(torch, torch.float64), suppress(Spent):
        made = make(model.double())
        made = made if isinstance(made, tuple) else (made,)
        optimizers = [each for each in made if isinstance(each, torch.optim.Optimizer)]
        ours = [
            torch.optim.lr_scheduler.LambdaLR(each, lambda _: factors(passes * BATCH / calls))
            for each in optimizers
            if factors(0.5) != 1
        ]
        torch.manual_seed(int(instance.stream(0, "global generators").integers(2**32)))
        while (passes + 1) * BATCH <= calls:
            rows = rng.integers(len(X), size=BATCH)
            if style != "closure":
                closure()
            for optimizer in optimizers:
                optimizer.step() if style == "plain" else optimizer.step(closure)
            for scheduler in [each for each in made if each not in optimizers] + ours:
                scheduler.step()
    return loss(model.eval(), *tensors).item(), passes


def through_plb(function, method, calls=STEPS * BATCH, **params):
    (row,) = plb_cli.run(function, (method, params), budget=calls, batch=BATCH, seeds=1).to_dict("records")
    return row["final_error"], row["oracle_calls"] / BATCH


@pytest.mark.libraries
@pytest.mark.parametrize("name", TORCH_RUNS)
@pytest.mark.parametrize("mode", ["train", "eval"])
def test_a_torch_model_equals_a_hand_loop(t, name, mode):
    model, loss, data = TORCH_RUNS[name](t)
    if (name, mode) == ("LoRA", "eval"):
        with pytest.raises(InputError, match="does not depend on the model's weights"):  # as by hand
            Function.from_torch(model.eval(), loss, data)
        return
    model.train(mode == "train")
    before, generator = copy.deepcopy(model.state_dict()), t.torch.get_rng_state()
    function = Function.from_torch(model, loss, data, minimum="unknown")
    found = [through_plb(function, "torch.optim:SGD", lr=STEP)]
    if name == "max_norm":
        with pytest.raises(InputError, match="Use an optimizer of torch"):
            final_loss(function)
    else:
        found.append(through_plb(function, "sgd", step=STEP))
    assert t.torch.equal(generator, t.torch.get_rng_state())
    assert all(part.training == (mode == "train") for part in model.modules())
    assert all(t.torch.equal(value, before[key]) for key, value in model.state_dict().items())

    expected = by_hand(function, model, loss, data, lambda model: t.torch.optim.SGD(model.parameters(), STEP))
    assert found == [pytest.approx(expected, rel=1e-9)] * len(found)
    has_modes = name == "max_norm" or (mode == "train" and name in WITH_MODES)
    assert ("mode" in build(function, budget=1).params) == has_modes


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
    "a matrix from a fixed generator": (
        lambda t: (
            t.mlp(),
            lambda m, X, y: t.mse(m, X @ t.torch.randn(4, 4, generator=t.torch.Generator()), y),
            (X, Y),
        ),
        "doubles give other draws",
    ),
    "NaN in the data": (lambda t: (t.mlp(), t.mse, (X, np.where(Y > 0, np.nan, Y))), "NaN in the data"),
}


@pytest.mark.libraries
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


@pytest.mark.libraries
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
    "a matrix from a fixed key": (
        lambda j: (lambda p, X, y: j.squares(p, 3 * X @ j.jax.random.normal(j.key, (4, 4)), y).mean(), LINEAR),
        "doubles give other draws",
    ),
    "Flax's statistics": (
        lambda j: (j.of_module, {"params": LINEAR, "batch_stats": {"mean": np.ones(4)}}),
        "running statistics",
    ),
    "Equinox's statistics": (
        lambda j: (j.of_module, j.eqx.nn.BatchNorm(4, "batch", mode="batch")),
        "running statistics",
    ),
    "dropout": (
        lambda j: (j.of_module, j.eqx.nn.Sequential([j.eqx.nn.Linear(4, 1, key=j.key), j.eqx.nn.Dropout()])),
        "inference_mode",
    ),
    "a Python branch": (lambda j: (lambda *a: max(j.squares(*a).mean(), 0), LINEAR), "must work under jax.jit"),
}


@pytest.mark.libraries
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


def makers(torch):
    """Each has what a `torch_method` makes of a model, and how its documentation steps it."""
    optim, schedulers, kinds = torch.optim, torch.optim.lr_scheduler, optimizers(torch)

    def clip(optimizer, *_):
        torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 0.1)

    class Clipping(optim.SGD):
        def step(self, closure=None):
            clip(self)
            return super().step(closure)

    class WithoutClosure(optim.SGD):
        def step(self):
            super().step()

    class Zeroing(optim.SGD):
        def step(self, closure=None):
            self.zero_grad()
            return super().step(closure)

    class Ascending(optim.SGD):
        """SAM as it is often written: the closure has a default, and a missing gradient is skipped."""

        def step(self, closure=None):
            moves = {p: 0.05 * p.grad for p in self.param_groups[0]["params"] if p.grad is not None}
            for p, move in moves.items():
                p.data += move
            closure()
            for p, move in moves.items():
                p.data -= move
            super().step()

    def with_a_step_hook(model):
        optimizer = optim.SGD(model.parameters(), 0.5)
        optimizer.register_step_pre_hook(clip)
        return optimizer

    def with_tensor_hooks(model):
        for parameter in model.parameters():
            parameter.register_hook(lambda gradient: gradient.clamp(-0.05, 0.05))
        return optim.SGD(model.parameters(), 0.5)

    def by_name(model):
        named = dict(model.named_parameters())
        groups = [{"params": [named[name]], "weight_decay": 0 if "bias" in name else 0.5} for name in named]
        return optim.AdamW(groups, STEP)

    def pair(model):
        matrices, others = (
            [p for p in model.parameters() if (p.ndim == 2) == is_matrix] for is_matrix in (True, False)
        )
        return optim.Muon(matrices, STEP), optim.AdamW(others, STEP)

    def with_schedulers(optimizer):
        return optimizer, schedulers.ExponentialLR(optimizer, 0.9), schedulers.StepLR(optimizer, 3, 0.5)

    def chained(model):
        optimizer, *both = with_schedulers(optim.Adam(model.parameters(), STEP))
        return optimizer, schedulers.ChainedScheduler(both)

    return {
        "clipping": (lambda model: Clipping(model.parameters(), 0.5), "plain"),
        "a step hook": (with_a_step_hook, "plain"),
        "tensor hooks": (with_tensor_hooks, "plain"),
        "groups by name": (by_name, "plain"),
        "a pair": (pair, "plain"),
        "two schedulers": (lambda model: with_schedulers(WithoutClosure(model.parameters(), STEP)), "plain"),
        "chained schedulers": (chained, "plain"),
        "zero_grad and a closure": (lambda model: Zeroing(model.parameters(), STEP), "closure"),
        "STORM": (lambda model: kinds["STORM"](model.parameters()), "closure"),
        "SAM": (lambda model: kinds["SAM"](model.parameters()), "closure"),
        "SAM after a backward pass": (lambda model: Ascending(model.parameters(), STEP), "both"),
    }


MAKERS = ["clipping", "a step hook", "tensor hooks", "groups by name", "a pair", "two schedulers", "chained schedulers"]
MAKERS += ["zero_grad and a closure", "STORM", "SAM", "SAM after a backward pass"]


@pytest.mark.libraries
@pytest.mark.parametrize("name", MAKERS)
@pytest.mark.parametrize("on", ["a model with modes", "a function in NumPy"])
def test_a_torch_optimizer_equals_a_hand_loop(t, name, on):
    make, style = makers(t.torch)[name]
    if on == "a model with modes":
        model, loss = t.mlp(t.nn.BatchNorm1d(5), t.nn.Dropout(0.2)), t.mse
        function = Function.from_torch(model, loss, (X, Y))
    elif name == "a pair":
        return  # a function has one array
    else:
        model, loss = t.nn.Linear(4, 1, bias=False), t.mse
        same = Function.from_torch(model, loss, (X, Y))
        start = same.x0.reshape(1, 4)
        function = Function(
            lambda w: same.value(w.ravel()),
            lambda w: same.gradient(w.ravel()).reshape(1, 4),
            start,
            sample=lambda w, rng, batch: same.sample(w.ravel(), rng, batch).reshape(1, 4),
        )
    found = through_plb(function, plb_cli.torch_method(make))
    assert found == pytest.approx(by_hand(function, model, loss, (X, Y), make, style), rel=1e-9)


@pytest.mark.libraries
def test_a_step_that_the_budget_cuts_short_leaves_the_last_answer(t):
    function, sam = Function.from_torch(t.mlp(), t.mse, (X, Y), minimum=0), optimizers(t.torch)["SAM"]
    assert final_loss(function, sam, calls=5 * BATCH, lr=STEP) == final_loss(function, sam, calls=4 * BATCH, lr=STEP)


@pytest.mark.libraries
def test_a_schedule_reaches_every_optimizer(t):
    model, make = t.mlp(t.nn.Tanh()), makers(t.torch)["a pair"][0]
    function = Function.from_torch(model, t.mse, (X, Y))
    found = through_plb(function, plb_cli.torch_method(make), schedule="linear")
    assert found == pytest.approx(
        by_hand(function, model, t.mse, (X, Y), make, factors=lambda spent: 1 - spent), rel=1e-9
    )


@pytest.mark.libraries
def test_every_class_of_torch_equals_a_hand_loop(t):
    optim = t.torch.optim
    kinds = [kind for kind in vars(optim).values() if isinstance(kind, type) and optim.Optimizer in kind.__mro__[1:]]
    assert len(kinds) >= 14
    for kind in kinds:
        model, data = t.Experts(), (X, Y)
        if kind is optim.SparseAdam:
            model, data = t.nn.Sequential(t.nn.Embedding(7, 1, sparse=True), t.nn.Flatten()), (TOKENS[:, :1], Y)
        elif kind.__name__ == "Muon":
            model = t.nn.Linear(4, 1, bias=False)
        function = Function.from_torch(model, t.mse, data, minimum=0)
        if kind is optim.LBFGS:
            options = {"lr": STEP, "max_iter": 2, "max_eval": 9}
            make = lambda model, options=options: optim.LBFGS(model.parameters(), **options)  # noqa: E731
            expected = by_hand(function, model, t.mse, data, make, "closure")
            assert through_plb(function, kind, **options) == pytest.approx(expected, rel=1e-9)
            continue
        expected = by_hand(function, model, t.mse, data, lambda model, kind=kind: kind(model.parameters(), STEP))
        assert through_plb(function, kind, lr=STEP) == pytest.approx(expected, rel=1e-9), kind


def batch_norm(t, **options):
    return Function.from_torch(lambda: t.mlp(t.nn.BatchNorm1d(5), t.nn.Dropout(0.2)), t.mse, (X, Y), **options)


@pytest.mark.libraries
@pytest.mark.parametrize("jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_neither_order_nor_jobs_change_a_row_of_a_model_with_buffers_dropout_and_drawn_starts(t, jobs):
    nn, F = t.nn, t.F
    function = Function.from_torch(
        lambda: nn.Sequential(nn.Linear(4, 5), nn.BatchNorm1d(5), nn.Dropout(0.2), nn.Linear(5, 1)),
        lambda model, X, y: F.mse_loss(model(X), y),
        (X, Y),
    )
    run = partial(plb_cli.run, function, budget=[40, 80], batch=4)
    together = run(["sgd step=0.05", "torch.optim:Adam"], seeds=3, jobs=jobs)
    alone = run("torch.optim:Adam", seed=2, seeds=1)
    assert together["final_error"].nunique() == 12
    assert together.query("seed == 2")["final_error"][2:].tolist() == alone["final_error"].tolist()
    assert plb_cli.fit(together)["points"].tolist() == [2, 2]


@pytest.mark.libraries
@pytest.mark.parametrize(
    ("action", "cause"),
    [
        (lambda function: build(function, budget=9, sigma2=0), "modes differ"),
        (plb_cli.estimate, "modes differ"),
        (lambda function: plb_cli.compare(function, ["sgd", "adam"], budget=9, batch=1), "--batch 2 or more"),
    ],
)
def test_what_needs_an_unbiased_sample_is_refused_where_the_modes_differ(t, action, cause):
    with pytest.raises(InputError, match=cause):
        action(batch_norm(t))


@pytest.mark.libraries
def test_a_minimum_is_sought_only_where_it_can_be_trusted(t):
    padded = t.nn.Sequential(t.nn.EmbeddingBag(7, 1), t.nn.Flatten())
    padded[0] = t.nn.Embedding(7, 1, padding_idx=0)
    convex = Function.from_torch(padded, lambda model, X, y: t.F.mse_loss(model(X).sum(1, True), y), (TOKENS, Y))
    assert build(convex, budget=9).params["minimum"] == "found"
    assert plb_cli.estimate(convex)["found"][0] < 1e-6
    assert "not convex" in build(Function.from_torch(t.mlp(t.nn.Tanh()), t.mse, (X, Y)), budget=9).caveat
    assert "modes differ" in build(batch_norm(t, minimum="find"), budget=9).caveat


@pytest.mark.libraries
def test_what_cannot_be_tuned_runs_untuned_and_what_cannot_run_is_refused_before_any_trial(t, tmp_path):
    class Relative(t.torch.optim.SGD):
        def __init__(self, params, lr=None):
            if lr is not None:
                raise ValueError("lr must stay None")
            super().__init__(params, 0.1)

    class Ignoring(t.torch.optim.SGD):
        def step(self):
            self.param_groups[0]["lr"] = 0.1
            super().step()

    class Curved(t.torch.optim.SGD):
        def step(self):
            parameters = self.param_groups[0]["params"]
            t.torch.autograd.grad(parameters[0].grad.sum(), parameters)

    class Polyak(t.torch.optim.SGD):
        def step(self, closure=None):
            self.param_groups[0]["lr"] = min(1, closure() / 2)
            super().step()

    @plb_cli.torch_method
    def cosine(params, lr):
        return t.torch.optim.lr_scheduler.CosineAnnealingLR(t.torch.optim.SGD(params, lr), 10)

    compare = partial(plb_cli.compare, Function.from_torch(t.nn.Linear(4, 1), t.mse, (X, Y)), budget=320, seeds=2)
    with pytest.warns(plb_cli.DataWarning) as notes:
        table = compare([Relative, Ignoring, cosine, ("torch.optim:Adam", {"betas": (0, 0.99)})], out=tmp_path / "a")
    said = " ".join(str(note.message) for note in notes)
    assert "Relative: it fails when it is given lr" in said and "Ignoring: its lr changes nothing" in said
    assert table["step_range"].isna().tolist() == [True, True, False, False]
    assert "its own" in next(line for line in (tmp_path / "a/table.md").read_text().splitlines() if "cosine" in line)
    with pytest.raises(InputError, match="products with the Hessian"):
        compare(["sgd", Curved], out=tmp_path / "b")
    with pytest.raises(InputError, match="asks for function values"):
        plb_cli.compare("tapered", ["sgd", Polyak], alpha=1.5, budget=100, out=tmp_path / "b")
    assert not (tmp_path / "b").exists()


@pytest.mark.libraries
@pytest.mark.parametrize("rotate", [False, True])
def test_no_bound_is_printed_that_a_shared_draw_can_beat(t, rotate):
    kinds, instance = optimizers(t.torch), build("tapered", alpha=1.5, budget=3000, rotate=rotate)
    with pytest.warns(plb_cli.DataWarning, match="lucky draw"):
        runs = plb_cli.run(instance, [kinds["greedy"], kinds["STORM"]], batch=4, params={"lr": 0.3}, seeds=3)
    assert runs["lower_bound"].notna().tolist() == [False] * 3 + [True] * 3


YFL = build("yfl", alpha=1.5, eps=1e-3)


@pytest.mark.libraries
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


@pytest.mark.libraries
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


@pytest.mark.libraries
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


@pytest.mark.libraries
@pytest.mark.slow
@pytest.mark.parametrize("start", range(3))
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


@pytest.mark.libraries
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
