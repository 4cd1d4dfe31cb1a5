"""`compare` over several budgets and problems, and its table of rates."""

import math
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import plb_cli
from tests.paths import DATA

pytestmark = [
    pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning"),
    pytest.mark.usefixtures("draft_figures"),
]

METHODS = """
import numpy as np
def sign(oracle, step, batch, schedule):
    x = oracle.x0
    while True:
        x = x - step * schedule() * np.sign(oracle.gradient(x, batch))
def fragile(oracle, step, batch):
    x = oracle.x0
    while True:
        x = x - step * oracle.gradient(x, batch) + (np.inf if oracle.calls > 500 else 0)
"""
C = "compare --alpha 1.5 --batch 1 --seeds 4"


@pytest.fixture
def plb(plb):
    Path("m.py").write_text(METHODS)
    return plb


def test_a_sign_method_is_refuted_on_the_bowl_alone_and_every_reader_gives_the_same_slopes(plb, rows):
    plb(f"{C} --budget 50,500,5000 --method m.py:sign --method sgd --label 'm.py:sign=50% & $x$' --out a")
    rates, table = pd.read_csv("a/rates.csv"), pd.read_csv("a/table.csv")
    assert rates[["instance", "method", "verdict"]].values.tolist() == [
        ["tapered", "m.py:sign", "not refuted"],
        ["tapered", "sgd", "not refuted"],
        ["skewed", "m.py:sign", "slower"],
        ["skewed", "sgd", "not refuted"],
    ]
    assert list(table)[9:16] == ["instance", "alpha", "L", "tau", "delta0", "sigma2", "budget"]
    assert rates["predicted"][2:].tolist() == pytest.approx([-0.6] * 2)
    pd.testing.assert_frame_equal(plb_cli.rates(table), rates, check_dtype=False)

    fits = {(fit["instance"], fit["method"]): float(fit["slope"]) for fit in rows(plb("fit-rate a --out -"))}
    for rate in rates.itertuples():
        own = table[(table["instance"] == rate.instance) & (table["method"] == rate.method)]
        slope = np.polyfit(np.log(own["budget"]), np.log(own["error"]), 1)[0]
        assert [rate.slope, fits[rate.instance, rate.method]] == pytest.approx([slope] * 2)
    plb("plot a")
    if shutil.which("pdflatex"):
        body = r"\input{a/table}\par\input{a/rates}"
        Path("p.tex").write_text(
            rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
        )
        subprocess.run(["pdflatex", "-halt-on-error", "p.tex"], check=True, capture_output=True)


@pytest.mark.parametrize(("sigma2", "L"), [(1, 1), (0.01, 1), (4, 10), (1e-4, 0.3)])
def test_a_sign_method_stops_at_the_gap_that_the_noise_sets(plb, sigma2, L):
    instance = plb_cli.build("skewed", alpha=1.5, sigma2=sigma2, L=L, budget=5000)
    runs = plb_cli.run(instance, "m.py:sign", batch=1, step=0.002 / math.sqrt(L), schedule="linear")
    assert runs["final_error"].mean() == pytest.approx(sigma2 / (18 * L), rel=0.1)


def test_the_bowl_has_the_largest_gap_that_its_class_allows_and_a_batch_that_rises():
    instance = plb_cli.build("skewed", alpha=1, L=2, tau=0.1, budget=9)
    assert instance.initial_error == pytest.approx(0.1 * (2 * 2 * 0.1))
    assert [instance.growing_batch("growing:40")(step) for step in (1, 40, 41, 81)] == [1, 1, 2, 3]
    assert plb_cli.build("skewed", delta0=3, budget=9).value(np.zeros(16)) == pytest.approx(3)
    with pytest.raises(plb_cli.InputError, match="2·L·tau below 1"):
        plb_cli.build("skewed", alpha=2, tau=0.4, budget=9)


@pytest.mark.parametrize(
    ("options", "advice", "verdict"),
    [
        ("--budget 30,100 --method sgd", "give 3 or more", None),
        (
            "--budget 30,100,300,1000 --method m.py:fragile",
            "the budget 1000 is left out of the slope, as the runs diverged",
            "not refuted",
        ),
        ("--budget 30,100,1000 --method m.py:fragile", "needs 3 budgets whose runs are finished", ""),
        ("--budget 30,100,300 --method gd --sigma2 0", "solved up to rounding within the smallest budget", ""),
        ("--budget 3,10,300 --method 'gd step=0.5' --sigma2 0", "reached rounding; use smaller budgets", ""),
        ("--budget 30,100,300 --method sgd --sigma2 100", "--budget 500,5000,50000 would do", ""),
        ("--budget 30,300,3000 --method m.py:sign --sigma2 0.01", "below the floor of the class", ""),
        ("--budget 30,100,300 --method sgd --seeds 1", "raise --seeds", ""),
    ],
)
def test_an_odd_case_gets_a_table_and_advice(plb, rows, options, advice, verdict):
    line = C.replace(" --batch 1", "") if "--method gd" in options.replace("'", "") else C
    assert advice in " ".join(plb(f"{line} --instance skewed {options} --out a").stderr.split())
    assert Path("a/table.tex").exists()
    assert (rows("a/rates.csv")[0]["verdict"] if Path("a/rates.csv").exists() else None) == verdict


def test_a_class_that_one_default_instance_cannot_serve_gets_the_way_on(plb):
    assert "give --instance skewed" in plb("compare --alpha 2 --tau 1 --budget 30,100,300 --method sgd", 2).stderr


