"""Many tasks, in this process or in several that are started for one command and get the caller's present code."""

import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import IO, Any, Self

from plb_cli.core import Progress
from plb_cli.errors import InputError, Interruption, RunError, require_count
from plb_cli.user import code

START = "import sys; sys.path[:] = sys.argv[1:]; from plb_cli.engine.workers import serve; serve()"


class Workers:
    """Up to `jobs` processes, at most one a usable core. They start when needed, and end with the `with` block.

    They are plain subprocesses: `multiprocessing` would run the caller's script again, or fork its threads.
    """

    def __init__(self, jobs: int) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self.count = min(require_count("jobs", jobs), cores or 1)
        self.processes: list[subprocess.Popen[bytes]] = []
        self.idle: queue.SimpleQueue[subprocess.Popen[bytes]] = queue.SimpleQueue()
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

    def takes(self, is_alone: bool) -> bool:
        """Whether a job is to go to a worker. One that has no other beside it is not worth starting a process."""
        return self.count > 1 and not (is_alone and not self.processes)

    def submit(self, work: Callable[[Progress | None], Any]) -> Future[Any]:
        """Hand a job to an idle worker. No more than `count` may be under way."""
        parcel = _parcel(work)
        if self.idle.empty() and len(self.processes) < self.count:
            self.processes.append(_start())
            self.idle.put(self.processes[-1])
        return self.waiters.submit(self._exchange, self.idle.get(), parcel)

    def first_to_end(self, futures: Collection[Future[Any]]) -> Future[Any]:
        """Wait until one of some jobs has ended."""
        return next(iter(wait(futures, return_when=FIRST_COMPLETED).done))

    def _exchange(self, process: subprocess.Popen[bytes], parcel: bytes) -> Any:
        assert process.stdin and process.stdout
        try:
            _send(process.stdin, parcel)
            result = pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise Interruption("a worker process died") from None
        finally:
            self.idle.put(process)
        if isinstance(result, BaseException):
            raise result
        return result


def _start() -> subprocess.Popen[bytes]:
    """A worker with the caller's path and JAX precision. In a session of its own, it leaves Ctrl-C to the caller."""
    environment = dict(os.environ)
    if jax := sys.modules.get("jax"):
        environment["JAX_ENABLE_X64"] = str(jax.config.jax_enable_x64)
    command = [sys.executable, "-c", START, *map(str, sys.path)]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, start_new_session=True
    )


def _parcel(work: Callable[..., Any]) -> bytes:
    try:
        return code.pickled(work)
    except Exception as error:
        raise InputError(f"jobs above 1 must copy your code to other processes, and cannot: {error}") from None


def _unpacked(parcel: bytes) -> Any:
    try:
        return pickle.loads(parcel)
    except Exception as error:
        raise InputError(f"a worker cannot load its copy of your code: {type(error).__name__}: {error}") from None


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
        parcel = parcels.get()
        try:
            result = _unpacked(parcel)(None)
        except (InputError, RunError, KeyboardInterrupt) as error:
            result = error
        sys.stdout.flush()
        _send(replies, result)
