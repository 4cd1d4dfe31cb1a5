"""Many tasks, in this process or in several."""

import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

from plb_cli.core.recorder import Progress
from plb_cli.errors import InputError, RunError, require_count

Task = TypeVar("Task")
Result = TypeVar("Result")


def worker_count(jobs: int) -> int:
    """The processes that `jobs` stands for: at most one a core."""
    return min(require_count("jobs", jobs), os.cpu_count() or 1)


def carry_out(
    work: Callable[[Task, Progress | None], Result],
    tasks: Sequence[Task],
    jobs: int,
    progress: Progress | None = None,
    effort: Callable[[Task], float] = lambda task: 1,
) -> Iterator[tuple[Task, Result]]:
    """Yield each task with its result, the moment that it ends. `progress` hears the share of the effort made."""
    total, made = sum(map(effort, tasks)), 0.0

    def report(task: Task, share: float) -> None:
        if progress:
            progress((made + share * effort(task)) / total)

    workers = min(worker_count(jobs), len(tasks))
    if workers > 1:
        for index, result in _in_parallel(work, tasks, workers):
            task = tasks[index]
            yield task, result
            report(task, 1)
            made += effort(task)
        return
    for task in tasks:
        yield task, work(task, partial(report, task) if progress else None)
        report(task, 1)
        made += effort(task)


def _in_parallel(work: Callable[..., Any], tasks: Sequence[Any], workers: int) -> Iterator[tuple[int, Any]]:
    import cloudpickle
    import joblib
    from joblib.externals.loky import BrokenProcessPool

    from plb_cli.engine.pool import StoppablePool

    try:
        parcels = [cloudpickle.dumps((work, task)) for task in tasks]
    except Exception as error:
        raise InputError(f"jobs above 1 must copy your code to other processes, and cannot: {error}") from None
    surroundings = os.getpid(), os.getcwd(), sys.path
    pool = joblib.Parallel(workers, StoppablePool(), batch_size=1, return_as="generator_unordered")
    results = pool(joblib.delayed(_open)(index, parcel, *surroundings) for index, parcel in enumerate(parcels))
    try:
        for index, result in results:
            if isinstance(result, InputError | RunError):  # passed back as a value, behind the results before it
                raise result
            yield index, result
    except BrokenProcessPool:
        raise RunError("a worker process died; the finished runs are kept, and the same command resumes") from None
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that it cancels
            results.close()


def _open(index: int, parcel: bytes, parent: int, folder: str, path: list[str]) -> tuple[int, Any]:
    """Do one task in a worker, which leaves Ctrl-C and standard output to its parent and does not outlive it."""
    import cloudpickle

    if os.getpid() != parent:
        handler_before = signal.signal(signal.SIGINT, signal.SIG_IGN)
        is_first_task = handler_before is not signal.SIG_IGN or threading.active_count() == 1
        if is_first_task:
            threading.Thread(target=_follow, args=(os.getppid(),), daemon=True).start()
        os.dup2(2, 1)
        os.chdir(folder)
        sys.path[:] = path
    work, task = cloudpickle.loads(parcel)
    try:
        return index, work(task, None)
    except (InputError, RunError) as error:
        return index, error


def _follow(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
