"""Worker processes on this machine, started for one command.

They are plain subprocesses: `multiprocessing` would run the caller's script again, or fork its threads.
"""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any

from plb_cli.errors import Interruption

START = "import sys; sys.path[:] = sys.argv[1:]; from plb_cli.engine.processes import serve; serve()"

THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS", "PJRT_NPROC")
"""The variables by which BLAS and JAX size their pools of threads."""


def usable_cores() -> int:
    """Those on which this process may run."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


class Processes(Executor):
    """A process starts when a call finds none idle. No more than `count` calls may be under way."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.processes: list[subprocess.Popen[bytes]] = []
        self.idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()
        self.waiters = ThreadPoolExecutor(count)

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        if self.idle.empty() and len(self.processes) < self.count:
            return self.submit_to_a_new_one(function, *arguments)
        return self.waiters.submit(self._exchange, self.idle.get(), (function, arguments))

    def submit_to_a_new_one(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        """Start a process, and give it its first call."""
        self.processes.append(self._start())
        return self.waiters.submit(self._exchange, self.processes[-1], (function, arguments))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for process in self.processes:
            process.kill()
        self.waiters.shutdown()
        for process in self.processes:
            with suppress(OSError):
                process.communicate()  # which closes its pipes

    def _start(self) -> subprocess.Popen[bytes]:
        """It has the caller's path and a share of the cores. Its own session leaves Ctrl-C to the caller."""
        share = str(max(usable_cores() // self.count, 1))
        return subprocess.Popen(
            [sys.executable, "-c", START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=dict.fromkeys(THREAD_LIMITS, share) | dict(os.environ),
            start_new_session=True,
        )

    def _exchange(self, process: subprocess.Popen[bytes], call: object) -> Any:
        assert process.stdin and process.stdout
        try:
            _send(process.stdin, call)
            return pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise Interruption("a worker process died") from None
        finally:
            self.idle.put(process)


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def serve() -> None:
    """A worker's whole life. What its jobs print goes to standard error, and it ends as soon as its caller does."""
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    calls: queue.SimpleQueue[tuple[Callable[..., Any], tuple[Any, ...]]] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                calls.put(pickle.load(requests))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        function, arguments = calls.get()
        result = function(*arguments)
        sys.stdout.flush()
        _send(replies, result)
