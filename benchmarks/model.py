"""A step on a user's torch model, against a plain training loop, and how a run's time grows with the data."""

import warnings
from collections.abc import Callable

import numpy as np
import torch

import plb_cli
from benchmarks.timing import Target, in_turns

ROWS = 10_000
BATCH = 32
CALLS = 10**6
STEP = 0.01


def loss(model: torch.nn.Module, X: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """The mean squared error."""
    return torch.nn.functional.mse_loss(model(X), y)


def targets() -> list[Target]:
    """Whole runs, with their setting up and the full losses of the trace."""
    torch.manual_seed(0)
    X = torch.randn(ROWS, 20, dtype=torch.float64)
    y = X[:, :1].sin() + 0.1 * torch.randn(ROWS, 1, dtype=torch.float64)
    model = torch.nn.Sequential(torch.nn.Linear(20, 32), torch.nn.Tanh(), torch.nn.Linear(32, 1)).double()
    function = plb_cli.Function.from_torch(model, loss, (X, y), minimum=0)

    def plain() -> None:
        optimizer = torch.optim.SGD(model.parameters(), lr=STEP)
        for _ in range(CALLS // BATCH):
            rows = torch.randint(ROWS, (BATCH,))
            optimizer.zero_grad()
            loss(model, X[rows], y[rows]).backward()
            optimizer.step()

    def through_plb(method: str, rate: str, limit: float) -> Target:
        def run() -> None:
            plb_cli.run(function, method, budget=CALLS, seeds=1, batch=BATCH, params={rate: STEP})

        ours, theirs = in_turns(run, plain, repeat=2)
        return Target(f"`{method}` on a torch model, over a plain training loop", ours, theirs, limit)

    return [
        through_plb("sgd", "step", 1.2),
        through_plb("torch.optim:SGD", "lr", 1.2),
        _growth("torch"),
        _growth("JAX"),
    ]


def _linear(library: str, rows: int) -> Callable[[], object]:
    """A whole command on least squares: checking the loss, finding its minimum, and five runs."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, 20))
    data = X, X[:, :1] + rng.standard_normal((rows, 1))

    def run() -> None:
        if library == "torch":
            torch.manual_seed(0)  # the search for the minimum takes more steps from some starts
            function = plb_cli.Function.from_torch(torch.nn.Linear(20, 1), loss, data)
        else:
            function = plb_cli.Function.from_jax(lambda w, X, y: ((X @ w - y) ** 2).mean(), np.zeros((20, 1)), data)
        with warnings.catch_warnings(action="ignore", category=plb_cli.DataWarning):
            plb_cli.run(function, "sgd", budget=10_000, batch=BATCH, step=STEP)

    return run


def _growth(library: str) -> Target:
    times = in_turns(_linear(library, 10**6), _linear(library, 10**5), repeat=2)
    return Target(f"A run on a {library} model with 1e6 rows, over a tenth of the rows", *times, 12)
