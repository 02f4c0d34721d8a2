"""The one way that loops are compiled: on first use, and kept on disk for every later process."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _LeanCache(FunctionCache):
    """numba's own cache first imports the whole compiler and SciPy's BLAS, which costs more than all our imports."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def compiled(function: Callable[..., Any]) -> Any:
    kernel: Any = numba.njit(fastmath=True, nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # a read-only container with no home folder still works, with a slower start
        kernel._cache = _LeanCache(function)
    return kernel
