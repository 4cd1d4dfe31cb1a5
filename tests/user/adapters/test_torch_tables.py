"""Each pair of a model and a method gives the numbers of a loop by hand, or is refused before any row is stored."""

import copy
import inspect
from pathlib import Path

import numpy as np
import pytest
from scipy import optimize

import plb_cli
from plb_cli import Function, InputError
from plb_cli.user import global_state
from plb_cli.user.global_state import TorchType

pytestmark = [pytest.mark.libraries, pytest.mark.filterwarnings("ignore")]

torch = pytest.importorskip("torch")
from tests.user.adapters import torch_tables as tables  # noqa: E402 (it needs torch)
from tests.user.adapters.torch_tables import METHODS, MODELS, RATE, X, Y, loss  # noqa: E402

BATCH, BUDGET, SEED = 4, 32, 1
QUICK = ("BatchNorm1d", "LSTM", "parametrizations.spectral_norm", "tied by a view", "a padding mask")


def plain_sgd(model):
    return torch.optim.SGD(model.parameters(), RATE)


def module_of(function, make, seed=SEED):
    """What `make` returns under the seed that this run gives torch."""
    rng = plb_cli.build(function, budget=1).stream(seed, "instance")
    with global_state.seeded(int(rng.integers(2**32)), None):
        return make()


