"""The state of the process around a run that has code from outside: its global random numbers, and torch's type."""

import pickle
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module

import numpy as np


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
