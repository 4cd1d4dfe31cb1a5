"""Users' own methods, behaving and misbehaving."""

import subprocess
import sys
from pathlib import Path
from textwrap import indent

import pytest

import plb_cli

GD = "x = oracle.x0\nwhile True:\n    x = x - oracle.gradient(x) / oracle.problem.L"
RUN = "run --instance yfl --alpha 1.5 --method mine.py:method"


def write(body, top=""):
    Path("mine.py").write_text(f"import numpy as np\n{top}\ndef method(oracle):\n{indent(body, '    ')}\n")


def test_a_users_gd_gets_the_counts_of_run_gd(plb, rows):
    write(GD)
    plb(f"{RUN} --alpha 1.9 --sweep --out mine.csv --jobs 2")
    for row in rows("mine.csv"):
        (built_in,) = rows(plb(f"run-gd --alpha {row['alpha']} --eps {row['eps']} --out -"))
        assert (row["oracle_calls"], row["lower_bound"]) == (built_in["oracle_calls"], built_in["lower_bound"])


@pytest.mark.parametrize("spec", ["mine.py:method", "mine:method"])
def test_an_edit_of_the_same_size_shows_at_once(plb, rows, spec):
    for divisor in (1, 2):
        write(f"{GD} / {divisor}")
        line = f"run --instance yfl --alpha 1.5 --eps 1e-3 --method {spec}"
        subprocess.run([sys.executable, "-m", "plb_cli", *line.split()], check=True, capture_output=True)
    before, after = (int(row["oracle_calls"]) for row in rows("results/run.csv"))
    assert before == 119
    assert after > 200


@pytest.mark.parametrize(
    ("body", "status", "calls"),
    [
        ("oracle.gradient(oracle.x0)", "stopped", "1"),
        ("return oracle.x0", "stopped", "0"),
        ("oracle.gradient(oracle.x0)\noracle.gradient(oracle.x0 * np.nan)", "diverged", "1"),
        ("oracle.gradient(oracle.x0 + np.inf)", "diverged", "0"),
        (
            "while True:\n    try:\n        oracle.gradient(oracle.x0)\n    except Exception:\n        pass",
            "budget",
            "200",
        ),
        (
            "x = oracle.x0\nwhile True:\n    g = oracle.gradient(x)\n    g /= oracle.problem.L\n    x -= g\n"
            "    g[:] = np.nan\n    oracle.x0[:] = 7",
            "reached",
            "119",
        ),
    ],
)
def test_how_a_run_ends(plb, rows, body, status, calls):
    write(body)
    (row,) = rows(plb(f"{RUN} --eps 1e-3 --budget 200 --out -"))
    assert (row["status"], row["oracle_calls"], row["lower_bound"]) == (status, calls, "26")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("oracle.gradient(np.zeros(3))", "shape (533,), not one of shape (3,)"),
        ("oracle.gradient(oracle.x0, batch=0)", "batch must be a whole number"),
        ("raise SystemExit(0)", "SystemExit"),
    ],
)
def test_a_crash_shows_the_users_traceback_and_keeps_finished_runs(plb, rows, line, message):
    write(f"if oracle.problem.eps < 1e-4:\n    {line}\n{GD}")
    error = plb(f"{RUN} --eps 1e-3 --eps 1e-6", 1).stderr
    assert message in error
    assert 'File "mine.py", line 5, in method' in error
    assert "plb_cli" not in error
    assert [row["oracle_calls"] for row in rows("results/run.csv")] == ["119"]


def test_a_crash_in_a_worker_is_reported(plb):
    write("raise KeyError('lost')")
    assert "KeyError: 'lost'" in plb(f"{RUN} --sweep --jobs 2", 1).stderr


def test_a_method_that_cannot_be_loaded(plb):
    assert "cannot read" in plb(f"{RUN} --eps 1e-3", 2).stderr
    assert "no module 'absent'" in plb("run --instance yfl --alpha 1 --eps 0.1 --method absent:f", 2).stderr
    write("pass")
    assert "defines no function 'methods'" in plb(f"{RUN}s --eps 1e-3", 2).stderr
    write("x = = 1")
    assert "SyntaxError" in plb(f"{RUN} --eps 1e-3", 1).stderr
    assert not Path("results").exists()


def test_prints_and_globals_stay_out_of_the_results(plb, rows):
    write(f"print('hello')\nruns.append(1)\nassert len(runs) == 1\n{GD}", top="runs = []")
    assert [row["oracle_calls"] for row in rows(plb(f"{RUN} --eps 1e-3 --eps 1e-6 --out -"))] == ["119", "978"]


def test_a_users_function_cannot_pass_for_a_built_in_method():
    def gd(oracle):
        return None

    runs = plb_cli.run(plb_cli.build("yfl", alpha=1.5, eps=1e-3), gd)
    assert runs[["method", "status"]].values.tolist() == [["user:gd", "stopped"]]
