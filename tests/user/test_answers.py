"""What is measured is the point that a method answers, and a mean error reaches ε only if fresh runs agree."""

import re

import numpy as np
import pytest

import plb_cli

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")

YFL = plb_cli.build("yfl", alpha=1.5, eps=1e-3)
BOWL = plb_cli.Function(lambda x: x @ x / 2, lambda x: x, [1.0], L=1, name="bowl")


def yielding(answer):
    def method(oracle):
        x, hints = oracle.x0, oracle.hints
        while True:
            x = x - hints.step * oracle.gradient(x, hints.batch)
            yield answer(x)

    return method


def test_a_method_that_answers_the_start_never_arrives():
    instance = plb_cli.build("gated", alpha=1.5, eps=1e-2)
    (honest,) = plb_cli.run(instance, yielding(lambda x: x), seeds=1).itertuples()
    (idle,) = plb_cli.run(instance, yielding(lambda x: 0 * x), seeds=1, budget=2 * honest.oracle_calls).itertuples()
    assert (honest.status, idle.status) == ("reached", "budget")
    assert idle.final_error == pytest.approx(instance.value(instance.x0) - instance.minimum)


def test_a_report_is_free_and_is_the_same_as_a_yield():
    def reporting(oracle):
        x = oracle.x0
        while True:
            x = x - oracle.gradient(x) / 37
            oracle.report(x)

    assert plb_cli.run(YFL, [reporting, yielding(lambda x: x)])["oracle_calls"].tolist() == [119, 119]


def test_a_report_that_strays_loses_the_bound_and_a_query_still_diverges():
    def exploding(oracle):
        x = oracle.x0
        while True:
            x = x - 1e3 * oracle.gradient(x)
            yield oracle.x0

    assert plb_cli.run(YFL, yielding(lambda x: x + 1e-9), budget=50)["lower_bound"].isna().all()
    assert plb_cli.run(plb_cli.build(BOWL, eps=1e-3), exploding)["status"].item() == "diverged"


def test_a_schedule_can_fit_the_budget():
    def last_moment(oracle):
        for _ in range(oracle.budget):
            gradient = oracle.gradient(oracle.x0)
        yield oracle.x0 - gradient / 2

    (row,) = plb_cli.run(BOWL, last_moment, budget=7).itertuples()
    assert (row.oracle_calls, row.final_error) == (7, 0.125)


def test_a_yielded_array_of_the_wrong_shape_is_refused():
    with pytest.raises(plb_cli.InputError, match="must yield its answer"):
        plb_cli.run(YFL, yielding(lambda x: x[:-1]))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_a_dip_of_a_noisy_mean_is_not_reached(seed):
    """With step 1/2 and σ² = 1 the mean gap falls to 1/6 from above."""
    runs = plb_cli.run(plb_cli.build(BOWL, eps=0.11, sigma2=1), "sgd", step=0.5, batch=1, budget=1000, seed=seed)
    assert set(runs["status"]) == {"budget"}


def test_a_mean_that_is_reached_comes_with_its_sampling_error():
    """With step 0.1 the mean gap after k calls is 1/38 + (1/2 − 1/38)·0.81^k, which passes 0.1 at k = 9."""
    with pytest.warns(plb_cli.DataWarning, match="sampling error allows") as caught:
        (row,) = plb_cli.run(plb_cli.build(BOWL, eps=0.1, sigma2=1), "sgd", step=0.1, batch=1, seeds=1).itertuples()
    least, most = map(int, re.search(r"allows (\d+) to (\d+)", str(caught[0].message)).groups())
    assert least <= min(9, row.oracle_calls) <= max(9, row.oracle_calls) <= most < 20


@pytest.mark.slow
def test_a_count_near_a_bound_for_all_methods_allows_for_its_sampling_error():
    def best_rule(oracle):
        problem, total = oracle.problem, 0
        unit = (2 * problem.eps / problem.tau) ** (1 / problem.alpha)
        while True:
            total = total - oracle.gradient(oracle.x0)
            yield 4 * problem.eps / unit * np.tanh(total * unit / problem.sigma2)

    with pytest.warns(plb_cli.DataWarning, match="sampling error allows") as caught:
        (row,) = plb_cli.run(plb_cli.build("quadratic-pl", alpha=1.5, eps=0.038), best_rule).itertuples()
    most = int(re.search(r"allows \d+ to (\d+)", " ".join(str(each.message) for each in caught))[1])
    assert row.lower_bound < most < 4 * row.lower_bound


def test_a_search_in_which_all_diverge_says_so(plb):
    result = plb("run --instance example-B.1 --alpha 1.5 --eps 1e-3 --method gd --param step=1e3,1e4 --best --out -")
    assert "diverged" in result.stderr
    assert "may do better" not in result.stderr


def test_a_method_that_never_moves_has_no_slope():
    def idle(oracle):
        while True:
            oracle.gradient(oracle.x0, oracle.budget)

    runs = plb_cli.run([plb_cli.build("gated", alpha=1.5, budget=b) for b in (1e7, 1e8, 1e9)], [idle, "sgd"], seeds=1)
    with pytest.warns(plb_cli.DataWarning, match="progress"):
        fits = plb_cli.fit(runs).set_index("method")
    assert np.isnan(fits.loc["idle", "slope"])
    assert "by construction" in fits.loc["sgd", "settings"]


def test_a_batch_past_the_budget_is_refused(plb):
    assert "batch" in plb("run-sgd --instance gated --alpha 1.5 --L 1 --tau 1 --budget 1e4 --budget 1e6", 2).stderr


@pytest.mark.parametrize(
    "wrap", [lambda x: (7, x), lambda x: (x, 0.5), lambda x: {"k": 1, "mean": x}, lambda x: [1, x]]
)
def test_a_point_is_measured_wherever_it_stands_in_what_is_yielded(wrap):
    runs = plb_cli.run(YFL, yielding(lambda x: wrap(0 * x)), budget=200)
    assert runs["status"].item() == "budget"  # the queries would have reached ε


@pytest.mark.parametrize("wrap", [lambda x: (x, x), lambda x: 0.5, lambda x: (1, x[:3])])
def test_what_holds_no_one_point_is_refused(wrap):
    with pytest.raises(plb_cli.InputError, match="must yield its answer"):
        plb_cli.run(YFL, yielding(wrap))
