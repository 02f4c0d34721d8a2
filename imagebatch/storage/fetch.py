"""Reading photos' bytes from their URIs, whether each is a file or lies inside a tar or Parquet shard."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar
from urllib.parse import unquote

from imagebatch.errors import BadPhoto, Status, StorageFault
from imagebatch.hashing import digest
from imagebatch.limits import check_file_size
from imagebatch.storage.overlap import overlapped
from imagebatch.storage.parquet_photos import PackedReader
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import IN_PARQUET, IN_TAR

T = TypeVar("T")
UNKNOWN_SIZE = 1 << 20  # what a photo of unknown size counts for, towards the bytes that are read ahead
OUTAGE = 200  # when storage cannot serve this many photos in a row, it is down, and the run stops


class Original(NamedTuple):
    data: bytes
    picture: str  # the hash of the bytes


@dataclass(frozen=True)
class Fetch(Generic[T]):
    """A photo to read and, afterwards, what came of it."""

    uri: str | None
    size: int | None
    purpose: T  # the caller's own
    found: Original | BadPhoto | None = None  # None until it is read

    @property
    def picture(self) -> str | None:
        return self.found.picture if isinstance(self.found, Original) else None


def read_photo(uri: str, storage: Storage | None = None) -> bytes:
    """The bytes behind a manifest's `uri`, from inside a shard too."""
    storage = storage or Storage()
    return _read(storage, PackedReader(storage), uri, None)


def fetch(storage: Storage, photos: Iterable[Fetch[T]]) -> Iterator[Fetch[T]]:
    """Fill in each photo's bytes, or why there are none, in order. Packed photos should come sorted by `uri`."""
    packed, outage = PackedReader(storage), 0

    def load(photo: Fetch[T]) -> Fetch[T]:
        if photo.found is not None:
            return photo
        try:
            data = _read(storage, packed, photo.uri, photo.size)
        except (BadPhoto, StorageFault) as error:
            return replace(photo, found=blame_photo(error))
        return replace(photo, found=Original(data, digest(data)))

    # Photos in Parquet share one reader, so they are loaded here, in order. All others are loaded in threads.
    in_order = (load(photo) if IN_PARQUET.fullmatch(photo.uri or "") else photo for photo in photos)
    for photo in overlapped(load, in_order, lambda photo: photo.size or UNKNOWN_SIZE):
        outage = outage + 1 if getattr(photo.found, "status", None) == Status.UNAVAILABLE else 0
        if outage >= OUTAGE:
            raise StorageFault(f"storage is down: {OUTAGE} reads in a row failed, the last with: {photo.found!s}")
        yield photo


def blame_photo(error: BadPhoto | StorageFault) -> BadPhoto:
    """The error as the failure of one photo. A fault that concerns more than one object is raised again."""
    if isinstance(error, BadPhoto):
        return error
    if error.status is None:
        raise error
    return BadPhoto(error.status, str(error))


def is_gone(storage: Storage, uri: str) -> bool:
    """True only where storage says so: an outage is no proof. A packed photo is gone when its shard is."""
    packed = IN_PARQUET.fullmatch(uri) or IN_TAR.fullmatch(uri)
    try:
        return storage.find(packed["shard"] if packed else uri) is None
    except StorageFault as fault:
        blame_photo(fault)
        return False


def _read(storage: Storage, packed: PackedReader, uri: str | None, size: int | None) -> bytes:
    if uri is None:
        raise BadPhoto(Status.BAD_PATH, "the path is blank, or is not valid UTF-8")
    if found := IN_PARQUET.fullmatch(uri):
        return packed.read(found["shard"], unquote(found["column"]), int(found["group"]), int(found["row"]))
    if found := IN_TAR.fullmatch(uri):
        check_file_size(length := int(found["length"]))
        return storage.read(found["shard"], length, int(found["start"])) if length else b""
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
