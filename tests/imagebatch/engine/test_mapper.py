from collections import Counter

import pyarrow as pa
import pytest

from imagebatch import Context, Storage, read_source
from imagebatch.engine.batches import whole_groups
from imagebatch.engine.guards import check_health
from imagebatch.engine.mapper import Work, map_photos
from imagebatch.engine.parquet import read_folder, write_folders
from imagebatch.errors import Withheld
from imagebatch.report.survey import Survey, value_counts
from imagebatch.settings import RunSettings
from tests.support.hazards import Hazard

LENGTHS = Work(pa.schema([("length", pa.int64())]), Hazard())


def mapped(spark, folder, **orders):
    folder.mkdir()
    for name, order in ({f"fine-{number}": "fine" for number in range(20)} | orders).items():
        (folder / f"{name}.jpg").write_text(order)
    return map_photos(read_source(spark, folder), LENGTHS, None, Context(photo_timeout=1, partitions=2))


def test_a_photo_that_crashes_or_hangs_is_quarantined_and_the_rest_finish(spark, tmp_path):
    rows = mapped(spark, tmp_path / "in", a="crash", b="hang", c=f"unlucky {tmp_path / 'once'}").collect()
    assert len(rows) == 23
    assert {row.image_id: row.status for row in rows if row.status != "ok"} == {
        "a.jpg": "crashed",
        "b.jpg": "timed_out",
    }


def test_a_bug_fails_the_run(spark, tmp_path):
    with pytest.raises(Exception, match="KeyError: 'a bug'"):
        mapped(spark, tmp_path / "in", a="bug").collect()


def test_a_killed_worker_and_a_repeated_task_give_each_row_once(spark, tmp_path):
    rows = mapped(spark, tmp_path / "in", a=f"kill-worker {tmp_path / 'once'}")
    survey = Survey(lambda table: value_counts(table["status"]), {})
    for _ in range(2):  # the second time, every task is a late twin of a finished one
        summary = write_folders(rows, Storage(), {str(tmp_path / "out"): lambda table: table}, survey)
    ids = spark.read.parquet(str(tmp_path / "out")).toPandas()["image_id"]
    assert (tmp_path / "once").exists() and summary.counts == {"ok": 21}
    assert len(ids) == ids.nunique() == 21


def test_groups_are_never_cut():
    batches = [pa.record_batch({"key": list(keys)}) for keys in ("aab", "bb", "bc", "c", "d")]
    assert ["".join(table["key"].to_pylist()) for table in whole_groups(batches, "key")] == ["aa", "bbbb", "ccd"]


def counts(photos, failed=0, forgotten=0):
    return {"photos": photos, "failed": failed, "failures": {"corrupt": failed}, "forgotten": forgotten}


@pytest.mark.parametrize(
    ("now", "before", "flag"),
    [
        (counts(70), counts(100), "--max-shrink"),
        (counts(100, 15), counts(100), "--max-failed"),
        (counts(100, 60), None, "--max-failed"),
        (counts(80), counts(100), None),
        (counts(50, forgotten=50), counts(100), None),
        (counts(100, 35), counts(100, 30), None),
        (counts(7, 6), None, None),
    ],
)
def test_guards(now, before, flag):
    check_health(now, before, RunSettings(max_shrink=1, max_failed=1))
    if flag:
        with pytest.raises(Withheld, match=flag):
            check_health(now, before, RunSettings())
    else:
        check_health(now, before, RunSettings())


def test_last_nights_manifest_is_never_broadcast(spark, tmp_path):
    """Spark cannot tell how large it is, and a broadcast would gather it on the driver."""
    nothing = Survey(lambda table: Counter(), {})
    write_folders(mapped(spark, tmp_path / "in"), Storage(), {str(tmp_path / "out"): lambda table: table}, nothing)
    previous = read_folder(spark, Storage(), str(tmp_path / "out"))
    rows = map_photos(read_source(spark, tmp_path / "in"), LENGTHS, previous, Context())
    assert [row.reused for row in rows.collect()] == [True] * 20
    assert "Broadcast" not in rows._jdf.queryExecution().executedPlan().toString()
