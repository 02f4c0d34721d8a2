"""Whole runs of the thumbnails stage, night after night."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from crop import ThumbnailSettings, model, run_thumbnails
from iconic.cli.main import main
from imagebatch import BadInput, Storage
from imagebatch.errors import StorageFault, Withheld
from imagebatch.outputs.lease import Lease
from imagebatch.outputs.runs import Output
from tests.support.pictures import opened, small_photo, write_photos
from tests.support.runs import by_id, latest, manifest, record

SMALL = ThumbnailSettings(size=["32x32"])


def files(root):
    return {str(path): path.stat().st_mtime_ns for path in Path(root).rglob("*.jpg")}


def test_a_night_costs_only_what_changed(job, s3, tmp_path):
    out = tmp_path / "out"
    s3.objects = {f"in/{number}.jpg": small_photo(number) for number in range(6)}

    def night(settings=SMALL):
        s3.reads.clear()
        run_thumbnails(job("s3://bucket/in", storage=s3.storage), settings)
        return {key for key, _, _ in s3.reads}

    night()
    first, first_files = manifest(out), files(out)
    assert night() == set()
    pd.testing.assert_frame_equal(manifest(out), first)
    assert manifest(out, "changes").empty and files(out) == first_files

    s3.objects |= {"in/0.jpg": small_photo(10), "in/new.jpg": small_photo(11)}
    del s3.objects["in/1.jpg"]
    assert night() == {"in/0.jpg", "in/new.jpg"}
    changes = manifest(out, "changes").set_index("image_id")
    assert changes["change"].to_dict() == {"0.jpg": "changed", "1.jpg": "removed", "new.jpg": "added"}
    assert (
        changes.loc["0.jpg", "thumbnail_uri"] != changes.loc["0.jpg", "old_thumbnail_uri"] == first["thumbnail_uri"][0]
    )

    night(ThumbnailSettings(size=["32x32", "20x40"]))
    assert (record(out)["counts"]["rows_reused"], record(out)["counts"]["rows_computed"]) == (6, 6)

    before, retrained = files(out), model.load_file("learned")
    retrained.arrays["intercept_0"] += 0.01
    (tmp_path / "model.npz").write_bytes(retrained.to_bytes())
    night(ThumbnailSettings(size=["32x32", "20x40"], crop_model=str(tmp_path / "model.npz")))
    assert record(out)["counts"]["rows_computed"] == 12
    assert files(out) == before and first_files.items() <= before.items()
    assert not any(b"dummy-secret" in path.read_bytes() for path in out.rglob("*") if path.is_file())


def test_an_unreadable_photo_keeps_its_thumbnail_and_bad_keys_publish_nothing(job, s3, tmp_path):
    out, night = tmp_path / "out", job("s3://bucket/in", storage=s3.storage)
    s3.objects = {"in/a.jpg": small_photo(0), "in/b.jpg": small_photo(1)}
    run_thumbnails(night, SMALL)
    old = by_id(out).loc["a.jpg", "thumbnail_uri"]
    s3.objects["in/a.jpg"], s3.faults = (
        small_photo(2),
        {"in/a.jpg": [(403, "AccessDenied"), (403, "ExpiredToken")] + [(403, "ExpiredToken")] * 9},
    )
    run_thumbnails(night, SMALL)
    assert by_id(out).loc["a.jpg", ["status", "stale", "thumbnail_uri"]].tolist() == ["denied", True, old]
    published = latest(out)
    with pytest.raises(StorageFault, match="ExpiredToken"):
        run_thumbnails(night, SMALL)
    assert latest(out) == published
    s3.faults = {}
    run_thumbnails(night, SMALL)
    row = by_id(out).loc["a.jpg"]
    assert (row.status, row.stale) == ("ok", False) and row.thumbnail_uri != old


def test_a_shrunken_source_is_withheld_then_accepted_rolled_back_and_pruned(job, tmp_path, capsys):
    source, out, public = write_photos(tmp_path / "in", 10), tmp_path / "out", tmp_path / "public"
    settings = ThumbnailSettings(size=["32x32"], thumbnail_root=str(public), base_url="https://cdn.example/t/")
    run_thumbnails(job(source), settings)
    first = latest(out)
    assert all(
        row.url == row.thumbnail_uri.replace(str(public), "https://cdn.example/t") for row in manifest(out).itertuples()
    )
    for path in sorted(source.rglob("*.jpg"))[:6]:
        path.unlink()
    plan = run_thumbnails(job(source, plan=True), ThumbnailSettings(**vars(settings) | {"size": ["32x32", "9x9"]}))
    assert plan.record["plan"] == {"photos_to_read": 4, "rows_to_compute": 4, "rows_to_keep": 4, "rows_to_remove": 6}
    with pytest.raises(Withheld, match="from 10 to 4"):
        run_thumbnails(job(source), settings)
    assert list((out / "runs").iterdir()) == [latest(out)] == [first]
    second = run_thumbnails(job(source, max_shrink=1), settings)
    with pytest.raises(BadInput, match="another output"):
        run_thumbnails(job(source, tmp_path / "other"), settings)

    output, foreign = Output(Storage(), str(out)), public / "ab" / f"{'ab' * 20}.jpg"
    foreign.parent.mkdir(exist_ok=True)
    foreign.touch()
    assert main(["rollback", "--output", str(out)]) == 0 and latest(out) == first
    prune = ["prune", "--output", str(out), "--keep", "1"]
    assert main(prune) == 0 and "deleted 0 runs and 0 thumbnails" in capsys.readouterr().out
    assert main(["rollback", "--output", str(out), "--to", second.name]) == 0
    with Lease(output):
        assert main(prune) == 4
    assert main([*prune, "--dry-run"]) == 0 and "would delete 1 run and 6 thumbnails" in capsys.readouterr().out
    assert len(files(public)) == 11
    assert main(["prune", "--output", str(out), "--keep", "1"]) == 0
    assert set(files(public)) == {*manifest(out)["thumbnail_uri"], str(foreign)} and not first.exists()


def test_overrides_outlast_a_refresh_but_not_a_changed_photo(job, tmp_path):
    source, out, table = write_photos(tmp_path / "in", 5), tmp_path / "out", tmp_path / "overrides.csv"
    rows = [
        "000.jpg,box,32x32,5,6,40,40",
        "001.jpg,focus,,1,0.5",
        "002.jpg,ban",
        "003.jpg,box,32x32,99,0,40,40",
        "004.jpg,box,33x33,5,6,40,40",
        "no,ban",
    ]
    table.write_text("image_id,action,size,x,y,w,h\n" + "".join(f"things/{row}\n" for row in rows))
    run_thumbnails(job(source, overrides=str(table)), SMALL)
    found = manifest(out)
    assert found.loc[0, list("xywh")].tolist() == [5, 6, 40, 40] and found.loc[1, list("xywh")].tolist() == [
        30,
        0,
        90,
        90,
    ]
    assert found["override"].tolist() == ["applied", "applied", None, "outside", None]
    assert found.loc[2, "status"] == "banned" and found.loc[2, "thumbnail_uri"] is None
    (source / "things" / "000.jpg").write_bytes(small_photo(77))
    run_thumbnails(job(source), ThumbnailSettings(size=["32x32"], quality=70))
    found, counts = manifest(out), record(out)["counts"]
    assert found["override"][:2].tolist() == ["outdated", "applied"] and found["method"][:2].tolist() == [
        "model",
        "focus",
    ]
    assert (counts["banned"], counts["overrides_not_applied"], counts["overrides_unmatched"]) == (1, 2, 2)


def test_forgetting_leaves_no_trace_and_lasts(job, tmp_path, capsys):
    source, out, gone = write_photos(tmp_path / "in", 3), tmp_path / "out", "things/001.jpg"
    addresses = []
    for seed in (50, 51):
        (source / gone).write_bytes(small_photo(seed))
        run_thumbnails(job(source), SMALL)
        addresses.append(by_id(out).loc[gone, "thumbnail_uri"])
    assert main(["forget", "--output", str(out), gone]) == 0
    assert capsys.readouterr().out.split() == sorted(addresses)
    for _ in range(2):
        assert len(files(out)) == 2
        assert not any(gone in pd.read_parquet(path)["image_id"].tolist() for path in out.rglob("*.parquet"))
        for page in map(Path.read_text, out.rglob("report.html")):
            assert gone not in page and page.count("data:image/jpeg") == 2
        run_thumbnails(job(source), SMALL)


def test_packed_thumbnails_boxes_only_and_a_sample(job, tmp_path):
    source, out = write_photos(tmp_path / "in", 4), tmp_path / "out"
    run_thumbnails(job(source), ThumbnailSettings(size=["20x30"], store="packed", format="webp"))
    assert {(opened(content).format, opened(content).size) for content in manifest(out)["thumbnail"]} == {
        ("WEBP", (20, 30))
    }
    run_thumbnails(job(source), ThumbnailSettings(size=["20x30"], store="none"))
    boxes = manifest(out)
    assert boxes["focus_x"].tolist() == pytest.approx((boxes.x + boxes.w / 2) / 120) and not files(out)
    shutil.rmtree(out)
    trial = run_thumbnails(job(source, sample=2), ThumbnailSettings(thumbnail_root=str(tmp_path / "public")))
    assert len(pd.read_parquet(trial.manifest)) == 2
    assert not list(out.rglob("LATEST")) and not (tmp_path / "public").exists()
