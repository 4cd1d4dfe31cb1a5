"""The optimizers of SciPy, PyTorch and Optax. The last two are tested where they are installed."""

import sys
import textwrap
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize

import plb_cli
from plb_cli.methods.deterministic import WITHOUT_GRADIENTS
from plb_cli.user import adapters

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")

YFL = "run --instance yfl --alpha 1.5 --eps 1e-3 --out -"
SGD = {"torch": "torch.optim:SGD --param lr=1/37", "optax": "optax:sgd --param learning_rate=1/37"}
LBFGS = {"torch": "torch.optim:LBFGS --param line_search_fn=strong_wolfe", "optax": "optax:lbfgs"}


@pytest.fixture(params=["torch", "optax"])
def library(request):
    pytest.importorskip(request.param)
    return request.param


@pytest.mark.libraries
def test_their_sgd_is_gd(plb, rows, library):
    (row,) = rows(plb(f"{YFL} --method {SGD[library]}"))
    assert (row["oracle_calls"], row["status"], row["lower_bound"]) == ("119", "reached", "26")


@pytest.mark.libraries
def test_their_adam_is_ours_on_the_same_draws(library):
    instance = plb_cli.build("gated", alpha=1.5, eps=2.0**-10, tau=2400)
    ours = plb_cli.run(instance, "adam", seeds=2, step=1e-4, batch=50, params={"eps": 1e-8})
    name, rate = {"torch": ("torch.optim:Adam", "lr"), "optax": ("optax:adam", "learning_rate")}[library]
    theirs = plb_cli.run(instance, name, seeds=2, batch=50, params={rate: 1e-4})
    assert theirs["oracle_calls"].tolist() == ours["oracle_calls"].tolist()
    assert theirs["final_error"].tolist() == pytest.approx(ours["final_error"].tolist(), rel=1e-7)
    assert set(theirs["status"]) == {"reached"}


@pytest.mark.libraries
def test_they_work_far_below_single_precision(library):
    instance = plb_cli.build("yfl", alpha=1.98, eps=1e-120)
    name, rate = SGD[library].split()[0], {"torch": "lr", "optax": "learning_rate"}[library]
    counts = [plb_cli.run(instance, name, params={rate: 1 / 37}), plb_cli.run(instance, "gd")]
    assert counts[0]["oracle_calls"].item() == counts[1]["oracle_calls"].item()


@pytest.mark.libraries
@pytest.mark.slow
def test_their_line_searches_are_counted_and_need_values(plb, rows, library):
    (row,) = rows(plb(f"{YFL} --method {LBFGS[library]}"))
    assert row["status"] == "reached"
    assert 26 < int(row["oracle_calls"]) < 500
    assert "gradient samples only" in plb(f"{YFL.replace('yfl', 'gated')} --method {LBFGS[library]}", 2).stderr


@pytest.mark.libraries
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


@pytest.mark.libraries
def test_a_users_own_optimizer_in_their_style(plb, rows, library):
    Path("torch_mine.py").write_text(
        "import torch\nclass it(torch.optim.Optimizer):\n"
        "    def __init__(self, params, lr=1 / 37):\n        super().__init__(params, {'lr': lr})\n"
        "    @torch.no_grad()\n    def step(self, closure=None):\n        for group in self.param_groups:\n"
        "            for p in group['params']:\n                p -= group['lr'] * p.grad\n"
    )
    Path("optax_mine.py").write_text("import optax\nit = optax.chain(optax.clip(1e9), optax.scale(-1 / 37))\n")
    assert rows(plb(f"{YFL} --method {library}_mine.py:it"))[0]["oracle_calls"] == "119"


