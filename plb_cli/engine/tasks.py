"""Work whose next step depends on earlier results, such as a tuning, done side by side with other such work.

A *job* is one call that any process can make. A *task* is a generator. It yields a list of jobs and further tasks, and
gets the list of their results once all have ended:

    def twice(job):
        first, second = yield [job, job]
        return first + second

`complete` runs a task. What a task gets does not depend on the order in which the jobs end.
"""

import heapq
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from plb_cli.core import Progress
from plb_cli.engine.workers import Workers

Result = TypeVar("Result")
Task = Generator[Sequence[Any], list[Any], Result]


class Job(NamedTuple):
    """One call. Its argument hears the share that is done, or is None."""

    work: Callable[[Progress | None], Any]
    title: str = ""
    """What the progress bar says while it runs."""


class Watcher:
    """Hears how the jobs are going. This one does nothing with it, and the progress bar is another."""

    def expect(self, jobs: int) -> None:
        """So many further jobs will run. A tuning cannot say that."""

    def start(self, title: str) -> None:
        """A job has started."""

    def advance(self, share: float) -> None:
        """The job that runs in this process has got so far."""

    def finish(self) -> None:
        """A job has ended."""


@dataclass(order=True)
class _Node:
    """A job or a task in the tree of all. With one worker they run in the order of their places."""

    place: tuple[int, ...]
    item: Any = field(compare=False)
    parent: "_Node | None" = field(compare=False)
    results: list[Any] = field(compare=False, default_factory=list)
    """Of what this task has yielded last."""
    missing: int = field(compare=False, default=0)
    """How many of those results have yet to come."""


class _Scheduler:
    """Starts what is ready, as far as the workers have room, and hands each result to the task that waits for it."""

    def __init__(self, workers: Workers, watcher: Watcher) -> None:
        self.workers = workers
        self.watcher = watcher
        self.ready: list[_Node] = []
        self.result: Any = None

    def complete(self, task: Task[Result]) -> Result:
        self.ready.append(_Node((), task, None))
        while self.ready or self.workers.busy:
            if self.ready and self.workers.has_room:
                self._start(heapq.heappop(self.ready))
                continue
            for node, result in self.workers.next_ended():
                self._finish_job(node, result)
        return self.result

    def _start(self, node: _Node) -> None:
        if not isinstance(node.item, Job):
            self._resume(node, None)
            return
        self.watcher.start(node.item.title)
        is_alone = not self.ready and not self.workers.busy
        if self.workers.takes(is_alone):
            self.workers.submit(node.item.work, tag=node)
        else:
            self._finish_job(node, node.item.work(self.watcher.advance))

    def _finish_job(self, node: _Node, result: Any) -> None:
        self.watcher.finish()
        self._hand_up(node, result)

    def _resume(self, node: _Node, results: list[Any] | None) -> None:
        try:
            items = node.item.send(results)
            while not items:
                items = node.item.send([])
        except StopIteration as end:
            self._hand_up(node, end.value)
            return
        node.results = [None] * len(items)
        node.missing = len(items)
        for index, item in enumerate(items):
            heapq.heappush(self.ready, _Node((*node.place, index), item, node))

    def _hand_up(self, node: _Node, result: Any) -> None:
        parent = node.parent
        if parent is None:
            self.result = result
            return
        parent.results[node.place[-1]] = result
        parent.missing -= 1
        if parent.missing == 0:
            self._resume(parent, parent.results)


def complete(task: Task[Result], workers: Workers, watcher: Watcher | None = None) -> Result:
    """Run a task to its end, and return what it returns."""
    return _Scheduler(workers, watcher or Watcher()).complete(task)


def together(items: Sequence[Job | Task[Any]]) -> Task[list[Any]]:
    """The task that does some jobs or tasks side by side."""
    results = yield items
    return results
