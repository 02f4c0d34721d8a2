"""The one module that deletes. It removes only files whose names are ours, so a user's own are safe anywhere."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress

from imagebatch.storage import names
from imagebatch.storage.overlap import overlapped
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import LOCAL, name_of, protocol_of


def remove_run(storage: Storage, url: str) -> None:
    """The record goes first, so that a run that is left half deleted does not pass for complete."""
    storage.remove(f"{url}/run.json")
    for entry in list(storage.scan(url)):
        if entry.is_folder and not os.path.islink(entry.url):
            empty_folder(storage, entry.url, names.RUN_FILE)
    empty_folder(storage, url, names.RUN_FILE)


def empty_folder(storage: Storage, folder: str, ours: re.Pattern[str] | Callable[[str], bool]) -> None:
    """Remove our files and drafts that lie directly in a folder, and then the folder if nothing else is in it."""
    is_ours = ours.fullmatch if isinstance(ours, re.Pattern) else ours
    files = [entry.url for entry in storage.scan(folder) if not entry.is_folder]
    _remove_all(storage, [url for url in files if is_ours(name_of(url)) or url.endswith(names.DRAFT)])
    if protocol_of(folder) == LOCAL:
        with suppress(OSError):
            os.rmdir(folder)


def remove_made_files(storage: Storage, urls: Iterable[str]) -> None:
    _remove_all(storage, [url for url in urls if names.is_made_file(name_of(url)) or url.endswith(names.DRAFT)])


def clear_trial(storage: Storage, url: str) -> None:
    """Remove what `--sample` wrote. A folder with a published run is an output, and no trial."""
    if storage.find(f"{url}/LATEST"):
        return
    for entry in list(storage.scan(f"{url}/{names.RUNS}")):
        if names.RUN.fullmatch(name_of(entry.url)):
            remove_run(storage, entry.url)
    for entry in list(storage.scan(f"{url}/{names.FILES}")):
        if entry.is_folder and re.fullmatch("[0-9a-f]{2}", name_of(entry.url)):
            empty_folder(storage, entry.url, names.is_made_file)
    empty_folder(storage, f"{url}/{names.JOURNAL}", names.JOURNAL_ENTRY)


def _remove_all(storage: Storage, urls: list[str]) -> None:
    list(overlapped(storage.remove, urls))
