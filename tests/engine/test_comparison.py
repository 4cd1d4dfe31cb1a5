"""`compare`: one rule for all, odd entrants, errors and resuming."""

import math
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plb_cli
from plb_cli.analysis.comparison_table import COLUMNS
from plb_cli.engine.workers import Workers
from tests.helpers.comparisons import METHODS, C
from tests.paths import DATA

pytestmark = [
    pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning"),
    pytest.mark.usefixtures("my_methods", "draft_figures"),
]


def test_the_settings_repeat_the_rows_and_the_table_is_their_mean(plb, rows):
    shown = plb(
        f"{C} --method 'sgd-momentum momentum=0.5,0.9' --method m.py:normalised --label 'm.py:normalised=50% & $x$'"
    )
    table, runs = pd.read_csv("results/compare/table.csv"), pd.read_csv("results/compare/runs.csv")
    assert (tuple(table), shown.stdout.count("Tuning: batch growing:40")) == (COLUMNS, 1)
    run = "run --instance tapered --alpha 1.5 --budget 300 --seeds 10"
    for row in table.itertuples():
        again = rows(plb(f"{run} --method '{row.method} {row.settings}' --out -"))
        assert again == [each for each in rows("results/compare/runs.csv") if each["method"] == row.method]
        errors = runs["final_error"][runs["method"] == row.method]
        margin = 2.262157 * errors.std() / math.sqrt(10)
        assert (row.error, row.error_high, row.ratio) == pytest.approx(
            (errors.mean(), errors.mean() + margin, errors.mean() / runs["eps"][0])
        )
    tuning = pd.read_csv("results/compare/tuning.csv")
    assert tuning.merge(runs, on=["method", "params", "seed"]).empty
    tuning = tuning[~tuning["seed"].isin(runs["seed"])]
    assert (tuning.groupby("method", sort=False)["params"].nunique().tolist(), tuning["seed"].nunique()) == (
        table["trials"].tolist(),
        3,
    )
    assert r"50\% \& \$x\$" in Path("results/compare/table.tex").read_text()
    if shutil.which("pdflatex"):
        Path("p.tex").write_text(
            r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{results/compare/table}\end{document}"
        )
        subprocess.run(["pdflatex", "-halt-on-error", "p.tex"], check=True, capture_output=True)


@pytest.mark.slow
def test_a_second_command_adds_rows_and_shows_itself_alone_and_python_agrees(plb):
    plb(f"{C} --method sgd --method adam --size 3.25x4")
    plb(f"{C} --method m.py:lion --method sgd --jobs 2")
    table = pd.read_csv("results/compare/table.csv")
    assert (table["method"].tolist(), len(pd.read_csv("results/compare/runs.csv"))) == (["m.py:lion", "sgd"], 30)
    in_python = plb_cli.compare("tapered", ["m.py:lion", "sgd"], alpha=1.5, budget=300)
    assert in_python.to_csv(index=False) == Path("results/compare/table.csv").read_text()


@pytest.mark.slow
def test_six_methods_come_near_the_floor(plb):
    own = " ".join(f"--method m.py:{name}" for name in ("adagrad", "lion", "normalised"))
    plb(f"compare --alpha 1.5 --budget 1e7 --method sgd --method sgd-momentum --method adam {own} --size 3.25x2.5")
    assert pd.read_csv("results/compare/table.csv")["ratio"].between(0.9, 1.35).all()


