"""From rows to their photos' bytes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple
from urllib.parse import unquote

from imagebatch.cells import Row
from imagebatch.errors import BadPhoto, Status, StorageFault
from imagebatch.limits import check_file_size
from imagebatch.storage.overlap import overlapped
from imagebatch.storage.parquet_photos import PackedReader
from imagebatch.storage.rows import Kind
from imagebatch.storage.store import Storage
from imagebatch.storage.tar_shards import TarShards
from imagebatch.storage.urls import IN_PARQUET, IN_TAR

UNKNOWN_SIZE = 1 << 20
OUTAGE = 200  # photos in a row that storage could not serve


class Fetched(NamedTuple):
    rows: list[Row]  # all of one photo
    data: bytes | BadPhoto | None  # None until it is read


def read_photo(uri: str, storage: Storage | None = None) -> bytes:
    """The bytes behind a manifest's `uri`, from inside a shard too."""
    storage = storage or Storage()
    return _read(storage, PackedReader(storage), uri, None)


def fetch(storage: Storage, photos: Iterable[Fetched], shards: TarShards | None = None) -> Iterator[Fetched]:
    """Fill in each photo's bytes, or why there are none, in order. An unopened shard gives all its photos."""
    packed, outage = PackedReader(storage), 0

    def load(photo: Fetched) -> Fetched:
        if photo.data is not None:
            return photo
        try:
            return Fetched(photo.rows, _read(storage, packed, photo.rows[0]["uri"], photo.rows[0].get("bytes")))
        except (BadPhoto, StorageFault) as error:
            return Fetched(photo.rows, _blame_photo(error))

    def in_order() -> Iterator[Fetched]:
        for photo in photos:
            first = photo.rows[0]
            if shards and first.get("_kind") == Kind.SHARD:
                yield from _open_shard(shards, photo.rows)
            else:
                yield load(photo) if IN_PARQUET.fullmatch(first["uri"] or "") else photo

    for photo in overlapped(load, in_order(), lambda photo: photo.rows[0].get("bytes") or UNKNOWN_SIZE):
        outage = outage + 1 if getattr(photo.data, "status", None) == Status.UNAVAILABLE else 0
        if outage >= OUTAGE:
            raise StorageFault(f"storage is down: {OUTAGE} reads in a row failed, the last with: {photo.data!s}")
        yield photo


def _read(storage: Storage, packed: PackedReader, uri: str | None, size: int | None) -> bytes:
    if uri is None:
        raise BadPhoto(Status.BAD_PATH, "the path is blank, or is not valid UTF-8")
    if found := IN_PARQUET.fullmatch(uri):
        return packed.read(found[1], unquote(found[2]), int(found[3]), int(found[4]))
    if found := IN_TAR.fullmatch(uri):
        check_file_size(length := int(found[3]))
        return storage.read(found[1], length, int(found[2])) if length else b""
    if size is None:
        try:
            _, is_folder, size, _ = storage.stat(uri)
        except StorageFault as fault:
            if fault.status != Status.DENIED:
                raise
            return storage.read(uri)  # only a GET's answer tells a denied object from bad keys
        if is_folder:
            raise BadPhoto(Status.BAD_PATH, f"{uri} is not a file")
    check_file_size(size)
    return storage.read(uri, size)


def _open_shard(shards: TarShards, rows: list[Row]) -> Iterator[Fetched]:
    try:
        for photo, data in shards.read(rows[0]):
            yield Fetched([row | photo | {"was": None} for row in rows], data or None)
    except (BadPhoto, StorageFault) as error:
        yield Fetched([row | {"bytes": None} for row in rows], _blame_photo(error))


def _blame_photo(error: BadPhoto | StorageFault) -> BadPhoto:
    if isinstance(error, BadPhoto):
        return error
    if error.status is None:
        raise error
    return BadPhoto(error.status, str(error))