def test_a_users_function_gets_slopes_and_no_verdict_and_namesakes_stay_apart(tmp_path):
    quartic = plb_cli.Function(lambda x: (x @ x) ** 2 / 4, lambda x: (x @ x) * x, [0.6, 0.8], L=3, alpha=4 / 3)
    methods = ["heavy-ball momentum=0 step=0.3", "heavy-ball momentum=0.5 step=0.3"]
    rates = plb_cli.rates(plb_cli.compare(quartic, methods, budget=[300, 900, 2700], out=tmp_path))
    assert rates["method"].tolist() == ["heavy-ball momentum=0", "heavy-ball momentum=0.5"]
    assert rates["slope"].tolist() == pytest.approx([-2, -2], abs=0.15)
    assert rates[["predicted", "verdict"]].isna().all(axis=None)
    assert plb_cli.fit(plb_cli.read(tmp_path / "runs.csv"))["slope"].tolist() == pytest.approx(rates["slope"].tolist())


def test_a_folder_of_release_0_4_0_is_added_to_without_loss(plb):
    shutil.copytree(DATA / "release-0.4.0/compare", "a")
    before = {name: Path("a", name).read_text() for name in ("runs.csv", "trace.csv", "tuning.csv")}
    plb("compare --alpha 1,1.5 --budget 30 --seeds 2 --method sgd --method m.py:sign --out a")
    assert all(Path("a", name).read_text().startswith(text) for name, text in before.items())
    assert "tapered, alpha = 1.5" in Path("a/table.md").read_text()


def test_a_folder_of_release_0_5_0_is_added_to_and_its_table_gives_its_slopes(plb):
    shutil.copytree(DATA / "release-0.5.0/compare", "a")
    stored = pd.read_csv("a/rates.csv")
    found = plb_cli.rates(pd.read_csv("a/table.csv"))
    pd.testing.assert_frame_equal(*(each[["instance", "method", "slope", "predicted"]] for each in (found, stored)))
    assert plb_cli.fit(plb_cli.read("a/runs.csv"))["slope"].sort_values().tolist() == pytest.approx(
        sorted(stored["slope"])
    )
    before = {name: Path("a", name).read_text() for name in ("runs.csv", "trace.csv", "tuning.csv")}
    plb("compare --alpha 1.5 --budget 10,30,100 --sigma2 0.01 --batch 1 --seeds 3 --method adam --out a --resume")
    assert all(Path("a", name).read_text().startswith(text) for name, text in before.items())
    assert len(plb_cli.fit(plb_cli.read("a/runs.csv"))) == 6


def rate_of(errors, budgets, instance="skewed", margin=0.02, beside=None, **problem):
    """The rate from a table with these mean errors."""
    known = {"alpha": 1.5, "L": 1.0, "tau": 17.084, "delta0": 1.0, "sigma2": 1.0} | problem
    lines = {"method": "m", "settings": "", "error": errors, "budget": budgets, "left_out": "", "instance": instance}
    table = pd.DataFrame(lines | known).assign(error_high=np.multiply(errors, 1 + margin))
    return plb_cli.rates(pd.concat([table, table.assign(instance=beside)]) if beside else table).iloc[0]


def test_an_interval_shows_that_the_points_lie_on_no_line():
    rate = rate_of([3.70, 3.85, 0.060], [300, 1000, 3000])
    assert (round(rate["slope"], 2), rate["slope_low"] < -3.5, rate["slope_high"] > 0) == (-1.76, True, True)


@pytest.mark.parametrize(("last", "verdict"), [(0.199, "slower"), (0.15, "not refuted")])
def test_the_last_two_budgets_must_be_slower_by_themselves(last, verdict):
    assert rate_of([0.2] * 6 + [last], [100, 200, 500, 1000, 3000, 7000, 10_000])["verdict"] == verdict


@pytest.mark.parametrize(("chain", "slope"), [("nonconvex", -1 / 4), ("nonconvex-mss", -1 / 3)])
def test_the_bowl_is_held_to_the_class_of_the_chain_beside_it(chain, slope):
    rate = rate_of([0.03, 0.02, 0.01], [100, 1000, 10_000], beside=chain, alpha=math.nan, tau=math.nan)
    assert rate["predicted"] == pytest.approx(slope)


def test_tuned_exact_gd_is_not_slower_and_has_an_interval():
    rate = plb_cli.rates(plb_cli.compare("tapered", ["gd"], alpha=1.25, sigma2=0, budget=[100, 300, 1000])).iloc[0]
    assert rate["verdict"] != "slower" and rate["slope_low"] < rate["slope_high"]


def test_sgd_with_its_proved_step_is_not_slower():
    def proved(oracle):
        p, x = oracle.problem, oracle.x0
        while True:
            x = x - min(1 / p.L, 2 * p.tau / (oracle.calls + 1)) * oracle.gradient(x)

    table = plb_cli.compare(None, [proved], alpha=2, budget=[100, 1000, 10_000], seeds=4)
    assert "slower" not in set(plb_cli.rates(table)["verdict"])


def test_a_method_that_returns_early_has_no_verdict_in_its_file_either(plb):
    Path("e.py").write_text(
        "def it(oracle):\n    x = oracle.x0\n    for _ in range(50):\n"
        "        x = x - oracle.gradient(x) / 9\n    return x"
    )
    result = plb("compare --alpha 1.5 --instance skewed --budget 100,1000,10000 --method e.py:it --out a")
    found = plb_cli.rates(pd.read_csv("a/table.csv"))
    assert found["verdict"].isna().all() and pd.read_csv("a/rates.csv")["verdict"].isna().all()
    assert "tuned mean" not in result.stdout and "not equal" not in result.stderr


def test_a_shallow_slope_over_a_short_span_gets_no_verdict():
    with pytest.warns(plb_cli.DataWarning, match="two decades of budget; --budget 1000,10000,100000 would do"):
        assert pd.isna(rate_of([0.2] * 3, [1000, 3000, 99_000])["verdict"])
