"""Nights at scale: python -m benchmarks.scale PHOTOS [nights] [latency] [tags] [plan]"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import fsspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import crop
import iconic
from benchmarks import slow_storage
from benchmarks.common import SIZE_NAMES, seconds, varied, write_collection
from benchmarks.memory import worker_megabytes
from imagebatch import Job, RunSettings, Storage
from imagebatch.engine.session import start_session

THUMBNAILS = crop.ThumbnailSettings(size=SIZE_NAMES)
ROWS, ROWS_A_FILE = 5_000_000, 250_000


def nights(spark: Any, photos: list[bytes], work: Path) -> None:
    for count in (500, 10_000, 100_000):  # the first warms up
        job = Job(str(write_collection(work / f"in-{count}", photos, count)), str(work / f"out-{count}"), spark)
        full = seconds(lambda job=job: crop.run_thumbnails(job, THUMBNAILS))  # type: ignore[misc]
        print(f"{count:,}: {full:.1f} s, {1000 * full / count:.2f} ms each, {worker_megabytes():.0f} MB")
    for number, path in enumerate(sorted(Path(job.input).rglob("*.jpg"))[::100]):
        path.unlink()
        path.write_bytes(photos[number % len(photos)])
    record = crop.run_thumbnails(job, THUMBNAILS).record
    taken = record["seconds"]["total"]
    print(
        f"with 1% changed: {taken:.1f} s, {taken / full:.1%} of the full run",
        record["seconds"],
    )


def latency(spark: Any, photos: list[bytes], work: Path) -> None:
    source = write_collection(work / "far", photos, 10_000)
    crop.run_thumbnails(Job(str(source / "tag-0"), str(work / "warm"), spark), THUMBNAILS)
    local = seconds(lambda: crop.run_thumbnails(Job(str(source), str(work / "near-out"), spark), THUMBNAILS))
    job = Job(f"slow://{source}", f"slow://{work}/far-out", spark, storage=Storage({"slow": {"delay": 0.03}}))
    far = seconds(lambda: crop.run_thumbnails(job, THUMBNAILS))
    print(f"with 30 ms on every request: {local / far:.0%} of local throughput")


def tags(spark: Any, photos: list[bytes], work: Path) -> None:
    ranked = iconic.run_rank(Job(str(write_collection(work / "tags", photos, 12_000, 6)), str(work / "ranked"), spark))
    spark.sparkContext.setJobGroup("tags", "")
    record = iconic.run_cluster(Job(ranked.url, str(work / "picks"), spark)).record
    jobs = len(spark.sparkContext.statusTracker().getJobIdsForGroup("tags"))
    print(f"{record['counts']['tags_clustered']:,} tags: {record['seconds']['total']:.0f} s, {jobs} Spark jobs")


def plan(spark: Any, photos: list[bytes], work: Path) -> None:
    """A ranking night over a table, half of it one tag. Last night's manifest is one real row, repeated."""
    (work / "photo.jpg").write_bytes(photos[0])
    (table := work / "table").mkdir()
    job = Job(str(table), str(work / "huge"), spark)
    pq.write_table(pa.table({"path": ["photo.jpg"], "version": ["1"]}), table / "0.parquet")
    last = Path(iconic.run_rank(job).manifest)
    (template,) = last.iterdir()
    row = pq.read_table(template)
    template.unlink()
    for start in range(0, ROWS, ROWS_A_FILE):
        numbers = np.arange(start, start + ROWS_A_FILE)
        ids, names = (pa.array(values).cast(pa.string()) for values in (numbers, numbers % 2 * (numbers % 5000)))
        rows = row.take(np.zeros(ROWS_A_FILE, int)).drop_columns(["image_id", "tag"])
        rows = rows.append_column("image_id", ids).append_column("tag", names)
        pq.write_table(rows, last / f"part-{start}.parquet")
        versions = pc.if_else(pa.array(numbers % 1000 == 0), "2", "1")
        pq.write_table(
            pa.table({"id": ids, "path": rows["uri"], "tag": names, "version": versions}), table / f"{start}.parquet"
        )
    taken = seconds(lambda: print(iconic.run_rank(replace(job, run=RunSettings(plan=True))).record["plan"]))
    print(f"planned {ROWS:,} rows in {taken:.0f} s with a 2 GB driver")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        slow_storage.register(Path(scratch))
        fsspec.register_implementation("slow", slow_storage.SlowFileSystem)
        session = start_session({"spark.driver.memory": "2g", "spark.master": f"local[{os.cpu_count()}]"})
        for part in (nights, latency, tags, plan):
            if part.__name__ in sys.argv[2:] or not sys.argv[2:]:
                part(session, varied(sys.argv[1], 500), Path(scratch))
