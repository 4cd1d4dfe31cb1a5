"""`--error`: each kind gives what a loop by hand measures, with its own floor and its own curve."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plb_cli

pytestmark = [
    pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning"),
    pytest.mark.usefixtures("draft_figures"),
]

BY_HAND = {
    "norm": lambda norms, paid: norms[-1],
    "least-norm": lambda norms, paid: min(norms),
    "mean-norm": lambda norms, paid: np.mean(norms[:paid]),
    "mean-squared-norm": lambda norms, paid: np.mean(np.square(norms[:paid])),
}
BOWL = plb_cli.Function(lambda x: x @ x - 5, lambda x: 2 * x, [1.0, 2.0], minimum="unknown")


@pytest.mark.parametrize("error", BY_HAND)
@pytest.mark.parametrize("name", ["nonconvex", "nonconvex-mss", "skewed", BOWL])
@pytest.mark.parametrize("style", ["queries", "pairs", "reports", "returns"])
def test_each_error_is_that_of_a_loop_by_hand(error, name, style):
    instance = plb_cli.build(name, budget=41, sigma2=0.01, L=3, error=error)
    points = []

    def method(oracle):
        x = oracle.x0
        while True:
            if style == "pairs":
                points.append(x)
                points.extend([x / 2] * (oracle.calls < 40 or error in ("norm", "least-norm")))
                gradient = oracle.gradients([x, x / 2], 2)[0]
            else:
                points.extend([x] * (style != "reports"))
                gradient = oracle.gradient(x, 2)
            x = x - 0.3 * gradient
            if style == "reports":
                points.append(0.9 * x)
                oracle.report(0.9 * x)
            if style == "returns" and oracle.calls == 40:
                del points[:3], points[1:]
                return points[0]

    row = plb_cli.run(instance, method, seeds=1).iloc[0]
    norms = [np.linalg.norm(instance.gradient(x)) for x in points]
    assert row["final_error"] == pytest.approx(BY_HAND[error](norms, 20), rel=1e-9)
    assert f"error={error.replace('least-norm', 'least')}" in row["params"].split()


def test_a_mean_spends_its_whole_budget_although_the_function_is_solved():
    instance = plb_cli.build("skewed", sigma2=0, budget=50)
    row = plb_cli.run(instance, "gd", error="mean-squared-norm").iloc[0]
    assert (row["status"], row["oracle_calls"], row["final_error"]) == ("budget", 50, pytest.approx(2 / 50))


def test_a_square_has_the_squared_floor_and_twice_the_slope_and_a_curve_of_its_own(plb):
    for error in ("mean-norm", "mean-squared-norm"):
        plb(
            f"run --instance nonconvex --method sgd --budget 100,300,1000 --seeds 2 --error {error} --trace {error}.csv"
        )
    runs = plb_cli.read("results/run.csv")
    assert runs["eps"][6:].tolist() == pytest.approx((runs["eps"][:6] ** 2).tolist())
    plain, square = plb_cli.fit(runs)["predicted"]
    assert square == pytest.approx(2 * plain)
    figure = plb_cli.plot(plb_cli.read("mean-squared-norm.csv"), ratio=True)
    ends = [line.get_ydata()[-1] for line in figure.axes[0].lines if len(line.get_ydata()) > 5]
    assert max(ends) == pytest.approx((runs["final_error"] / runs["eps"])[6:].groupby(runs["budget"]).mean().max(), 0.1)


def test_a_comparison_s_table_keeps_its_error_for_the_rates(plb):
    text = plb("compare --budget 30,100,300 --method sgd --batch 1 --seeds 3 --error mean-squared-norm --out a").stdout
    rates = pd.read_csv("a/rates.csv")
    assert "Mean squared gradient norm after 300 calls" in text and rates["predicted"][1] == -0.5
    again = plb_cli.rates(pd.read_csv("a/table.csv"))
    as_text = {"verdict": "string"}  # so that None and NaN are the same empty cell
    pd.testing.assert_frame_equal(again.astype(as_text), rates.astype(as_text), check_dtype=False)


def test_a_function_with_its_own_samples_has_only_the_last_norm():
    function = plb_cli.Function(lambda x: x @ x, lambda x: 2 * x, [3.0], sample=lambda x, rng, batch: 2 * x)
    rows = plb_cli.run(function, "sgd", step=0.25, batch=1, budget=3, error="norm")
    assert rows["final_error"].tolist() == [6 / 8] * 5
    assert plb_cli.run(function, "sgd", step=0.25, batch=1, budget=3)["final_error"][0] == 9 / 64
    with pytest.raises(plb_cli.InputError, match=r"choose from gap, norm$"):
        plb_cli.run(function, "sgd", budget=3, error="mean-norm")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--instance nonconvex --eps 0.01 --error norm", "only for a budget"),
        ("--instance nonconvex --budget 10 --error gap", "choose from least-norm"),
        ("--instance tapered --alpha 1.5 --budget 10 --error norm", "choose from gap"),
        ("--instance arjevani-bv --budget 1e4 --error mean-norm", "choose from norm"),
    ],
)
def test_an_error_that_does_not_apply_is_refused(plb, options, cause):
    assert cause in plb(f"run --method sgd {options}", 2).stderr
    assert not Path("results").exists()


def test_the_oracle_tells_the_dimension_and_leaves_a_missing_constant_nan():
    with plb_cli.Oracle(plb_cli.build("skewed", budget=5), 5) as oracle:
        assert (oracle.problem.dimension, math.isnan(oracle.problem.tau)) == (16, True)
