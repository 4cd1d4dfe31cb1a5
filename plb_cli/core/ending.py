"""Getting out of a method whose run is over."""

import os
import sys
import threading
import weakref
from typing import NoReturn

from plb_cli.core.recorder import Recorder
from plb_cli.errors import InputError

OTHER_PROCESS = (
    "the method hands the oracle to another process, where its calls cannot be counted; query it from the method's "
    "own process, in threads if you like"
)
SWALLOWED = (
    "The run is over, but the method catches the exception that ends it and queries again. Kill the process, and "
    "write `except Exception` in place of a bare `except`."
)
IN_THREAD = "the run is over; a method that waits for this thread must pass this exception on, as a thread pool does"

STUBBORN = 20
"""A method that has caught the end of its run this often is in a loop around a bare `except:`."""


class RunEnded(BaseException):
    """Unwinds a method whose run is over. Not an Exception, so that `except Exception` in a method lets it pass."""


class RunEndedInThread(Exception):
    """The same in another thread. Thread pools pass only an Exception on to their caller, and hang on the rest."""


class Ending:
    """Raises the exception that ends one run, in the way that works where the query came from."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.process = os.getpid()
        self.thread = threading.current_thread()
        self.raised = 0
        _LIVE.add(self)

    def leave(self) -> NoReturn:
        """Raise out of the query under way."""
        if os.getpid() != self.process:
            raise InputError(OTHER_PROCESS)
        if threading.current_thread() is not self.thread:
            raise RunEndedInThread(IN_THREAD)
        self.raised += 1
        if self.raised == STUBBORN:
            print(SWALLOWED, file=sys.stderr, flush=True)
        raise RunEnded


_LIVE: "weakref.WeakSet[Ending]" = weakref.WeakSet()


def _close_copies() -> None:
    """A forked process holds copies of the oracles. Ending their runs sends its queries to `leave`.

    Asking for the process's id at each query would do the same, but adds 6% to a step on a short chain.
    """
    for ending in _LIVE:
        ending.recorder.status = "stopped"


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_copies)
