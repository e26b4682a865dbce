"""Compile a function with numba, the same way everywhere."""

from collections.abc import Callable
from typing import Any

from numba import njit


def kernel[Function: Callable[..., Any]](function: Function, signature: Any = None) -> Function:
    """`njit` that releases the GIL, divides as numpy does, and caches its machine code on disk.

    With no writable folder for the cache, as in a read-only container, each process compiles anew.
    There is no `fastmath`: it makes results depend on the processor.
    """
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    try:
        return njit(signature, cache=True, **options)(function)
    except RuntimeError, OSError:
        return njit(signature, **options)(function)
