"""Many tasks, in this process or in several that are started for one command and get the caller's present code."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from typing import IO, Any, Self, TypeVar

from plb_cli.core import Progress
from plb_cli.errors import InputError, RunError, require_count
from plb_cli.user import code

Task = TypeVar("Task")
Result = TypeVar("Result")

START = "import sys; sys.path[:] = sys.argv[1:]; from plb_cli.engine.workers import serve; serve()"


class Workers:
    """Up to `jobs` processes, at most one a usable core. They start when needed, and end with the `with` block.

    They are plain subprocesses: `multiprocessing` would run the caller's script again, or fork its threads.
    """

    def __init__(self, jobs: int) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.count = min(require_count("jobs", jobs), cores or 1)
        self.processes: list[subprocess.Popen[bytes]] = []
        self.waiters = ThreadPoolExecutor(self.count)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for process in self.processes:
            process.kill()
        self.waiters.shutdown()
        for process in self.processes:
            with suppress(OSError):
                process.communicate()  # which closes its pipes

    def map(
        self,
        work: Callable[[Task, Progress | None], Result],
        tasks: Sequence[Task],
        progress: Progress | None = None,
        effort: Callable[[Task], float] = lambda task: 1,
    ) -> Iterator[tuple[Task, Result]]:
        """Yield each task with its result, the moment that it ends. `progress` hears the share of the effort made."""
        total, made = sum(map(effort, tasks)), 0.0

        def report(task: Task, share: float) -> None:
            if progress:
                progress((made + share * effort(task)) / total)

        if min(self.count, len(tasks)) > 1:
            results = self._in_parallel(work, tasks)
        else:
            results = ((task, work(task, partial(report, task) if progress else None)) for task in tasks)
        for task, result in results:
            yield task, result
            report(task, 1)
            made += effort(task)

    def _in_parallel(self, work: Callable[..., Any], tasks: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
        while len(self.processes) < min(self.count, len(tasks)):
            self.processes.append(_start())
        idle, waiting = list(self.processes), list(reversed(tasks))
        running: dict[Future[Any], tuple[Any, subprocess.Popen[bytes]]] = {}
        while waiting or running:
            while waiting and idle:
                task, process = waiting.pop(), idle.pop()
                running[self.waiters.submit(_exchange, process, _parcel(work, task))] = task, process
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                task, process = running.pop(future)
                idle.append(process)
                yield task, future.result()


def _start() -> subprocess.Popen[bytes]:
    """A worker with the caller's path and JAX precision. In a session of its own, it leaves Ctrl-C to the caller."""
    environment = dict(os.environ)
    if jax := sys.modules.get("jax"):
        environment["JAX_ENABLE_X64"] = str(jax.config.jax_enable_x64)
    command = [sys.executable, "-c", START, *map(str, sys.path)]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
    )


def _parcel(work: Callable[..., Any], task: Any) -> bytes:
    try:
        return code.pickled((work, task))
    except Exception as error:
        raise InputError(f"jobs above 1 must copy your code to other processes, and cannot: {error}") from None


def _exchange(process: subprocess.Popen[bytes], parcel: bytes) -> Any:
    assert process.stdin and process.stdout
    try:
        _send(process.stdin, parcel)
        result = pickle.load(process.stdout)
    except (OSError, EOFError, pickle.UnpicklingError):
        raise RunError("a worker process died; the finished runs are kept, and --resume skips them") from None
    if isinstance(result, BaseException):
        raise result
    return result


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def serve() -> None:
    """A worker's whole life. What its tasks print goes to standard error, and it ends as soon as its caller does."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    parcels: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                parcels.put(pickle.load(requests))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    while True:
        work, task = pickle.loads(parcels.get())
        try:
            result = work(task, None)
        except (InputError, RunError, KeyboardInterrupt) as error:
            result = error
        sys.stdout.flush()
        _send(replies, result)
