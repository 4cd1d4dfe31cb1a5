"""The optimizers of SciPy, PyTorch and Optax. The last two are tested where they are installed."""

import sys
import warnings
from pathlib import Path

import pytest

import plb_cli
from plb_cli.methods import adapters

YFL = "run --instance yfl --alpha 1.5 --eps 1e-3 --out -"
SGD = {"torch": "torch.optim:SGD --param lr=1/37", "optax": "optax:sgd --param learning_rate=1/37"}
LBFGS = {"torch": "torch.optim:LBFGS --param line_search_fn=strong_wolfe", "optax": "optax:lbfgs"}


@pytest.fixture(params=["torch", "optax"])
def library(request):
    pytest.importorskip(request.param)
    return request.param


def test_their_sgd_is_gd(plb, rows, library):
    (row,) = rows(plb(f"{YFL} --method {SGD[library]}"))
    assert (row["oracle_calls"], row["status"], row["lower_bound"]) == ("119", "reached", "26")


def test_their_adam_is_ours_on_the_same_draws(library):
    instance = plb_cli.build("gated", alpha=1.5, eps=2.0**-10, tau=2400)
    ours = plb_cli.run(instance, "adam", seeds=2, step=1e-4, batch=50, params={"eps": 1e-8})
    name, rate = {"torch": ("torch.optim:Adam", "lr"), "optax": ("optax:adam", "learning_rate")}[library]
    theirs = plb_cli.run(instance, name, seeds=2, batch=50, params={rate: 1e-4})
    assert theirs["oracle_calls"].tolist() == ours["oracle_calls"].tolist()
    assert theirs["final_error"].tolist() == pytest.approx(ours["final_error"].tolist(), rel=1e-7)
    assert set(theirs["status"]) == {"reached"}


def test_they_work_far_below_single_precision(library):
    instance = plb_cli.build("yfl", alpha=1.98, eps=1e-120)
    name, rate = SGD[library].split()[0], {"torch": "lr", "optax": "learning_rate"}[library]
    counts = [plb_cli.run(instance, name, params={rate: 1 / 37}), plb_cli.run(instance, "gd")]
    assert counts[0]["oracle_calls"].item() == counts[1]["oracle_calls"].item()


@pytest.mark.slow
def test_their_line_searches_are_counted_and_need_values(plb, rows, library):
    (row,) = rows(plb(f"{YFL} --method {LBFGS[library]}"))
    assert row["status"] == "reached"
    assert 26 < int(row["oracle_calls"]) < 500
    assert "gradient samples only" in plb(f"{YFL.replace('yfl', 'gated')} --method {LBFGS[library]}", 2).stderr


def test_every_call_of_a_torch_closure_is_counted():
    torch = pytest.importorskip("torch")
    instance, gaps = plb_cli.build("yfl", alpha=1.5, eps=1e-3), []
    x = torch.zeros(53, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([x], line_search_fn="strong_wolfe", tolerance_grad=0, tolerance_change=0)

    def closure():
        gaps.append(instance.value(x))
        x.grad = torch.from_numpy(instance.gradient(x))
        return gaps[-1]

    while min(gaps, default=1) > 1e-3:
        optimizer.step(closure)
    runs = plb_cli.run(instance, torch.optim.LBFGS, params={"line_search_fn": "strong_wolfe"})
    assert runs["oracle_calls"].item() == next(count for count, gap in enumerate(gaps) if gap <= 1e-3)


def test_a_users_own_optimizer_in_their_style(plb, rows, library):
    Path("torch_mine.py").write_text(
        "import torch\nclass it(torch.optim.Optimizer):\n"
        "    def __init__(self, params, lr=1 / 37):\n        super().__init__(params, {'lr': lr})\n"
        "    @torch.no_grad()\n    def step(self, closure=None):\n        for group in self.param_groups:\n"
        "            for p in group['params']:\n                p -= group['lr'] * p.grad\n"
    )
    Path("optax_mine.py").write_text("import optax\nit = optax.chain(optax.clip(1e9), optax.scale(-1 / 37))\n")
    assert rows(plb(f"{YFL} --method {library}_mine.py:it"))[0]["oracle_calls"] == "119"


@pytest.mark.parametrize(
    ("library", "method", "cause"),
    [
        ("torch", "torch.optim:Adam --param lr=-1", "Invalid learning rate"),
        ("torch", "torch.optim:Adam --param rate=1", "known parameters are: batch, lr"),
        ("torch", "torch.optim:Adm", "defines no function 'Adm'"),
        ("optax", "optax:adam", "no default for learning_rate"),
        ("optax", "optax:adam --param learning_rate=fast", "cannot run with these parameters"),
        ("scipy", "scipy.optimize:minimize --param method=Newtonish", "Unknown solver"),
        ("scipy", "scipy.optimize:minimize --param maxcorr=3", "Unknown solver options"),
        ("scipy", "scipy.optimize:minimize --param method=dogleg", "Hessian"),
    ],
)
def test_what_a_library_rejects_exits_2(plb, library, method, cause):
    pytest.importorskip(library)
    assert cause in plb(f"{YFL} --method {method}", 2).stderr


@pytest.mark.parametrize("method", ["BFGS", "L-BFGS-B", "CG", "TNC", "SLSQP", "Powell"])
def test_scipy_runs_at_any_scale(method):
    instances = [plb_cli.build("yfl", alpha=1.9, eps=1e-3, L=L, tau=7.44 * (37 / L) ** 0.95) for L in (37, 37e-20)]
    with warnings.catch_warnings(action="ignore", category=plb_cli.DataWarning):
        runs = plb_cli.run(instances, "scipy.optimize:minimize", params={"method": method})
    assert runs["status"].tolist() == ["reached"] * 2
    assert runs["oracle_calls"].iloc[0] == pytest.approx(runs["oracle_calls"].iloc[1], rel=0.2)


def test_a_missing_library_gets_the_command_that_installs_it(plb, monkeypatch):
    monkeypatch.setattr(adapters, "find_spec", lambda name: None)
    assert f"{sys.executable} -m pip install optax" in plb(f"{YFL} --method optax:adam", 2).stderr
