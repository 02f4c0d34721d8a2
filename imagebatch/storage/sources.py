"""What a SOURCE is, found on the driver before Spark starts, and how workers list its parts.

To add a kind of source, add a function that turns one file into photo rows to `_READERS`.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from imagebatch.cells import Row
from imagebatch.errors import BadInput, BadPhoto, StorageFault
from imagebatch.settings import SourceSettings
from imagebatch.storage import folders, tables
from imagebatch.storage.parquet_photos import find_columns, list_parquet
from imagebatch.storage.rows import USUAL_NAMES, Columns, Kind, PathRules, photo_row
from imagebatch.storage.store import Entry, Storage
from imagebatch.storage.tar_shards import TarShards
from imagebatch.storage.urls import absolute, canonical, extension, name_of, parent, protocol_of

CATALOGUE = "table:"
FOLDER = "folder"
PEEK_ENTRIES, PEEK_FOLDERS = 20_000, 40  # the most that the driver lists, to split the work and tell the kind


class Part(NamedTuple):
    """A file, or a folder with or without the folders in it."""

    entry: Entry
    deep: bool = True


@dataclass(frozen=True)
class Source:
    url: str
    kind: str  # FOLDER, CATALOGUE or a key of _READERS
    root: str
    parts: list[Part]
    settings: SourceSettings
    storage: Storage
    protocols: frozenset[str]
    carried: dict[str, pa.DataType] = field(default_factory=dict)
    has_versions: bool = False  # every row is sure to come with one
    index_folder: str | None = None  # where tar shards' indexes are kept; without one, listing reads the shards

    @property
    def name(self) -> str:
        """The tag of photos that come with none."""
        name = name_of(self.url.removeprefix(CATALOGUE))
        return name_of(self.root) if "*" in name else name.removesuffix(f".{extension(name)}") or name

    @property
    def shards(self) -> TarShards:
        return TarShards(self.storage, self.settings, self.name, self.index_folder)

    def paths(self, table: str) -> PathRules:
        return PathRules(parent(table if self.url != self.root else self.root), self.protocols, self.name)

    def rows(self, part: Part) -> Iterator[Row]:
        for entry in folders.walk(self.storage, part.entry.url, part.deep) if part.entry.is_folder else [part.entry]:
            if self.kind == FOLDER:
                yield folders.folder_photo(entry, self.root)
            elif not part.entry.is_folder or _kind_of(entry.url) == self.kind:
                yield from _READERS[self.kind][1](self, entry)


def _text_columns(source: Source, url: str) -> tuple[Columns, Iterator[Row]]:
    named = [getattr(source.settings, f"{role}_column") for role in USUAL_NAMES]
    expected = [*filter(None, named), *(name for usual in USUAL_NAMES.values() for name in usual)]
    names, records = tables.read_table(source.storage, url, expected)
    inherited = tables.partition_values(url, source.root)
    return Columns.find([*names, *inherited], source.settings, url), (record | inherited for record in records)


def _text_rows(source: Source, entry: Entry) -> Iterator[Row]:
    if entry.size:
        (columns, records), paths = _text_columns(source, entry.url), source.paths(entry.url)
        for row in (paths.photo(record, columns) for record in records):
            yield row | {name: tables.as_text(row[name]) for name in columns.carry}


def _parquet_rows(source: Source, entry: Entry) -> Iterator[Row]:
    return list_parquet(source.storage, entry, source.root, source.settings, source.paths(entry.url))


def _tar_rows(source: Source, entry: Entry) -> Iterator[Row]:
    known = {"version": entry.version, "bytes": entry.size, "tags": [source.name], "_kind": Kind.SHARD}
    shard = photo_row(entry.url.removeprefix(f"{source.root}/"), entry.url, **known)
    if source.index_folder:
        indexed = source.shards.indexed(shard)
        yield from [shard] if indexed is None else indexed
        return
    try:
        yield from (row for row, _ in source.shards.read(shard))
    except BadPhoto as error:
        raise BadInput(f"{entry.url}: {error.message}") from None


# In order of precedence, where a folder holds several kinds: img2dataset leaves Parquet beside its tar files.
_READERS: dict[str, tuple[tuple[str, ...], Callable[[Source, Entry], Iterator[Row]]]] = {
    "tar": (("tar",), _tar_rows),
    "parquet": (tables.PARQUET, _parquet_rows),
    "delimited": (("csv", "tsv"), _text_rows),
    "json_lines": (("jsonl", "ndjson"), _text_rows),
}


def _kind_of(url: str) -> str | None:
    if folders.kind_by_name(url) != Kind.OTHER:
        return FOLDER
    is_hidden = name_of(url).startswith((".", "_"))
    return next((kind for kind, (endings, _) in _READERS.items() if extension(url) in endings and not is_hidden), None)


def open_source(location: str, settings: SourceSettings, storage: Storage, own_protocol: str = "file") -> Source:
    """Tell the kind of a source and check what can be checked at once. `own_protocol` serves catalogue tables."""
    allowed = frozenset(map(canonical, settings.allow_protocol))
    if location.startswith(CATALOGUE):
        return Source(location, CATALOGUE, absolute("."), [], settings, storage, allowed | {own_protocol})
    url = absolute(location)
    found = storage.find(url)
    if found and found.is_folder:
        root, (parts, files) = url, _peek(storage, url)
    else:
        root = parent(url)
        files = [found] if found else [e for e in storage.scan(root) if "*" in url and fnmatchcase(e.url, url)]
        parts = [Part(entry) for entry in files]
        if not files:
            raise BadInput(f"the source {url} does not exist")
    is_one_table = found and not found.is_folder and extension(url) in tables.JSON_LINES + tables.DELIMITED
    kind = (
        "delimited"
        if is_one_table
        else _main_kind(url, files, is_all=not any(p.entry.is_folder and p.deep for p in parts))
    )
    source = Source(url, kind, root, parts, settings, storage, allowed | {protocol_of(url)})
    return _checked(source, [entry for entry in files if is_one_table or _kind_of(entry.url) == kind])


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
        parts.append(Part(folder, deep=len(entries) == PEEK_ENTRIES))
        waiting += [] if parts[-1].deep else sorted(entry for entry in entries if entry.is_folder)
    for folder in list(waiting)[:PEEK_FOLDERS]:  # a tree may be many folders wide before its first file
        files += [] if len(files) > PEEK_FOLDERS else islice(folders.walk(storage, folder.url), PEEK_FOLDERS)
    return parts + [Part(folder) for folder in waiting], files


def _main_kind(url: str, files: list[Entry], is_all: bool) -> str:
    kinds = Counter(_kind_of(entry.url) for entry in files)
    photos = sum(folders.kind_by_name(entry.url) == Kind.PHOTO for entry in files)
    packed = next((kind for kind in _READERS if kinds[kind]), None)
    # A README or a cover picture beside shards does not make them a folder of photos.
    if packed and (photos < kinds[packed] or not kinds[FOLDER]):
        return packed
    if not kinds[FOLDER] and is_all:
        if any(entry.url.endswith(("gz", ".zip", ".xlsx", ".xls")) for entry in files):
            raise BadInput(f"the source {url} is an archive or a workbook; unpack it, or save it as CSV UTF-8")
        raise BadInput(f"the source {url} holds no photos, tables or shards")
    return FOLDER


def _checked(source: Source, files: list[Entry]) -> Source:
    """Check the first file's columns, find the types of the carried ones, and give each known file its own part."""
    carried = dict.fromkeys(source.settings.carry, pa.string())
    if source.kind == FOLDER:
        if carried or any(getattr(source.settings, f"{role}_column") for role in USUAL_NAMES):
            raise BadInput(f"{source.url} is a folder of photos, which has no columns to name")
        return source
    first = max(files, key=lambda entry: entry.size > 0)
    if source.kind == "parquet":
        _refuse_lake_above(source.storage, first.url)
        file = tables.open_parquet(source.storage, first.url, first.size)
        (columns, packed), types = find_columns(file, first.url, source.root, source.settings), file.schema_arrow
        source = replace(source, has_versions=packed is not None)
        carried |= {name: types.field(column).type for name, column in columns.carry.items() if column in types.names}
    elif source.kind == "tar":
        source = replace(source, has_versions=True)
    else:
        _text_columns(source, first.url)
    if source.kind != "tar" and next(source.rows(Part(first)), None) is None and len(files) == 1:
        raise BadInput(f"the source {source.url} has no rows")
    deep = [part for part in source.parts if part.entry.is_folder and part.deep]
    inside = tuple(f"{part.entry.url}/" for part in deep)
    return replace(
        source, carried=carried, parts=[Part(e) for e in sorted(files) if not e.url.startswith(inside)] + deep
    )


def _refuse_lake_above(storage: Storage, url: str) -> None:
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
