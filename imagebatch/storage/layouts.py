"""Telling from a location's files what kind of source it is. This happens on the driver, before Spark starts."""

import re
from collections import Counter, deque
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from itertools import chain, islice
from typing import NamedTuple

from imagebatch.errors import BadInput, StorageFault
from imagebatch.storage import folders, tables
from imagebatch.storage.rows import Kind
from imagebatch.storage.store import REQUESTS_IN_FLIGHT, Entry, Storage
from imagebatch.storage.text_files import Span, open_text
from imagebatch.storage.urls import extension, name_of, parent

FOLDER, TAR = "folder", "tar"
# In order of precedence, where a folder holds several kinds: img2dataset leaves Parquet beside its tar files.
_FILE_KINDS = (TAR, tables.PARQUET, tables.DELIMITED, tables.JSON_LINES)
PEEK_ENTRIES, PEEK_FOLDERS = 20_000, 40  # the most of a folder of photos that the driver lists
# What Spark and Hive skip: files and folders that are hidden or unfinished. `_day=1` is a partition.
_HIDDEN = re.compile(r"/\.|/_[^/=]*(/|$)|\._COPYING_$|_\$folder\$$")


class Part(NamedTuple):
    """What one task lists: a file, a span of one, or a folder with or without the folders in it."""

    entry: Entry
    deep: bool = True
    span: Span | None = None

    @property
    def size(self) -> int | None:
        """The bytes that it stands for, or None for a folder of unknown size."""
        if self.span:
            return min(self.span.end, self.entry.size) - self.span.start
        return None if self.entry.is_folder and self.deep else self.entry.size


class Layout(NamedTuple):
    kind: str | None  # None where nothing was found that could be a source
    root: str
    files: list[Entry]  # of a folder of photos, those that the driver saw; of tables or shards, all
    folders: list[Part]  # of a folder of photos


def find_layout(storage: Storage, url: str) -> Layout:
    found = storage.find(url)
    if found and found.is_folder:
        root, (parts, files) = url, _peek(storage, url)
    elif found and (kind := tables.format_of(url)):
        return Layout(kind, parent(url), [found], [])
    else:
        root, parts = parent(url), []
        matches = (entry for entry in storage.scan(root) if fnmatchcase(entry.url, url))
        files = [found] if found else list(matches) if "*" in url else []
        if not files:
            raise BadInput(f"the source {url} does not exist")
    unseen = [part.entry for part in parts if part.deep]
    kind = _main_kind(storage, root, files) or (FOLDER if unseen else None)
    if kind in (FOLDER, None):
        return Layout(kind, root, files, parts or [Part(entry) for entry in files])
    # Tables and shards are few beside their photos, so the driver can list them all, and split the large ones.
    files = sorted({*files, *_walk_all(storage, unseen)})
    files = [entry for entry in files if _is_data(entry, root) and _kind_by_name(entry.url) in (kind, None)]
    named = [entry for entry in files if _kind_by_name(entry.url) or _is_unnamed_part(entry.url)]
    return Layout(kind, root, named, [])


def _peek(storage: Storage, root: str) -> tuple[list[Part], list[Entry]]:
    """Split a folder into parts, breadth first, and give the files met on the way."""
    parts: list[Part] = []
    files: list[Entry] = []
    waiting, seen = deque([Entry(root, True)]), 0
    while waiting and seen < PEEK_ENTRIES and len(parts) < PEEK_FOLDERS:
        folder = waiting.popleft()
        entries = list(islice(folders.children(storage, folder.url), PEEK_ENTRIES))
        seen += len(entries)
        files += [entry for entry in entries if not entry.is_folder]
        is_cut_short = len(entries) == PEEK_ENTRIES
        parts.append(Part(folder._replace(size=sum(entry.size for entry in entries)), deep=is_cut_short))
        waiting += [] if is_cut_short else sorted(entry for entry in entries if entry.is_folder)
    for folder in list(waiting)[:PEEK_FOLDERS]:  # a tree may be many folders wide before its first file
        files += [] if len(files) > PEEK_FOLDERS else islice(folders.walk(storage, folder.url), PEEK_FOLDERS)
    return parts + [Part(folder) for folder in waiting], files


