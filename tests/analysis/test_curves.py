"""Runs that differ in anything but ε and seed are never fitted as one curve in silence."""

import importlib
import shlex
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plb_cli
from plb_cli.core import notation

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


def test_a_file_without_a_status_has_one_slope_however_it_is_read(plb):
    Path("a.csv").write_text("eps,oracle_calls,final_error\n0.1,10,0.1\n0.01,100,0.01\n0.001,150,0.005\n")
    with pytest.warns(plb_cli.DataWarning):
        slopes = [plb_cli.fit(read("a.csv"))["slope"].item() for read in (plb_cli.read, pd.read_csv)]
    assert slopes == pytest.approx([-1, -1])


def test_a_budget_that_a_method_did_not_spend_is_censored():
    def short(oracle):
        x = oracle.x0
        for _ in range(2000):
            x = x - oracle.gradient(x) / 3
        return x

    quartic = plb_cli.Function(lambda x: (x @ x) ** 2 / 4, lambda x: (x @ x) * x, [0.6, 0.8])
    with pytest.warns(plb_cli.DataWarning):
        fit = plb_cli.fit(plb_cli.run(quartic, short, budget=[300, 1000, 2000, 5000, 1e4])).iloc[0]
    assert (fit["slope"], fit["censored"]) == (pytest.approx(-2, abs=0.03), 2)


@pytest.mark.parametrize("typed", ["noise=sampled", "minimum=found", "predicted_slope=3"])
def test_a_users_parameter_is_never_taken_for_a_fact_about_the_instance(plb, typed):
    Path("m.py").write_text("import plb_cli\ndef it(oracle, **any): plb_cli.METHODS['gd'].function(oracle, 1 / 37)")
    shown = plb(f"run --instance yfl --alpha 1.5 --eps 1e-3 --eps 1e-2 --method m.py:it --param {typed}").stdout
    assert typed in shown.replace("'", "")
    assert "was found" not in plb("fit-rate").stderr


@given(
    st.dictionaries(
        st.sampled_from(["a", "noise", "step"]), st.floats(allow_nan=False) | st.text("ab ='") | st.just("sampled")
    )
)
def test_params_are_read_back_as_they_were_written(values):
    texts = notation.texts(values)
    given, facts = notation.parse(notation.params_text(texts, {"minimum": "found"}))
    assert ({name: shlex.split(text) for name, text in given.items()}, facts) == (
        {name: shlex.split(text) for name, text in texts.items()},
        {"minimum": "found"},
    )
