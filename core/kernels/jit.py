"""The one set of numba options."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and cache on disk. Sums keep their order, and NaN and infinity keep their meaning."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract"})(function))


def inlined(function: Function) -> Function:
    """Compile into each calling kernel, where constant arguments stay constant."""
    return cast(Function, numba.njit(inline="always")(function))
