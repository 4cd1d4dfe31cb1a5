"""Work in several processes: it stops cleanly, and its results do not depend on which process ends first."""

import os
import threading
import time

import pytest
from joblib.externals.loky import process_executor

import plb_cli
from plb_cli.engine.workers import carry_out
from plb_cli.errors import DataWarning, RunError

pytestmark = pytest.mark.skipif(os.cpu_count() == 1, reason="one core starts no workers")


def test_stopping_while_a_task_is_handed_over_prints_no_second_error(monkeypatch, caplog):
    """The pool's thread queues the next task as it takes a result. A pause there puts the stop just after that."""
    manager = process_executor._ExecutorManagerThread
    take_result, crashes = manager.process_result_item, []
    monkeypatch.setattr(manager, "process_result_item", lambda *args: (take_result(*args), time.sleep(0.1)))
    monkeypatch.setattr(threading, "excepthook", lambda crash: crashes.append(crash.exc_value))

    def work(task, progress):
        raise RunError("the first error")

    with pytest.raises(RunError, match="the first error"):
        list(carry_out(work, range(20), jobs=2))
    assert (crashes, caplog.messages) == ([], [])

    monkeypatch.undo()
    assert sorted(carry_out(lambda task, progress: -task, range(3), jobs=2)) == [(0, 0), (1, -1), (2, -2)]


def test_searches_report_in_the_order_of_the_plan():
    def descend(oracle, step=1.0):
        if oracle.problem.eps == 1e-2:
            time.sleep(0.3)  # so the first search ends last
        x = oracle.x0
        while True:
            x = x - step * oracle.gradient(x)

    instances = [plb_cli.build("yfl", alpha=1.5, eps=eps) for eps in (1e-2, 1e-3)]
    plb_cli.run(instances, "gd", jobs=2)  # both workers are up before the searches start
    with pytest.warns(DataWarning, match="grid's edge"):
        found = plb_cli.run(instances, descend, params={"step": [0.5, 1.0]}, best=True, jobs=2)
    assert found["eps"].tolist() == [1e-2, 1e-3]
