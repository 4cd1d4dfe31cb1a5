"""Every method can have every schedule of batch and step, and rows say what ran."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import plb_cli
from plb_cli import InputError, Oracle, build
from plb_cli.core.schedules import FACTORS, ChainBatch
from plb_cli.families.tapered.sizes import Sizes

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")

T = "run --instance tapered --alpha 1.5"
SMALL = build("tapered", alpha=1.5, budget=3000)


def own_sgd(oracle, step, batch, schedule):
    x = oracle.x0
    while True:
        x = x - step * schedule() * oracle.gradient(x, batch)


@pytest.mark.libraries
@pytest.mark.parametrize(
    ("method", "rate"),
    [(own_sgd, "step"), ("torch.optim:SGD", "lr"), pytest.param("optax:sgd", "learning_rate", marks=pytest.mark.slow)],
)
def test_one_update_rule_gives_the_same_errors_for_each_schedule_and_batch(method, rate):
    if isinstance(method, str):
        pytest.importorskip(method.partition(":")[0])
    options = {"batch": [8, "growing", "growing:40"], "schedule": list(FACTORS), "seeds": 1}
    ours, theirs = (plb_cli.run(SMALL, each, **options) for each in (("sgd", {"step": 0.9}), (method, {rate: 0.9})))
    assert theirs["final_error"].tolist() == pytest.approx(ours["final_error"].tolist(), rel=1e-9)
    assert ours["final_error"].nunique() > 12


@pytest.mark.parametrize(
    ("name", "factors"),
    [
        ("linear", [1, 3 / 4, 1 / 2, 1 / 4]),
        ("cosine", [1, (2 + math.sqrt(2)) / 4, 1 / 2, (2 - math.sqrt(2)) / 4]),
        ("sqrt", [1, 2**-0.5, 3**-0.5, 1 / 2]),
        ("inverse", [1, 1 / 2, 1 / 3, 1 / 4]),
    ],
)
def test_the_factors(name, factors):
    seen = []

    def two_queries_a_step(oracle, schedule):
        for _ in range(4):
            assert schedule() == schedule()
            seen.append(schedule())
            oracle.gradient(oracle.x0, 2), oracle.gradient(oracle.x0, 3)

    plb_cli.run(build("tapered", alpha=1.5, budget=20), two_queries_a_step, schedule=name, seeds=1)
    assert seen == pytest.approx(factors)


@given(st.integers(1, 60), st.lists(st.integers(1, 400), min_size=1, max_size=20))
def test_a_growing_batch_spends_its_steps_on_each_link_in_any_order_of_asking(steps, asked):
    sizes = 100.0 * np.arange(1, 8)
    batch = ChainBatch(sizes, np.ones(7), steps)
    assert [batch(t) for t in asked] == [math.ceil(sizes[min(t // steps, 6)] * (13 / steps)) for t in asked]


@pytest.mark.libraries
def test_a_library_gets_the_batch_of_sgd_and_rows_say_so(plb, rows):
    pytest.importorskip("torch")
    ours, theirs = rows(plb(f"{T} --eps 1e-2 --seeds 1 --method sgd --method torch.optim:SGD --param lr=1 --out -"))
    assert (ours["params"], theirs["params"]) == ("batch=growing", "batch=growing lr=1")
    assert ours["oracle_calls"] == theirs["oracle_calls"]


def test_only_a_method_that_is_near_the_floor_is_called_tuned():
    runs = plb_cli.run(build("tapered", alpha=1.5, budget=1e7), ["sgd", "sgd-momentum", "adam", "page"])
    ratios = (runs["final_error"] / runs["eps"]).groupby([runs["method"], runs["tuning"].fillna("")]).mean()
    assert {key: ratio < 2 for key, ratio in ratios.items()} == {
        ("adam", "tuned"): True,
        ("page", ""): False,
        ("sgd", "tuned"): True,
        ("sgd-momentum", "tuned"): True,
    }


def test_traced_slopes_at_alpha_1_are_the_methods_own(tmp_path):
    plb_cli.run(build("tapered", alpha=1, budget=1e7), ["sgd-momentum", "adam"], trace=tmp_path / "t.csv")
    assert plb_cli.fit(plb_cli.read(tmp_path / "t.csv"))["slope"].tolist() == pytest.approx([-1 / 3] * 2, abs=0.05)


def test_a_step_that_is_given_does_not_decay_unless_the_row_says_so():
    instance = build("quadratic", eps=0.1)
    runs = plb_cli.run(instance, ["sgd", "sgd step=0.02", "sgd step=0.02 schedule=constant"])
    assert runs["params"].tolist() == ["schedule=inverse", "step=0.02", "schedule=constant step=0.02"]
    assert runs["oracle_calls"][1] == runs["oracle_calls"][2]


def test_own_parameters_win_and_options_take_lists(plb, rows):
    line = "run --instance yfl --alpha 1.5,1.9 --eps 1e-2,5e-3 --step 0.01 --out -"
    found = rows(plb(f"{line} --method gd --method 'heavy-ball step=0.02,0.03 momentum=0.5' --method 'gd step=0.01'"))
    params = ["step=0.01", "momentum=0.5 step=0.02", "momentum=0.5 step=0.03"]
    assert [row["params"] for row in found] == [each for each in params for _ in range(4)]
    assert (
        "batch = growing:40"
        in plb("describe --instance tapered --alpha 1 --eps 0.1 --method 'sgd batch=growing:40'").stdout
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (f"{T} --eps 1e-2 --method sgd --schedule linear", "give --budget"),
        (f"{T} --eps 1e-2 --method sgd --schedule fast", "unknown schedule"),
        (f"{T} --eps 1e-2 --method sgd --batch growing:0", "whole S above 0"),
        (f"{T} --eps 1e-2 --method page --batch growing", "compute with their batch"),
        (f"{T} --eps 1e-2 --method m.py:divides --batch growing", "computes with its batch"),
        (f"{T} --eps 1e-2 --method m.py:divides --schedule sqrt", "schedule does not apply"),
        (f"{T} --eps 1e-2 --method 'sgd beta=1' --method adam", "beta does not apply to sgd;"),
        ("run-sgd --instance gated --alpha 1.5 --eps 1e-3 --batch growing", "gated has no batch growing"),
        ("run --instance arjevani-bv --budget 1e6 --method sgd --step 1,2 --best", "doing nothing wins"),
    ],
)
def test_refusals(plb, options, cause):
    Path("m.py").write_text("def divides(oracle, batch=1): oracle.gradient(oracle.x0 / batch, batch)")
    assert cause in plb(options, 2).stderr


@pytest.mark.parametrize("options", [{}, {"sigma2": 0}, {"rotate": True}])
def test_a_short_instance_gives_the_errors_of_the_full_one(options):
    short = build("tapered", alpha=1.5, budget=200 if options else 1e5, **options)
    full = replace(short, objective=replace(short.objective, within_reach=None))
    assert short.dimension < full.dimension / 10
    assert short.value(short.x0) == full.value(full.x0)
    methods = ["sgd", "adam", "sgd-momentum", *["ideal"] * ("rotate" not in options)]
    assert plb_cli.run(short, methods, seeds=2)["final_error"].equals(
        plb_cli.run(full, methods, seeds=2)["final_error"]
    )


def test_the_last_coordinate_of_a_short_instance_still_opens_the_next_gate():
    short = build("tapered", alpha=1.5, budget=5, sigma2=0)
    x = short.radius * short.objective.optimum
    with Oracle(short, 5) as oracle:
        full = build("tapered", alpha=1.5, eps=0.1, sigma2=0)
        oracle.gradient(x)
        assert oracle.value(x) == pytest.approx(full.value(np.pad(x, (0, full.dimension - len(x)))), rel=1e-12)
    with pytest.raises(InputError, match="takes no more"):
        Oracle(short, 6)


@pytest.mark.parametrize(("q", "calls"), [(0.5, 100), (0.01, 1000), (1e-6, 10**8), (1e-3, 10)])
def test_the_coins_reach_the_last_link_with_a_chance_below_1e_9(q, calls):
    links = Sizes(1.0, 2 * (1 / q - 1), 1.0, np.ones(1000), np.ones(1000)).within_reach(calls)
    assert stats.binom.sf(links - 1, calls, q) < 1e-9 < stats.binom.sf(links * 0.7 - 1, calls, q)
