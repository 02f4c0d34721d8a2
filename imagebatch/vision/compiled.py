"""The one way that loops are compiled: on first use, and kept on disk for every later process.

numba keeps compiled code beside the source, but will not even read a folder that it cannot write. So on a
read-only install, what `iconic compile` left there is copied to the folder that numba can use.
"""

import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba

from imagebatch.hashing import digest

OPTIONS: dict[str, Any] = {"fastmath": True, "nogil": True, "error_model": "numpy"}
COPIED_FROM = "copied-from-install"  # a file in the copy that says which compiled code it started from


def compiled(function: Callable[..., Any]) -> Any:
    try:
        kernel = _cached_kernel(function)
    except (RuntimeError, OSError):  # with nowhere at all to write, it still works, with a slower start
        return numba.njit(**OPTIONS)(function)
    installed = Path(function.__code__.co_filename).with_name("__pycache__")
    with suppress(OSError):  # what could not be copied is compiled again
        _copy_compiled_code(installed, Path(kernel.stats.cache_path))
    return kernel


def _cached_kernel(function: Callable[..., Any]) -> Any:
    """Cached where numba chooses (NUMBA_CACHE_DIR, the install, the home folder), or else in a temporary folder."""
    with suppress(RuntimeError):
        return numba.njit(cache=True, **OPTIONS)(function)
    config: Any = numba.config
    configured, config.CACHE_DIR = config.CACHE_DIR, str(_private_temporary_folder())
    try:
        return numba.njit(cache=True, **OPTIONS)(function)
    finally:  # the setting is the whole program's, and a kernel reads it only as it is made
        config.CACHE_DIR = configured


def _private_temporary_folder() -> Path:
    """The same for all of one user's processes. Code is loaded from it, so nobody else may be able to write there."""
    if not hasattr(os, "getuid"):  # Windows, where the temporary folder is the user's own
        return Path(tempfile.gettempdir(), "iconic-crop-compiled")
    folder = Path(tempfile.gettempdir(), f"iconic-crop-compiled-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & (stat.S_IWGRP | stat.S_IWOTH):
        raise PermissionError(f"others can write to {folder}")
    return folder


@cache
def _copy_compiled_code(installed: Path, writable: Path) -> None:
    """Once for each install, so that what is compiled later, as for another processor, is not overwritten."""
    if installed.resolve() == writable.resolve():
        return
    indexes = sorted(installed.glob("*.nbi"))
    version = digest(b"".join(index.read_bytes() for index in indexes)).encode()
    marker = writable / COPIED_FROM
    if not indexes or (marker.exists() and marker.read_bytes() == version):
        return
    for file in [*installed.glob("*.nbc"), *indexes]:  # code first, so that no index names code that is not there
        _write_whole(writable / file.name, file.read_bytes())
    _write_whole(marker, version)


def _write_whole(path: Path, content: bytes) -> None:
    """Workers start together, and none may read a half-written file."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as partial:
        partial.write(content)
    os.replace(partial.name, path)
