"""Runs on an executor that the caller owns, and on a Dask cluster that these tests start."""

import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import plb_cli
from plb_cli.engine import cluster as connecting

pytestmark = [
    pytest.mark.filterwarnings("ignore::plb_cli.errors.DataWarning"),
    pytest.mark.usefixtures("draft_figures"),
]

METHOD = """
import os, pathlib, signal, sys, time, numpy as np
sys.path.insert(0, str(pathlib.Path(__file__).parent.parent / "library"))
from gains.usual import gain
def it(oracle, step, batch):
    import late
    x = oracle.x0
    while True:  # the global generator shows whether runs disturb each other
        x = x - step * gain * late.gain * (1 + np.random.rand()) * oracle.gradient(x, batch)
def fatal(oracle, step, batch):
    oracle.gradient(oracle.x0, batch)
    mark = pathlib.Path(__file__).with_name("kill")
    if step > 0.5 and mark.exists():
        mark.unlink()
        os.kill(os.getpid(), signal.SIGKILL)
    it(oracle, step, batch)
def slow(oracle):
    with pathlib.Path(__file__).with_name("log").open("a") as log: log.write(".")
    time.sleep(0.5)
"""
C = "compare --alpha 1.5 --budget 300 --seeds 4 --method sgd --method"


@pytest.fixture
def plb(plb):
    for name, text in {
        "code/m.py": METHOD,
        "library/gains/usual.py": "gain = 0.5",
        "library/late.py": "gain = 1.5",
    }.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    return plb


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(n_workers=2, threads_per_worker=3, dashboard_address=None, host="127.0.0.1") as made:
        yield made


def on_dask(test):
    return pytest.mark.slow(pytest.mark.filterwarnings("ignore")(pytest.mark.xdist_group("dask")(test)))


def same_rows(one, other):
    names = ("runs.csv", "tuning.csv", "trace.csv", "table.csv")
    return all(
        sorted(Path(one, name).read_text().splitlines()) == sorted(Path(other, name).read_text().splitlines())
        for name in names
    )


def test_threads_of_this_process_are_refused_before_they_touch_anything(tmp_path):
    class Still:
        def __call__(self, oracle):
            oracle.gradient(oracle.x0)

    before = Still.__call__
    with ThreadPoolExecutor(2) as executor, pytest.raises(plb_cli.InputError, match="Give jobs= in its place"):
        plb_cli.compare("skewed", [Still(), "sgd"], alpha=1.5, budget=10, executor=executor, out=tmp_path / "a")
    assert Still.__call__ is before and not list(tmp_path.iterdir())


