"""A new user's commands run on the class that was typed, and every command that they are offered works."""

import re
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plb_cli
from plb_cli.cli import default_instance, help_layout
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


@pytest.mark.parametrize(
    "line",
    [
        "run-sgd --alpha 1.5 --budget 1e5",
        "run-gd --alpha 1.5 --budget 300",
        "run-gd --alpha 1.5 --eps 1e-3,1e-4 --budget 10",
        "run --instance yfl --alpha 1.5 --budget 100 --method 'heavy-ball momentum=0.5' --method gd --param step=1/37",
        "run --instance arjevani-bv --budget 1e4 --method sgd",
        "run --instance example-B.1 --alpha 1.9 --eps 1e-3 --method gd",
    ],
)
def test_hints_can_be_followed_to_the_end(follow_hints, line):
    follow_hints(line)


def test_the_hint_for_a_budget_leads_to_the_rate(plb, rows):
    plb(plb("run-sgd --alpha 1.5 --budget 1e7").stdout.partition("Next: plb ")[2])
    (fit,) = rows(plb("fit-rate results/trace.csv --out -"))
    assert float(fit["slope"]) == pytest.approx(-0.6, abs=0.05)


def test_extreme_classes_of_tapered_run_or_get_advice_that_helps(plb):
    T = "--instance tapered --method sgd"
    assert "inf" not in plb(f"describe {T} --alpha 1.9 --tau 3e-8 --sigma2 1e7 --sweep").stdout
    assert plb(f"run {T} --alpha 1.9 --tau 3e-8 --sigma2 1e7 --sweep --seeds 1").stdout.count("reached") == 4
    plb(f"run {T} --alpha 1.5 --sigma2 1e-30 --budget 10 --tau 1e3 --delta0 1e3")
    assert "tau = 44.1" in plb(f"run {T} --alpha 1.99 --tau 1 --eps 1e-3", 2).stderr
    plb(f"run {T} --alpha 1.99 --tau 44.1 --eps 1e-3")


def test_help_has_the_readmes_two_paths_and_lists_every_instance(plb):
    readme = (Path(__file__).parents[1] / "README.md").read_text(encoding="utf-8")
    commands = re.findall(r"^ +((?:plb|make) .*)", plb("--help").stdout, re.MULTILINE)
    assert (len(commands), [command for command in commands if command not in readme]) == (7, [])
    assert {name for group in help_layout.INSTANCES.values() for name in group} == {*plb_cli.FAMILIES, "file.py:name"}
    assert re.search(r"The goal:\n +--eps.*Instances to start with.*\n +tapered", plb("run --help").stdout, re.DOTALL)


def test_reports_are_for_readers(plb):
    assert not re.search(r"[1-9]\d{6}", plb("describe --instance gated --alpha 1.5 --eps 1e-3 --method sgd").stdout)
    shown = plb("verify --quick --claim C.8 --out r.md").stdout
    assert "| C.8(3)" in Path("r.md").read_text(encoding="utf-8")
    assert all(
        "we have not seen" in " ".join(text.split()) for text in (shown, Path("r.md").read_text(encoding="utf-8"))
    )


@pytest.mark.slow
def test_the_last_line_on_a_theorem_names_what_was_checked(plb):
    assert plb("verify --quick --claim 4.1").stdout.endswith("checked for zero-respecting methods only.\n")
    text = " ".join(plb("verify --quick --claim arjevani:Thm3").stdout.split())
    assert all(words in text for words in ("see only gradients; it is ours, and not peer reviewed", "function values"))


@pytest.mark.filterwarnings("ignore::plb_cli.DataWarning")
def test_a_panel_with_one_point_has_one_tick_and_its_shade():
    runs = plb_cli.run([plb_cli.build("yfl", alpha=alpha, eps=1e-3) for alpha in (1.5, 1.9)], "gd")
    for axes in plb_cli.plot(runs).axes:
        assert axes.get_xticks().tolist() == [1e-3]
        assert np.ptp(axes.collections[0].get_paths()[0].vertices[:, 0]) > 0


def test_no_curve_of_the_readmes_picture_lies_in_what_is_ruled_out():
    traces = pd.read_csv(Path(__file__).parents[1] / "figures" / "tapered.csv")
    for axes in plb_cli.plot(traces, ratio=True).axes:
        assert axes.lines[-1].get_ydata().min() >= 1


def test_the_next_instance_runs_where_the_first_has_no_batch_that_fits(plb):
    assert plb("run-sgd --alpha 1.5 --L 1 --tau 1 --budget 1e6").stdout.startswith("Instance: tapered")


def test_a_large_eps_that_rules_out_the_chain_is_told_from_the_others(plb):
    assert (
        "With --eps 0.01,0.005 alone, it would be tapered."
        in plb("run-sgd --alpha 1 --L 1 --tau 1 --eps 0.1,0.01,5e-3 --budget 9").stdout
    )


@pytest.mark.parametrize(
    "line",
    [
        "run-gd --alpha 1.5 --eps 1e-3 --out",
        "run-gd --alpha 1.5 --eps 1e-3 --trace",
        "verify --quick --claim 3.2 --out",
    ],
)
@pytest.mark.parametrize("target", ["real.csv", "new/real.csv"])
def test_an_output_may_be_a_link_to_a_file_that_does_not_exist_yet(plb, line, target):
    Path("link.csv").symlink_to(target)
    plb(f"{line} link.csv")
    assert Path("link.csv").is_symlink() and Path(target).stat().st_size


def test_letters_that_the_font_lacks_get_one_note(plb):
    plb("run-gd --alpha 1.5 --eps 1e-3,1e-4")
    assert plb("plot --label 梯度下降").stderr.count("font lacks 梯 度 下 降") == 1
