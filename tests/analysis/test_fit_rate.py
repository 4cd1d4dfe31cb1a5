"""How rows become a fit."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import linregress, t

import plb_cli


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
