"""Parquet tables of photos: with a column of paths, or of bytes, as img2dataset and Hugging Face write them."""

import json
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import quote

import pyarrow as pa
import pyarrow.parquet as pq

from imagebatch.cells import Row
from imagebatch.errors import BadInput, BadPhoto, Status
from imagebatch.settings import SourceSettings
from imagebatch.storage.rows import Columns, Kind, PathRules, plain_name
from imagebatch.storage.store import Entry, Storage
from imagebatch.storage.tables import BATCH_ROWS, open_parquet, parquet_errors, partition_values

_BYTES_NAMES = ("image", "jpg", "jpeg", "png", "webp", "img", "photo", "image_bytes", "bytes", "content")
PHOTOS_A_READ = 16


def find_columns(file: pq.ParquetFile, url: str, root: str, settings: SourceSettings) -> tuple[Columns, str | None]:
    """The columns' roles, and the column of bytes if the photos are packed."""
    schema = file.schema_arrow
    named = [plain_name(settings.path_column)] if settings.path_column else _BYTES_NAMES
    packed = next((field.name for field in schema if plain_name(field.name) in named and _holds_bytes(field)), None)
    names = [*schema.names, *partition_values(url, root)]
    if packed is None:
        return Columns.find(names, settings, url), None
    names.remove(packed)
    return Columns.find(names, replace(settings, path_column=""), url, needs_path=False), packed


def list_parquet(
    storage: Storage, entry: Entry, root: str, settings: SourceSettings, paths: PathRules
) -> Iterator[Row]:
    """Reads only the columns that describe the photos."""
    file = open_parquet(storage, entry.url, entry.size)
    columns, packed = find_columns(file, entry.url, root, settings)
    schema, inherited = file.schema_arrow, partition_values(entry.url, root)
    wanted = {*columns.roles.values(), *columns.carry.values(), *(["status"] if packed else [])} & set(schema.names)
    if packed and pa.types.is_struct(kind := schema.field(packed).type) and kind.get_field_index("path") >= 0:
        wanted.add(f"{packed}.path")
    label_names = _label_names(schema, columns.roles.get("tag"))
    relative, number = entry.url.removeprefix(f"{root}/"), 0
    with parquet_errors(entry.url):
        for group in range(file.num_row_groups):
            batches = file.iter_batches(BATCH_ROWS, [group], sorted(wanted))
            records = (record for batch in batches for record in batch.to_pylist())
            for position, record in zip(range(file.metadata.row_group(group).num_rows), records):
                record, number = record | inherited, number + 1
                if label_names:
                    record[columns.roles["tag"]] = label_names.get(record[columns.roles["tag"]])
                if packed is None:
                    yield paths.photo(record, columns)
                    continue
                # Hugging Face's file names repeat from class to class, so only with the row are they an id.
                name = (record.get(packed) or {}).get("path")
                row = columns.describe(
                    record, f"{relative}/{number - 1}" + (f"/{name}" if name else ""), paths.default_tag
                )
                row["uri"] = f"{entry.url}#column={quote(packed, '')}&group={group}&row={position:09}"
                row["version"] = row["version"] or f"{entry.version}-{number - 1}"
                row["bytes"] = entry.size // file.metadata.num_rows
                # img2dataset keeps a row for each link that it could not fetch.
                yield row | ({"_kind": Kind.OTHER} if str(record.get("status")).startswith("failed_to_") else {})


class PackedReader:
    """Bytes from packed Parquet. Asked in order, it reads each row group once."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage
        self.place: tuple[str, str, int] | None = None
        self.file: pq.ParquetFile
        self.cells: Iterator[pa.Scalar] = iter(())
        self.next_row = 0

    def read(self, url: str, column: str, group: int, row: int) -> bytes:
        place, self.place = self.place, None  # a fault leaves no half-read state behind
        try:
            with parquet_errors(url):
                if place is None or place[0] != url:
                    self.file = open_parquet(self.storage, url)
                if place != (url, column, group) or row < self.next_row:
                    batches = self.file.iter_batches(PHOTOS_A_READ, [group], [column], use_threads=False)
                    self.cells, self.next_row = (cell for batch in batches for cell in batch.column(0)), 0
                while self.next_row <= row:
                    cell, self.next_row = next(self.cells), self.next_row + 1
        except (BadInput, StopIteration, IndexError) as error:
            raise BadPhoto(Status.CORRUPT, str(error) or f"{url} no longer has this row") from None
        self.place, value = (url, column, group), cell.as_py()
        return (value.get("bytes") if isinstance(value, dict) else value) or b""


def _holds_bytes(field: pa.Field) -> bool:
    if pa.types.is_struct(field.type):
        return field.type.get_field_index("bytes") >= 0
    return pa.types.is_binary(field.type) or pa.types.is_large_binary(field.type)


def _label_names(schema: pa.Schema, column: str | None) -> dict[int, str]:
    """Hugging Face stores class numbers, and their names in the file's metadata."""
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    return dict(enumerate(features.get(column, {}).get("names", ())))
