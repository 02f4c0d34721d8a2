"""Which photos `iconic crop` reads, and what it calls their thumbnails."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from imagebatch.errors import BadInput
from imagebatch.storage.folders import kind_by_name, walk
from imagebatch.storage.loose_files import WRITTEN_LIST, LooseFiles
from imagebatch.storage.rows import Kind
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import absolute


class NamedPhoto(NamedTuple):
    path: Path
    name: str  # its thumbnails' path in the output folder, less the size and the extension


def find_photos(given: Sequence[str]) -> list[NamedPhoto]:
    """The files as given, then the folders' photos, named by their paths from the folder that holds all of those."""
    paths = list(dict.fromkeys(map(Path, given)))
    photos = [NamedPhoto(path, path.stem) for path in paths if not path.is_dir()]
    if folders := [path for path in paths if path.is_dir()]:
        photos += _named_by_place(folders)
    if not photos:
        raise BadInput(f"there are no photos in {', '.join(given)}")
    return photos


def refuse_shared_names(photos: Sequence[NamedPhoto]) -> None:
    name, count = Counter(photo.name for photo in photos).most_common(1)[0]
    if count > 1:
        raise BadInput(f"two photos are named {name}, and would share a thumbnail; crop them into separate folders")


def _named_by_place(folders: list[Path]) -> list[NamedPhoto]:
    top = os.path.commonpath([os.path.abspath(folder) for folder in folders])
    found = {Path(os.path.relpath(path, top)): path for folder in folders for path in _photos_in(folder)}
    # A camera may leave IMG_1.HEIC beside IMG_1.JPG. Such twins keep their extensions.
    stems = Counter(place.with_suffix("") for place in found)
    return [
        NamedPhoto(path, (place if stems[place.with_suffix("")] > 1 else place.with_suffix("")).as_posix())
        for place, path in sorted(found.items())
    ]


def _photos_in(folder: Path) -> Iterator[Path]:
    """The files that are named like photos, less the thumbnails of earlier runs."""
    storage, root = Storage(), absolute(folder)
    urls = [entry.url for entry in walk(storage, root) if kind_by_name(entry.url) == Kind.PHOTO]
    ours = _written_by_us(storage, {os.path.dirname(url) for url in urls})
    return (folder / os.path.relpath(url, root) for url in urls if url not in ours)


def _written_by_us(storage: Storage, folders: set[str]) -> set[str]:
    """What the lists in these folders, or in any above them, record."""
    outputs = {above for folder in map(Path, folders) for above in (folder, *folder.parents)}
    listed = [str(output) for output in outputs if os.path.isfile(output / WRITTEN_LIST)]
    return {os.path.join(output, name) for output in listed for name in LooseFiles(storage, output).earlier}
