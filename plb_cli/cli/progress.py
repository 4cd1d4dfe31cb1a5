"""The progress bar. It counts what has finished, and says what is running."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from plb_cli.engine.tasks import Watcher

COUNT = "{n:.0f} finished in {elapsed}; now {desc}"
BAR = "{percentage:3.0f}%|{bar:20}| {elapsed}, about {remaining} left; now {desc}"
"""It takes the place of the count where the number of runs is known."""


class _Bar(Watcher):
    """Passes what it hears on to tqdm."""

    def __init__(self, meter: Any) -> None:
        self.meter = meter
        self.finished = 0

    def expect(self, jobs: int) -> None:
        self.meter.total = self.finished + jobs
        self.meter.bar_format = BAR

    def start(self, title: str) -> None:
        self.meter.set_description_str(title, refresh=False)

    def advance(self, share: float) -> None:
        if self.meter.total:
            self._show(self.finished + share)

    def finish(self) -> None:
        self.finished += 1
        self._show(self.finished)

    def _show(self, count: float) -> None:
        if self.meter.total:
            count = min(count, 0.999 * self.meter.total)
        self.meter.update(max(0, count - self.meter.n))


@contextmanager
def bar() -> Iterator[Watcher]:
    """The bar shows on a terminal only, once the work has taken a second."""
    if not sys.stderr.isatty():
        yield Watcher()
        return
    from tqdm import tqdm

    with tqdm(delay=1, leave=False, miniters=0, smoothing=0, bar_format=COUNT, dynamic_ncols=True) as meter:
        ended = threading.Event()

        def keep_clock_going() -> None:
            while not ended.wait(0.5):
                meter.update(0)

        clock = threading.Thread(target=keep_clock_going, daemon=True)
        clock.start()
        try:
            yield _Bar(meter)
        finally:
            ended.set()
            clock.join()
