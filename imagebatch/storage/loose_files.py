"""Files that a command writes among the user's own, such as `iconic crop`'s.

A list in the folder records what we wrote there. Any other file, or one of ours that has since been edited,
is never replaced.
"""

import json
from contextlib import suppress
from typing import Self

from imagebatch.errors import BadInput
from imagebatch.hashing import digest
from imagebatch.storage.names import MARKER
from imagebatch.storage.store import Storage

WRITTEN_LIST = f"{MARKER}-written"


class LooseFiles:
    """Use it in a `with` block, which saves the list as it ends."""

    def __init__(self, storage: Storage, folder: str) -> None:
        self.storage, self.folder = storage, folder
        self.earlier = self._read_list()
        self.written: dict[str, str] = {}  # the digest of each file, by its path in the folder

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.written.items() - self.earlier.items():
            listed = self._read_list() | self.written  # read again, for another command that wrote meanwhile
            self.storage.write(f"{self.folder}/{WRITTEN_LIST}", json.dumps(listed, indent=0).encode())

    def write(self, name: str, data: bytes, content_type: str = "") -> None:
        """Raises `BadInput` where the user has a file of that name."""
        url = f"{self.folder}/{name}"
        if found := self.storage.find(url):
            ours = digest(data), self.written.get(name), self.earlier.get(name)
            if found.is_folder or digest(self.storage.read(url)) not in ours:
                raise BadInput(f"{url} exists, and is not as iconic-crop wrote it; move it, or pass another --output")
        self.storage.write(url, data, content_type)
        self.written[name] = digest(data)

    def _read_list(self) -> dict[str, str]:
        url = f"{self.folder}/{WRITTEN_LIST}"
        with suppress(ValueError):  # with a damaged list, no file counts as ours
            return json.loads(self.storage.read(url)) if self.storage.find(url) else {}
        return {}
