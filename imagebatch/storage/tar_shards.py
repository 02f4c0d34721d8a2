"""WebDataset tar shards.

A tar file has no index, so to list one is to read it. A run therefore lists a new shard as one row, and the
worker that gets the row finds the photos and analyses them in one pass. It leaves an index for the next run.
"""

import gzip
import json
import posixpath
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import astuple, dataclass
from itertools import groupby

from imagebatch.cells import Row
from imagebatch.errors import BadPhoto, Status
from imagebatch.hashing import digest, fingerprint
from imagebatch.limits import MAX_FILE_BYTES
from imagebatch.settings import SourceSettings
from imagebatch.storage.folders import kind_by_name
from imagebatch.storage.rows import Columns, Kind
from imagebatch.storage.store import Storage
from imagebatch.storage.tables import as_text, parse_record
from imagebatch.storage.urls import extension

MAX_SIDECAR_BYTES = 1 << 20
_TEXT_SIDECARS = {"cls": "label", "txt": "txt"}
Member = tuple[tarfile.TarInfo, bytes]


@dataclass(frozen=True)
class TarShards:
    storage: Storage
    settings: SourceSettings
    default_tag: str
    index_folder: str | None = None

    def indexed(self, shard: Row) -> list[Row] | None:
        """The photos that an earlier run found in this very version of the shard."""
        if not self.index_folder or not self.storage.find(self._index(shard)):
            return None
        index = json.loads(gzip.decompress(self.storage.read(self._index(shard))))
        return index["photos"] if index["version"] == shard["version"] else None

    def read(self, shard: Row) -> Iterator[tuple[Row, bytes]]:
        """Each photo's row and bytes, in one pass. Raises `BadPhoto` where the shard itself is damaged."""
        rows = []
        for key, sample in groupby(self._members(shard), lambda member: posixpath.splitext(member[0].name)[0]):
            for row, data in self._photos(shard["uri"], key, list(sample)):
                rows.append(row)
                yield row, data
        if self.index_folder:
            index = json.dumps({"version": shard["version"], "photos": rows})
            self.storage.write(self._index(shard), gzip.compress(index.encode(), 1))

    def _index(self, shard: Row) -> str:
        return f"{self.index_folder}/{fingerprint(shard['uri'], astuple(self.settings), self.default_tag)}.json.gz"

    def _members(self, shard: Row) -> Iterator[Member]:
        file = self.storage.open(shard["uri"], shard["bytes"])
        try:
            with tarfile.open(fileobj=file, mode="r:", errors="backslashreplace") as archive:
                while member := archive.next():
                    if member.isfile():
                        limit = MAX_SIDECAR_BYTES if kind_by_name(member.name) == Kind.OTHER else MAX_FILE_BYTES
                        file.seek(member.offset_data)
                        yield member, file.read(member.size) if member.size <= limit else b""
                file.seek(archive.offset)
                if file.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):  # tarfile takes damage for the end
                    raise tarfile.ReadError("it has no end marker")
        except tarfile.TarError as error:
            raise BadPhoto(Status.TRUNCATED, f"the shard is cut short or damaged: {error}") from None

    def _photos(self, url: str, key: str, sample: list[Member]) -> Iterator[tuple[Row, bytes]]:
        record: Row = dict.fromkeys(self.settings.carry)
        for member, data in sample:
            if extension(member.name) == "json":
                with suppress(ValueError):  # a photo with a damaged sidecar is still a photo
                    record |= parse_record(data)
            elif column := _TEXT_SIDECARS.get(extension(member.name)):
                record[column] = data.decode(errors="replace").strip()
        photos = [(member, data) for member, data in sample if kind_by_name(member.name) != Kind.OTHER]
        for member, data in photos:
            columns = Columns.find(record, self.settings, f"{member.name} in {url}", needs_path=False)
            name = (key if len(photos) == 1 else member.name).removeprefix("./")
            row = columns.describe(record, name, name.partition("/")[0] if "/" in name else self.default_tag)
            row |= {column: as_text(row[column]) for column in self.settings.carry}
            row |= {"uri": f"{url}#bytes={member.offset_data:013}+{member.size}", "bytes": member.size}
            row |= {"version": digest(data), "_kind": kind_by_name(member.name)}
            yield row | ({"image_id": name} if len(photos) > 1 else {}), data
