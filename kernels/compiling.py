"""How every kernel is compiled.

Kernels allocate nothing: callers pass output and scratch arrays. That lets Numba drop reference
counting, whose atomic updates would make threads that share an array wait for each other.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """An entry point for Python: cached on disk, and releasing the GIL."""
    return cast(Function, numba.njit(cache=True, nogil=True, **_OPTIONS)(function))


def step(function: Function) -> Function:
    """A piece of a kernel, inlined into its callers. Python cannot call it."""
    return cast(Function, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function))


def subroutine(function: Function) -> Function:
    """A large or seldom-run piece of a kernel, which is not worth inlining. Python cannot call it."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))
