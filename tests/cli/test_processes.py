"""What only a real process shows: signals, a full disk, a shared file, a terminal, and no cache folder."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import plb_cli

pytestmark = pytest.mark.usefixtures("plb")

resource = pytest.importorskip("resource")
PLB = [sys.executable, "-m", "plb_cli"]
QUICK = "run-sgd --alpha 1.5 --eps 1e-3 --seeds 1"
ENDLESS = "--eps 1e-20"


def start(line, **options):
    return subprocess.Popen([*PLB, *line.split()], **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options)


def finish(process):
    try:
        error = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    return process.returncode, error.decode()


@pytest.mark.parametrize(("jobs", "how"), [(1, signal.SIGINT), (2, signal.SIGINT), (2, signal.SIGKILL)])
@pytest.mark.slow
def test_a_stopped_run_keeps_its_rows_and_resumes(plb, rows, jobs, how):
    process = start(f"{QUICK} {ENDLESS} --jobs {jobs}", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    out = Path("results/sgd.csv")
    while process.poll() is None and not (out.exists() and out.read_text().count("\n") == 2):
        time.sleep(0.05)
    time.sleep(0.3)
    process.send_signal(how)
    status, error = finish(process)  # returns only once every worker has let go of the pipes
    assert status == (130 if how == signal.SIGINT else -signal.SIGKILL)
    assert "Traceback" not in error
    assert "1 already there" in plb(f"{QUICK} --eps 2e-3").stdout
    assert [row["status"] for row in rows(out)] == ["reached", "reached"]


def test_a_full_disk_leaves_whole_rows(plb, rows):
    plb(QUICK)
    line, limit = "run-sgd --alpha 1.5 --eps 1e-3 --seeds 8", (1000, 1000)
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    status, error = finish(
        start(line, env=environment, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, limit))
    )
    assert (status, error.count("\n")) == (1, 1)
    assert "cannot add to results/sgd.csv" in error
    assert {row["version"] for row in rows("results/sgd.csv")} == {plb_cli.__version__}
    plb(line)
    assert [row["seed"] for row in rows("results/sgd.csv")] == list("01234567")


@pytest.mark.slow
def test_two_processes_adding_to_one_file_lose_nothing(rows):
    processes = [start(f"run-sgd --alpha 1.5 --eps 1e-2 --seed {first} --seeds 300") for first in (0, 300)]
    assert [finish(process)[0] for process in processes] == [0, 0]
    assert sorted(int(row["seed"]) for row in rows("results/sgd.csv")) == list(range(600))


@pytest.mark.slow
def test_it_runs_where_no_cache_folder_can_be_made(rows):
    """A file in the place of each folder stops root too, which permissions would not."""
    shutil.copytree(Path(plb_cli.__file__).parent, "site/plb_cli", ignore=shutil.ignore_patterns("__pycache__"))
    for package in Path("site").rglob("__init__.py"):
        package.with_name("__pycache__").touch()
    Path("home").touch()
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("XDG", "NUMBA", "MPL"))}
    environment |= {"HOME": str(Path("home").resolve()), "PYTHONPATH": "site"}
    assert finish(start("run-gd --alpha 1.5 --eps 1e-3 --eps 1e-6", env=environment)) == (0, "")
    assert finish(start("plot results/gd.csv -o a.png", env=environment))[0] == 0
    assert rows("results/gd.csv")[0]["oracle_calls"] == "119"
    assert not list(Path().rglob("*.nbi"))


@pytest.mark.slow
def test_the_progress_bar_shows_on_a_terminal_only():
    pty, termios = pytest.importorskip("pty"), pytest.importorskip("termios")
    Path("slow.py").write_text("import time\ndef slow(oracle):\n    time.sleep(1.1)\n    oracle.gradient(oracle.x0)\n")
    line = "run --instance yfl --alpha 1.5 --eps 1e-3 --method slow.py:slow"
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    with start(line, stderr=terminal) as process:
        assert "%|" not in finish(start(line))[1]
        process.communicate()
    assert b"%|" in os.read(screen, 10_000)
    os.close(screen)
    os.close(terminal)


def test_help_imports_no_numerical_library():
    code = (
        "import sys, plb_cli.cli; print(sorted({'numpy', 'numba', 'pandas', 'scipy', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.slow
def test_help_and_reports_survive_a_windows_pipe():
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    for line in (
        "--help",
        "run --help",
        "describe --instance gated --alpha 1.5 --eps 1e-3",
        "verify --claim D.2:theta",
    ):
        assert finish(start(line, env=environment)) == (0, "")
    report = subprocess.check_output([*PLB, "verify", "--claim", "D.2:theta", "--out", "-"], env=environment)
    assert "0 ≤ Θ ≤ 1" in report.decode()


@pytest.mark.parametrize(
    "line",
    [
        "fit-rate results/gd.csv --out r.csv",
        "verify --claim C.4 --out r.csv",
        "estimate --instance quadratic --out r.csv",
        f"{QUICK} --out r.csv",
    ],
)
@pytest.mark.slow
def test_a_file_is_written_even_if_nobody_reads_the_output(plb, rows, line):
    plb("run-gd --alpha 1.5 --eps 1e-3 --eps 1e-4")
    reader, writer = os.pipe()
    os.close(reader)
    assert "Traceback" not in finish(start(line, stdout=writer))[1]
    os.close(writer)
    assert rows("r.csv")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("line", [f"{QUICK} --out -", "verify --claim C.4 --out -", "--help"])
def test_a_full_standard_output_is_one_line(line):
    with Path("/dev/full").open("w") as full:
        status, error = finish(start(line, stdout=full))
    assert (status, error) == (1, "Error: cannot write the output: No space left on device\n")


@pytest.mark.slow
def test_fresh_and_cached_code_give_the_same_row():
    line = "run --instance yfl-stack --method polyak --alpha 1.5 --budget 2048 --out"  # it magnifies the last bit
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())}
    for name in ("fresh.csv", "cached.csv"):
        assert finish(start(f"{line} {name}", env=environment))[0] == 0
    assert Path("fresh.csv").read_text() == Path("cached.csv").read_text()


@pytest.mark.slow
def test_a_cache_that_is_damaged_or_cannot_grow_never_fails_a_run():
    line, environment = (
        "run-gd --alpha 1.5 --eps 1e-3 --out -",
        os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").resolve())},
    )
    cramped = start(line, env=environment, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    assert finish(cramped)[0] == 0
    for index in (indexes := list(Path("cache").rglob("*.nbi"))):
        index.write_bytes(b"")
    assert finish(start(line, env=environment))[0] == 0
    assert indexes
    assert all(index.stat().st_size for index in indexes)
