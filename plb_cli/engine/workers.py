"""Who carries out a command's jobs: this process, local worker processes, or an executor that the caller owns."""

import itertools
import pkgutil
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

from plb_cli.core import Instance, Method, Progress
from plb_cli.engine import job_packing
from plb_cli.engine.job_packing import LacksBundle, Packer
from plb_cli.engine.processes import Processes, usable_cores
from plb_cli.errors import InputError, Interruption, require_count
from plb_cli.user.adapters import torch_loop
from plb_cli.version import __version__

IN_FLIGHT = 1000
"""The most jobs that are handed to the caller's executor at once. It does not say how many workers it has."""


class _Sent(NamedTuple):
    """A job that is with the executor."""

    parcel: bytes
    tag: Any
    """What the caller knows it by."""
    serial: int
    """It counts the calls to the executor."""


class Workers:
    """Use it in a `with` block, at whose end waiting jobs are cancelled and local processes stop.

    Args:
        jobs: The most local processes. There is at most one for each usable core.
        executor: It takes the place of local processes.
        shared: What many jobs refer to, so that each worker gets it only once.
        has_short_jobs: Whether this process should work on while the local ones start, which takes seconds.
    """

    def __init__(
        self,
        jobs: int = 1,
        executor: Executor | None = None,
        shared: Sequence[Instance | Method] = (),
        has_short_jobs: bool = False,
    ) -> None:
        self.count = min(require_count("jobs", jobs), usable_cores())
        if executor is not None and not isinstance(executor, Executor):
            raise InputError(
                f"executor must be a concurrent.futures.Executor, not a {type(executor).__name__}; for a Dask client, "
                "pass client.get_executor()"
            )
        if executor is not None and jobs != 1:
            raise InputError("jobs starts processes on this machine, so it does not go with a cluster or an executor")
        self.local = Processes(self.count)
        self.executor = executor or self.local
        self.shared = shared
        self.has_short_jobs = has_short_jobs
        self.sent: dict[Future[Any], _Sent] = {}
        self.bundle_sent: dict[str, int] = {}
        """For each worker that has lacked the bundle, the serial of the last call that carried one for its sake."""
        self.starting: set[Future[Any]] = set()
        """The first calls of local processes that are not ready yet."""
        self.serials = itertools.count()

    def __enter__(self) -> Self:
        if self.executor is not self.local:
            _require_same_version(self.executor)
        return self

    def __exit__(self, *error: object) -> None:
        for future in self.sent:
            future.cancel()
        self.local.shutdown()

    @cached_property
    def packer(self) -> Packer:
        """It is made when the first job leaves this process."""
        return Packer(self.shared)

    @property
    def busy(self) -> int:
        """The jobs that have been submitted and have not ended."""
        return len(self.sent)

    @property
    def has_room(self) -> bool:
        """Whether another job can start."""
        if self.executor is not self.local:
            return self.busy < IN_FLIGHT
        return self.busy < max(self._ready if self.has_short_jobs else self.count, 1)

    @property
    def _ready(self) -> int:
        return len(self.local.processes) - len(self.starting)

    def takes(self, is_alone: bool) -> bool:
        """Whether a job is to leave this process. One that has no other beside it is not worth starting a worker."""
        if self.executor is not self.local:
            return True
        if self.count == 1 or (is_alone and not self.local.processes):
            return False
        if self.has_short_jobs:
            self._start_in_turn()
            return self._ready > 0
        return True

    def _start_in_turn(self) -> None:
        """The first process starts while this one works, and the others while that one does. So no core is shared."""
        for future in [future for future in self.starting if future.done()]:
            self.starting.remove(future)
            _result_of(future)
        wanted = self.count if self._ready else 1
        while len(self.local.processes) < wanted:
            libraries = {each.library for each in self.shared if isinstance(each, Method)}
            first_call = self._call(self.packer.parcel(partial(_get_ready, libraries)), with_bundle=True)
            self.starting.add(self.local.submit_to_a_new_one(*first_call))

    def submit(self, work: Callable[[Progress | None], Any], tag: Any) -> None:
        """Hand a job over. `next_ended` gives its result with this tag."""
        self._send(self.packer.parcel(work), tag, with_bundle=False)

    def _call(self, parcel: bytes, with_bundle: bool, serial: int = 0) -> tuple[Any, ...]:
        bundle = self.packer.bundle if with_bundle else None
        return job_packing.carry_out, tuple(self.packer.heading), bundle, parcel, serial

    def _send(self, parcel: bytes, tag: Any, with_bundle: bool) -> int:
        serial = next(self.serials)
        future = _submitted(self.executor, *self._call(parcel, with_bundle, serial))
        self.sent[future] = _Sent(parcel, tag, serial)
        return serial

    def next_ended(self) -> list[tuple[Any, Any]]:
        """Wait until something has happened. Returns the tag and the result of a job, if that was a job's end."""
        done = wait([*self.sent, *self.starting], return_when=FIRST_COMPLETED).done
        future = next((future for future in self.sent if future in done), None)
        if future is None:
            self._start_in_turn()
            return []
        job = self.sent.pop(future)
        result = _result_of(future)
        if isinstance(result, LacksBundle):
            self._send_again(job, result.worker)
            return []
        return [(job.tag, result)]

    def _send_again(self, job: _Sent, worker: str) -> None:
        """It goes out at once. It takes the bundle along, unless one has gone out for that worker since it left."""
        if job.serial > self.bundle_sent.get(worker, -1):
            self.bundle_sent[worker] = self._send(job.parcel, job.tag, with_bundle=True)
        else:
            self._send(job.parcel, job.tag, with_bundle=False)


def _submitted(executor: Executor, *call: Any) -> Future[Any]:
    try:
        return executor.submit(*call)
    except Exception as error:  # each executor has errors of its own for that
        raise Interruption(f"the executor takes no more work: {_first_line(error)}") from None


def _first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".partition("\n")[0].rstrip(".: ")


def _get_ready(libraries: set[str], progress: Progress | None) -> None:
    """The first job of a local process. With it comes the bundle, and after it no run waits for an import."""
    if "torch" in libraries:
        torch_loop.import_all()


def _result_of(future: Future[Any]) -> Any:
    try:
        result = future.result()
    except Interruption:
        raise
    except (Exception, CancelledError) as error:
        raise Interruption(f"the executor has lost a run: {_first_line(error)}") from None
    if isinstance(result, BaseException):
        raise result
    return result


def _require_same_version(executor: Executor) -> None:
    """Ask one worker, with a call that needs nothing of ours. Each job checks its own worker again."""
    asked = _submitted(executor, pkgutil.resolve_name, "plb_cli.version:__version__")
    try:
        theirs = asked.result()
    except ImportError:
        raise InputError(f"a worker has no plb; install plb {__version__} on all") from None
    except (Exception, CancelledError) as error:
        raise Interruption(f"the executor does not answer: {_first_line(error)}") from None
    finally:
        asked.cancel()
    if theirs != __version__:
        raise job_packing.other_version(theirs, __version__)