def by_hand(function, model, method, budget=BUDGET):
    instance = plb_cli.build(function, budget=budget)
    minibatches = instance.stream(SEED, "oracle")
    data = torch.tensor(X), torch.tensor(Y)
    model = model.double()
    if hasattr(model, "matrices"):
        model.matrices = [model.matrices[0].double()]

    def closure():
        optimizer.zero_grad()
        value = loss(model, *(part[rows] for part in data))
        value.backward()
        return value

    with TorchType(torch, torch.float64):
        torch.manual_seed(int(instance.stream(SEED, "global generators").integers(2**32)))
        made = method(model, *[budget, BATCH] * ("budget" in inspect.signature(method).parameters))
        optimizer, *schedulers = made if isinstance(made, tuple) else [made]
        for _ in range(budget // BATCH):
            rows = minibatches.integers(len(X), size=BATCH)
            optimizer.step(closure)
            for scheduler in schedulers:
                scheduler.step()
        return loss(model.eval(), *data).item()


def through_plb(function, method, budget=BUDGET, **options):
    return plb_cli.run(function, method, budget=budget, batch=BATCH, seed=SEED, **{"seeds": 1} | options)["final_error"]


@pytest.mark.parametrize(
    "name", [each if each in QUICK else pytest.param(each, marks=pytest.mark.slow) for each in MODELS]
)
def test_a_model_with_every_method(name, tmp_path):
    make = MODELS[name]
    if name in tables.REFUSED_MODELS:
        with pytest.raises(InputError, match=tables.REFUSED_MODELS[name]):
            Function.from_torch(make, loss, (X, Y))
        return
    function = Function.from_torch(make, loss, (X, Y), minimum="unknown")
    expected = by_hand(function, module_of(function, make), plain_sgd)
    assert through_plb(function, f"sgd step={RATE}").item() == pytest.approx(expected, rel=1e-9)
    for title, method in METHODS.items():
        if title in tables.REFUSED_METHODS:
            with pytest.raises(InputError, match="do that in the function that makes the model"):
                through_plb(function, plb_cli.torch_method(method), out=tmp_path / "r.csv")
            assert not list(tmp_path.iterdir())
        else:
            expected = by_hand(function, module_of(function, make), method)
            assert through_plb(function, plb_cli.torch_method(method)).item() == pytest.approx(expected, rel=1e-9), (
                title
            )


@pytest.mark.slow
def test_one_model_of_each_kind_gives_the_same_with_two_jobs():
    kinds = ["LSTM", "parametrizations.orthogonal", "register_forward_hook", "batch normalisation in evaluation mode"]
    functions = [Function.from_torch(MODELS[name], loss, (X, Y), minimum=0) for name in kinds]
    functions += [Function.from_torch(MODELS[name](), loss, (X, Y), minimum=0) for name in kinds[1:3]]
    instances = [plb_cli.build(function, budget=BUDGET) for function in functions]
    methods = [plb_cli.torch_method(METHODS[name]) for name in ("groups by tags", "training mode", "Polyak")]
    one, two = (plb_cli.run(instances, methods, batch=BATCH, seeds=2, jobs=jobs)["final_error"] for jobs in (1, 2))
    assert (one.tolist(), len(one)) == (two.tolist(), 36)


def test_onecycle_spans_each_of_three_budgets():
    function = Function.from_torch(MODELS["Tanh"], loss, (X, Y), minimum=0)
    budgets = [40, 82, 160]
    expected = [by_hand(function, module_of(function, MODELS["Tanh"]), tables.one_cycle, each) for each in budgets]
    found = through_plb(function, plb_cli.torch_method(tables.one_cycle), budgets)
    assert found.tolist() == pytest.approx(expected, rel=1e-9)


def test_the_polyak_step_as_a_function_of_the_oracle():
    def polyak(oracle, batch):
        x = oracle.x0
        while True:
            value, gradient = oracle.value_and_gradient(x, batch=batch)
            x = x - min(0.1, value / (gradient @ gradient)) * gradient

    function = Function.from_torch(MODELS["Dropout"], loss, (X, Y))
    expected = by_hand(function, module_of(function, MODELS["Dropout"]), METHODS["Polyak"])
    assert through_plb(function, polyak).item() == pytest.approx(expected, rel=1e-9)
    with pytest.raises(InputError, match="the loss on all rows"):
        through_plb(function, lambda oracle, batch: oracle.value(oracle.x0))


def test_seeds_with_functions_of_their_own_have_no_minimum_unless_the_frozen_part_is_shared(tmp_path, draft_figures):
    def with_frozen(layer):
        return torch.nn.Sequential(layer.requires_grad_(False), torch.nn.Linear(3, 1))

    shared = torch.nn.Linear(4, 3)
    own = Function.from_torch(lambda: with_frozen(torch.nn.Linear(4, 3)), loss, (X, Y))
    one = Function.from_torch(lambda: with_frozen(shared), loss, (X, Y))
    assert [plb_cli.build(each, budget=1).params["minimum"] for each in (own, one)] == ["unknown", "found"]
    plb_cli.compare(own, ["sgd step=0.1"], budget=64, seeds=2, out=tmp_path)
    assert "and a function too" in (tmp_path / "table.md").read_text()


def test_a_method_that_moves_the_buffers_gives_up_the_minimum_that_was_found():
    make = lambda: torch.nn.Sequential(torch.nn.BatchNorm1d(4, affine=False), torch.nn.Linear(4, 1)).eval()  # noqa: E731
    function = Function.from_torch(make, loss, (X, Y))
    assert plb_cli.build(function, budget=1).params["minimum"] == "found"
    expected = by_hand(function, module_of(function, make), METHODS["training mode"])
    assert through_plb(function, plb_cli.torch_method(METHODS["training mode"])).item() == pytest.approx(expected)


@pytest.mark.parametrize("name", ["groups by tags", "a hook on a weight"])
def test_a_model_without_data_keeps_its_names_tags_and_hooks_under_added_noise(name):
    def full_loss(model):
        return loss(model, torch.tensor(X), torch.tensor(Y))

    model = MODELS["Tanh"]().double()
    function = Function.from_torch(model, full_loss, minimum=0)
    found = plb_cli.run(plb_cli.build(function, budget=8, sigma2=1e-20), plb_cli.torch_method(METHODS[name]))
    optimizer = METHODS[name](model)
    for _ in range(8):
        optimizer.zero_grad()
        full_loss(model).backward()
        optimizer.step()
    assert found["final_error"].item() == pytest.approx(full_loss(model).item(), rel=1e-6)


def test_added_noise_reaches_a_torch_optimizer_as_it_reaches_ours():
    function = Function.from_torch(torch.nn.Linear(2, 1), lambda model: model(torch.ones(2)).square().sum(), minimum=0)
    runs = plb_cli.run(
        plb_cli.build(function, budget=8, sigma2=1, error="norm"), ["sgd step=0.1", "torch.optim:SGD lr=0.1"]
    )
    assert runs["final_error"][:5].tolist() == pytest.approx(runs["final_error"][5:].tolist(), rel=1e-9)


def test_lbfgs_makes_the_calls_of_a_hand_loop_on_a_user_s_function():
    instance = plb_cli.build(Function(optimize.rosen, optimize.rosen_der, [-1.2, 1]), eps=1e-12)
    x = torch.tensor(instance.x0, requires_grad=True)
    optimizer = torch.optim.LBFGS([x], tolerance_grad=0, tolerance_change=0)

    def closure():
        value, gradient = oracle.value_and_gradient(x)
        x.grad = torch.tensor(gradient)
        return value

    with plb_cli.Oracle(instance, 1000) as oracle:
        while True:
            optimizer.step(closure)
    assert plb_cli.run(instance, "torch.optim:LBFGS")["oracle_calls"].item() == oracle.outcome.oracle_calls


def test_the_user_s_model_data_classes_and_settings_stay_as_they_were(tmp_path, draft_figures):
    model, data = MODELS["parametrizations.spectral_norm"](), (torch.tensor(X).float(), Y.copy())

    def state():
        tensors = [*model.state_dict().values(), *data, torch.get_rng_state(), np.random.get_state()[1]]
        return (
            [np.asarray(each).tobytes() for each in tensors],
            [
                (part.training, vars(type(part)) | {"__slotnames__": "copy's cache"}, sorted(vars(part)))
                for part in model.modules()
            ],
            [(each.grad, each.dtype, each.requires_grad, copy.copy(vars(each))) for each in model.parameters()],
            (torch.get_default_dtype(), torch.get_num_threads(), torch.is_grad_enabled(), np.geterr(), Path.cwd()),
        )

    before = state()
    function = Function.from_torch(model, loss, data)
    methods = [plb_cli.torch_method(METHODS[name]) for name in ("one part in evaluation mode", "a forward hook")]
    plb_cli.compare(function, [*methods, "sgd step=0.1"], budget=64, seeds=2, out=tmp_path)
    plb_cli.run(function, methods, budget=8, batch=4, error="norm", seeds=1)
    with pytest.raises(InputError):
        through_plb(function, plb_cli.torch_method(METHODS["freezing"]))
    assert state() == before
