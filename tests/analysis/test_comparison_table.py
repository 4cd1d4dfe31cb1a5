"""The table of a comparison says only what was done."""

import math
from pathlib import Path

import pytest

import plb_cli
from plb_cli.analysis import comparison_table, tables
from tests.helpers.comparisons import C, gd_with, said

pytestmark = [
    pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning"),
    pytest.mark.usefixtures("my_methods", "draft_figures"),
]


def test_the_rule_states_only_what_was_done(plb):
    text = said(plb(f"{C} --method 'sgd step=0.1' --method 'adam step=0.1' --schedule cosine --batch 2 --seeds 4"))
    assert "Tuning: none; batch 2; schedule cosine; step as given. Results: the mean of 4 seeds" in text
    assert "neighbouring" not in text


def test_the_step_range_is_the_widest_of_the_schedules():
    def range_with(schedule):
        return plb_cli.compare("tapered", ["sgd"], alpha=1.5, budget=1000, batch=1, schedule=schedule, seeds=1)[
            "step_range"
        ].item()

    alone = [range_with("constant"), range_with("linear")]
    assert range_with(None) == pytest.approx(max(alone), abs=0.15)
    assert max(alone) > min(alone) + 0.3


def test_stopping_early_is_said_and_rounding_is_a_tie(tmp_path):
    bowl = plb_cli.Function(lambda x: x @ x, lambda x: 2 * x, [1.0])
    methods = [("gd", {"step": 0.5}), ("gd", {"step": 0.45}), (gd_with(1, steps=5), {"step": 0.1})]
    table = plb_cli.compare(bowl, methods, budget=16, schedule="constant", out=tmp_path)
    assert table["error"][:2].tolist() == [0, pytest.approx(1e-32)]
    assert table["verdict"].tolist() == ["best", "tie", "worse"]
    assert "stopped early, after 5 calls" in (tmp_path / "table.md").read_text()
    assert "the one given start" in (tmp_path / "table.md").read_text()


def test_a_geometric_floor_is_read_in_calls(plb):
    text = plb(
        "compare --alpha 2 --sigma2 0 --budget 269 --method 'gd step=1' --method lbfgs --schedule constant"
    ).stdout
    cell = next(line for line in text.splitlines() if line.startswith("  GD")).split()[4]
    assert "Calls over the bound" in text
    assert float(cell) == pytest.approx(1570 / 268.864, rel=0.1)  # GD's calls to 1e-6, and the bound there


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ([(6.22, 1.91, 20.2), (0.0251, 0.0222, 0.0284)], ["6.22 [1.91, 20.20]", "0.0251 [0.0222, 0.0284]"]),
        ([(1.15, 1e-4, 9.0), (1.81e-3, math.nan, math.nan)], ["1.15 [0.0001, 9.00]", "0.00181"]),
        ([(5.6e-5, 5e-5, 6.3e-5), (8.7e-6, 8e-6, 9.5e-6)], ["56.0 [50.0, 63.0]e-6", "8.70 [8.00, 9.50]e-6"]),
        ([(1.0, math.nan, math.nan), (2e-9, math.nan, math.nan)], ["1.00e0", "2.00e-9"]),
        ([(0.69314, 0.69311, 0.69317)], ["0.693140 [0.693110, 0.693170]"]),
    ],
)
def test_a_column_has_one_notation_and_positive_intervals(column, cells):
    assert tables.intervals([tables.Interval(*each) for each in column]) == cells


def test_a_method_that_stands_twice_has_a_name_that_says_what_differs(plb):
    text = plb(f"{C} --seeds 2 --method 'm.py:lion step=0.1' --method './m.py:lion step=0.2'").stdout
    assert "m.py:lion, step=0.1" in text and "m.py:lion, step=0.2" in text and "#2" not in text


def test_a_default_that_follows_alpha_stays_out_of_a_problem_s_name():
    rest = {"instance": "tapered", "L": 1.0, "delta0": 1.0, "sigma2": 1.0}
    problems = [rest | {"alpha": 1.2, "tau": 0.123456789}, rest | {"alpha": 1.5, "tau": 0.987654321}]
    assert comparison_table.names_of(problems) == ["tapered, alpha = 1.2", "tapered, alpha = 1.5"]
    assert "tau = 2" in comparison_table.names_of([*problems, rest | {"alpha": 1.5, "tau": 2.0}])[-1]


def test_there_is_no_step_range_where_the_error_has_not_halved():
    def still(oracle, step):
        while True:
            oracle.gradient(oracle.x0)

    raised = plb_cli.Function(lambda x: x @ x + 5, lambda x: 2 * x, [1.0], minimum="unknown")
    assert plb_cli.compare(raised, ["gd", still], budget=10)["step_range"].isna().all()


def test_a_computed_constant_gets_three_digits_or_as_many_as_tell_it_apart():
    def names(*taus):
        return comparison_table.names_of(
            [{"instance": "t", "alpha": 1, "L": 1, "tau": tau, "delta0": 1, "sigma2": 1} for tau in taus]
        )

    assert names(17.083997821097824, 1829.0) == ["t, tau = 17.1", "t, tau = 1829"]
    assert names(17.083997821097824, 17.0939978210978) == ["t, tau = 17.08", "t, tau = 17.09"]


def test_a_function_has_its_own_name_for_readers_and_a_header_says_which_error_is_which(plb):
    Path("f.py").write_text(
        "import plb_cli\nit = plb_cli.Function(lambda x: x @ x + 1, lambda x: 2 * x, [1.0], 'unknown', name='My bowl')"
    )
    text = plb("compare --instance f.py:it,skewed --budget 9 --batch 1 --method 'sgd step=0.1' --seeds 2").stdout
    assert "My bowl (final loss)" in text and "skewed (least gradient norm)" in text and "f.py" not in text
    assert "f.py:it" in Path("results/compare/table.csv").read_text()