def _walk_all(storage: Storage, waiting: list[Entry]) -> list[Entry]:
    files: list[Entry] = []
    with ThreadPoolExecutor(REQUESTS_IN_FLIGHT) as threads:
        while waiting:
            listings = threads.map(lambda folder: list(folders.children(storage, folder.url)), waiting)
            entries = list(chain.from_iterable(listings))
            files += [entry for entry in entries if not entry.is_folder]
            waiting = [entry for entry in entries if entry.is_folder]
    return files


def _is_data(entry: Entry, root: str) -> bool:
    return not entry.is_folder and not _HIDDEN.search(entry.url.removeprefix(root))


def _kind_by_name(url: str) -> str | None:
    """The kind of table or shard that a file in a folder is. A `.json` or `.txt` is more often a note or a sidecar."""
    if extension(url) == TAR:
        return TAR
    is_doubtful = tables.table_extension(url) in ("json", "txt", "tab") and not name_of(url).startswith("part-")
    return None if is_doubtful else tables.format_of(url)


def _is_unnamed_part(url: str) -> bool:
    """Hive, Trino and Athena give their files a number and no extension."""
    return tables.table_extension(url) in ("", "c000") and any(map(str.isdigit, name_of(url)))


def _main_kind(storage: Storage, root: str, files: list[Entry]) -> str | None:
    by_name = Counter(folders.kind_by_name(entry.url) for entry in files)
    data = [entry for entry in files if _is_data(entry, root)]
    kinds = Counter(_kind_by_name(entry.url) for entry in data)
    kind = next((kind for kind in _FILE_KINDS if kinds[kind]), None)
    # A README or a cover picture beside shards does not make them a folder of photos.
    if kind and by_name[Kind.PHOTO] < kinds[kind]:
        return kind
    if not by_name[Kind.PHOTO] and (kind := _kind_by_content(storage, data)):
        return kind
    return FOLDER if by_name[Kind.PHOTO] or by_name[Kind.FILE] else None


def _kind_by_content(storage: Storage, files: list[Entry]) -> str | None:
    for entry in files:
        if extension(entry.url) in ("orc", "avro"):
            raise _unread_format(entry)
        if entry.size and _is_unnamed_part(entry.url):
            try:
                with open_text(storage, entry) as file:
                    start = file.read(64)
            except StorageFault:  # it may be a photo, whose row will give the reason
                return None
            if start.startswith((b"ORC", b"Obj\x01", b"SEQ")) or re.match(rb"[ -~]+\x01[ -~\\]", start):
                raise _unread_format(entry)
            return tables.PARQUET if start.startswith(b"PAR1") else tables.JSON_LINES if start[:2] == b'{"' else None
    return None


def _unread_format(entry: Entry) -> BadInput:
    return BadInput(f"{entry.url} is ORC, Avro or Hive's own text; read it through Spark, with --input table:NAME")


def refuse_lake_above(storage: Storage, url: str) -> None:
    """The user may have pointed at one partition of a lake table, or at its data folder."""
    folder = parent(url)
    while folder.partition("://")[2 if "://" in folder else 0].strip("/"):
        try:
            for name in ("_delta_log", ".hoodie"):
                if storage.find(f"{folder}/{name}"):
                    folders.refuse_lake(folder, name)
            for entry in islice(storage.scan(f"{folder}/metadata"), 1000):
                folders.refuse_lake(f"{folder}/metadata", name_of(entry.url))
        except StorageFault:  # the user's access may end at the source
            return
        folder = parent(folder)
        if folder.endswith(":/"):
            return
