"""From a source to a DataFrame with one row a photo. Workers do the listing."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as f
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from imagebatch.cells import Row
from imagebatch.engine.batches import to_batches
from imagebatch.engine.session import cores, map_items, quoted, refuse
from imagebatch.errors import BadInput, StorageFault
from imagebatch.settings import SourceSettings
from imagebatch.storage.inputs import open_input
from imagebatch.storage.overlap import overlapped
from imagebatch.storage.rows import PHOTO_SCHEMA, Columns, Kind, PathRules
from imagebatch.storage.sources import CATALOGUE, FOLDER, Part, Source, open_source
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import LOCAL


def read_source(
    spark: SparkSession, source: str, settings: SourceSettings = SourceSettings(), storage: Storage | None = None
) -> DataFrame:
    """The photos of a folder, table, shards or picks, in the form that the stages take."""
    return only_photos(list_photos(spark, open_input(str(source), settings, storage or Storage())))


def photos_from(
    table: DataFrame, settings: SourceSettings = SourceSettings(), storage: Storage | None = None
) -> DataFrame:
    """The same, from your own DataFrame of paths."""
    source = open_source(f"{CATALOGUE}photos", settings, storage or Storage(), LOCAL)
    return _one_row_each(_catalogue_rows(table, source), source)


def only_photos(listed: DataFrame) -> DataFrame:
    return listed.where(f.col("_kind") != Kind.OTHER.value)


def list_photos(spark: SparkSession, source: Source, limit: int = 0) -> DataFrame:
    """One row a photo, and one for each file that is not a photo."""
    rows = list_rows(spark, source, limit)
    return rows if source.kind == FOLDER else _one_row_each(rows, source)


def list_rows(spark: SparkSession, source: Source, limit: int = 0) -> DataFrame:
    """The source's rows as they stand, where a photo may have several."""
    if source.kind == CATALOGUE:
        try:
            table = spark.table(source.url.removeprefix(CATALOGUE))
            table.columns  # noqa: B018  (Spark Connect looks the name up only now)
        except AnalysisException as error:
            raise BadInput(f"cannot read {source.url}: {str(error).splitlines()[0]}") from None
        return _catalogue_rows(table.limit(limit) if limit else table, source)
    carried = pa.schema([(name, _spark_type(kind)) for name, kind in source.carried.items()])
    schema = pa.schema([*PHOTO_SCHEMA, *to_arrow_schema(from_arrow_schema(carried, prefer_timestamp_ntz=True))])
    parts, source = source.parts, replace(source, parts=[])

    def first_photos(parts: Sequence[Part]) -> Iterator[pa.RecordBatch]:
        """The worker stops by itself. Spark's `limit` would hang up on it, and it would print a trace."""
        photos = (row for part in parts for row in source.rows(part) if row["_kind"] != Kind.OTHER)
        return to_batches(islice(photos, limit), schema)

    if limit:
        return map_items(spark, [parts], first_photos, schema)
    return map_items(spark, parts, lambda part: to_batches(source.rows(part), schema), schema)


def _spark_type(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(kind):
        return kind.value_type
    return pa.int64() if pa.types.is_unsigned_integer(kind) else pa.string() if pa.types.is_null(kind) else kind


def _catalogue_rows(table: DataFrame, source: Source) -> DataFrame:
    columns = Columns.find(table.columns, source.settings, source.url)
    rules = PathRules(source.root, source.protocols, source.name)
    table = table.select(*map(quoted, {*columns.roles.values(), *columns.carry.values()}))
    types = to_arrow_schema(table.schema)
    if pa.types.is_binary(types.field(columns.roles["path"]).type):
        raise BadInput(f"{source.url} holds bytes, not paths; pass a folder of its rows as plain Parquet instead")
    schema = pa.schema([*PHOTO_SCHEMA, *((name, types.field(column).type) for name, column in columns.carry.items())])

    def convert(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        return to_batches((rules.photo(record, columns) for batch in batches for record in batch.to_pylist()), schema)

    return table.mapInArrow(convert, from_arrow_schema(schema, prefer_timestamp_ntz=True))  # type: ignore[arg-type]


def one_uri() -> Column:
    """In a group by `image_id`, its one `uri`."""
    first, last = f.min("uri"), f.max("uri")
    message = f.format_string("the id '%s' stands for two photos: %s and %s", "image_id", first, last)
    return f.when(first != last, refuse(message)).otherwise(first)


def _one_row_each(rows: DataFrame, source: Source) -> DataFrame:
    """Merge the rows of a photo, such as one for each tag, and find the versions that the table does not give."""
    merged = {name: f.max(quoted(name)) for name in ("version", "category", "_kind", "bytes")}
    merged |= {name: f.first(quoted(name), ignorenulls=True) for name in rows.columns[len(PHOTO_SCHEMA) :]}
    merged |= {"uri": one_uri(), "eligible": f.min("eligible")}
    merged["tags"] = f.array_sort(f.array_distinct(f.flatten(f.collect_list("tags"))))
    # Spark would size these partitions by bytes, but the cost is a request for each row.
    grouped = rows.repartition(2 * cores(rows.sparkSession), "image_id").groupBy("image_id")
    photos = grouped.agg(*(merged[name].alias(name) for name in rows.columns[1:]))
    storage = source.storage

    def with_version(row: Row) -> Row:
        if row["version"] is None and row["uri"] is not None:
            with suppress(StorageFault):  # reading the photo will meet the same fault, and report it
                entry = storage.stat(row["uri"])
                return row if entry.is_folder else row | {"version": entry.version, "bytes": entry.size}
        return row

    def look_up(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            if batch["version"].null_count:
                yield from to_batches(overlapped(with_version, batch.to_pylist()), batch.schema)
            else:
                yield batch

    return photos if source.has_versions else photos.mapInArrow(look_up, photos.schema)  # type: ignore[arg-type]
