"""Several methods in one command, parameters, and the search for the best."""

from dataclasses import replace
from pathlib import Path

import pytest

import plb_cli
from plb_cli.engine import tuner

GATED = "--instance gated --alpha 1.5 --tau 2400 --eps 1e-3 --eps 5e-4"
MANY = ",".join(str(count / 1000) for count in range(1, 300))
MINE = """
def hinted(oracle, step=1.0, beta=0.0, shape=(1, 2), kind="plain", loud=False):
    x, average = oracle.x0, 0
    while True:
        average = beta * average + (1 - beta) * oracle.gradient(x, oracle.hints.batch)
        x = x - step * oracle.hints.step * average
"""


@pytest.fixture(autouse=True)
def mine(plb):
    Path("mine.py").write_text(MINE)


def test_the_methods_of_one_command_meet_the_same_draws(plb, rows):
    result = plb(f"run {GATED} --method sgd --method mine.py:hinted --method ideal --seeds 2")
    found = rows("results/run.csv")
    sgd, mine = ([row["oracle_calls"] for row in found if row["method"] == name] for name in ("sgd", "mine.py:hinted"))
    assert sgd == mine
    assert "vs best" in result.stdout
    assert "Next: plb fit-rate results/run.csv" in result.stdout


def test_one_python_method_shortens_the_sweep_for_all(plb):
    text = plb("describe --instance gated --alpha 1.5 --sweep --method sgd --method adam").stdout
    assert (text.count("sgd, tuned"), text.count("adam, tuned")) == (4, 4)


def test_values_are_typed_as_in_python(plb, rows):
    line = f"run {GATED} --method mine.py:hinted --seeds 1 --budget 1 --out -"
    (row, _) = rows(plb(f"{line} --param shape=(0.9,0.99) --param 'kind==a b' --param loud=True --param beta=1/2"))
    assert row["params"] == "beta=0.5 kind='=a b' loud=true shape=(0.9,0.99)"


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--param bta=0.9", "the known parameters are: step, beta"),
        ("--param beta=high", "beta must be a number"),
        ("--param beta=nan", "beta must be finite"),
        ("--param loud=2", "must be true or false"),
        ("--param beta", "not a name with its values"),
        ("--param beta=0.9,", "not a name with its values"),
        ("--param shape=(1,2", "not a name with its values"),
        ("--method adam --param beta1=1", "beta1 must lie in [0, 1)"),
        ("--method page --param small_batch=0.5", "small_batch must be a whole number"),
        ("--best", "best needs a grid"),
        ("--step 1 --step 2 --best --budget 1e5 --budget 1e6", "one budget"),
        (f"--param beta={MANY} --param step={MANY} --best", "more than 100000 runs"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_parameter_exits_2_before_any_work(plb, option, cause):
    assert cause in plb(f"run {GATED} --method mine.py:hinted {option}", 2).stderr
    assert not Path("results").exists()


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


@pytest.mark.slow
def test_a_closure_runs_in_workers():
    share, instances = 0.5, plb_cli.sweep("yfl", alpha=1.5)[:2]

    def descend(oracle):
        x = oracle.x0
        while True:
            x = x - share * oracle.hints.step * oracle.gradient(x)

    assert plb_cli.run(instances, descend, jobs=2).equals(plb_cli.run(instances, descend))


@pytest.mark.filterwarnings("ignore::plb_cli.DataWarning")
def test_the_legend_says_what_was_searched_and_another_fixed_value_is_another_curve(plb):
    for batch in (1, 2):
        plb(f"run --instance tapered --alpha 1.5 --budget 300,1000 --method sgd --step 0.1,0.3 --batch {batch} --best")
    legend = plb_cli.plot(plb_cli.read("results/run.csv")).legends[0]
    names = [text.get_text().partition(":")[0] for text in legend.get_texts()]
    assert names[:2] == ["SGD, best step, batch=1", "SGD, best step, batch=2"]
