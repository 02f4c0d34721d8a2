"""The local disk behind a protocol of its own, with a delay on every request."""

import os
import time
from pathlib import Path
from typing import Any

import fsspec
from fsspec.implementations.local import LocalFileSystem

from imagebatch.storage import protocols


class SlowFileSystem(LocalFileSystem):
    protocol = "slow"
    async_impl = True  # like an object store, it needs no request to make a folder

    def __init__(self, delay: float = 0, **options: Any) -> None:
        super().__init__(auto_mkdir=True)
        self.delay = delay

    @classmethod
    def _strip_protocol(cls, path: Any) -> str:
        return super()._strip_protocol(path.removeprefix("slow://") if isinstance(path, str) else path)


def _delayed(name: str) -> Any:
    def request(self: SlowFileSystem, *arguments: Any, **options: Any) -> Any:
        time.sleep(self.delay)
        paths = [self._strip_protocol(part) if isinstance(part, str) else part for part in arguments]
        return getattr(LocalFileSystem(auto_mkdir=True), name)(*paths, **options)

    return request


for method in ("info", "ls", "cat_file", "pipe_file", "put_file", "rm_file"):
    setattr(SlowFileSystem, method, _delayed(method))


def register(folder: Path) -> None:
    """Make the protocol known here, and to workers that start from now on, as an installed package would."""
    fsspec.register_implementation("slow", SlowFileSystem)
    protocols.SAFE_OUTPUTS += ("slow",)  # type: ignore[assignment]
    (package := folder / "slow-0.dist-info").mkdir()
    (package / "METADATA").write_text("Name: slow\nVersion: 0\n")
    (package / "entry_points.txt").write_text(f"[fsspec.specs]\nslow = {__name__}:SlowFileSystem\n")
    os.environ["PYTHONPATH"] = os.pathsep.join([str(folder), str(Path(__file__).parents[1])])