@pytest.mark.parametrize(
    ("options", "said", "verdict"),
    [
        ("--method m.py:stepless --method 'sgd step=0.5'", "no step was tuned", None),
        ("--method m.py:explodes --method 'sgd step=0.5'", "every setting that was tried diverged", "diverged"),
        ("--method m.py:explodes", "nothing to be compared with", "diverged"),
        ("--sigma2 0 --method polyak --method gd", "no step was tuned", None),
        pytest.param("--rotate --method sgd --seeds 1", "One seed cannot", "best", marks=pytest.mark.slow),
    ],
)
def test_odd_entrants_get_a_table_and_a_note(plb, rows, options, said, verdict):
    assert said in " ".join(plb(f"{C} {options}").stderr.split())
    assert verdict in (None, rows("results/compare/table.csv")[0]["verdict"])
    assert ("takes none" in Path("results/compare/table.md").read_text()) == ("m.py" in options or "polyak" in options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--instance gated --method sgd", "Compare on one fixed function"),
        ("--instance tapered,nonconvex --method sgd", "To leave out nonconvex, give --instance tapered"),
        ("--method m.py:lion --method sgd --label lyon=Lion --label sgd=Plain", "they have m.py:lion, sgd"),
        ("--method sgd --method page", "--batch 32"),
        ("--method sgd --method gd", "needs exact gradients"),
        ("--method sgd --method adam --label one", "one label for each"),
        ("--method sgd --out taken", "would be overwritten"),
    ],
)
def test_refusals_come_before_any_run(plb, options, cause):
    Path("taken").mkdir()
    Path("taken/figure.png").write_text("mine")
    assert cause in plb(f"{C} {options}", 2).stderr
    assert not list(Path().rglob("*.csv"))


def test_ctrl_c_keeps_the_finished_rows(plb, rows):
    Path("stop").touch()
    plb(line := f"{C} --method 'sgd step=0.5,1' --method 'm.py:interrupted step=1,2'", 130)
    assert [len(rows(f"results/compare/{name}.csv")) for name in ("runs", "tuning")] == [10, 12]
    Path("stop").unlink()
    plb(f"{line} --resume")
    assert [len(rows(f"results/compare/{name}.csv")) for name in ("runs", "tuning")] == [20, 18]


def test_a_function_that_fails_at_a_large_step_is_still_compared():
    def gradient(x):
        return np.array([1 - 1 / x[0] + 0 * math.sqrt(x[0])])

    function = plb_cli.Function(lambda x: x[0] - math.log(x[0]), gradient, [3.0], minimum=1)
    table = plb_cli.compare(function, ["gd", "nesterov"], budget=30)
    assert (table["error"] < 1e-9).all()


def test_a_nan_on_a_reported_seed_leaves_the_others_their_table():
    def gradient(x):
        return 2 * x if x[0] > -5 else x * np.nan

    def unlucky(oracle, step):
        if oracle.rng.random() < 0.3:
            oracle.gradient(oracle.x0 - 9)

    function = plb_cli.Function(lambda x: x @ x, gradient, [1.0])
    with pytest.warns(plb_cli.DataWarning, match="unlucky: .* failed.* is NaN at"):
        table = plb_cli.compare(function, [(unlucky, {"step": 1}), "gd"], budget=10)
    assert table["verdict"].tolist() == ["diverged", "best"]


def test_resume_after_ctrl_c_repeats_one_run_and_gives_the_table_of_an_unbroken_command(plb):
    Path("m.py").write_text(
        "import os\ndef it(oracle, step, batch):\n    x = oracle.x0\n    x -= step * oracle.gradient(x, batch)\n"
        "    with open('log', 'a') as log: log.write('.')\n"
        "    if os.path.exists('stop') and os.path.getsize('log') == 12: raise KeyboardInterrupt\n"
        "    while True: x -= step * oracle.gradient(x, batch)"
    )
    line = f"{C} --method m.py:it --method 'sgd step=0.1' --out"
    plb(f"{line} unbroken")
    runs = len(Path("log").read_text())
    Path("log").unlink()
    Path("stop").touch()
    plb(f"{line} broken", 130)
    plb(f"{line} broken --resume")
    assert len(Path("log").read_text()) == runs + 2  # the run that was cut off, and the repeat
    for name in ("table.csv", "table.tex", "runs.csv", "tuning.csv", "figure.png"):
        assert Path("broken", name).read_bytes() == Path("unbroken", name).read_bytes()


