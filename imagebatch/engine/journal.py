"""Finished work, written as it goes: what a killed run resumes from, and what progress is read from."""

import re
import time
import uuid
from collections.abc import Sequence

import pyarrow as pa
from pyspark import TaskContext

from imagebatch.engine.parquet import parquet_bytes
from imagebatch.storage.runs import Output
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import name_of

FIRST_SECONDS, MOST_SECONDS = 2.0, 30.0
MOST_BYTES = 32 << 20
_NAME = re.compile(r"(?P<run>.+)_(?P<task>\d+)_(?P<photos>\d+)_[0-9a-f]{8}\.(?P<ending>parquet|done)")


class Journal:
    """One task's entries. A name holds the photos that the task has finished so far."""

    def __init__(self, storage: Storage, output: str, run: str, columns: Sequence[str]) -> None:
        self.storage, self.columns = storage, list(columns)
        task = TaskContext.get()
        self.prefix = f"{Output(storage, output).journal}/{name_of(run)}_{task.partitionId() if task else 0}"
        self.fresh: list[pa.RecordBatch] = []
        self.photos, self.written_at, self.seconds = 0, time.monotonic(), FIRST_SECONDS

    def add(self, photos: int, fresh: pa.RecordBatch | None = None) -> None:
        self.photos += photos
        self.fresh += [] if fresh is None else [fresh.select(self.columns)]
        if time.monotonic() - self.written_at > self.seconds or sum(batch.nbytes for batch in self.fresh) > MOST_BYTES:
            self.write()

    def write(self) -> None:
        name = f"{self.prefix}_{self.photos}_{uuid.uuid4().hex[:8]}"
        if self.fresh:
            self.storage.write(f"{name}.parquet", parquet_bytes(pa.Table.from_batches(self.fresh)))
        elif self.photos:
            self.storage.write(f"{name}.done", b"")
        self.fresh, self.written_at, self.seconds = [], time.monotonic(), min(self.seconds * 1.3, MOST_SECONDS)


def entries(output: Output) -> list[str]:
    return sorted(entry.url for entry in output.storage.scan(output.journal) if _NAME.fullmatch(name_of(entry.url)))


def finished_work(output: Output) -> list[str]:
    """The Parquet files, oldest run first."""
    return [url for url in entries(output) if url.endswith(".parquet")]


def photos_done(output: Output, run: str) -> int:
    found = (_NAME.fullmatch(name_of(url)) for url in entries(output))
    counts = sorted((int(entry["photos"]), entry["task"]) for entry in found if entry and entry["run"] == run)
    return sum({task: photos for photos, task in counts}.values())
