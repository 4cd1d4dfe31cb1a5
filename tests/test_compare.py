"""`compare`: one rule for all, verdicts that allow for noise, and files that go into a paper."""

import math
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import plb_cli
from plb_cli.analysis import tables
from plb_cli.analysis.plots.comparison import comparison_plot
from plb_cli.analysis.plots.layout import PlotOptions
from plb_cli.analysis.results import step_range
from plb_cli.analysis.standings import COLUMNS
from plb_cli.analysis.verdicts import Standing, verdicts
from plb_cli.engine import comparison, scan
from plb_cli.engine.experiment import Experiment, InstanceGrid
from plb_cli.engine.session import Session
from plb_cli.engine.tasks import Job, complete, together
from plb_cli.engine.workers import Workers

pytestmark = pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")

C = "compare --alpha 1.5 --budget 300"
METHODS = """
import os, numpy as np
def lion(oracle, step, batch, schedule):
    x, mean = oracle.x0, 0
    while True:
        factor, g = schedule(), oracle.gradient(x, batch)
        x, mean = x - step * factor * np.sign(0.9 * mean + 0.1 * g), 0.99 * mean + 0.01 * g
def normalised(oracle, lr, batch, schedule):
    x = oracle.x0
    while True:
        factor, g = schedule(), oracle.gradient(x, batch)
        x = x - lr * factor * g / (np.linalg.norm(g) or 1)
def adagrad(oracle, learning_rate, batch, schedule):
    x, squares = oracle.x0, 0
    while True:
        factor, g = schedule(), oracle.gradient(x, batch)
        squares = squares + g * g
        x = x - learning_rate * factor * g / (np.sqrt(squares) + 1e-10)
def stepless(oracle):
    x = oracle.x0
    while True:
        x = x - oracle.gradient(x, 4) / 2
def explodes(oracle, step, batch):
    oracle.gradient(oracle.x0, batch)
    oracle.gradient(oracle.x0 + np.inf, batch)
def interrupted(oracle, step, batch):
    oracle.gradient(oracle.x0, batch)
    if os.path.exists("stop"): raise KeyboardInterrupt
    stepless(oracle)
"""


@pytest.fixture
def plb(plb):
    Path("m.py").write_text(METHODS)
    return plb


def sgd_with(gain=1.0, jitter=0.0, waste=0):
    def sgd(oracle, step, batch, schedule):
        x, rng = oracle.x0, np.random.default_rng([int(1e6 * jitter), oracle.rng.integers(2**31)])
        while True:
            for _ in range(waste):
                oracle.gradient(x, batch)
            x = x - gain * step * schedule() * (1 + jitter * rng.uniform(-1, 1)) * oracle.gradient(x, batch)

    return sgd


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
    assert set(tuning["seed"]).isdisjoint(runs["seed"])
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
    pd.testing.assert_frame_equal(plb_cli.compare("tapered", ["m.py:lion", "sgd"], alpha=1.5, budget=300), table)


@pytest.mark.slow
def test_six_methods_come_near_the_floor(plb):
    own = " ".join(f"--method m.py:{name}" for name in ("adagrad", "lion", "normalised"))
    plb(f"compare --alpha 1.5 --budget 1e8 --method sgd --method sgd-momentum --method adam {own} --size 3.25x2.5")
    assert pd.read_csv("results/compare/table.csv")["ratio"].between(0.9, 1.35).all()


def test_a_scaled_step_ties_and_wasting_half_of_the_samples_does_not():
    methods = [sgd_with(), sgd_with(gain=1e4), sgd_with(gain=1e-4), sgd_with(waste=1)]
    table = plb_cli.compare("tapered", methods, alpha=1.5, budget=1e4)
    assert table["verdict"].replace("best", "tie").tolist() == ["tie", "tie", "tie", "worse"]
    assert table["step_range"][:3].tolist() == pytest.approx([table["step_range"][0]] * 3)


@pytest.mark.slow
def test_methods_that_differ_only_in_their_random_numbers_are_seldom_called_worse():
    called_worse = 0
    for trial in range(20):
        methods = [sgd_with(jitter=0.5 + (5 * trial + k) / 1e5) for k in range(5)]
        table = plb_cli.compare("tapered", methods, alpha=1.5, budget=3000 + trial, seed=10 * trial)
        called_worse += (table["verdict"] == "worse").any()
    assert called_worse <= 2


def judged(errors, is_random=True, unlucky=(None,) * 5):
    return verdicts(
        [Standing(np.atleast_1d(each), luck) for each, luck in zip(errors, unlucky, strict=False)], is_random
    )


def test_the_verdicts_keep_their_level_and_use_the_pairing():
    rng = np.random.default_rng(0)
    shared = np.exp(rng.standard_normal(10))
    equal = [judged(shared * np.exp(0.01 * rng.standard_normal((5, 10)))) for _ in range(600)]
    assert 0.005 < np.mean(["worse" in each for each in equal]) < 0.06
    assert judged([1.1 * shared, shared, np.inf * shared, (1 + 1e-12) * shared]) == ["worse", "best", "diverged", "tie"]
    assert [judged([1.0, 2.0], is_random)[1] for is_random in (True, False)] == ["tie", "worse"]