@pytest.mark.parametrize(
    ("line", "advises"),
    [("verify", False), ("run-gd --alpha 1.5 --eps 1e-3 --out -", False), (f"{C} --method sgd", True)],
)
def test_resume_is_advised_only_where_it_works(plb, monkeypatch, line, advises):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Workers, "__enter__", interrupt)
    assert ("--resume" in plb(line, 130).stderr) == advises


@pytest.mark.slow
def test_without_pl_tuned_methods_end_near_the_floor_with_narrow_intervals():
    table = plb_cli.compare("nonconvex", ["sgd", "adam"], budget=1e6)
    assert (table["ratio"] < 1.3).all()
    assert (table["error_high"] - table["error_low"] < 0.1 * table["error"]).all()


def test_the_least_norm_never_joins_the_last_norm_of_release_0_4_0(plb):
    shutil.copy(DATA / "release-0.4.0/results.csv", "r.csv")
    plb("run --instance nonconvex --budget 3000,1e4,3e4 --method sgd --seeds 3 --out r.csv")
    fits = plb_cli.fit(plb_cli.read("r.csv")).query("instance == 'nonconvex'")
    assert (fits["points"].tolist(), round(fits["slope"].iloc[0], 6)) == ([2, 3], -0.232615)
    assert ["error=least" in each for each in fits["settings"]] == [False, True]


def test_a_new_label_or_size_with_resume_runs_nothing_but_the_repeat(plb):
    Path("m.py").write_text(
        METHODS.replace(
            "    x, mean = oracle.x0, 0",
            "    oracle.gradient(oracle.x0)\n    print('a run')\n    x, mean = oracle.x0, 0",
        )
    )
    line = f"{C} --method m.py:lion --method 'sgd step=1e-3'"
    plb(line)
    before = {path: path.read_bytes() for path in Path("results/compare").glob("*.csv")}
    assert plb(f"{line} --label m.py:lion=Lion --size 7x3 --resume").stdout.count("a run") == 1
    assert Path("results/compare/tuning.csv") in before
    assert before == {path: path.read_bytes() for path in before}


def test_two_searches_of_one_method_are_two_curves(plb, rows):
    line = "compare --instance skewed --alpha 1.5 --batch 1 --budget 10,30,100 --seeds 3"
    plb(f"{line} --method sgd --method 'sgd step=1e-4,3e-4'")
    result = plb("fit-rate results/compare --out -")
    assert (len(rows(result)), "earlier search" in result.stderr) == (2, False)


@pytest.mark.parametrize("kind", [np.float64, np.float32, np.int64, np.array, lambda value: np.array([value])])
def test_numpy_s_numbers_give_what_python_s_give(kind):
    numbers = {"sigma2": 100, "alpha": 1, "L": 2, "budget": 30, "batch": 2, "step": 1}

    def compare(**given):
        return plb_cli.compare("skewed", ["sgd"], seeds=np.int64(2), **given)

    expected = compare(**numbers)
    assert expected["sigma2"].item() == 100
    pd.testing.assert_frame_equal(compare(**{name: kind(value) for name, value in numbers.items()}), expected)
    if np.ndim(kind(1)) == 0:
        built = [plb_cli.build("tapered", alpha=each(1), L=each(2), budget=each(30)) for each in (kind, int)]
        runs = [plb_cli.run(each, "adam", params={"beta1": kind(0)}, seed=kind(3), seeds=kind(2)) for each in built]
        pd.testing.assert_frame_equal(*runs)


def test_an_array_of_alphas_is_a_list():
    tables = [
        plb_cli.compare("skewed", ["sgd step=1"], alpha=kind([1, 1.5]), budget=kind([5, 10]), seeds=2)
        for kind in (list, np.array, pd.Series)
    ]
    assert len(tables[0]) == 4 and all(table.equals(tables[0]) for table in tables)
