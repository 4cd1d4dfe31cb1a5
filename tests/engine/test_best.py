"""The search of `--best`."""

from dataclasses import replace
from pathlib import Path

import pytest

import plb_cli
from plb_cli.engine import tuner
from tests.helpers.searches import GATED, MINE

pytestmark = pytest.mark.usefixtures("hinted_method")


def test_best_picks_what_a_full_search_would_and_reports_other_seeds(plb, rows, monkeypatch):
    seen, measure = [], tuner.measure_trial
    monkeypatch.setattr(
        tuner, "measure_trial", lambda run, _, **cut: seen.append((run, measure(run, **cut))) or seen[-1][1]
    )
    result = plb(f"run {GATED} --method mine.py:hinted --param step=0.1,0.5,1,30 --best --seeds 3")
    found = rows("results/run.csv")
    assert [(row["tuning"], row["seed"]) for row in found] == [("best", seed) for seed in "012012"]
    assert not {run.seed for run, _ in seen} & {0, 1, 2}
    assert {run.params["step"] for run, outcome in seen if outcome.status == "budget"} >= {0.1}  # it was cut off
    assert "grid's edge" not in result.stderr

    for row in found[::3]:
        trials = {
            (run.params["step"], run.seed): run for run, _ in seen if run.instance.problem.eps == float(row["eps"])
        }
        totals = {}
        for step in (0.1, 0.5, 1):
            run = next(run for key, run in trials.items() if key[0] == step)
            whole = [replace(run, seed=seed, budget=10**9) for seed in tuner.tuning_seeds()]
            totals[f"step={step}"] = sum(measure(each).oracle_calls for each in whole)
        assert row["params"] == min(totals, key=totals.get)
    assert [(fit["tuning"], fit["points"]) for fit in rows(plb("fit-rate --out -"))] == [("best", "2")]


@pytest.mark.slow
def test_a_winner_on_the_edge_is_named_and_a_later_search_replaces_it(plb, rows):
    line = "run-gd --alpha 1.5 --eps 1e-3 --eps 1e-4 --best --jobs 2"
    assert "gd at step = 0.02" in plb(f"{line} --step 0.01 --step 0.02").stderr
    plb(f"{line} --step 0.02 --step 0.03")
    result = plb("fit-rate --out -")
    assert [fit["points"] for fit in rows(result)] == ["2"]
    assert "earlier search" in result.stderr


def test_ctrl_c_during_a_search_loses_no_finished_row(plb, rows):
    Path("mine.py").write_text(
        MINE.replace("    x, a", "    if oracle.problem.eps < 1e-3: raise KeyboardInterrupt\n    x, a")
    )
    plb(f"run {GATED} --method mine.py:hinted --param beta=0,0.5 --best --seeds 2", 130)
    assert [(row["eps"], row["status"]) for row in rows("results/run.csv")] == [("0.001", "reached")] * 2


@pytest.mark.filterwarnings("ignore::plb_cli.DataWarning")
def test_the_legend_says_what_was_searched_and_another_fixed_value_is_another_curve(plb):
    for batch in (1, 2):
        plb(f"run --instance tapered --alpha 1.5 --budget 300,1000 --method sgd --step 0.1,0.3 --batch {batch} --best")
    legend = plb_cli.plot(plb_cli.read("results/run.csv")).legends[0]
    names = [text.get_text().partition(":")[0] for text in legend.get_texts()]
    assert names[:2] == ["SGD, best step, batch=1", "SGD, best step, batch=2"]


def test_a_search_has_one_note_on_the_grids_edge_and_none_about_going_below_zero(plb):
    line = "run --instance yfl --alpha 1.5 --eps 1e-2,1e-3 --method heavy-ball --method gd --best"
    notes = plb(f"{line} --step 0.01,0.02 --param momentum=0,0.999").stderr
    assert (notes.count("grid's edge"), "momentum" in notes) == (1, False)