@pytest.mark.parametrize(("deficit", "verdict"), [(1.1, "tie"), (1.3, "worse")])
def test_a_deficit_must_exceed_what_an_unlucky_tuning_costs(deficit, verdict):
    shared = np.exp(np.random.default_rng(0).standard_normal(10))
    assert judged([shared, deficit * shared], unlucky=[1.2 * shared, None]) == ["best", verdict]
    assert judged([shared, deficit * shared], unlucky=[None, 1.2 * deficit * shared]) == ["best", verdict]
    assert judged([shared, deficit * shared], unlucky=[shared, deficit / 1.2 * shared]) == ["best", verdict]


def scanned(error, seeds=1):
    def measure(trials):
        return together(
            [Job(lambda progress, trial=trial: error(scan.place_of(trial[0]), trial[1])) for trial in trials]
        )

    profile = scan.Profile(measure, seeds, initial_error=1.0)
    complete(scan.scan([profile], 0), Workers())
    return profile


@given(st.integers(-36, 36), st.floats(0.5, 2))
def test_the_scan_finds_a_far_minimum_beyond_plateaus(quarters, power):
    best = quarters * scan.QUARTER

    def error(place, seed):
        return math.inf if place > best + 45 else min(1, 1e-3 * 10 ** (power * abs(place - best) / scan.DECADE))

    profile = scanned(error)
    assert profile.winner == scan.step_at(best)
    by_step = {step: profile.mean(step) for step in profile.errors}
    assert step_range(by_step, 1e-3) == pytest.approx(2 * math.log10(2) / power, rel=0.01)


def test_the_winner_is_the_middle_of_a_plateau_and_a_hopeless_step_gets_one_seed():
    def error(place, seed):
        if not -40 <= place <= 0:
            return 1.0 if place < 0 else 50.0
        return 0.1 - 0.01 * (place == 0 and seed == 1)  # the edge looks best, by the luck of one seed

    profile = scanned(error, seeds=3)
    assert (profile.best, profile.winner) == (1, 0.1)
    assert [len(profile.errors[step]) for step in (0.1, 10)] == [3, 1]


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
        ("--method m.py:lion --method sgd --label lion=Lion --label sgd=Plain", "they have m.py:lion, sgd"),
        ("--method sgd --method page", "--batch 32"),
        ("--method sgd --method gd", "needs exact gradients"),
        ("--method sgd --method adam --label one", "one label for each"),
        ("--method sgd --out taken", "would be overwritten"),
    ],
)
def test_refusals_come_before_any_run(plb, options, cause):
    Path("taken").mkdir()
    Path("taken/figure.pdf").write_text("mine")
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


@pytest.mark.parametrize(
    "line", [f"{C} --method sgd", "run --instance yfl --alpha 1.5 --eps 1e-3 --best --step 0.01,9"]
)
@pytest.mark.parametrize(("slip", "status"), [("misspelt", 1), ("{}[0]", 1), ("math.sqrt(-1)", 0)])
def test_a_slip_in_a_trial_ends_the_command_and_another_error_is_shown(plb, line, slip, status):
    Path("m.py").write_text(
        "import math\ndef it(oracle, step, batch):\n    x = oracle.x0\n    while True:\n"
        f"        x = x - step * oracle.gradient(x, batch)\n        if step > 0.9: {slip}"
    )
    said = " ".join(plb(f"{line} --method m.py:it", status).stderr.split())
    assert ("Traceback" if status else "The first error: ValueError: math domain error (m.py, line 6), at") in said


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


def test_a_figure_is_whole_whatever_another_command_adds_to_its_folder(plb):
    Path("m.py").write_text(
        "import pathlib\ndef it(oracle):\n    trace = pathlib.Path('a/trace.csv')\n"
        "    if trace.exists():\n        last = trace.read_text().splitlines()[-1].split(',')\n"
        "        with trace.open('a') as file: print(*last[:-3], 'other', *last[-2:], sep=',', file=file)\n"
        "    x = oracle.x0\n    while True: x -= oracle.gradient(x) / 9"
    )
    for folder in "ba":
        plb(f"{C} --method 'sgd step=0.1' --method m.py:it --out {folder}")
    assert Path("a/figure.png").read_bytes() == Path("b/figure.png").read_bytes()


@pytest.mark.parametrize(
    ("line", "advises"),
    [("verify", False), ("run-gd --alpha 1.5 --eps 1e-3 --out -", False), (f"{C} --method sgd", True)],
)
def test_resume_is_advised_only_where_it_works(plb, monkeypatch, line, advises):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Workers, "__enter__", interrupt)
    assert ("--resume" in plb(line, 130).stderr) == advises


def said(result):
    return " ".join(f"{result.stdout} {result.stderr}".split())


