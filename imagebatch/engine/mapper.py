"""The one adapter that maps a function over photos, and skips those whose last result still holds."""

import pickle
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as f
from pyspark.sql.pandas.types import from_arrow_schema, from_arrow_type, to_arrow_schema

from imagebatch.cells import Row
from imagebatch.engine.batches import conform, whole_groups
from imagebatch.engine.context import Context
from imagebatch.engine.journal import Journal
from imagebatch.engine.sandbox import Analyser, analyse_all
from imagebatch.engine.session import cores, large, share
from imagebatch.errors import RETRIED, BadPhoto, Status
from imagebatch.hashing import digest, fingerprint
from imagebatch.storage.fetch import Fetched, fetch
from imagebatch.storage.overlap import overlapped
from imagebatch.storage.rows import Kind
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import PLACE_IN_SHARD

OUTCOME = pa.schema(
    [
        ("photo_width", pa.int32()),
        ("photo_height", pa.int32()),
        ("status", pa.string()),
        ("message", pa.string()),
        ("stale", pa.bool_()),
        ("recipe", pa.string()),
    ]
)
BOX = [(name, pa.int32()) for name in "xywh"]
PLANNED = "planned"
WRITTEN = "_written"  # orders several previous rows for one key
PHOTOS_A_BATCH = 64


@dataclass(frozen=True)
class Recipe:
    """The usual recipe: a hash of what all the rows share, and of one row's inputs."""

    shared: str

    def __call__(self, *inputs: object) -> str:
        return fingerprint(self.shared, inputs)


@dataclass(frozen=True)
class Work:
    """What a stage does to each photo."""

    results: pa.Schema
    analyser: Analyser  # gives a dict of results, with the photo's size, for each of the photo's rows
    keys: tuple[str, ...] = ("image_id",)  # what one result is for
    inputs: tuple[str, ...] = ()  # the columns that `recipe` takes
    recipe: Callable[..., str] = Recipe("")  # a fingerprint of everything but the photo that a result depends on
    save: Callable[[Storage, Row], Row] | None = None  # writes what does not belong in the manifest

    @property
    def remembered(self) -> pa.Schema:
        return pa.schema([("uri", pa.string()), ("version", pa.string()), *OUTCOME, *self.results])


def partition_count(rows: DataFrame, context: Context) -> int:
    return context.partitions or 2 * cores(rows.sparkSession)


def map_photos(wanted: DataFrame, work: Work, previous: DataFrame | None, context: Context) -> DataFrame:
    """`wanted`, with the outcome, the results and `reused` added. All the rows of a photo share one read."""
    kept = [field for field in to_arrow_schema(wanted.schema) if field.name != "_kind"]
    schema = pa.schema(
        [*(field.with_nullable(True) for field in kept), *OUTCOME, *work.results, ("reused", pa.bool_())]
    )
    if previous is not None:
        wanted = wanted.join(large(_last_results(previous, work)), list(work.keys), "left")
    # A shard's photos stay together and in order. Hashing spreads the rest, and with them the changed ones.
    place = f.regexp_replace("uri", PLACE_IN_SHARD, "")
    rows = wanted.repartition(partition_count(wanted, context), place).sortWithinPartitions("uri", *work.keys)
    # Pickled apart, so that the worker, which only moves bytes, never imports the numerics.
    analyser = share(wanted.sparkSession, pickle.dumps(work.analyser))
    task = _Task(schema, work.keys, work.remembered.names, work.inputs, work.recipe, work.save, analyser, context)
    return rows.mapInArrow(task.run, from_arrow_schema(schema, prefer_timestamp_ntz=True))  # type: ignore[arg-type]


def _last_results(previous: DataFrame, work: Work) -> DataFrame:
    """One row a key, with the newest result in the struct `was`."""
    fields = [
        (f.col(field.name) if field.name in previous.columns else f.lit(None))
        .cast(from_arrow_type(field.type))
        .alias(field.name)
        for field in work.remembered
    ]
    rows = previous.where(f.col("recipe").isNotNull())
    age = f.col(WRITTEN).desc_nulls_last() if WRITTEN in previous.columns else f.col("recipe")
    if WRITTEN in previous.columns or "tag" in previous.columns:  # otherwise each key has one row already
        rows = rows.withColumn("nth", f.row_number().over(Window.partitionBy(*work.keys).orderBy(age))).where("nth = 1")
    return rows.select(*work.keys, f.struct(*fields).alias("was"))


