"""The path that large runs take, with every step on Spark, gives what the driver's does."""

from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyspark import TaskContext

import crop
import iconic
from iconic.cli.main import main
from imagebatch import BadInput, SourceSettings, read_source
from imagebatch.engine.night import run_stage
from imagebatch.engine.parcels import Note, Parcel
from imagebatch.engine.workers import Routed, Workers
from tests.support.hazards import hazard_stage, write_orders
from tests.support.in_process import run_tasks_here
from tests.support.runs import manifest, record


@pytest.fixture
def nothing_is_small(monkeypatch):
    start = Workers.__init__
    monkeypatch.setattr(Workers, "__init__", lambda workers, session, is_small=False: start(workers, session))


def test_each_group_gets_a_task_of_its_own_and_all_its_rows(spark):
    def make(group):
        yield Parcel("numbers", pa.table({"n": range(group * 10, group * 10 + 10)}))

    def gather(group, numbers):
        yield Note((group, TaskContext.get().partitionId(), sorted(numbers()["n"].to_pylist())))

    with Workers(lambda: spark) as workers:
        rows = workers.run(make, 2).rows["numbers"]
        feed = Routed(rows, lambda table: np.array(table["n"]) % 5 - 1, pa.schema([("n", pa.int64())]))
        notes = workers.run(gather, 5, numbers=feed).notes
    assert sorted(notes) == [(group, group, list(range(group + 1, 20, 5)) if group < 4 else []) for group in range(5)]


def test_a_killed_worker_gives_each_row_once(spark_job, spark, tmp_path):
    run = run_stage(hazard_stage(), spark_job(write_orders(tmp_path / "in", a=f"kill-worker {tmp_path / 'once'}")))
    rows = spark.read.parquet(run.manifest).toPandas()
    assert (tmp_path / "once").exists() and set(rows["status"]) == {"ok"}
    assert len(rows) == rows["image_id"].nunique() == 21


def test_nights_and_upkeep_in_many_buckets_equal_those_in_one(spark_job, sample, tmp_path, nothing_is_small):
    paths = sorted([*(sample / "cat").iterdir(), *(sample / "flower").iterdir()])
    table = pd.DataFrame({"id": range(len(paths)), "path": map(str, paths), "tag": [p.parent.name for p in paths]})
    table.assign(seen=datetime.now(UTC)).to_parquet(source := tmp_path / "photos.parquet")
    (tmp_path / "changes.csv").write_text("id,change\n3,deleted\n")
    (tmp_path / "edits.csv").write_text("image_id,action\n0,ban\n")

    def nights(name):
        out = tmp_path / name
        job = spark_job(source, out / "ranked", columns=SourceSettings(carry=["seen"]))
        iconic.run_rank(job)
        iconic.run_cluster(spark_job(out / "ranked", out / "iconic", overrides=str(tmp_path / "edits.csv")))
        crop.run_thumbnails(replace(job, output=str(out / "thumbnails")))
        assert main(["forget", "--output", str(out), "20"]) == 0
        crop.run_thumbnails(
            replace(job, output=str(out / "thumbnails"), run=replace(job.run, changes=str(tmp_path / "changes.csv")))
        )
        assert main(["prune", "--output", str(out / "thumbnails"), "--keep", "1"]) == 0
        return out

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("imagebatch.manifest.buckets.BUCKET_BYTES", 6000)
        patch.setattr("iconic.stages.ranked_rows.ROWS_A_RANGE", 9)
        patch.setattr("iconic.stages.picking_steps.ENTRIES_WORTH_A_TASK", 9)
        patch.setattr("imagebatch.manifest.buckets.MOST_OVERFULL", 100)
        large = nights("large")
    with pytest.MonkeyPatch.context() as patch:
        run_tasks_here(patch)
        small = nights("small")
    for stage in ("ranked", "iconic", "thumbnails"):
        assert record(large / stage)["buckets"] > record(small / stage)["buckets"] == 1
        assert record(large / stage)["counts"] == record(small / stage)["counts"]
        first, second = (manifest(out / stage).drop(columns="thumbnail_uri", errors="ignore") for out in (large, small))
        pd.testing.assert_frame_equal(first, second)
    assert {path.name for path in large.rglob("*.jpg")} == {path.name for path in small.rglob("*.jpg")}


def test_a_dataframe_reuses_its_previous_manifest(spark, sample):
    photos, settings = read_source(spark, sample / "coffee"), crop.ThumbnailSettings(size=["9x9"], store="packed")
    first = crop.refresh_thumbnails(photos.where("image_id < '05'"), settings)
    second = crop.refresh_thumbnails(photos, settings, previous=first).toPandas()
    assert sorted(second[second["reused"]]["image_id"]) == [f"0{number}.jpg" for number in range(5)]
    assert len(second) == 12 and second["thumbnail"].notna().all()


def test_a_dataframe_of_the_wrong_kind_is_refused(spark):
    photos = spark.sql("select 'a' as image_id, '/a.jpg' as uri, '1' as version, 'cat' as tags")
    with pytest.raises(BadInput, match="wrong type"):
        iconic.rank(photos)
    with pytest.raises(BadInput, match="no column tag; pass the manifest of the ranked stage"):
        iconic.cluster(photos, iconic.ClusterSettings(meaning="off"))
