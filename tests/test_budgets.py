"""Runs that spend a budget, and the one function that is hard at every budget."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import plb_cli
from plb_cli import FAMILIES, InputError, build
from plb_cli.core.evaluator import Evaluator
from plb_cli.families.yfl.stack import Stack


def test_the_headline_budget(plb, rows):
    result = plb("run-sgd --alpha 1.5 --budget 1e9")
    found = rows("results/sgd.csv")
    assert {(row["goal"], row["status"], row["budget"]) for row in found} == {("budget", "budget", "1000000000")}
    assert all(0.999e9 < int(row["oracle_calls"]) <= 1e9 <= float(row["lower_bound"]) for row in found)
    assert np.mean([float(row["final_error"]) for row in found]) > float(found[0]["eps"])
    assert "floor" in result.stdout
    assert result.stderr == ""


@settings(max_examples=100)
@given(
    st.sampled_from([name for name in FAMILIES if not name.startswith(("example", "skewed"))]),
    st.sampled_from([1, 1.3, 1.5, 1.75]),
    st.floats(0, 12),
    st.sampled_from([{}, {"delta0": 0.01}, {"L": 3000}]),
)
def test_a_budget_gets_the_largest_eps_whose_bound_covers_it(name, alpha, digits, options):
    budget = round(10 ** (digits / 3 if name.startswith("yfl") else digits))
    options = options | ({"alpha": alpha} if FAMILIES[name].takes_alpha else {})
    try:
        instance = build(name, budget=budget, **options)
    except InputError as error:
        assert name in ("arjevani-active", "gated-mss", "tapered", "nonconvex", "nonconvex-mss"), error
        return
    if not instance.problem.has_eps:  # the floor of one fixed function has ended
        assert instance.family.is_fixed and instance.lower_bound < budget
        return
    assert instance.lower_bound >= budget
    for factor in (1 + 1e-9, 1.003, 1.05, 2):
        try:
            assert build(name, eps=factor * instance.problem.eps, **options).lower_bound < budget
        except InputError:
            continue


@pytest.mark.parametrize("alpha", [1, 1.25, 1.5, 1.75, 1.9])
@pytest.mark.parametrize(("command", "numerator"), [("run-gd", 2), ("run-sgd", 4)])
@pytest.mark.slow
def test_error_against_budget_has_the_predicted_slope(plb, rows, command, numerator, alpha):
    noisy = {1: (1e6, 1e7, 1e8), 1.25: (1e6, 1e8, 1e10), 1.5: (1e6, 1e9, 1e12), 1.75: (1e9, 1e12, 1e15, 1e18)}
    budgets = (1e3, 1e4, 1e5) if command == "run-gd" else noisy.get(alpha, (1e20, 1e30, 1e40))
    plb(f"{command} --alpha {alpha} {' '.join(f'--budget {budget}' for budget in budgets)}")
    (fit,) = rows(plb("fit-rate --out -"))
    assert float(fit["predicted"]) == pytest.approx(-alpha / (numerator - alpha))
    assert float(fit["slope"]) == pytest.approx(-alpha / (numerator - alpha), rel=0.03)
    assert (fit["censored"], fit["settings"]) == ("0", "error against budget, slope by construction")


def test_a_fit_says_when_short_chains_bend_the_floor_itself(plb):
    plb("run-sgd --alpha 1.9 --budget 1e9 --budget 1e11 --budget 1e13 --budget 1e15")
    assert "the proved floor itself has the slope -0.8" in " ".join(plb("fit-rate").stderr.split())


def test_runs_for_a_budget_and_runs_to_a_target_are_kept_apart(plb, rows):
    plb("run-gd --alpha 1.5 --budget 100 --budget 1000 --budget 1001")
    plb("run-gd --alpha 1.5 --eps 1e-3 --eps 1e-4")
    assert [fit["points"] for fit in rows(plb("fit-rate --out -"))] == ["3", "2"]
    with pytest.warns(plb_cli.DataWarning, match="by construction"):
        figure = plb_cli.plot(plb_cli.read("results/gd.csv").head(3))
    assert figure.axes[0].get_xlabel() == "budget (oracle calls)"


@pytest.mark.parametrize(
    ("alpha", "tau", "lam", "floor", "gap", "slope"),
    [
        (1, 2.2160718066, 7.6056702076, 2.1782663672e-3, 8.9349076133e-3, -1.094),
        (1.5, 1.5891042591, 480.48759035, 1.6507133541e-8, 9.7380846878e-7, -3.013),
        (1.75, 1.4914287600, 383498.24053, 6.2188697983e-19, 9.4564872396e-15, -7.021),
    ],
)
def test_the_stacks_reference_values(alpha, tau, lam, floor, gap, slope):
    instances = [build("yfl-stack", alpha=alpha, budget=calls) for calls in (1024, 8192)]
    found = Stack(alpha).tau() / 8, instances[0].scale * 8 ** (2 / (2 - alpha)), instances[0].problem.eps
    assert found == pytest.approx((tau, lam, floor), rel=1e-9, abs=0)
    errors = plb_cli.run(instances, "gd")["final_error"]
    assert errors[0] == pytest.approx(gap, rel=1e-8, abs=0)
    assert math.log(errors[1] / errors[0], 8) == pytest.approx(slope, abs=2e-3)


def test_the_stacks_sweep_and_its_plot(plb, rows):
    plb("run --instance yfl-stack --alpha 1.5 --sweep --method gd")
    (fit,) = rows(plb("fit-rate --out -"))
    assert float(fit["slope"]) == pytest.approx(float(fit["predicted"]), rel=0.03)
    plb("run --instance yfl-stack --alpha 1.5 --budget 500 --method nesterov --method ideal --trace t.csv")
    trace, problem = plb_cli.read("t.csv"), build("yfl-stack", alpha=1.5, budget=500).problem
    assert (trace["error"] >= FAMILIES["yfl-stack"].floor(problem, trace["calls"].to_numpy())).all()
    figure = plb_cli.plot(trace)
    assert len(figure.axes[0].collections[0].get_paths()[0].vertices) > 400  # the whole floor, not one corner
    assert "proved upper bound for GD" in [text.get_text() for text in figure.legends[0].get_texts()]


def test_the_stacks_fast_oracle_answers_as_numpy_does():
    instance, rng = build("yfl-stack", alpha=1.5, eps=1e-6), np.random.default_rng(0)
    fast, slow, x = instance.evaluator(0), Evaluator(instance, 0), instance.x0
    for step in range(30):
        if step > 20:  # dense and far
            x = instance.radius * 10 ** rng.uniform(-8, 2) * rng.standard_normal(len(x))
        (error, answer), (true_error, true_answer) = fast.query(x, 1.0), slow.query(x, None)
        assert error == pytest.approx(true_error, rel=1e-11)
        for chain in instance.objective.chains:
            np.testing.assert_allclose(answer[chain], true_answer[chain], atol=1e-12 * np.abs(true_answer[chain]).max())
        assert (fast.fronts.tolist(), fast.strayed) == (slow.fronts.tolist(), step > 20)
        x = x - answer / 37


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--instance yfl-stack --alpha 1.9 --sweep", "doubles cannot resolve"),
        ("--instance yfl-stack --alpha 1.8 --budget 8192", "doubles cannot resolve"),
        ("--instance yfl-stack --alpha 1.9 --eps 1e-40", "doubles can resolve"),
        ("--instance yfl-stack --alpha 1.99 --eps 1e-3", "doubles cannot hold"),
        ("--instance yfl-stack --alpha 1.5 --eps 3", "starts within eps"),
        ("--instance yfl --alpha 1.5 --budget 1e9", "more than 1e+08 coordinates"),
        ("--instance yfl --alpha 1.99 --budget 1e6", "doubles can hold"),
        ("--instance yfl --alpha 2 --eps 1e-3", "tapered serves it"),
        ("--instance gated --alpha 1.5 --budget 1e6 --rotate", "proves no floor"),
    ],
)
def test_refusals(plb, options, cause):
    assert cause in plb(f"run {options} --method sgd", 2).stderr


def test_a_budget_whose_chain_is_too_short_is_refused_in_its_own_terms():
    with pytest.raises(InputError, match=r"for a budget of 10 .* m = 2, and it needs 5; a larger L"):
        build("gated-mss", alpha=1, budget=10)
    assert build("gated-mss", alpha=1, budget=10, L=1e4).lower_bound >= 10
    with pytest.raises(InputError, match="a smaller budget"):
        build("arjevani-bv", budget=1e100)


@pytest.mark.parametrize("alpha", [1, 1.5, 1.9])
def test_the_stacks_corners_are_within_a_factor_of_3_of_a_power_law(alpha):
    heights = [Stack(alpha).floor(2**j) * 2 ** (j * alpha / (2 - alpha)) for j in range(3, 14)]
    assert max(heights) <= 3 * min(heights)
