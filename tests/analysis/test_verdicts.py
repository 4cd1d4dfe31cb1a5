"""A method is `worse` only if luck cannot explain it."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import plb_cli
from plb_cli.analysis.verdicts import Standing, TTest, judge
from tests.helpers.comparisons import gd_with

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")


def sgd_with(gain=1.0, jitter=0.0, waste=0):
    def sgd(oracle, step, batch, schedule):
        x, rng = oracle.x0, np.random.default_rng([int(1e6 * jitter), oracle.rng.integers(2**31)])
        while True:
            for _ in range(waste):
                oracle.gradient(x, batch)
            x = x - gain * step * schedule() * (1 + jitter * rng.uniform(-1, 1)) * oracle.gradient(x, batch)

    return sgd


def test_a_scaled_step_ties_and_wasting_half_of_the_samples_does_not():
    methods = [sgd_with(), sgd_with(gain=1e4), sgd_with(gain=1e-4), sgd_with(waste=1)]
    table = plb_cli.compare("tapered", methods, alpha=1.5, budget=1e4)
    assert table["verdict"].replace("best", "tie").tolist() == ["tie", "tie", "tie", "worse"]
    assert table["step_range"][:3].tolist() == pytest.approx([table["step_range"][0]] * 3)


@pytest.mark.slow
def test_methods_that_differ_only_in_their_random_numbers_are_seldom_called_worse():
    called_worse = 0
    for trial in range(10):
        methods = [sgd_with(jitter=0.5 + (5 * trial + k) / 1e5) for k in range(5)]
        table = plb_cli.compare("tapered", methods, alpha=1.5, budget=3000 + trial, seed=10 * trial)
        called_worse += (table["verdict"] == "worse").any()
    assert called_worse <= 1


def judgements(errors, is_random=True, scan_factors=(math.nan,) * 5):
    standings = [Standing(np.atleast_1d(each), "", factor) for each, factor in zip(errors, scan_factors, strict=False)]
    return [judge(each, TTest.among(standings, is_random)) for each in standings]


def judged(errors, is_random=True):
    return [each.verdict for each in judgements(errors, is_random)]


@given(st.integers(0, 1000), st.floats(0.05, 1))
def test_the_interval_is_that_of_the_t_test_which_decides(seed, shift):
    errors = np.exp(np.random.default_rng(seed).standard_normal((3, 10)) / 2 + [[0], [shift], [2 * shift]])
    best = errors[errors.mean(axis=1).argmin()]
    for own, found in zip(errors, judgements(errors), strict=True):
        if found.verdict != "best":
            interval = stats.ttest_rel(np.log(own), np.log(best)).confidence_interval(1 - 0.05 / 3)
            assert found.over_best == pytest.approx([stats.gmean(own / best), *np.exp(interval)])
            assert (found.verdict == "worse", found.why) == (found.over_best.low > 1, "t-test")


def test_the_verdicts_keep_their_level_and_use_the_pairing():
    rng = np.random.default_rng(0)
    shared = np.exp(rng.standard_normal(10))
    equal = [judged(shared * np.exp(0.01 * rng.standard_normal((5, 10)))) for _ in range(600)]
    assert 0.005 < np.mean(["worse" in each for each in equal]) < 0.06
    assert judged([1.1 * shared, shared, np.inf * shared, (1 + 1e-12) * shared]) == ["worse", "best", "diverged", "tie"]
    assert [judged([1.0, 2.0], is_random)[1] for is_random in (True, False)] == ["tie", "worse"]


@pytest.mark.parametrize(("deficit", "verdict"), [(1.1, "tie"), (1.3, "worse")])
@pytest.mark.parametrize("scan_factors", [(1.2, 9), (1.2, math.nan), (math.nan, 1.2)])
def test_a_deficit_must_exceed_the_factor_between_five_scans(deficit, verdict, scan_factors):
    shared = np.exp(np.random.default_rng(0).standard_normal(10))
    found = judgements([shared, deficit * shared], scan_factors=scan_factors)[1]
    assert (found.verdict, found.why, found.hindsight) == (verdict, "scans", pytest.approx(deficit / 1.2))


def test_a_run_that_blows_up_without_overflowing_is_no_tie(tmp_path):
    """The t-test alone is inconclusive, as one seed in ten is far off."""
    runs = []

    def once_far_off(oracle, batch):
        x = oracle.x0 - 0.1 * oracle.gradient(oracle.x0, batch)
        runs.append(oracle.budget)
        oracle.submit(x + 1e10 * (len(runs) == 5))

    def steady(oracle, batch):
        oracle.submit(oracle.x0 - 0.1 * oracle.gradient(oracle.x0, batch))

    table = plb_cli.compare("skewed", [once_far_off, steady], alpha=1.5, budget=10, batch=10, out=tmp_path)
    assert table["verdict"].tolist() == ["diverged", "best"]
    assert np.isnan(table["error"][0])


def test_without_noise_a_step_in_other_units_ties_and_three_times_the_calls_do_not(tmp_path):
    methods = [gd_with(1), gd_with(2), gd_with(5), gd_with(1, 3)]
    table = plb_cli.compare("tapered", methods, alpha=1.5, sigma2=0, budget=1000, out=tmp_path)
    assert table["verdict"].replace("best", "tie").tolist() == ["tie", "tie", "tie", "worse"]
    assert (table["hindsight"] > 1).tolist() == [False, False, False, True]
    text = (tmp_path / "table.md").read_text()
    assert "5 shifted grids" in text and "five shifted scans of one method differ" in text
    assert not [words for words in ("10 seeds", "constant", "linear") if words in text]
    assert table.attrs == {}


def test_with_drawn_starts_four_decades_are_no_tie():
    curvatures = np.geomspace(1, 30, 10)
    bowl = plb_cli.Function(lambda x: curvatures @ x**2 / 2, lambda x: curvatures * x, lambda rng: rng.normal(size=10))
    table = plb_cli.compare(bowl, ["gd", "heavy-ball momentum=0.5"], budget=60, seed=20)
    assert (table["verdict"].tolist(), table["why"][0]) == (["worse", "best"], "scans")
    assert table["over_best"][0] > 1000
