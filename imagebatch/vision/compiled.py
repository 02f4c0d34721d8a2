"""The one way that loops are compiled: on first use, and kept on disk for every later process."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def compiled(function: Callable[..., Any]) -> Any:
    kernel: Any = numba.njit(fastmath=True, nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # a read-only container with no home folder still works, with a slower start
        kernel.enable_caching()
    return kernel
