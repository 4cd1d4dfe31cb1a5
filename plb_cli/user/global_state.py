"""The state of the process around a user's code: its folder and streams, its random numbers and its precision."""

import os
import pickle
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from importlib import import_module
from typing import Any

import numpy as np


@contextmanager
def undisturbed() -> Iterator[None]:
    """Undo what a user's code may do to the process: a new folder, new streams, or NumPy raising on underflow."""
    folder = os.getcwd()
    saved = (sys.stdout, sys.stderr, sys.dont_write_bytecode)
    sys.dont_write_bytecode = True  # bytecode is matched to its source by size and whole seconds, which hides an edit
    try:
        with np.errstate():
            yield
    finally:
        os.chdir(folder)
        sys.stdout, sys.stderr, sys.dont_write_bytecode = saved


class TorchType:
    """A block with some default type in torch. It is entered at every step, for which `contextmanager` is too slow."""

    def __init__(self, torch: Any, kind: Any) -> None:
        self.torch = torch
        self.kind = kind

    def __enter__(self) -> None:
        self.previous = self.torch.get_default_dtype()
        if self.previous is not self.kind:
            self.torch.set_default_dtype(self.kind)

    def __exit__(self, *error: object) -> None:
        if self.previous is not self.torch.get_default_dtype():
            self.torch.set_default_dtype(self.previous)


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """The count of torch's threads changes its rounding, and the threads of several workers would fight."""
    torch = sys.modules.get("torch")
    if torch is None:
        yield
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def torch_default() -> str | None:
    """The name of torch's default type, if torch is loaded. A run takes it along to a worker."""
    if "torch" in sys.modules:
        return str(sys.modules["torch"].get_default_dtype()).removeprefix("torch.")
    return None


@contextmanager
def generators_kept() -> Iterator[None]:
    """Put the global generators of `random`, NumPy and torch back afterwards."""
    torch = sys.modules.get("torch")
    saved = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()
    try:
        yield
    finally:
        random.setstate(saved[0])
        np.random.set_state(saved[1])
        if torch:
            torch.set_rng_state(saved[2])


@contextmanager
def seeded(seed: int, type_name: str | None) -> Iterator[Callable[[], bool]]:
    """Seed those generators for a while, and give torch the default type that has this name.

    Yields a function that says whether any of them has been drawn from since.
    """
    torch = import_module("torch") if type_name else sys.modules.get("torch")

    def state() -> object:
        return random.getstate(), pickle.dumps(np.random.get_state()), torch and torch.get_rng_state().numpy().tobytes()

    with generators_kept(), TorchType(torch, getattr(torch, type_name)) if type_name else nullcontext():
        random.seed(seed)
        np.random.seed(seed)
        if torch:
            torch.default_generator.manual_seed(seed)
        start = state()
        yield lambda: state() != start
