"""Telling what we wrote from what lies around it, so that an output may lie inside its source."""

from collections.abc import Callable
from functools import cache

from imagebatch.storage import names
from imagebatch.storage.store import Entry, Storage
from imagebatch.storage.urls import name_of


def own_entries(storage: Storage, folder: str) -> Callable[[Entry], bool]:
    """A test of whether an entry of this folder is ours, which costs one look-up at most."""
    is_marked = cache(lambda: storage.find(f"{folder}/{names.MARKER}") is not None)

    def is_ours(entry: Entry) -> bool:
        name = name_of(entry.url)
        return (name in names.OWN_FOLDERS and is_marked()) if entry.is_folder else names.is_made_file(name)

    return is_ours
