"""Switching the precision of torch and of JAX for a while. Both keep it in a global setting."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def torch_type(torch: Any, kind: Any) -> Iterator[None]:
    """With this default type."""
    previous = torch.get_default_dtype()
    torch.set_default_dtype(kind)
    try:
        yield
    finally:
        torch.set_default_dtype(previous)


@contextmanager
def jax_doubles(jax: Any, enabled: bool = True) -> Iterator[None]:
    """With or without double precision."""
    previous = jax.config.read("jax_enable_x64")
    jax.config.update("jax_enable_x64", enabled)
    try:
        yield
    finally:
        jax.config.update("jax_enable_x64", previous)
