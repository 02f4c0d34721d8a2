"""From a source to rows of photos. Workers do the listing."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.arrow import among, conform, same, with_columns
from imagebatch.cells import Row
from imagebatch.engine.parcels import Made, Note, Parcel
from imagebatch.engine.workers import Done, Read, Routed, Rows, Workers
from imagebatch.errors import BadInput, BadPhoto, StorageFault
from imagebatch.manifest.buckets import by_hash
from imagebatch.manifest.photos import DELETED, KIND, latest_changes, one_row_each
from imagebatch.outputs.shard_index import ShardIndexes
from imagebatch.storage.layouts import FOLDER, Part
from imagebatch.storage.overlap import overlapped
from imagebatch.storage.rows import Kind
from imagebatch.storage.sources import CATALOGUE, Source
from imagebatch.storage.store import Entry, Storage

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

PHOTOS, SHARDS = "photos", "shards"
PARTS_A_TASK, BYTES_A_TASK = 16, 64 << 20  # one folder or span of a table is too little work for a task
LOOK_UPS_A_TASK = 20_000  # about 20 seconds on an object store
LOOK_UPS_WORTH_A_TASK = 1000  # about a second, which is worth giving to an idle core
ROWS_A_TASK = 250_000  # a task holds them all in memory at once


@dataclass(frozen=True)
class Listing:
    photos: Rows  # a photo may have several
    schema: pa.Schema
    shards: Rows = field(default_factory=Rows)  # tar files that have no index yet
    counts: Counter[str] = field(default_factory=Counter)  # tagged_rows, other_files and unversioned

    @classmethod
    def of(cls, done: Done, schema: pa.Schema) -> "Listing":
        return cls(done.rows[PHOTOS], schema, done.rows[SHARDS], sum(done.notes, Counter()))


def list_source(workers: Workers, source: Source, limit: int = 0, indexes: ShardIndexes | None = None) -> Listing:
    """List the source's photos, or only the first `limit` of them.

    Without `indexes`, tar shards are read here. With them, a shard that has no index is left to the caller.
    """
    if source.kind == CATALOGUE:
        table = _catalogue_table(workers, source)
        return list_frame(workers, table.limit(limit) if limit else table, source)
    parts, source = source.parts, replace(source, parts=[])
    known_bytes = 0 if source.kind == FOLDER or source.has_versions else sum(part.size or 0 for part in parts)
    by_work = max(len(parts) // PARTS_A_TASK, known_bytes // BYTES_A_TASK, workers.cores())
    groups = 1 if limit else min(len(parts), by_work)
    return Listing.of(workers.run(partial(_list_parts, source, parts, groups, limit, indexes), groups), source.schema)


def list_frame(workers: Workers, table: "DataFrame", source: Source) -> Listing:
    from imagebatch.engine.session import arrow_schema, quoted

    table = table.select(*map(quoted, source.catalogue_columns(table.columns)))
    schema = source.catalogue_schema(arrow_schema(table))
    return Listing.of(workers.from_frame(table, lambda batch: sort_out([source.catalogue_rows(batch)])), schema)


def _catalogue_table(workers: Workers, source: Source) -> "DataFrame":
    from pyspark.errors import AnalysisException

    try:
        table = workers.session().table(source.url.removeprefix(CATALOGUE))
        table.columns  # noqa: B018  (Spark Connect looks the name up only now)
    except AnalysisException as error:
        raise BadInput(f"cannot read {source.url}: {str(error).splitlines()[0]}") from None
    return table


def _list_parts(
    source: Source, parts: Sequence[Part], groups: int, limit: int, indexes: ShardIndexes | None, group: int
) -> Made:
    batches = (batch for part in parts[group::groups] for batch in source.batches(part))
    unpacked = (piece for batch in batches for piece in _with_shards_listed(batch, source, indexes))
    return sort_out(_first_photos(unpacked, limit) if limit else unpacked)


def _with_shards_listed(
    batch: pa.RecordBatch, source: Source, indexes: ShardIndexes | None
) -> Iterator[pa.RecordBatch]:
    is_shard = same(batch[KIND], Kind.SHARD.value)
    yield batch.filter(~is_shard) if is_shard.any() else batch
    for shard in batch.filter(is_shard).to_pylist():
        if indexes is None:
            yield from (pa.RecordBatch.from_pylist([row], source.schema) for row in _read_shard(source, shard))
        else:
            photos = indexes.photos_of(shard["uri"], shard["version"])
            yield pa.RecordBatch.from_pylist([shard] if photos is None else photos, source.schema)


def _read_shard(source: Source, shard: Row) -> Iterator[Row]:
    try:
        yield from (row for row, _ in source.shards.read(shard))
    except BadPhoto as error:
        raise BadInput(f"{shard['uri']}: {error.message}") from None


def _first_photos(batches: Iterable[pa.RecordBatch], limit: int) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield (photos := batch.filter(~same(batch[KIND], Kind.OTHER.value))[:limit])
        if not (limit := limit - len(photos)):
            return


def sort_out(batches: Iterable[pa.RecordBatch | pa.Table]) -> Made:
    """Hand on the photos and the shards, and count what sizes the later steps."""
    counts: Counter[str] = Counter()
    for table in map(pa.table, batches):
        photos = table.filter(~among(table[KIND], [Kind.OTHER, Kind.SHARD]))
        shards = table.filter(same(table[KIND], Kind.SHARD.value))
        counts["other_files"] += len(table) - len(photos) - len(shards)
        counts["tagged_rows"] += pc.sum(pc.max_element_wise(pc.list_value_length(photos["tags"]), 1)).as_py() or 0
        counts["unversioned"] += photos["version"].null_count
        yield from (Parcel(PHOTOS, photos), Parcel(SHARDS, shards))
    yield Note(counts)


def takes_versions_on_trust(source: Source, listing: Listing) -> bool:
    """Whether a photo may be listed although its file is gone."""
    return source.kind != FOLDER and not source.has_versions and listing.counts["unversioned"] < listing.photos.count


def with_versions(workers: Workers, listing: Listing, storage: Storage, unanswered: Rows = Rows()) -> Listing:
    """One row for each photo, with the versions that the source does not give looked up.

    For a table of changes, `unanswered` adds the photos whose look-up failed on the last run.
    """
    look_ups, rows = listing.counts["unversioned"] + unanswered.count, listing.photos.count
    groups = max(math.ceil(look_ups / LOOK_UPS_A_TASK), math.ceil(rows / ROWS_A_TASK), 1)
    groups = max(groups, min(workers.cores(), look_ups // LOOK_UPS_WORTH_A_TASK))
    by_id = partial(by_hash, "image_id", groups)
    feeds = {"listed": Routed(listing.photos, by_id, listing.schema), "more": Routed(unanswered, by_id, listing.schema)}
    return replace(listing, photos=workers.run(partial(_look_up, storage), groups, **feeds).rows[PHOTOS])  # type: ignore[arg-type]


def _look_up(storage: Storage, group: int, listed: Read, more: Read) -> Made:
    photos = listed()
    is_needed = pc.field("version").is_null() & pc.field("uri").is_valid()
    if DELETED in photos.schema.names:
        photos, others = latest_changes(photos), more()
        photos = pa.concat_tables([photos, others.filter(~among(others["image_id"], photos["image_id"]))])
        is_needed &= ~pc.coalesce(pc.field(DELETED), False)
    else:
        photos = one_row_each(photos)
    unknown = photos.filter(is_needed)
    entries = list(overlapped(partial(_stat, storage), unknown["uri"].to_pylist()))
    versions = pa.array([entry and entry.version for entry in entries], pa.string())
    sizes = pa.array([entry and entry.size for entry in entries], pa.int64())
    yield Parcel(PHOTOS, photos.filter(~is_needed))
    yield Parcel(PHOTOS, conform(with_columns(unknown, {"version": versions, "bytes": sizes}), photos.schema))


def _stat(storage: Storage, uri: str) -> Entry | None:
    with suppress(StorageFault):  # reading the photo will meet the same fault, and report it
        entry = storage.stat(uri)
        return None if entry.is_folder else entry
    return None
