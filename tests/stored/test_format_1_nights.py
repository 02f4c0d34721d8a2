"""Outputs that release 0.2.0 made: two nights, with a box, an outdated box, a ban and a takedown."""

import shutil
import tarfile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from tests.support.runs import by_id, latest, manifest, published, record, thumbnails_under

MADE_IN = "/tmp/stored"
NIGHTS = {
    "night/thumbnails": "run --input photos --output night --size 32x32",
    "shop": "thumbnails --input photos --output shop --size 32x32 --thumbnail-root public --base-url https://cdn.example",
}


@pytest.fixture
def unpacked(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1-nights.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")


@pytest.fixture
def in_place(unpacked, tmp_path):
    """As if they had been made here."""
    for path in tmp_path.rglob("*.json"):
        path.write_text(path.read_text().replace(MADE_IN, str(tmp_path)))
    for path in tmp_path.rglob("*.parquet"):
        table = pq.read_table(path)
        columns = [
            pc.replace_substring(c, MADE_IN, str(tmp_path)) if c.type == pa.string() else c for c in table.columns
        ]
        pq.write_table(pa.table(columns, table.schema), path)


@pytest.mark.parametrize("output", NIGHTS)
def test_edits_and_takedowns_carry_on(in_place, command, output):
    top, before, old_run = output.partition("/")[0], published(output), latest(output)
    shutil.copy("photos/gone/0.jpg", "photos/plain/again.jpg")
    command(NIGHTS[output])
    assert (
        published(output).keys() == before.keys() == {f"{tag}/0.jpg" for tag in ("boxed", "outdated", "plain", "twin")}
    )
    rows = by_id(output)
    assert rows.loc["boxed/0.jpg", [*"xywh", "override"]].tolist() == [5, 6, 40, 40, "applied"]
    assert rows.loc["outdated/0.jpg", "override"] == "outdated"
    command(NIGHTS[output])
    assert (
        record(output)["counts"]["rows_computed"] == 0 and by_id(output).loc["outdated/0.jpg", "override"] == "outdated"
    )

    for _ in range(2):
        command(f"rollback --output {top}")
    assert latest(output) == old_run and published(output) == before
    command(f"rollback --output {top}")  # to before the ban
    assert "banned/0.jpg" not in published(output)
    command(NIGHTS[output])
    command(f"prune --output {top} --keep 1")
    assert sorted(thumbnails_under(top, *["public"] * (top == "shop")).values()) == sorted(published(output).values())


@pytest.mark.parametrize("output", NIGHTS)
def test_a_takedown_before_any_new_run_finds_the_same_bytes(in_place, command, output, capsys):
    top, gone = output.partition("/")[0], published(output)["plain/0.jpg"]
    command(f"forget --output {top} plain/0.jpg")
    assert "twin/0.jpg, a copy of plain/0.jpg" in capsys.readouterr().err
    assert gone not in thumbnails_under(top, *["public"] * (top == "shop")).values()
    assert published(output).keys() == {"boxed/0.jpg", "outdated/0.jpg"}


def test_an_upgrade_can_be_spread_over_nights(in_place, command):
    old = set(manifest("shop")["url"].dropna())
    for left in (3, 2, 1, 0):
        command(f"{NIGHTS['shop']} --max-redo 1")
        assert len(published("shop")) == 4
        assert len(old & set(manifest("shop")["url"])) == record("shop")["counts"].get("photos_left_to_redo", 0) <= left


def test_one_that_has_moved_acts_on_its_own_files(unpacked, command):
    files = thumbnails_under("night")
    command("prune --output night --keep 1")
    assert set(manifest("night/thumbnails")["thumbnail_name"]) == {
        "/".join(path.parts[-2:]) for path in thumbnails_under("night")
    }
    assert len(thumbnails_under("night")) < len(files)
    command(f"{NIGHTS['night/thumbnails']} --overrides edits.csv")
    assert by_id("night/thumbnails")["override"].dropna().to_dict() == {
        "boxed/0.jpg": "applied",
        "outdated/0.jpg": "outdated",
    }


def test_pruning_a_copy_spares_the_original(in_place, command):
    files = thumbnails_under("night", "public")
    for output in ("night", "shop"):
        shutil.copytree(output, f"backup/{output}")
        command(f"prune --output backup/{output} --keep 1")
    assert thumbnails_under("night", "public") == files
