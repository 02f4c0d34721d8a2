"""Parquet folders, read and written by the workers through fsspec, so that Spark needs no storage jars."""

import pickle
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import to_arrow_schema

from imagebatch.engine.batches import ROWS, conform
from imagebatch.engine.session import map_items
from imagebatch.errors import BadInput
from imagebatch.report.survey import Summary, Survey
from imagebatch.storage.store import Storage
from imagebatch.storage.tables import open_parquet, parquet_errors
from imagebatch.storage.urls import name_of

GROUP_ROWS, GROUP_BYTES = 65_536, 32 << 20
Extract = Callable[[pa.Table], pa.Table]


def parquet_bytes(table: pa.Table) -> bytes:
    buffer = pa.BufferOutputStream()
    pq.write_table(table, buffer, compression="zstd")
    return buffer.getvalue().to_pybytes()


def parquet_files(storage: Storage, folder: str) -> list[str]:
    return sorted(entry.url for entry in storage.scan(folder) if entry.url.endswith(".parquet"))


def read_folder(
    spark: SparkSession, storage: Storage, folder: str, columns: Collection[str] | None = None
) -> DataFrame:
    if not (files := parquet_files(storage, folder)):
        raise BadInput(f"{folder} has lost its Parquet files")
    return read_files(spark, storage, files, columns)


def read_files(
    spark: SparkSession,
    storage: Storage,
    files: Sequence[str],
    columns: Collection[str] | None = None,
    name_as: str = "",
) -> DataFrame:
    """Those of `columns` that the last file has. `name_as` adds a column with each row's file name."""
    stored = open_parquet(storage, files[-1]).schema_arrow
    fields = [field.with_nullable(True) for field in stored if columns is None or field.name in columns]
    schema = pa.schema(fields + ([(name_as, pa.string())] if name_as else []))

    def batches(url: str) -> Iterator[pa.RecordBatch]:
        file = open_parquet(storage, url)
        with parquet_errors(url):
            for batch in file.iter_batches(ROWS, columns=[field.name for field in fields], use_threads=False):
                named = batch.append_column(name_as, pa.repeat(name_of(url), len(batch))) if name_as else batch
                yield from conform(named, schema)

    return map_items(spark, files, batches, schema)


def write_folders(rows: DataFrame, storage: Storage, folders: Mapping[str, Extract], survey: Survey) -> Summary:
    """Write an extract of the rows to each folder, and summarise them in the same pass.

    A file is named by its partition, so a retried or speculative task replaces it and adds no row.
    """
    empty = pa.schema([field.with_nullable(True) for field in to_arrow_schema(rows.schema)]).empty_table()

    def write(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        summary, task = Summary(), TaskContext.get()
        with tempfile.TemporaryDirectory() as spool:
            writers: dict[str, pq.ParquetWriter] = {}
            with ExitStack() as open_writers:
                for table in _row_groups(batches, empty.schema):
                    summary = survey.merge(summary, survey.of(table))
                    for folder, extract in folders.items():
                        if len(part := extract(table)):
                            if folder not in writers:
                                writer = pq.ParquetWriter(f"{spool}/{len(writers)}", part.schema, compression="zstd")
                                writers[folder] = open_writers.enter_context(writer)
                            writers[folder].write_table(part)
            for folder, writer in writers.items():
                storage.write(f"{folder}/part-{task.partitionId() if task else 0:05}.parquet", Path(writer.where))
        yield _pickled(summary)

    def merge(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        summary = Summary()
        for cell in (cell for batch in batches for cell in batch.column(0)):
            summary = survey.merge(summary, pickle.loads(cell.as_py()))
        yield _pickled(summary)

    summaries = rows.mapInArrow(write, "summary binary")  # type: ignore[arg-type]
    (merged,) = summaries.repartition(1).mapInArrow(merge, "summary binary").collect()  # type: ignore[arg-type]
    for folder, extract in folders.items():
        if not parquet_files(storage, folder):  # readers need one file to learn the columns from
            storage.write(f"{folder}/part-00000.parquet", parquet_bytes(extract(empty)))
    return pickle.loads(merged.summary)


def _pickled(summary: Summary) -> pa.RecordBatch:
    return pa.RecordBatch.from_pydict({"summary": [pickle.dumps(summary)]})


def _row_groups(batches: Iterator[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        held += conform(batch, schema)
        rows, size = rows + len(batch), size + batch.nbytes
        if rows >= GROUP_ROWS or size >= GROUP_BYTES:
            yield pa.Table.from_batches(held, schema)
            held, rows, size = [], 0, 0
    if rows:
        yield pa.Table.from_batches(held, schema)
