"""Many runs, in this process or in several."""

import multiprocessing
import os
import pickle
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from queue import Empty, SimpleQueue

from plb_cli.errors import InputError, RunError
from plb_cli.experiments.measure import measure
from plb_cli.experiments.plan import Run
from plb_cli.recorder import Outcome, Progress

Deliver = Callable[[Run, Outcome], None]


def measure_all(runs: Sequence[Run], deliver: Deliver, jobs: int, progress: Progress | None) -> None:
    """Measure each run and deliver it the moment that it ends. `progress` hears how many runs are done."""
    workers = min(jobs, len(runs), os.cpu_count() or 1)
    if workers > 1:
        _in_parallel(runs, deliver, workers, progress)
        return
    for done, run in enumerate(runs):
        deliver(run, measure(run, progress and (lambda share, done=done: progress(done + share))))  # type: ignore[misc]


def _in_parallel(runs: Sequence[Run], deliver: Deliver, workers: int, progress: Progress | None) -> None:
    try:
        pickle.dumps(runs[0].method)
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise InputError(f"jobs above 1 needs a method defined at the top level of a module: {error}") from None
    others = set(multiprocessing.active_children())
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker)
    waiting: dict[Future[Outcome], Run] = {}
    ended: SimpleQueue[Future[Outcome]] = SimpleQueue()
    try:
        for run in runs:
            waiting[future := pool.submit(measure, run)] = run
            future.add_done_callback(ended.put)
        while waiting:
            with suppress(Empty):  # the timeout keeps the progress bar's clock going
                future = ended.get(timeout=0.5)
                deliver(waiting.pop(future), future.result())
            if progress:
                progress(len(runs) - len(waiting))
    except BrokenProcessPool:
        raise RunError("a worker process died; the finished runs are kept, and the same command resumes") from None
    finally:
        finished = [future for future in waiting if future.done() and future.exception() is None]
        for process in set(multiprocessing.active_children()) - others if waiting else ():
            process.kill()
        pool.shutdown()
        for future in finished:
            deliver(waiting[future], future.result())


def _start_worker() -> None:
    """Leave Ctrl-C and standard output to the parent, and do not outlive it."""

    def follow_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.stdout = sys.stderr
    threading.Thread(target=follow_parent, daemon=True).start()
