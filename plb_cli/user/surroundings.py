"""The state of the process around a user's code: its folder and streams, its random numbers and its precision."""

import os
import pickle
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import numpy as np


@contextmanager
def undisturbed() -> Iterator[None]:
    """Undo what a user's code may do to the process: a new folder, new streams, or NumPy raising on underflow."""
    folder, saved = os.getcwd(), (sys.stdout, sys.stderr, sys.dont_write_bytecode)
    sys.dont_write_bytecode = True  # bytecode is matched to its source by size and whole seconds, which hides an edit
    try:
        with np.errstate():
            yield
    finally:
        os.chdir(folder)
        sys.stdout, sys.stderr, sys.dont_write_bytecode = saved


@contextmanager
def torch_type(torch: Any, kind: Any) -> Iterator[None]:
    """With this default type in torch."""
    previous = torch.get_default_dtype()
    torch.set_default_dtype(kind)
    try:
        yield
    finally:
        torch.set_default_dtype(previous)


@contextmanager
def jax_doubles(jax: Any, enabled: bool = True) -> Iterator[None]:
    """With or without double precision in JAX."""
    previous = jax.config.read("jax_enable_x64")
    jax.config.update("jax_enable_x64", enabled)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", previous)


def torch_default() -> str | None:
    """The name of torch's default type, if torch is loaded. A run takes it along to a worker."""
    return str(sys.modules["torch"].get_default_dtype()).removeprefix("torch.") if "torch" in sys.modules else None


@contextmanager
def seeded(seed: int, torch_type: str | None) -> Iterator[Callable[[], bool]]:
    """Seed the global generators of `random`, NumPy and torch, and put them back afterwards.

    Yields a function that says whether any has been drawn from since.
    """
    torch = import_module("torch") if torch_type else sys.modules.get("torch")
    saved = random.getstate(), np.random.get_state(), torch and torch.get_rng_state()

    def state() -> object:
        return random.getstate(), pickle.dumps(np.random.get_state()), torch and torch.get_rng_state().numpy().tobytes()

    random.seed(seed)
    np.random.seed(seed)
    if torch:
        torch.default_generator.manual_seed(seed)
    if torch and torch_type:
        torch.set_default_dtype(getattr(torch, torch_type))
    start = state()
    try:
        yield lambda: state() != start
    finally:
        random.setstate(saved[0])
        np.random.set_state(saved[1])
        if torch:
            torch.set_rng_state(saved[2])
