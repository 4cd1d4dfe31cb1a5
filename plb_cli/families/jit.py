"""Compilation with numba, and a disk cache that can save time but can never fail a run or serve stale code.

The cache uses private parts of numba, so pyproject.toml caps numba at the version that CI tests.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import numba
from numba.core.caching import FunctionCache

from plb_cli.errors import PACKAGE

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


@cache
def _kernel_sources() -> str:
    sources = (path.read_text(encoding="utf-8") for path in sorted(PACKAGE.rglob("*.py")))
    kernels = "".join(source for source in sources if "\n@compiled" in source or "\n@entry_point" in source)
    return hashlib.sha256(kernels.encode()).hexdigest()


class _Cache(FunctionCache):
    def _index_key(self, signature: Any, codegen: Any) -> Any:
        """numba's own key misses an edit to a compiled helper in another file."""
        return super()._index_key(signature, codegen), _kernel_sources()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged file, which unpickling reports in many ways
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # such as a full disk
            super().save_overload(signature, result)


def compiled(function: Callable[..., Any]) -> Any:
    """Compile a function for other compiled code to call.

    No compiled function allocates an array, so none counts references. None uses `fastmath`: it groups a sum one way
    in fresh code and another way in cached code, and a method such as Polyak's step turns that into another count.
    """
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def entry_point(function: Callable[..., Any]) -> Any:
    """Compile a function for Python to call. It is cached on disk with all that it calls."""
    kernel = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no cache folder can be written
        kernel._cache = _Cache(function)
    return kernel
