"""Work in several processes: it stops cleanly, and its results do not depend on which process ends first."""

import importlib
import os
import sys
import time
import warnings

import pytest

import plb_cli
from plb_cli.engine.tasks import Job, complete, together
from plb_cli.engine.workers import Workers
from plb_cli.errors import DataWarning, RunError


@pytest.mark.slow
def test_a_closure_runs_in_workers():
    share, instances = 0.5, plb_cli.sweep("yfl", alpha=1.5)[:2]

    def descend(oracle):
        x = oracle.x0
        while True:
            x = x - share * oracle.hints.step * oracle.gradient(x)

    assert plb_cli.run(instances, descend, jobs=2).equals(plb_cli.run(instances, descend))


@pytest.mark.skipif(os.cpu_count() == 1, reason="one core starts no workers")
def test_an_error_stops_the_workers_and_a_dead_one_is_reported(capfd):
    def fail(progress):
        raise RunError("the first error")

    for work, message in ((fail, "the first error"), (lambda progress: os._exit(3), "worker process died")):
        with pytest.raises(RunError, match=message), Workers(2) as workers:
            complete(together([Job(work)] * 20), workers)
        assert all(process.returncode is not None for process in workers.local.processes)
    assert capfd.readouterr().err == ""


@pytest.mark.skipif(os.cpu_count() == 1, reason="one core starts no workers")
@pytest.mark.slow
def test_workers_run_the_callers_present_code(tmp_path, monkeypatch):
    source = "def descend(oracle):\n    x = oracle.x0\n    while True:\n        x = x - oracle.gradient(x) / {}\n"
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    (file := tmp_path / "reloaded.py").write_text(source.format(37))
    module, instance = importlib.import_module("reloaded"), plb_cli.build("yfl", alpha=1.5, eps=1e-3)
    file.write_text(source.format(370))
    for calls in (119, 863):  # the edit counts once the caller has it
        assert plb_cli.run(instance, module.descend, seeds=2, jobs=2)["oracle_calls"].tolist() == [calls] * 2
        importlib.reload(module)
    del sys.modules["reloaded"]


@pytest.mark.libraries
@pytest.mark.skipif(os.cpu_count() == 1, reason="one core starts no workers")
@pytest.mark.slow
def test_workers_have_the_callers_precision():
    jax = pytest.importorskip("jax")

    def descend(oracle):
        x = jax.numpy.asarray(oracle.x0)
        while True:
            x = x - oracle.gradient(x) / oracle.problem.L

    instance = plb_cli.build("yfl", alpha=1.98, eps=1e-100)
    jax.config.update("jax_enable_x64", True)
    try:
        assert plb_cli.run(instance, descend, seeds=2, jobs=2)["oracle_calls"].tolist() == [152, 152]
    finally:
        jax.config.update("jax_enable_x64", False)


@pytest.mark.skipif(os.cpu_count() == 1, reason="one core starts no workers")
@pytest.mark.slow
def test_searches_report_in_the_order_of_the_plan():
    def descend(oracle, step=1.0):
        if oracle.problem.eps == 1e-2:
            time.sleep(0.1)  # so the first search ends last
        x = oracle.x0
        while True:
            x = x - step * oracle.gradient(x)

    instances = [plb_cli.build("yfl", alpha=1.5, eps=eps) for eps in (1e-2, 1e-3)]
    with warnings.catch_warnings(action="ignore", category=DataWarning):
        found = plb_cli.run(instances, descend, params={"step": [0.5, 1.0]}, best=True, jobs=2)
    assert found["eps"].tolist() == [1e-2, 1e-3]


@pytest.mark.skipif(os.cpu_count() == 1, reason="one core starts no workers")
def test_jobs_are_limited_to_the_cores_that_the_process_may_use(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: {0}, raising=False)
    with Workers(2) as workers:
        assert workers.count == 1