def gd_with(gain, cost=1, steps=math.inf):
    def gd(oracle, step):
        x = oracle.x0
        while oracle.calls < steps:
            x = x - gain * step * oracle.gradient(x, cost)

    return gd


def test_without_noise_a_step_in_other_units_ties_and_three_times_the_calls_do_not():
    table = plb_cli.compare(
        "tapered", [gd_with(1), gd_with(2), gd_with(5), gd_with(1, 3)], alpha=1.5, sigma2=0, budget=1000
    )
    assert table["verdict"].replace("best", "tie").tolist() == ["tie", "tie", "tie", "worse"]
    assert "5 shifted grids" in table.attrs["rule"]
    assert not [words for words in ("t-test", "10 seeds", "constant", "linear") if words in table.attrs["rule"]]


@pytest.mark.slow
def test_with_a_batch_of_one_the_winner_keeps_away_from_the_cliff():
    assert 0.9 < plb_cli.compare("tapered", ["sgd"], alpha=1.5, budget=1e4, batch=1)["ratio"].item() < 1.3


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
    assert "the one given start" in table.attrs["rule"]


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
        ([(1.15, 1e-4, 9.0), (1.81e-3, math.nan, math.nan)], ["1.15 [0.0001, 9.00]e0", "1.81e-3"]),
        ([(0.69314, 0.69311, 0.69317)], ["0.693140 [0.693110, 0.693170]"]),
    ],
)
def test_a_column_has_one_notation_and_positive_intervals(column, cells):
    assert tables.intervals([tables.Interval(*each) for each in column]) == cells


def test_fits_and_plots_of_a_folder_read_only_the_reported_runs(plb, rows):
    plb(f"{C} --method sgd --method adam --seeds 3")
    assert [fit["method"] for fit in rows(plb("fit-rate results/compare --out -"))] == ["sgd", "adam"]
    assert "Read results/compare/trace.csv." in said(plb("plot results/compare"))


def test_if_every_method_diverges_the_figure_says_so(plb, rows):
    plb(f"{C} --method m.py:explodes --method 'sgd step=1e9'")
    assert [row["verdict"] for row in rows("results/compare/table.csv")] == ["diverged"] * 2
    experiment = Experiment(InstanceGrid.of("tapered", {"alpha": 1.5}), ["m.py:explodes"], budgets=[300])
    figure = comparison_plot(comparison.compare(experiment, Session()), [], PlotOptions())
    assert [text.get_text() for text in figure.axes[0].texts] == ["every method diverged"]


def test_a_method_that_stands_twice_has_a_name_that_says_what_differs(plb):
    text = plb(f"{C} --seeds 2 --method 'm.py:lion step=0.1' --method './m.py:lion step=0.2'").stdout
    assert "m.py:lion, step=0.1" in text and "m.py:lion, step=0.2" in text and "#2" not in text


def test_each_seed_has_its_own_start_which_all_methods_meet_and_settings_repeat():
    starts = {"one": [], "other": []}

    def noting(name):
        def gd(oracle, step):
            starts[name].append(oracle.x0[0])
            plb_cli.METHODS["gd"].function(oracle, step)

        return gd

    function = plb_cli.Function(lambda x: x @ x * (x @ x), lambda x: 4 * (x @ x) * x, lambda rng: rng.uniform(1, 2, 3))
    table = plb_cli.compare(function, [noting("one"), noting("other")], budget=20, seeds=4)
    assert starts["one"] == starts["other"]
    assert len(set(starts["one"])) == 4 + 3
    assert "each seed draws a start" in table.attrs["rule"]
    runs = plb_cli.run(function, f"gd {table['settings'][0]}", budget=[20, 40, 80], seeds=4)
    assert runs["final_error"][:4].mean() == pytest.approx(table["error"][0], rel=1e-12)
    assert plb_cli.fit(runs)["points"].tolist() == [3]


@pytest.mark.slow
def test_a_jax_model_draws_its_start_from_a_key():
    jax = pytest.importorskip("jax")
    function = plb_cli.Function.from_jax(
        lambda p: (p["w"] ** 2).sum(), lambda key: {"w": jax.random.normal(key, (3,))}, minimum=0
    )
    first, again = (plb_cli.run(function, "gd step=0.1", budget=3, jobs=jobs)["final_error"] for jobs in (1, 2))
    assert (first.nunique(), first.tolist()) == (5, again.tolist())


@pytest.mark.slow
def test_without_pl_tuned_methods_end_near_the_floor_with_narrow_intervals():
    table = plb_cli.compare("nonconvex", ["sgd", "adam"], budget=1e6)
    assert (table["ratio"] < 1.3).all()
    assert (table["error_high"] - table["error_low"] < 0.1 * table["error"]).all()


def test_the_least_norm_never_joins_the_last_norm_of_release_0_4_0(plb):
    shutil.copy(Path(__file__).parent / "data/release-0.4.0/results.csv", "r.csv")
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
    assert Path("results/compare/neighbours.csv") in before
    assert before == {path: path.read_bytes() for path in before}
