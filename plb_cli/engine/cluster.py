"""`--dask ADDRESS`: the executor of a Dask scheduler that is running already."""

import asyncio
import logging
import sys
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from plb_cli.errors import InputError

TIMEOUT = 5
"""The seconds within which a scheduler must answer."""


@contextmanager
def executor_at(address: str | None) -> Iterator[Executor | None]:
    """None without an address. Leaving the block cancels what still waits there, and leaves the cluster running."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            f'--dask needs the extra plb[dask]; install it with: {sys.executable} -m pip install "dask[distributed]"'
        ) from None
    try:
        asyncio.run(asyncio.wait_for(_greet(address), TIMEOUT))  # a client would wait for ever on a port that is silent
        client = Client(address, timeout=TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        cause = str(error) or f"there was no reply in {TIMEOUT} seconds"
        raise InputError(f"no Dask scheduler answers at {address}: {cause}") from None
    with _without_dasks_log(), client:
        if not client.nthreads():
            print(f"The scheduler at {address} has no worker yet; waiting for one.", file=sys.stderr)
        yield client.get_executor(pure=False)


@contextmanager
def _without_dasks_log() -> Iterator[None]:
    """A client that loses its scheduler logs a long traceback. The command says the same in one line."""
    loggers = [logging.getLogger("distributed"), logging.getLogger("distributed.client")]
    levels = [each.level for each in loggers]
    for each in loggers:
        each.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        for each, level in zip(loggers, levels, strict=True):
            each.setLevel(level)


async def _greet(address: str) -> None:
    from distributed import rpc

    async with rpc(address) as scheduler:
        await scheduler.identity()