@dataclass(frozen=True)
class _Task:
    schema: pa.Schema
    keys: tuple[str, ...]
    remembered: Sequence[str]
    inputs: tuple[str, ...]
    recipe: Callable[..., str]
    save: Callable[[Storage, Row], Row] | None
    analyser: Any
    context: Context

    def run(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        context, journal = self.context, None
        if context.output and context.run:
            journal = Journal(context.storage, context.output, context.run, [*self.keys, *self.remembered])
        for table in whole_groups(batches, "image_id"):
            reused, rest = self._split(table)
            yield from conform(reused, self.schema)
            if journal:
                journal.add(len(set(reused["image_id"].to_pylist()) - set(rest["image_id"].to_pylist())))
            photos = self._compute(rest.to_pylist())
            while chunk := list(islice(photos, PHOTOS_A_BATCH)):
                batch = pa.RecordBatch.from_pylist([row for rows in chunk for row in rows], self.schema)
                if journal:
                    journal.add(len(chunk), batch)
                yield batch
        if journal:
            journal.write()

    def _split(self, table: pa.Table) -> tuple[pa.Table, pa.Table]:
        """The rows whose last result holds, with that result, and the others."""
        if "was" not in table.schema.names:
            return table[:0], table
        was = dict(zip(self.remembered, table["was"].flatten()))
        inputs = zip(*(table[name].to_pylist() for name in self.inputs))
        recipes = pa.array([self.recipe(*values) for values in inputs]) if self.inputs else self.recipe()
        set_aside = [
            *self.context.forgotten,
            *(edit.image_id for edit in self.context.overrides.of("ban") if not edit.scope),
        ]
        holds = (
            pc.equal(was["recipe"], recipes),
            pc.equal(was["version"], table["version"]),
            pc.equal(was["uri"], table["uri"]),
            pc.invert(pc.is_in(was["status"], pa.array([*RETRIED, Status.BANNED]))),
            pc.invert(pc.is_in(table["image_id"], pa.array(set_aside, pa.string()))),
        )
        same = holds[0]
        for condition in holds[1:]:
            same = pc.and_(same, condition)
        same = same.fill_null(False)
        columns = dict(zip(table.schema.names, table.columns)) | was | {"reused": same}
        return pa.table(columns).filter(same), table.filter(pc.invert(same))

    def _compute(self, rows: list[Row]) -> Iterator[list[Row]]:
        context = self.context
        grouped = (Fetched(list(group), None) for _, group in groupby(rows, lambda row: row["image_id"]))
        photos = self._allowed(grouped)
        if context.plan:
            return ([row | {"status": getattr(data, "status", PLANNED)} for row in rows] for rows, data in photos)
        # A shard's photos are known only once it is open, so they are checked again.
        fetched = map(_with_version, self._allowed(fetch(context.storage, photos, context.shards)))
        analysed = analyse_all(self.analyser.value, fetched, context.photo_timeout)
        results = (self._merge(*photo) for photo in analysed)
        if save := self.save:
            return overlapped(lambda rows: [save(context.storage, row) for row in rows], results)
        return results

    def _allowed(self, photos: Iterator[Fetched]) -> Iterator[Fetched]:
        for photo in photos:
            image_id = photo.rows[0]["image_id"]
            if image_id not in self.context.forgotten:
                is_banned = self.context.overrides.has("ban", image_id)
                yield photo._replace(data=BadPhoto(Status.BANNED, "an editor banned it")) if is_banned else photo

    def _merge(self, rows: list[Row], answer: list[Row] | BadPhoto) -> list[Row]:
        merged = []
        for index, row in enumerate(rows):
            outcome = _failure(row, answer) if isinstance(answer, BadPhoto) else answer[index] | {"status": Status.OK}
            recipe = self.recipe(*(row[name] for name in self.inputs))
            merged.append({"stale": False, "reused": False} | row | outcome | {"recipe": recipe})
        return merged


def _with_version(photo: Fetched) -> Fetched:
    """Where storage could not give a photo's version a moment ago, its content does."""
    if photo.rows[0]["version"] is None and isinstance(photo.data, bytes):
        return Fetched([row | {"version": digest(photo.data)} for row in photo.rows], photo.data)
    return photo


def _failure(row: Row, error: BadPhoto) -> Row:
    """A photo that fails keeps its last good result, marked stale."""
    was, status = row.get("was"), error.status
    if was and was["photo_width"] is not None and status != Status.BANNED:
        return was | {
            "uri": row["uri"],
            "version": row["version"],
            "status": status,
            "message": error.message,
            "stale": True,
        }
    if row.get("_kind") == Kind.FILE and status in (Status.UNKNOWN_FORMAT, Status.EMPTY_FILE):
        status = Status.NOT_A_PHOTO
    return {"status": status, "message": error.message}
