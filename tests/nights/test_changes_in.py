"""Nights that are told what changed, and upgrades that are spread."""

import os
from pathlib import Path

import pandas as pd
import pytest

from imagebatch import Storage
from tests.support.pictures import small_photo, write_photos
from tests.support.runs import manifest, record, write


@pytest.mark.parametrize("stage", ["thumbnails --store packed --size 9x9 --size 8x4", "rank"])
def test_changes_equal_a_full_run_and_touch_no_other_photo(command, monkeypatch, stage):
    write_photos(Path("photos"), 8)
    rows = {str(n): {"id": n, "path": f"photos/things/{n:03}.jpg", "tags": "a,b", "price": n} for n in range(6)}
    rows["late"] = {"id": 99, "path": "photos/late.jpg", "tags": "a", "price": 0}
    pd.DataFrame(rows.values()).to_parquet("t.parquet")
    command(night := f"{stage} --input t.parquet --carry price --output out")

    write("photos/things/001.jpg", small_photo(50))
    write("photos/late.jpg", small_photo(51))
    rows["2"] |= {"tags": "c", "price": 20}
    rows["6"] = {"id": 6, "path": "photos/things/006.jpg", "tags": "a", "price": 6}
    events = [rows[key] | {"change": "upsert"} for key in "126"] + [rows.pop("3") | {"change": "deleted"}]
    pd.DataFrame(events).to_csv("changes.csv", index=False)
    pd.DataFrame(rows.values()).to_parquet("t.parquet")
    touched = set()
    with monkeypatch.context() as patch:
        for name in ("stat", "read", "scan"):
            patch.setattr(
                Storage, name, lambda s, url, *a, real=getattr(Storage, name): touched.add(url) or real(s, url, *a)
            )
        patch.setattr("imagebatch.engine.night.write_reports", lambda *arguments: None)  # which shows other photos
        command(f"{night} --changes changes.csv")
    assert {os.path.basename(url) for url in touched if "/photos" in url} == {
        "001.jpg",
        "002.jpg",
        "006.jpg",
        "late.jpg",
    }

    command(f"{stage} --input t.parquet --carry price --output full")
    pd.testing.assert_frame_equal(manifest("out"), manifest("full"))
    assert all(record("out")["counts"][name] == record("full")["counts"][name] for name in ("photos", "ok", "rows"))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("--output new", "run once without it"), ("--output out --carry change", "the same --carry")],
)
def test_changes_that_cannot_apply_are_refused(command, capsys, flags, cause):
    write_photos(Path("photos"), 1)
    write("t.csv", "path,change\nphotos/things/000.jpg,added\n")
    command("rank --input t.csv --output out")
    command(f"rank --input t.csv --changes t.csv {flags}", 2)
    assert cause in capsys.readouterr().err


@pytest.mark.parametrize(
    ("feed", "flags", "cause"),
    [
        ("change,path\ndeleted,photos/things/000.jpg", "", "the source's id column"),
        ("change,id,path,eligible\nchanged,1,photos/things/000.jpg,no", "", "the source's tag column"),
        ("change,id,path,tags\nchanged,1,photos/things/000.jpg,a", "", "the source's eligible column"),
        ("change,id,path,tag,shop", "--tag-column shop", "the same --tag-column"),
        ("change,id\ndeleted,2", "", None),
        ("change,path", "", None),
    ],
)
def test_changes_must_describe_photos_as_their_table_does(command, capsys, feed, flags, cause):
    write_photos(Path("photos"), 2)
    write("t.csv", "id,path,tag,eligible,shop\n1,photos/things/000.jpg,a,no,x\n2,photos/things/001.jpg,a,yes,x\n")
    write("feed.csv", feed)
    command("rank --input t.csv --output out")
    command(f"rank --input t.csv --output out --changes feed.csv {flags}", 2 if cause else 0)
    assert (cause or "") in capsys.readouterr().err
    assert manifest("out").loc[0, ["image_id", "tag", "eligible"]].tolist() == ["1", "a", False]


def test_changes_follow_a_table_of_bare_paths_that_moves_but_not_another_folder(command, capsys):
    write_photos(Path("photos"), 2)
    write("monday/t.csv", "path\n../photos/things/000.jpg\n")
    write("feed.csv", "change,path\nadded,../photos/things/001.jpg\n")
    command("rank --input monday/t.csv --output out")
    command("rank --input tuesday/t.csv --output out --changes feed.csv")
    assert manifest("out")[["tag", "status"]].to_numpy().tolist() == [["t", "ok"]] * 2

    write("feed.csv", "change,path\nchanged,things/001.jpg\n")
    command("rank --input photos --output folder")
    command("rank --input fotos --output folder --changes feed.csv", 2)
    assert "the same --input" in capsys.readouterr().err
    command("rank --input ./photos/ --output folder --changes feed.csv")


def test_new_changed_and_edited_photos_go_before_those_of_an_upgrade(command, monkeypatch):
    monkeypatch.setattr("imagebatch.manifest.buckets.BUCKET_BYTES", 2000)
    write_photos(Path("photos"), 9)
    command(night := "thumbnails --input photos --output out --size 9x9")
    write("photos/things/000.jpg", small_photo(50))
    write("photos/things/new.jpg", small_photo(51))
    write("edits.csv", "image_id,action,x,y\nthings/001.jpg,focus,0,0\n")
    write("none.csv", "path,change\n")
    for flags, computed, left in (("--overrides edits.csv", 6, 4), ("--changes none.csv", 3, 1), ("", 1, 0)):
        command(f"{night} --format png --max-redo 3 {flags}")
        counts, old = record("out")["counts"], manifest("out")["thumbnail_uri"].str.endswith(".jpg")
        assert (counts["ok"], counts["rows_computed"], counts.get("photos_left_to_redo", 0)) == (10, computed, left)
        assert old.sum() == left and not old[[0, 1, 9]].any()
