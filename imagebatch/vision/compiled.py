"""The one way that loops are compiled: on first use, and kept on disk for every later process."""

from typing import Any

import numba

compiled: Any = numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
