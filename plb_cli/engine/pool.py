"""joblib's pool of worker processes, made safe to stop at any moment."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from joblib.parallel import LokyBackend


class StoppablePool(LokyBackend):  # type: ignore[misc]
    """A pool that lets its queue of submitted tasks empty before it kills the workers.

    A thread of joblib's passes each submitted task on to the workers. If the pool is killed before that, the thread
    dies of a KeyError (joblib 1.5 and 1.6), and the user sees its traceback after their own error or Ctrl-C.
    """

    def __init__(self) -> None:
        super().__init__()
        self.lock = threading.RLock()  # a task that ends at once submits the next from inside `submit`
        self.stopping = False
        self.submitted: list[Future[Any]] = []

    def submit(self, func: Callable[[], Any], callback: Callable[..., None] | None = None) -> Future[Any]:
        """Hand over one task. Once the pool is stopping, the task is dropped and never ends."""
        with self.lock:
            if self.stopping:
                return Future()
            future: Future[Any] = super().submit(func, callback)
            self.submitted = [*filter(_is_waiting, self.submitted), future]
            return future

    def abort_everything(self, ensure_ready: bool = True) -> None:
        """Kill the workers. The wait is short: a task counts as running once passed on, even if all are busy."""
        with self.lock:
            self.stopping = True
        while any(map(_is_waiting, self.submitted)):
            time.sleep(0.001)
        super().abort_everything(ensure_ready)


def _is_waiting(future: Future[Any]) -> bool:
    return not (future.running() or future.done())
