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


@pytest.mark.slow
def test_a_users_gd_gets_the_counts_of_run_gd(plb, rows):
    write(GD)
    plb(f"{RUN} --alpha 1.9 --sweep --out mine.csv --jobs 2")
    for row in rows("mine.csv"):
        (built_in,) = rows(plb(f"run-gd --alpha {row['alpha']} --eps {row['eps']} --out -"))
        assert (row["oracle_calls"], row["lower_bound"]) == (built_in["oracle_calls"], built_in["lower_bound"])


@pytest.mark.parametrize("spec", ["mine.py:method", "mine:method"])
@pytest.mark.slow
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


@pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning")
def test_a_users_function_cannot_pass_for_a_built_in_method():
    def gd(oracle):
        return None

    runs = plb_cli.run(plb_cli.build("yfl", alpha=1.5, eps=1e-3), gd)
    assert runs[["method", "status"]].values.tolist() == [["user:gd", "stopped"]]


STEPS = "x = oracle.x0\nfor _ in range(119):\n    x = x - oracle.gradient(x) / oracle.problem.L\n"
IN_THREAD = "x = oracle.x0\nwhile True:\n    x = x - {} / oracle.problem.L"
AS_PEOPLE_WRITE = {
    "a tuple": STEPS + "return tuple(x)",
    "a pair": STEPS + "return x, [1.0, 0.5]",
    "a result object": STEPS + "import types\nreturn types.SimpleNamespace(x=x)",
    "a generator": GD + "\n    yield x",
    "ThreadPool": "from multiprocessing.pool import ThreadPool\nwith ThreadPool(2) as pool:\n"
    + indent(IN_THREAD.format("pool.map(oracle.gradient, [x])[0]"), "    "),
    "an executor": "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor(2)\n"
    + IN_THREAD.format("pool.submit(oracle.gradient, x).result()"),
    "BaseException caught": f"try:\n{indent(GD, '    ')}\nexcept BaseException:\n    raise RuntimeError",
    "a copy of the oracle": "import copy\noracle = copy.deepcopy(oracle)\n" + GD,
    "its own arguments": "import argparse\nargparse.ArgumentParser().parse_args()\n" + GD,
    "another folder": "import os\nos.makedirs('sub', exist_ok=True)\nos.chdir('sub')\n" + GD,
    "NumPy set to raise": "np.seterr(all='raise')\n" + GD,
    "its output silenced": "import sys, io\nsys.stdout = io.StringIO()\n" + GD,
}


@pytest.mark.parametrize("style", AS_PEOPLE_WRITE)
def test_a_method_that_works_under_python_is_counted_truly(plb, rows, style):
    write(AS_PEOPLE_WRITE[style])
    assert "added to r.csv" in plb(f"{RUN} --eps 1e-3 --seeds 2 --out r.csv").stdout
    assert [(row["status"], row["oracle_calls"]) for row in rows("r.csv")] == [("reached", "119")] * 2


@pytest.mark.libraries
@pytest.mark.parametrize(
    ("library", "answer"), [("jax", "jax.numpy.asarray(x)"), ("torch", "torch.tensor(x, requires_grad=True)")]
)
@pytest.mark.slow
def test_a_librarys_array_is_an_answer(plb, rows, library, answer):
    pytest.importorskip(library)
    write(f"{STEPS}return {answer}", top=f"import {library}")
    assert [(row["status"], row["oracle_calls"]) for row in rows(plb(f"{RUN} --eps 1e-3 --out -"))] == [
        ("reached", "119")
    ]


def test_a_list_of_losses_keeps_the_row(plb, rows):
    write("return [oracle.value(oracle.x0) for _ in range(7)]")
    result = plb(f"{RUN} --eps 1e-3 --out -")
    assert [(row["status"], row["oracle_calls"]) for row in rows(result)] == [("stopped", "7")]
    assert "not a point" in result.stderr


@pytest.mark.parametrize(
    "source", ["class method:\n    def __init__(self, lr=0.1):\n        pass", "def method():\n    pass", "method = 3"]
)
def test_what_is_no_method_is_told_what_a_method_is(plb, source):
    Path("mine.py").write_text(source)
    assert "a method is a function of the oracle" in plb(f"{RUN} --eps 1e-3", 2).stderr


def in_a_process(line):
    command = [sys.executable, "-m", "plb_cli", *line.split()]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)


@pytest.mark.parametrize(
    "query",
    [
        "multiprocessing.get_context('fork').Pool(1).map(oracle.gradient, [oracle.x0])",
        "global o\no = oracle\nmultiprocessing.get_context('fork').Pool(1).map(ask, [oracle.x0])",
    ],
)
@pytest.mark.slow
def test_a_query_from_another_process_is_refused_and_never_hangs(plb, query):
    write(query, top="import multiprocessing\ndef ask(x): return o.gradient(x)")
    result = in_a_process(f"{RUN} --eps 1e-3")
    assert result.returncode == 2
    assert "another process" in result.stderr


def test_a_method_that_swallows_the_end_of_its_run_is_told_so(plb, rows):
    write("for _ in range(300):\n  try:\n    oracle.gradient(oracle.x0)\n  except:\n    pass")
    result = plb(f"{RUN} --eps 1e-3 --budget 5 --out -")
    assert [(row["status"], row["oracle_calls"]) for row in rows(result)] == [("budget", "5")]
    assert result.stderr.count("catches the exception that ends it") == 1


@pytest.mark.parametrize("jobs", [1, 2])
@pytest.mark.slow
def test_prints_from_c_stay_out_of_the_csv(plb, rows, jobs):
    write(f"ctypes.CDLL(None).puts(b'from C')\nos.system('echo from a shell')\n{GD}", top="import ctypes, os")
    result = in_a_process(f"{RUN} --eps 1e-3 --seeds 2 --jobs {jobs} --out -")
    assert [row["oracle_calls"] for row in rows(result)] == ["119", "119"]


def test_two_folders_with_a_helper_of_one_name_are_kept_apart(plb, rows):
    for folder, share in (("a", 1), ("b", 0.5)):
        Path(folder).mkdir()
        Path(folder, "helper.py").write_text(f"SHARE = {share}")
        Path(folder, "m.py").write_text(f"from helper import SHARE\ndef method(oracle):\n{indent(GD, '    ')} * SHARE")
    found = rows(plb("run --instance yfl --alpha 1.5 --eps 1e-3 --method a/m.py:method --method b/m.py:method --out -"))
    assert int(found[0]["oracle_calls"]) == 119 < int(found[1]["oracle_calls"])
