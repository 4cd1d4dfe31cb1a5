"""How a job travels to another process, and how it is carried out there.

A command's instances and methods, with the user's code and data in them, form one *bundle*. A worker gets that once.
The *parcel* of each job only points into it.
"""

import io
import os
import pickle
import socket
import sys
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from plb_cli.core import Instance, Method
from plb_cli.errors import InputError, RunError
from plb_cli.user import code
from plb_cli.version import __version__

KEPT_BUNDLES = 4
"""A worker of a cluster may serve several commands at once."""

_BUNDLES: dict[str, Sequence[object]] = {}
_ONE_JOB = threading.Lock()
"""Runs that share a process would disturb each other's global generators, so it makes one at a time."""


class Heading(NamedTuple):
    """What a worker must know of the caller. It has only built-in types, so that any version of plb can read it."""

    version: str
    bundle: str
    jax_has_doubles: bool


class LacksBundle(NamedTuple):
    """A worker's reply to a parcel that it cannot open yet."""

    worker: str


class Packer:
    """Packs the bundle and the parcels of one command."""

    def __init__(self, shared: Sequence[Instance | Method]) -> None:
        jax = sys.modules.get("jax")
        self.shared = shared
        self.heading = Heading(__version__, uuid.uuid4().hex, bool(jax and jax.config.jax_enable_x64))
        self.bundle = _pickled(shared, lambda thing: None)

    def parcel(self, work: Callable[..., Any]) -> bytes:
        """One job."""
        return _pickled(work, self._place_in_bundle)

    def _place_in_bundle(self, thing: object) -> int | None:
        if not isinstance(thing, Instance | Method):
            return None
        return next((place for place, each in enumerate(self.shared) if each is thing), None)


def _pickled(thing: object, place_of: Callable[[object], int | None]) -> bytes:
    import cloudpickle

    class Pickler(cloudpickle.Pickler):
        persistent_id = staticmethod(place_of)

    file = io.BytesIO()
    try:
        with code.pickled_by_value():
            Pickler(file).dump(thing)
    except Exception as error:
        raise InputError(f"your code must be copied to the workers, and cannot be: {error}") from None
    return file.getvalue()


def _unpickled(data: bytes, shared: Sequence[object]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> object:
            return shared[place]

    try:
        return Unpickler(io.BytesIO(data)).load()
    except Exception as error:
        raise InputError(f"a worker cannot load its copy of your code: {type(error).__name__}: {error}") from None


def other_version(theirs: str, ours: str) -> InputError:
    """The refusal of a worker."""
    return InputError(f"a worker has plb {theirs}, and this is plb {ours}; install the same version on all")


def carry_out(heading: tuple[str, str, bool], bundle: bytes | None, parcel: bytes, serial: int) -> Any:
    """What a worker does with a job. Our errors are returned, so that no executor has to understand them.

    `serial` makes each call differ from all others, since an executor may remember results.
    """
    version, name, jax_has_doubles = heading
    if version != __version__:
        return other_version(__version__, version)
    with _ONE_JOB, _precision(jax_has_doubles):
        try:
            if name not in _BUNDLES:
                if bundle is None:
                    return LacksBundle(f"{socket.gethostname()} {os.getpid()}")
                _BUNDLES[name] = _unpickled(bundle, ())
                for old in list(_BUNDLES)[:-KEPT_BUNDLES]:
                    del _BUNDLES[old]
            return _unpickled(parcel, _BUNDLES[name])(None)
        except (InputError, RunError, KeyboardInterrupt) as error:
            return error


def _precision(jax_has_doubles: bool) -> AbstractContextManager[object]:
    if not jax_has_doubles:
        return nullcontext()
    import jax

    return jax.enable_x64(True)