@pytest.mark.libraries
@pytest.mark.parametrize(
    ("library", "method", "cause"),
    [
        ("torch", "torch.optim:Adam --param lr=-1", "Invalid learning rate"),
        ("torch", "torch.optim:Adam --param rate=1", "known parameters are: batch, schedule, lr"),
        ("torch", "torch.optim:Adm", "defines no function 'Adm'"),
        ("optax", "optax:adam", "no default for learning_rate"),
        ("optax", "optax:adam --param learning_rate=fast", "cannot run here"),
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


HARD = plb_cli.build("yfl", alpha=1.5, eps=1e-3)
ROSENBROCK = plb_cli.Function(optimize.rosen, optimize.rosen_der, [-1.2, 1])


def calls(*arguments, **options):
    return plb_cli.run(*arguments, **options)["oracle_calls"].tolist()


@pytest.mark.libraries
@pytest.mark.slow
def test_asgd_answers_with_its_average():
    pytest.importorskip("torch")
    bowl = plb_cli.Function(lambda x: x @ x / 2, lambda x: x, np.ones(10))
    params = {"lr": 0.5, "t0": 10, "lambd": 0}
    runs = plb_cli.run(plb_cli.build(bowl, budget=100, sigma2=1), "torch.optim:ASGD", batch=1, params=params)
    assert runs["final_error"].mean() == pytest.approx(1 / (2 * 89), rel=0.2)  # σ²/2 over the steps averaged


@pytest.mark.libraries
@pytest.mark.slow
def test_optax_lbfgs_pays_once_for_each_point():
    pytest.importorskip("optax")
    assert calls([HARD, plb_cli.build("yfl", alpha=1.5, eps=1e-5)], "optax:lbfgs") == pytest.approx([50, 201], rel=0.02)


@pytest.mark.libraries
@pytest.mark.slow
def test_torch_lbfgs_keeps_its_pairs_at_a_small_scale():
    pytest.importorskip("torch")
    params = {"line_search_fn": "strong_wolfe", "history_size": 10}
    found = calls(plb_cli.build("yfl", alpha=1.5, eps=2.37e-8), "torch.optim:LBFGS", params=params)
    assert found == pytest.approx([1433], rel=0.05)


@pytest.mark.libraries
def test_an_optimizer_that_reads_a_gradient_and_then_calls_its_closure():
    torch = pytest.importorskip("torch")

    class Extragradient(torch.optim.Optimizer):
        def __init__(self, params):
            super().__init__(params, {})

        @torch.no_grad()
        def step(self, closure):
            (x,) = self.param_groups[0]["params"]
            start = x.clone()
            x -= x.grad / 128
            closure()
            x.data = start - x.grad / 64

    def by_hand(oracle):
        x = oracle.x0
        while True:
            x = x - oracle.gradient(x - oracle.gradient(x) / 128) / 64
            yield x  # the point looked ahead to is no answer

    theirs, ours = calls(HARD, [Extragradient, by_hand])
    assert theirs == ours


@pytest.mark.libraries
def test_an_optimizer_with_two_modes_is_measured_in_eval_mode():
    torch = pytest.importorskip("torch")

    class Halving(torch.optim.SGD):
        def train(self):
            self.is_training = True

        def eval(self):
            self.param_groups[0]["params"][0].data /= 2

        def step(self):
            assert self.is_training
            super().step()

    bowl = plb_cli.Function(lambda x: x @ x / 2, lambda x: x, [1.0])
    assert plb_cli.run(bowl, partial(Halving, lr=0.5), budget=3)["final_error"].item() == (1 / 16) ** 2 / 2


@pytest.mark.libraries
def test_an_optimizer_whose_closure_looks_ahead_answers_with_its_parameters():
    torch = pytest.importorskip("torch")

    class Ahead(torch.optim.SGD):
        def step(self, closure):
            (x,) = self.param_groups[0]["params"]
            x.data *= 2
            closure()
            x.data /= 2
            super().step()

    bowl = plb_cli.Function(lambda x: x @ x / 2, lambda x: x, [1.0])
    assert plb_cli.run(bowl, partial(Ahead, lr=0.25), budget=3)["final_error"].item() == (1 / 8) ** 2 / 2


@pytest.mark.libraries
@pytest.mark.slow
def test_optax_schedule_free_answers_with_its_evaluation_point():
    optax, jax = pytest.importorskip("optax"), pytest.importorskip("jax")
    bowl = plb_cli.Function(lambda x: x @ x / 2, lambda x: x, [1.0])
    transformation, y = optax.contrib.schedule_free_sgd(0.1), jax.numpy.ones(1)
    state = transformation.init(y)
    for _ in range(9):
        change, state = transformation.update(y, state, y)
        y = y + change
    (answer,) = optax.contrib.schedule_free_eval_params(state, y).tolist()
    assert plb_cli.run(bowl, transformation, budget=9)["final_error"].item() == pytest.approx(answer**2 / 2, rel=1e-5)


@pytest.mark.libraries
@pytest.mark.slow
def test_a_random_optimizer_gives_a_repeatable_row_for_each_seed(library):
    if library == "torch":
        torch = sys.modules["torch"]

        class Jittery(torch.optim.SGD):
            def step(self):
                self.param_groups[0]["lr"] = torch.rand(()).item() / 37
                super().step()

        method, params = Jittery, {}
    else:
        method, params = "optax:noisy_sgd", {"learning_rate": 0.02}
    first, again = (plb_cli.run(ROSENBROCK, method, budget=2, seeds=2, params=params)["final_error"] for _ in range(2))
    assert first.nunique() == 2
    assert first.tolist() == again.tolist()


FACTORIES = {
    "torch": """
        import functools, torch, plb_cli
        def bare(params, rate=1):
            return torch.optim.lr_scheduler.ConstantLR(torch.optim.SGD(params, lr=2 * rate), 0.5, total_iters=10**6)
        make = plb_cli.torch_method(bare)
        fixed = functools.partial(torch.optim.SGD, lr=1 / 37)
        """,
    "optax": """
        import functools, optax, plb_cli
        def bare(rate=1):
            return optax.chain(optax.scale(2.0), optax.sgd(optax.constant_schedule(rate / 2)))
        make = plb_cli.optax_method(bare)
        fixed = functools.partial(optax.sgd, learning_rate=1 / 37)
        """,
}


@pytest.mark.libraries
def test_factories_schedules_and_partials(plb, rows, library):
    Path("o.py").write_text(textwrap.dedent(FACTORIES[library]))
    tuned = rows(plb(f"{YFL} --method o.py:make --param rate=1/37,1/370"))
    assert [row["oracle_calls"] for row in tuned + rows(plb(f"{YFL} --method o.py:fixed"))] == ["119", "863", "119"]
    assert f"plb_cli.{library}_method" in plb(f"{YFL} --method o.py:bare", 1).stderr


@pytest.mark.libraries
def test_a_function_keeps_its_own_precision_under_a_torch_optimizer():
    torch = pytest.importorskip("torch")
    layer = torch.nn.Linear(1, 1, bias=False).requires_grad_(False)
    layer.weight[:] = 1

    def gradient(x):
        return layer(torch.tensor(x.tolist()))

    bowl = plb_cli.Function(lambda x: gradient(x) ** 2 / 2, gradient, [1.0])
    assert plb_cli.run(bowl, "torch.optim:SGD", budget=2, params={"lr": 0.5})["final_error"].item() == 1 / 32


def test_scipy_gets_its_own_count_and_keeps_its_reason():
    values = []
    optimize.minimize(
        lambda x: values.append(optimize.rosen(x)) or values[-1],
        [-1.2, 1],
        method="Nelder-Mead",
        options={"xatol": 0, "fatol": 0},
    )
    scipy = partial(plb_cli.run, plb_cli.build(ROSENBROCK, eps=1e-8), "scipy.optimize:minimize")
    own = next(count for count, value in enumerate(values) if value <= 1e-8)
    assert scipy(params={"method": "Nelder-Mead"})["oracle_calls"].item() == own == 150
    values.clear()
    optimize.minimize(lambda x: values.append(optimize.rosen(x)) or values[-1], [-1.2, 1], method="Powell")
    assert scipy(params={"method": "Powell"})["oracle_calls"].item() == np.argmax(np.array(values) <= 1e-8)
    assert scipy(params={"method": "trust-ncg", "hess": "2-point"})["status"].item() == "reached"
    with pytest.warns(plb_cli.DataWarning, match="stopped by itself: .*iterations"):
        scipy(params={"method": "Newton-CG", "maxiter": 2})


@pytest.mark.parametrize("method", ["L-BFGS-B", "BFGS", "CG", "TNC", "SLSQP", "Powell", "Nelder-Mead", "COBYQA"])
@pytest.mark.parametrize("budget", [15, 40])
def test_for_a_budget_scipy_answers_as_it_would_at_that_count(method, budget):
    def counted(x):
        points.append(x)
        return optimize.rosen(x), optimize.rosen_der(x)

    if method.lower() in WITHOUT_GRADIENTS:
        expected = optimize.minimize(optimize.rosen, [-1.2, 1], method=method, options={"maxfev": budget}).fun
    for limit in range(1, budget + 1) if method.lower() not in WITHOUT_GRADIENTS else ():
        points, options = [], {"maxfun" if method == "TNC" else "maxiter": limit}
        result = optimize.minimize(counted, [-1.2, 1], jac=True, method=method, options=options)
        expected = result.fun if len(points) <= budget else expected
    (row,) = plb_cli.run(ROSENBROCK, ("scipy.optimize:minimize", {"method": method}), budget=budget).to_dict("records")
    assert (row["final_error"], row["oracle_calls"], row["status"]) == (
        pytest.approx(expected, abs=1e-8),
        budget,
        "budget",
    )


@pytest.mark.libraries
def test_for_a_budget_torchs_line_search_answers_with_its_last_accepted_point():
    torch = pytest.importorskip("torch")
    accepted = {}
    for iterations in range(1, 15):
        x = torch.tensor([-1.2, 1], dtype=torch.float64, requires_grad=True)
        optimizer = torch.optim.LBFGS([x], line_search_fn="strong_wolfe", max_iter=iterations, max_eval=99)

        def closure(x=x):
            x.grad = torch.from_numpy(optimize.rosen_der(x.detach().numpy()))
            return optimize.rosen(x.detach().numpy())

        optimizer.step(closure)
        accepted[optimizer.state[x]["func_evals"]] = closure()
    budgets = list(range(min(accepted), max(accepted)))
    runs = plb_cli.run(ROSENBROCK, "torch.optim:LBFGS line_search_fn=strong_wolfe", budget=budgets)
    expected = [accepted[max(calls for calls in accepted if calls <= budget)] for budget in budgets]
    assert runs["final_error"].tolist() == pytest.approx(expected)


def test_an_option_of_scipy_that_has_a_name_like_ours_is_the_users():
    scale, values = np.array([0.1, 3]), []
    optimize.minimize(
        lambda x: (values.append(optimize.rosen(x)) or values[-1], optimize.rosen_der(x)),
        [-1.2, 1],
        jac=True,
        method="TNC",
        options={"scale": scale, "maxfun": 999},
    )
    ours = partial(optimize.minimize, method="TNC", options={"scale": scale})
    assert calls(plb_cli.build(ROSENBROCK, eps=1e-3), ours) == [np.argmax(np.array(values) <= 1e-3)]


@pytest.mark.parametrize(
    ("alpha", "method", "most"), [(2, "lbfgs", 1e-4), (1.9, "lbfgs", 1e-15), (1.5, "cg", 1e-4), (1.5, "adam", 2e-4)]
)
def test_a_tiny_floor_does_not_set_the_units_of_a_method(alpha, method, most):
    assert (
        plb_cli.run(plb_cli.build("tapered", alpha=alpha, sigma2=0, budget=1000), method)["final_error"].item() < most
    )


@pytest.mark.libraries
def test_a_rotated_chain_is_a_matrix_with_a_row_for_each_link():
    torch = pytest.importorskip("torch")
    shapes = []
    method = plb_cli.torch_method(lambda params: shapes.append(params[0].shape) or torch.optim.SGD(params, 0.1))
    for rotate in (True, False):
        plb_cli.run(plb_cli.build("tapered", alpha=1.5, budget=10, rotate=rotate), method, seeds=1)
    (links, block), (length,) = shapes
    assert (links, block) == (length, 512)
