"""`run-gd` and `run-sgd` run on the class that was typed."""

from itertools import product

import pytest

from plb_cli.cli import default_instance
from plb_cli.engine.experiment import Experiment, InstanceGrid

CASES = list(product((1, 1.25, 1.5, 1.75, 1.9), ((1, 1), (10, 1), (1, 10), (100, 10)), (1e-2, 1e-3, 1e-6)))


@pytest.mark.slow
def test_all_120_cases_are_planned_in_the_class_that_was_typed():
    on_the_papers_chain = 0
    for (alpha, (L, tau), eps), (method, candidates) in product(
        CASES, {"gd": default_instance.FOR_GD, "sgd": default_instance.FOR_SGD}.items()
    ):
        typed = InstanceGrid(None, {"alpha": [alpha], "L": [L], "tau": [tau]}, [eps], exact=method == "gd")
        chosen, words = default_instance.choose(Experiment(typed, [method]), candidates)
        grid, problem = chosen.grid, chosen.runs[0].instance.problem
        assert (problem.alpha, problem.L, problem.tau, problem.eps, problem.sigma2) == (
            alpha,
            L,
            tau,
            eps,
            method == "sgd",
        )
        on_the_papers_chain += (is_first := grid.family == next(iter(candidates)))
        assert words.startswith(grid.family) and ("only up to eps" in words) != is_first
    assert on_the_papers_chain == 31


@pytest.mark.parametrize(
    ("line", "instance"),
    [
        ("run-gd --alpha 1 --L 1 --tau 1 --eps 1e-2,5e-3", "tapered"),
        ("run-gd --alpha 1.5 --L 1 --tau 1 --eps 1e-3", "example-B.1"),
        ("run-gd --alpha 1.5 --L 100 --tau 10 --eps 1e-3", "yfl"),
        ("run-gd --alpha 2 --eps 1e-3", "tapered"),
        ("run-gd --alpha 1 --L 1 --tau 1 --eps 0.1", "skewed"),
        ("run-gd --alpha 2 --L 10 --tau 1 --eps 1e-6", "skewed"),
        ("run-sgd --alpha 2 --L 10 --tau 1 --eps 1e-6", "skewed"),
        ("run-gd --alpha 1.5 --eps 1e-3 --instance gated", "gated"),
        ("run-sgd --alpha 1.5 --L 1 --tau 10 --eps 1e-2 --constants certified", "tapered"),
        ("run-sgd --alpha 1.5 --L 1 --tau 1 --eps 1e-2", "quadratic-pl"),
        pytest.param("run-sgd --alpha 1.9 --L 1 --tau 10 --eps 1e-6", "quadratic-pl", marks=pytest.mark.slow),
    ],
)
def test_the_first_line_says_which_instance_ran(plb, rows, line, instance):
    first, second, *_ = plb(f"{line} --out r.csv").stdout.splitlines()
    assert first.startswith(f"Instance: {instance}") and second.startswith("Class: alpha = ")
    assert {(row["instance"], row["status"]) for row in rows("r.csv")} == {(instance, "reached")}


@pytest.mark.parametrize(
    ("line", "known"),
    [
        ("run-gd --alpha 1 --L 1 --tau 1 --eps 5", "no call is needed"),
        ("run-sgd --alpha 1.5 --L 1e-3 --tau 1e-3 --eps 1e-2 --out 'a b.csv'", "no call is needed"),
        ("run-gd --alpha 1.5 --delta0 0.1 --eps 0.1,0.01", "Error: the start is already within eps = 0.1, so"),
    ],
)
def test_where_no_instance_serves_the_message_gives_what_is_known_and_a_command(plb, line, known):
    error = plb(line, 2).stderr
    assert known in error
    plb(error.partition("This works: plb ")[2] + " --budget 100")


def test_extreme_classes_of_tapered_run_or_get_advice_that_helps(plb):
    T = "--instance tapered --method sgd"
    assert "inf" not in plb(f"describe {T} --alpha 1.9 --tau 3e-8 --sigma2 1e7 --sweep").stdout
    assert plb(f"run {T} --alpha 1.9 --tau 3e-8 --sigma2 1e7 --sweep --seeds 1").stdout.count("reached") == 4
    plb(f"run {T} --alpha 1.5 --sigma2 1e-30 --budget 10 --tau 1e3 --delta0 1e3")
    assert "tau = 44.1" in plb(f"run {T} --alpha 1.99 --tau 1 --eps 1e-3", 2).stderr
    plb(f"run {T} --alpha 1.99 --tau 44.1 --eps 1e-3")


def test_the_next_instance_runs_where_the_first_has_no_batch_that_fits(plb):
    assert plb("run-sgd --alpha 1.5 --L 1 --tau 1 --budget 1e6").stdout.startswith("Instance: tapered")


def test_a_large_eps_that_rules_out_the_chain_is_told_from_the_others(plb):
    assert (
        "With --eps 0.01,0.005 alone, it would be tapered."
        in plb("run-sgd --alpha 1 --L 1 --tau 1 --eps 0.1,0.01,5e-3 --budget 9").stdout
    )