@pytest.mark.slow
def test_forked_processes_give_the_rows_of_one_job_and_the_data_is_seldom_sent():
    script = """
import multiprocessing, sys, warnings, numpy as np, plb_cli
from concurrent.futures import ProcessPoolExecutor
class Weighing(ProcessPoolExecutor):
    sent = 0

    def submit(self, function, *arguments):
        self.sent += sum(len(each) for each in arguments if isinstance(each, bytes))
        return super().submit(function, *arguments)
def jittery(oracle, step):
    x = oracle.x0
    while True:
        x = x - step * np.random.rand() * oracle.gradient(x)
data = np.ones(10**6)
function = plb_cli.Function(lambda x: data[0] * x @ x, lambda x: 2 * x, lambda rng: np.random.rand(2))
with Weighing(2, multiprocessing.get_context("fork")) as executor:
    table = plb_cli.compare(function, [jittery, "gd"], budget=10, executor=executor)
    assert executor.submit(int, "1").result() == 1  # it is still the caller's
assert table.equals(plb_cli.compare(function, [jittery, "gd"], budget=10))
assert data.nbytes < executor.sent < 8 * data.nbytes, executor.sent  # for some hundreds of runs
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.libraries
@on_dask
def test_a_worker_has_the_caller_s_precision_whatever_was_left_there(cluster):
    jax = pytest.importorskip("jax")

    def in_jax(oracle):
        return np.asarray(jax.numpy.asarray(oracle.x0) - 0.4999 * oracle.gradient(oracle.x0), float)

    function = plb_cli.Function(lambda x: x @ x, lambda x: 2 * x, [0.1])
    with cluster.get_client() as client:
        client.run(exec, "import jax; jax.config.update('jax_enable_x64', True)")
        there = plb_cli.run(function, in_jax, budget=1, executor=client.get_executor())
    assert there["final_error"].item() == plb_cli.run(function, in_jax, budget=1)["final_error"].item()


@pytest.mark.libraries
@on_dask
def test_a_closed_client_gets_one_line(cluster, tmp_path):
    with cluster.get_client() as client:
        executor = client.get_executor()
    with pytest.raises(plb_cli.RunError, match=r"^the executor takes no more work.*resume=True skips them\.$"):
        plb_cli.compare("skewed", ["sgd"], alpha=1.5, budget=10, executor=executor, out=tmp_path)


@pytest.mark.libraries
@on_dask
def test_a_scheduler_that_is_killed_gets_one_line(plb):
    pytest.importorskip("distributed")
    start = "import distributed as d, time; c = d.LocalCluster(n_workers=1, processes=False, protocol='tcp', "
    start += "host='127.0.0.1', "
    start += "dashboard_address=None, silence_logs=60); print(c.scheduler_address, flush=True); time.sleep(99)"
    with subprocess.Popen([sys.executable, "-c", start], stdout=subprocess.PIPE, text=True) as scheduler:
        line = "run --instance yfl --alpha 1.5 --eps 1e-3 --method code/m.py:slow --seeds 50 --dask"
        words = [sys.executable, "-m", "plb_cli", *line.split(), scheduler.stdout.readline().strip()]
        with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as command:
            while command.poll() is None and not Path("results/run.csv").exists():
                time.sleep(0.05)
            scheduler.kill()
            (message,) = command.communicate()[1].splitlines()
    assert (command.returncode, "--resume" in message) == (1, True)


@pytest.mark.libraries
@on_dask
def test_helpers_in_another_folder_travel_with_the_runs(plb, cluster):
    plb(f"{C} code/m.py:it --out one")
    with cluster.get_client() as client:

        class Forgetful(type(client.get_executor())):
            def submit(self, *arguments):  # from the first run on, no worker can find a helper on the disk
                if Path("library").exists():
                    Path("library").rename("gone")
                return super().submit(*arguments)

        methods = ["sgd", "code/m.py:it"]
        plb_cli.compare("tapered", methods, alpha=1.5, budget=300, seeds=4, out="many", executor=Forgetful(client))
    assert same_rows("one", "many")


@pytest.mark.libraries
@on_dask
def test_a_torch_model_gives_the_rows_of_one_job(plb, cluster):
    pytest.importorskip("torch")
    Path("net.py").write_text(
        "import plb_cli, torch\nfrom torch import nn\nX = torch.randn(50, 3)\n"
        "def make(): return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.1), nn.Linear(4, 1))\n"
        "it = plb_cli.Function.from_torch(make, lambda model, X: (model(X) - X[:, :1]).square().mean(), X)"
    )
    line = "compare --instance net.py:it --budget 320 --seeds 3 --method sgd --method torch.optim:Adam --out"
    plb(f"{line} one")
    plb(f"{line} many --dask {cluster.scheduler_address}")
    assert same_rows("one", "many")


@pytest.mark.libraries
@on_dask
def test_a_killed_worker_loses_and_doubles_no_row(plb, cluster):
    plb(f"{C} code/m.py:fatal --out one")
    Path("code/kill").touch()
    plb(f"{C} code/m.py:fatal --out many --dask {cluster.scheduler_address}")
    assert not Path("code/kill").exists()
    assert same_rows("one", "many")


@pytest.mark.libraries
@on_dask
def test_ctrl_c_cancels_the_waiting_runs(plb, cluster):
    line = "run --instance yfl --alpha 1.5 --eps 1e-3 --method code/m.py:slow --seeds 200"
    line += f" --dask {cluster.scheduler_address}"
    with subprocess.Popen(
        [sys.executable, "-m", "plb_cli", *line.split()], stderr=subprocess.PIPE, text=True
    ) as process:
        log = Path("code/log")
        while process.poll() is None and not (log.exists() and len(log.read_text()) > 4):
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        assert ("--resume" in process.communicate()[1], process.returncode) == (True, 130)
    with cluster.get_client() as client:
        client.gather([client.submit(os.getpid, pure=False, priority=-9) for _ in range(6)])  # these come last
    assert len(log.read_text()) < 40


@pytest.mark.libraries
@on_dask
def test_another_version_on_a_worker_is_refused(plb, cluster):
    def set_version(version):
        import plb_cli.version

        plb_cli.version.__version__ = version

    with cluster.get_client() as client:
        client.run(set_version, "0.1.0")
        try:
            assert "a worker has plb 0.1.0" in plb(f"{C} adam --dask {cluster.scheduler_address}", 2).stderr
        finally:
            client.run(set_version, plb_cli.__version__)


@pytest.mark.libraries
@on_dask
def test_a_scheduler_that_does_not_answer_is_named(plb, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(connecting, "TIMEOUT", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert f"no Dask scheduler answers at {address}" in plb(f"{C} adam --dask {address}", 2).stderr


def test_a_missing_extra_is_named(plb, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "plb[dask]" in plb(f"{C} adam --dask tcp://127.0.0.1:1", 2).stderr
