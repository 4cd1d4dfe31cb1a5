"""The papers' rates end to end, and how rows become a fit."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import linregress, t

import plb_cli
from plb_cli.theory import ALPHAS


@pytest.mark.parametrize(("alpha", "eps", "calls"), [(1.5, 1e-3, "119"), (1.5, 1e-6, "978"), (1.9, 1e-3, "40")])
def test_reference_gd_counts(plb, rows, alpha, eps, calls):
    (row,) = rows(plb(f"run-gd --alpha {alpha} --eps {eps} --out -"))
    assert (row["oracle_calls"], row["status"], row["left_sublevel"]) == (calls, "reached", "false")
    assert float(row["final_error"]) <= eps < float(row["error_at_bound"])


def test_reference_sgd_distribution():
    runs = plb_cli.run(plb_cli.build("gated", alpha=1.5, eps=1e-3), "sgd", seeds=300)
    assert runs["oracle_calls"].mean() == pytest.approx(9.6e5, rel=0.02)
    assert runs["oracle_calls"].std() == pytest.approx(0.9e5, rel=0.12)
    assert runs["error_at_bound"].mean() > 1e-3


@pytest.mark.parametrize("alpha", ALPHAS)
@pytest.mark.parametrize(("command", "numerator"), [("run-gd", 2), ("run-sgd", 4)])
@pytest.mark.slow
def test_a_sweep_gives_the_predicted_slope(plb, rows, command, numerator, alpha):
    plb(f"{command} --alpha {alpha} --sweep --out runs.csv")
    (fit,) = rows(plb("fit-rate runs.csv --out -"))
    assert float(fit["slope"]) == pytest.approx(-(numerator - alpha) / alpha, rel=0.01)
    assert float(fit["predicted"]) == pytest.approx(-(numerator - alpha) / alpha)
    assert (fit["points"], fit["censored"]) == ("8", "0")


@pytest.mark.parametrize(
    ("name", "option", "value", "factor"),
    [
        ("yfl", "L", 3 * 37, 3),
        ("yfl", "tau", 2 * 7.44, 2 ** (2 / 1.5)),
        ("gated", "L", 3 * 1829, 3),
        ("gated", "tau", 2 * 12000, 2 ** (4 / 1.5)),
        ("gated", "sigma2", 5, 5),
    ],
)
@pytest.mark.slow
def test_counts_follow_the_class_parameters(name, option, value, factor):
    def calls(**options):
        instance = plb_cli.build(name, alpha=1.5, eps=1e-8, **options)
        return plb_cli.run(instance, "gd" if name == "yfl" else "sgd")["oracle_calls"].mean()

    assert calls(**{option: value}) / calls() == pytest.approx(factor, rel=0.03)


@pytest.mark.parametrize(("constants", "low", "high"), [("paper", 6.8, 7.2), ("certified", 1, 1.3)])
def test_tuned_sgd_is_near_the_bound(constants, low, high):
    runs = plb_cli.run(plb_cli.build("gated", alpha=1.5, eps=1e-8, constants=constants), "sgd")
    assert low < (runs["oracle_calls"] / runs["lower_bound"]).mean() < high
    assert runs["error_at_bound"].mean() > 1e-8


def test_textbook_sgd_counts_past_1e100_calls(plb, rows):
    (row,) = rows(plb("run-sgd --alpha 1.98 --eps 1e-100 --tuning textbook --seeds 1 --out -"))
    assert row["status"] == "reached"
    assert float(row["step"]) == 1 / 1829
    assert float(row["batch"]) == pytest.approx(2 * (12000 / 1e-100) ** (2 / 1.98))
    assert 1e100 < float(row["lower_bound"]) < float(row["oracle_calls"]) <= float(row["budget"])


def test_gd_on_example_b1_falls_as_the_power_p(plb, rows):
    plb("run --instance example-B.1 --method gd --alpha 1.5 --eps 1e-12 --trace trace.csv")
    late = np.array([(float(row["calls"]), float(row["error"])) for row in rows("trace.csv")][-50:])
    assert np.polyfit(*np.log(late).T, 1)[0] == pytest.approx(-3, rel=0.01)


@given(st.floats(-4, -0.01), st.lists(st.floats(-0.3, 0.3), min_size=3, max_size=9))
def test_the_fit_is_least_squares_with_a_t_interval(slope, noise):
    eps = 10.0 ** -np.arange(len(noise))
    calls = eps**slope * np.exp(noise)
    fit = plb_cli.fit(pd.DataFrame({"eps": eps, "oracle_calls": calls})).iloc[0]
    reference = linregress(np.log(eps), np.log(calls))
    assert fit["slope"] == pytest.approx(reference.slope, abs=1e-9)
    assert fit["slope_high"] - fit["slope"] == pytest.approx(t.ppf(0.975, len(eps) - 2) * reference.stderr, abs=1e-6)


def test_one_short_seed_censors_its_whole_point_and_a_larger_budget_replaces_it(plb, rows):
    command = "run-sgd --alpha 1.5 --eps 1e-3 --eps 2e-3 --eps 3e-3 --eps 4e-3 --out runs.csv"
    plb(f"{command} --budget 1e6")
    assert {row["status"] for row in rows("runs.csv")[:5]} == {"reached", "budget"}
    assert all(int(row["oracle_calls"]) <= 10**6 for row in rows("runs.csv"))
    result = plb("fit-rate runs.csv --out -")
    assert (rows(result)[0]["points"], rows(result)[0]["censored"]) == ("3", "1")
    assert "eps = 0.001 censored" in result.stderr
    plb(command)
    result = plb("fit-rate runs.csv --out -")
    assert (rows(result)[0]["points"], rows(result)[0]["censored"]) == ("4", "0")
    assert "later row is used" in result.stderr


def test_different_overrides_are_fitted_apart_and_each_as_a_whole(plb, rows):
    overrides = ["", "--step 0.01", "--step 0.005", "--batch 40", "--batch 80", "--step 0.01 --batch 40"]
    for override in overrides:
        plb(f"run-sgd --alpha 1.5 --eps 1e-3 --eps 2e-3 --eps 5e-4 --seeds 1 {override}")
    fits = rows(plb("fit-rate results/sgd.csv --out -"))
    assert [fit["points"] for fit in fits] == ["3"] * len(overrides)
    assert [fit["tuning"] for fit in fits] == ["tuned"] + ["custom"] * 5
    assert fits[-1]["settings"] == "batch=40 step=0.01"


def test_a_group_on_both_sides_of_q_equal_1_is_split(plb, rows):
    plb("run-sgd --alpha 1.5 --sigma2 1e-8 --seeds 1 --eps 1e-4 --eps 1e-5 --eps 1e-7 --eps 1e-8")
    fits = rows(plb("fit-rate results/sgd.csv --out -"))
    assert {fit["settings"]: round(float(fit["predicted"]), 3) for fit in fits} == {"q = 1": -0.333, "q < 1": -1.667}


def test_too_few_points(plb, rows):
    Path("two.csv").write_text("eps,oracle_calls\n0.1,10\n0.01,1000\n")
    (fit,) = rows(plb("fit-rate two.csv --out -"))
    assert math.isclose(float(fit["slope"]), -2)
    assert fit["slope_low"] == fit["slope_high"] == fit["predicted"] == ""
    Path("one.csv").write_text("eps,oracle_calls\n0.1,10\n0.1,12\n")
    assert "no slope to fit" in plb("fit-rate one.csv", 2).stderr


def test_values_that_no_log_axis_takes_are_reported(plb, rows):
    Path("a.csv").write_text("eps,oracle_calls\n0.1,10\n0,5\n0.01,100\n0.5,-3\n0.2,\n0.001,1000\n")
    result = plb("fit-rate a.csv --out -")
    assert math.isclose(float(rows(result)[0]["slope"]), -1)
    assert "3 row(s) left out" in result.stderr
    assert "a.csv line 3" in result.stderr
    Path("b.csv").write_text("eps,oracle_calls\n0,10\n0.1,0\n")
    assert "no usable row" in plb("fit-rate b.csv", 2).stderr
    assert "no usable row" in plb("plot b.csv -o b.png", 2).stderr
