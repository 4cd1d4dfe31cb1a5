"""How a job travels to another process, and how it is carried out there.

A command's instances and methods, with the user's code and data in them, form one *bundle*. A worker gets that once.
The *parcel* of each job only points into it.
"""

import io
import os
import pickle
import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from plb_cli.core import Instance, Method
from plb_cli.errors import InputError, RunError
from plb_cli.user import code
from plb_cli.version import __version__

KEPT_BUNDLES = 4
"""A worker of a cluster may serve several commands at once."""

_BUNDLES: dict[str, Sequence[object]] = {}
_ONE_JOB = threading.Lock()
"""A worker may have several threads. Their runs would disturb each other's generators, so it makes one at a time."""

_AT_IMPORT = uuid.uuid4().hex

SHARES_OUR_PROCESS = (
    "the executor's workers are threads of this process. Runs there would disturb your program and gain nothing, as a "
    "process makes one run at a time. Give jobs= in its place, or an executor with processes of its own"
)


def _process() -> str:
    """Tells this process from all others. Two machines can share an id, and a forked process shares the rest."""
    return f"{_AT_IMPORT} {os.getpid()}"


class Heading(NamedTuple):
    """What a worker must know of the caller. It has only built-in types, so that any version of plb can read it."""

    version: str
    bundle: str
    jax_has_doubles: bool
    process: str


class LacksBundle(NamedTuple):
    """A worker's reply to a parcel that it cannot open yet."""

    worker: str


class Packer:
    """Packs the bundle and the parcels of one command."""

    def __init__(self, shared: Sequence[Instance | Method]) -> None:
        jax = sys.modules.get("jax")
        self.shared = shared
        self.heading = Heading(__version__, uuid.uuid4().hex, bool(jax and jax.config.jax_enable_x64), _process())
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

        def reducer_override(self, thing: object) -> Any:
            if _is_parametrized(thing):  # which torch refuses to pickle, though its class can travel by value
                return _blank, (type(thing),), vars(thing)
            return super().reducer_override(thing)

    file = io.BytesIO()
    try:
        with code.pickled_by_value():
            Pickler(file).dump(thing)
    except Exception as error:
        raise InputError(f"your code must be copied to the workers, and cannot be: {error}") from None
    return file.getvalue()


def _is_parametrized(thing: object) -> bool:
    torch = sys.modules.get("torch")
    return bool(torch and isinstance(thing, torch.nn.Module) and torch.nn.utils.parametrize.is_parametrized(thing))


def _blank(kind: type) -> object:
    return object.__new__(kind)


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


def carry_out(heading: tuple[Any, ...], bundle: bytes | None, parcel: bytes, serial: int) -> Any:
    """What a worker does with a job. Our errors are returned, so that no executor has to understand them.

    `serial` makes each call differ from all others, since an executor may remember results.
    """
    if heading[0] != __version__:
        return other_version(__version__, heading[0])
    caller = Heading(*heading)
    if caller.process == _process():
        return InputError(SHARES_OUR_PROCESS)
    with _ONE_JOB, _precision(caller.jax_has_doubles):
        try:
            if caller.bundle not in _BUNDLES:
                if bundle is None:
                    return LacksBundle(_process())
                _BUNDLES[caller.bundle] = _unpickled(bundle, ())
                for old in list(_BUNDLES)[:-KEPT_BUNDLES]:
                    del _BUNDLES[old]
            return _unpickled(parcel, _BUNDLES[caller.bundle])(None)
        except (InputError, RunError, KeyboardInterrupt) as error:
            return error


@contextmanager
def _precision(jax_has_doubles: bool) -> Iterator[None]:
    """JAX gets the caller's precision, whatever an earlier command has left on this worker."""
    if not (jax_has_doubles or "jax" in sys.modules):
        yield
        return
    import jax

    had_doubles = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", jax_has_doubles)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", had_doubles)
