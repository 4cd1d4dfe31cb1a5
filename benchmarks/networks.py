"""Four networks, each as a `Function` and as the training loop that a user would write, both in double precision."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
import pandas as pd
import torch
from jax.flatten_util import ravel_pytree
from torch import nn

import plb_cli
from plb_cli import Function
from plb_cli.core import Vector

BATCH = 32


class Draws(NamedTuple):
    """All that is random in one run."""

    start: Vector
    """The weights, as one vector."""
    batches: Vector
    """For each step, the numbers of its rows."""


class Network(NamedTuple):
    """A problem to tune two of a library's optimizers on."""

    title: str
    function: Callable[[], Function]
    train: Callable[[str, float, str, Draws], float]
    """From a method, a learning rate, a schedule and the draws to the final loss on all rows."""
    full_gradient: Callable[[], object]
    methods: tuple[str, str]
    rate: str
    """The name of the learning rate."""
    steps: int

    def compare(self, **options: Any) -> pd.DataFrame:
        """The table of `plb compare`."""
        return plb_cli.compare(self.function(), list(self.methods), budget=self.steps * BATCH, **options)

    def draws(self, seeds: Iterable[int]) -> dict[int, Draws]:
        """Those that `compare` meets with these seeds."""
        instance = plb_cli.build(self.function(), budget=self.steps * BATCH)
        found = {}
        for seed in seeds:
            batches = instance.stream(seed, "oracle").integers(instance.objective.rows, size=(self.steps, BATCH))
            found[seed] = Draws(instance.for_seed(seed).x0, batches)
        return found


def _data(rows: int, features: int) -> tuple[Any, Any]:
    rng = np.random.default_rng(rows + features)
    X = rng.standard_normal((rows, features))
    y = np.sin(X[:, :1] + X[:, 1:2]) + X[:, 2:3] * X[:, 3:4] / 2 + 0.3 * rng.standard_normal((rows, 1))
    return X, y


def _loss(model: Any, X: Any, y: Any) -> Any:
    return nn.functional.mse_loss(model(X), y)


def in_torch(title: str, make: Callable[[], Any], rows: int, features: int, steps: int) -> Network:
    """`make` returns a new module."""
    X, y = map(torch.from_numpy, _data(rows, features))
    at_the_start = make().double()

    def train(method: str, rate: float, schedule: str, draws: Draws) -> float:
        model = make().double()
        nn.utils.vector_to_parameters(torch.tensor(draws.start), model.parameters())
        optimizer = getattr(torch.optim, method.partition(":")[2])(model.parameters(), lr=rate)
        for step, numbers in enumerate(torch.from_numpy(draws.batches)):
            if schedule == "linear":
                optimizer.param_groups[0]["lr"] = rate * (1 - step / steps)
            optimizer.zero_grad()
            loss = _loss(model, X[numbers], y[numbers])
            if not loss.isfinite():
                return np.inf
            loss.backward()
            optimizer.step()
        with torch.no_grad():
            return float(_loss(model.eval(), X, y))

    return Network(
        title=title,
        function=lambda: Function.from_torch(make, _loss, (X, y)),
        train=train,
        full_gradient=lambda: _loss(at_the_start, X, y).backward(),
        methods=("torch.optim:SGD", "torch.optim:Adam"),
        rate="lr",
        steps=steps,
    )


def in_jax(title: str, rows: int, features: int, width: int, steps: int) -> Network:
    """One hidden layer."""
    X, y = _data(rows, features)

    def make(key: Any) -> Any:
        first, second = jax.random.split(key)
        inner = jax.random.normal(first, (features, width)) / np.sqrt(features)
        return {"inner": inner, "bias": jax.numpy.zeros(width), "outer": jax.random.normal(second, (width, 1)) / width}

    def loss(params: Any, X: Any, y: Any) -> Any:
        return ((jax.numpy.tanh(X @ params["inner"] + params["bias"]) @ params["outer"] - y) ** 2).mean()

    full_loss = jax.jit(loss)
    gradient = jax.jit(jax.grad(loss))
    with jax.enable_x64(True):
        _, unravel = ravel_pytree(make(jax.random.key(0)))

    def train(method: str, rate: float, schedule: str, draws: Draws) -> float:
        rates = optax.linear_schedule(rate, 0, steps) if schedule == "linear" else rate
        optimizer = getattr(optax, method.partition(":")[2])(rates)

        @jax.jit
        def step(params: Any, state: Any, X: Any, y: Any) -> Any:
            change, state = optimizer.update(jax.grad(loss)(params, X, y), state, params)
            return optax.apply_updates(params, change), state

        with jax.enable_x64(True):
            params = unravel(draws.start)
            state = optimizer.init(params)
            for numbers in draws.batches:
                params, state = step(params, state, X[numbers], y[numbers])
            return float(full_loss(params, X, y))

    def full_gradient() -> object:
        with jax.enable_x64(True):
            return jax.block_until_ready(gradient(make(jax.random.key(0)), X, y))

    return Network(
        title=title,
        function=lambda: Function.from_jax(loss, make, (X, y)),
        train=train,
        full_gradient=full_gradient,
        methods=("optax:sgd", "optax:adam"),
        rate="learning_rate",
        steps=steps,
    )


def small() -> Any:
    """1,057 weights."""
    return nn.Sequential(nn.Linear(20, 48), nn.Tanh(), nn.Linear(48, 1))


def convolutional() -> Any:
    """9,377 weights, for pictures of 6 by 6."""
    layers = [nn.Unflatten(1, (1, 6, 6)), nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Flatten()]
    return nn.Sequential(*layers, nn.Linear(128, 72), nn.ReLU(), nn.Linear(72, 1))


def wide() -> Any:
    """100,801 weights."""
    return nn.Sequential(nn.Linear(33, 300), nn.ReLU(), nn.Linear(300, 300), nn.ReLU(), nn.Linear(300, 1))


def networks() -> list[Network]:
    """Each run sees about as many samples as there are rows, or more."""
    return [
        in_torch("torch, 1e3 weights, 1e5 rows", small, rows=100_000, features=20, steps=2000),
        in_torch("torch, 1e4 weights, 1e4 rows", convolutional, rows=10_000, features=36, steps=400),
        in_torch("torch, 1e5 weights, 1e3 rows", wide, rows=1000, features=33, steps=150),
        in_jax("JAX, 1e4 weights, 1e4 rows", rows=10_000, features=50, width=200, steps=1000),
    ]
