"""A method is `worse` only if luck cannot explain it."""

import numpy as np
import pytest

import plb_cli
from plb_cli.analysis.results import Luck
from plb_cli.analysis.verdicts import Standing, verdicts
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


def judged(errors, is_random=True, lucks=(None,) * 5):
    standings = [Standing(np.atleast_1d(each), luck) for each, luck in zip(errors, lucks, strict=False)]
    return verdicts(standings, is_random)


def test_the_verdicts_keep_their_level_and_use_the_pairing():
    rng = np.random.default_rng(0)
    shared = np.exp(rng.standard_normal(10))
    equal = [judged(shared * np.exp(0.01 * rng.standard_normal((5, 10)))) for _ in range(600)]
    assert 0.005 < np.mean(["worse" in each for each in equal]) < 0.06
    assert judged([1.1 * shared, shared, np.inf * shared, (1 + 1e-12) * shared]) == ["worse", "best", "diverged", "tie"]
    assert [judged([1.0, 2.0], is_random)[1] for is_random in (True, False)] == ["tie", "worse"]


@pytest.mark.parametrize(("deficit", "verdict"), [(1.1, "tie"), (1.3, "worse")])
def test_a_deficit_must_exceed_what_an_unlucky_tuning_costs(deficit, verdict):
    shared = np.exp(np.random.default_rng(0).standard_normal(10))
    for lucks in (
        [Luck(bad=1.2, good=9), None],
        [None, Luck(bad=1.2, good=1)],
        [Luck(bad=1, good=9), Luck(bad=9, good=1.2)],
        [Luck(bad=1.1, good=1.1), Luck(bad=1.1, good=1.1)],
    ):
        assert judged([shared, deficit * shared], lucks=lucks) == ["best", verdict]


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


def test_without_noise_a_step_in_other_units_ties_and_three_times_the_calls_do_not():
    table = plb_cli.compare(
        "tapered", [gd_with(1), gd_with(2), gd_with(5), gd_with(1, 3)], alpha=1.5, sigma2=0, budget=1000
    )
    assert table["verdict"].replace("best", "tie").tolist() == ["tie", "tie", "tie", "worse"]
    assert "5 shifted grids" in table.attrs["rule"]
    assert not [words for words in ("t-test", "10 seeds", "constant", "linear") if words in table.attrs["rule"]]
