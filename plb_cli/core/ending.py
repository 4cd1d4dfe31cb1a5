"""Getting out of a method whose run is over, however the method was written."""

import mmap
import os
import signal
import sys
import threading
import time
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

from plb_cli.core.recorder import Recorder
from plb_cli.errors import InputError

OTHER_PROCESS = (
    "the method hands the oracle to another process, where its calls cannot be counted; query it from the method's "
    "own process, in threads if you like"
)

WAKE = getattr(signal, "SIGURG", None)
"""Interrupts a method that waits for a thread or process that will never answer. It is harmless if nobody listens."""

PATIENCE = 0.2
"""Seconds that a method gets to notice by itself that one of its threads has ended, and between two WAKEs."""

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
        self.process, self.thread = os.getpid(), threading.current_thread()
        self.raised = 0
        self.listening = False
        self.previous_handler: Any = None
        self.alarm: threading.Thread | None = None
        self.finished = mmap.mmap(-1, 1)  # one byte, which a forked process can read too
        _LIVE.add(self)

    def start(self) -> None:
        """Call this in the thread that runs the method, just before it does."""
        self.thread = threading.current_thread()
        if WAKE and self.thread is threading.main_thread():
            self.previous_handler, self.listening = signal.signal(WAKE, self._on_wake), True

    def finish(self) -> None:
        """Call this once the method has been left."""
        listened, self.listening = self.listening, False
        self.finished[0] = 1
        if listened and WAKE:
            signal.signal(WAKE, self.previous_handler or signal.SIG_DFL)

    def leave(self) -> NoReturn:
        """Raise out of the query under way."""
        if os.getpid() != self.process:
            if self.listening and WAKE:
                self._keep_waking(os.kill, self.process)
            raise InputError(OTHER_PROCESS)
        self.raised += 1
        if self.raised > STUBBORN:
            _raise_at_next_line()
        if threading.current_thread() is self.thread:
            raise RunEnded
        if self.listening and self.alarm is None:
            self.alarm = threading.Thread(target=self._keep_waking, args=(signal.pthread_kill, self.thread.ident))
            self.alarm.daemon = True
            self.alarm.start()
        raise RunEndedInThread("the run is over")

    def _keep_waking(self, send: Callable[[int, Any], None], receiver: int) -> None:
        """Send WAKE until the method has been left. One can be lost: Python drops what is raised in a finaliser."""
        time.sleep(PATIENCE)
        while not self.finished[0]:
            send(receiver, WAKE)
            time.sleep(PATIENCE)

    def _on_wake(self, number: int, frame: FrameType | None) -> None:
        if self.listening:
            raise RunEnded if self.recorder.status else InputError(OTHER_PROCESS)


def _raise_at_next_line() -> None:
    """Make the method raise once more at its next line, which lies in its `except` block and so outside the `try`."""

    def raise_again(frame: FrameType, event: str, argument: object) -> Any:
        if event == "line":
            raise RunEnded
        return raise_again

    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    if frame:
        sys.settrace(lambda *call: None)
        frame.f_trace = raise_again


_LIVE: "weakref.WeakSet[Ending]" = weakref.WeakSet()


def _close_copies() -> None:
    """A forked process holds copies of the oracles. Ending their runs sends its queries to `leave`."""
    for ending in _LIVE:
        ending.recorder.status = "stopped"


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_copies)
