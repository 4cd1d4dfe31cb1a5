"""Runs that differ in anything but ε and seed are never fitted as one curve in silence."""

import importlib
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import plb_cli

YFL = [plb_cli.build("yfl", alpha=1.5, eps=eps) for eps in (1e-3, 1e-4, 1e-5)]
MINE = """from helper import SHARE
def descend(oracle):
    x = oracle.x0
    while True:
        x = x - {} * oracle.gradient(x) / 37
"""


def descend(oracle, share=1.0):
    x = oracle.x0
    while True:
        x = x - share * oracle.gradient(x) / oracle.problem.L


def write(step="SHARE", share=1):
    Path("m.py").write_text(MINE.format(step))
    Path("helper.py").write_text(f"SHARE = {share}\n")
    importlib.invalidate_caches()


@pytest.mark.parametrize("edit", [{"step": "SHARE / 5"}, {"share": 0.2}])
def test_only_the_latest_version_of_a_method_is_fitted(plb, rows, edit):
    line = "run --instance yfl --alpha 1.5 --method m.py:descend"
    write()
    plb(f"{line} --eps 1e-3 --eps 1e-4")
    write(**edit)
    plb(f"{line} --eps 1e-5 --eps 1e-6")
    result = plb("fit-rate --out -")
    (fit,) = rows(result)
    assert (float(fit["slope"]), fit["points"]) == (pytest.approx(-0.3, abs=0.03), "2")
    assert "earlier version of your code" in result.stderr
    write()  # going back makes the first version the latest again
    plb(f"{line} --eps 1e-3")
    assert [fit["points"] for fit in rows(plb("fit-rate --out -"))] == ["2"]


class Descent:
    def __init__(self, share):
        self.share = share

    def __call__(self, oracle):
        descend(oracle, self.share)


def closure(share):
    def method(oracle):
        descend(oracle, share)

    return method


@pytest.mark.parametrize(
    "pair",
    [
        [partial(descend, share=1), partial(descend, share=0.5)],
        [closure(1), closure(0.5)],
        [Descent(1), Descent(0.5)],
        [lambda oracle: descend(oracle, 1), lambda oracle: descend(oracle, 0.5)],
    ],
)
def test_two_callables_made_from_one_function_are_two_curves(pair):
    for table in (plb_cli.run(YFL, pair), pd.concat([plb_cli.run(YFL, method) for method in pair])):
        assert plb_cli.fit(table)["points"].tolist() == [3, 3]


def test_a_parameter_goes_only_to_methods_that_take_it(plb, rows):
    write()
    line = "run --instance yfl --alpha 1.5 --eps 1e-3 --method m.py:descend --step 0.02 --out -"
    assert "step does not apply" in plb(line, 2).stderr
    assert [row["params"] for row in rows(plb(f"{line} --method gd"))] == ["", "step=0.02"]


def test_a_small_budget_does_not_hide_a_finished_row(plb, rows):
    plb("run-gd --alpha 1.5 --eps 1e-3 --eps 1e-4 --eps 1e-5 --trace t.csv")
    plb("run-gd --alpha 1.5 --eps 1e-5 --budget 10 --trace t.csv")
    (fit,) = rows(plb("fit-rate --out -"))
    assert (fit["points"], fit["censored"]) == ("3", "0")
    assert "unfinished run" not in [text.get_text() for text in drawn("t.csv").legends[0].get_texts()]


def drawn(path):
    with pytest.warns(plb_cli.DataWarning):
        return plb_cli.plot(plb_cli.read(path))


@pytest.mark.parametrize("column", ["solver", "params", "step", "dimension", "Method"])
def test_a_column_of_settings_in_a_users_file_sets_curves_apart(plb, rows, column):
    Path("a.csv").write_text(f"{column},eps,oracle_calls\n1,0.1,10\n1,0.01,100\n1,0.001,1000\n2,0.1,5\n2,0.01,5\n")
    assert [round(float(fit["slope"]), 9) for fit in rows(plb("fit-rate a.csv --out -"))] == [-1, 0]


def test_a_column_of_outcomes_is_pooled_over_with_a_note(plb, rows):
    Path("a.csv").write_text("eps,oracle_calls,seconds,remark\n0.1,10,0.3,\n0.01,100,0.9,slow\n0.001,1000,7,\n")
    result = plb("fit-rate a.csv --out -")
    assert [fit["points"] for fit in rows(result)] == ["3"]
    assert "column seconds" in result.stderr
    assert "column remark" in result.stderr


@pytest.mark.parametrize(
    ("option", "curves"),
    [
        ("--step 0.01 --step 0.02", 2),
        ("--param step=0.01,1/50 --batch 40 --batch 4e1 --batch 80", 4),
        ("--L 1829 --L 2000", 2),
        ("--tau 12000 --tau 13000 --delta0 1 --delta0 2", 4),
        ("--sigma2 1 --sigma2 2", 2),
        ("--budget 1e9 --budget 1e10", 1),
    ],
)
def test_repeated_options_all_run(plb, rows, option, curves):
    plb(f"run-sgd --alpha 1.5 --eps 1e-3 --eps 2e-3 --seeds 1 {option}")
    assert len(rows("results/sgd.csv")) == 2 * max(curves, 2)
    assert [fit["points"] for fit in rows(plb("fit-rate --out -"))] == ["2"] * curves


def test_any_parameter_of_a_built_in_method_is_set_and_recorded(plb, rows):
    line = "run --instance yfl --alpha 1.5 --eps 1e-3 --method heavy-ball --method gd --param momentum=0,0.5 --out -"
    found = [(row["method"], row["params"], row["oracle_calls"] == "119") for row in rows(plb(line))]
    assert found == [("heavy-ball", "momentum=0", True), ("heavy-ball", "momentum=0.5", False), ("gd", "", True)]
