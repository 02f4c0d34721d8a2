"""A table of changes gives the rows that listing its source would."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from imagebatch import BadInput, SourceSettings, Storage
from imagebatch.storage.changes import open_changes
from imagebatch.storage.names import MARKER
from tests.support.listing import listed, rows_of
from tests.support.pictures import write_photos


@pytest.fixture
def changes(tmp_path):
    def read(content, source, kind=None, **settings):
        (tmp_path / "feed").mkdir(exist_ok=True)
        (table := tmp_path / "feed" / "monday.csv").write_text(content)
        return rows_of(open_changes(str(table), str(source), SourceSettings(**settings), Storage(), "file", kind))

    return read


def test_changes_to_a_table_use_its_folder_and_its_name(tmp_path, changes):
    (source := tmp_path / "horses.csv").write_text("id,path,version,price\n007,a.jpg,2,9\n")
    (expected,) = listed(source, carry=["price"])
    source.write_bytes(b"\xff it must not be read")
    feed = "007,a.jpg,1,8,update_preimage,4\n007,a.jpg,2,9,update_postimage,4\n8,,,,delete,5\n"
    changed, deleted = changes("id,path,version,price,_change_type,_commit_version\n" + feed, source, carry=["price"])
    assert changed == expected | {"_deleted": False, "_order": 4}
    assert (deleted["image_id"], deleted["_deleted"], deleted["_order"]) == ("8", True, 5)
    (deleted,) = changes("id,change\n8,Removed\n", source, carry=["price"])
    assert (deleted["image_id"], deleted["_deleted"], deleted["_order"], deleted["price"]) == ("8", True, None, None)


def test_a_bucket_s_events_give_what_the_folder_s_listing_would(tmp_path, changes):
    source = write_photos(tmp_path / "in", 2, "horse")
    for name in ("horse/notes.txt", ".git/a.jpg", f"out/{MARKER}", "out/files/ab/a.jpg"):
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text("x")
    paths = ["horse/", f"file://{source}/horse/000.jpg", "horse/001.jpg", "horse/notes.txt"]
    paths += [".git/a.jpg", f"{source}/out/{MARKER}", "out/files/ab/a.jpg"]
    feed = "".join(f"{path},ObjectCreated:Put,1970-01-01T00:00:01.5Z\n" for path in paths)
    event = {"version": None, "bytes": None, "_deleted": False, "_order": 1_500_000}
    assert changes("path,eventName,eventTime\n" + feed, source) == [row | event for row in listed(source)]


def test_a_folder_of_tables_is_not_taken_for_photos_when_its_kind_is_given(tmp_path, changes):
    (tmp_path / "set").mkdir()
    (row,) = changes("path,tag,op\na.jpg,horse,c\n", tmp_path / "set", kind="parquet")
    assert (row["uri"], row["tags"]) == (f"{tmp_path}/a.jpg", ["horse"])


def test_no_changes_are_valid(tmp_path, changes):
    assert changes("path,change\n", tmp_path) == changes("", tmp_path) == []
    (tmp_path / "none").mkdir()
    (tmp_path / "none" / "_SUCCESS").touch()
    assert rows_of(open_changes(f"{tmp_path}/none", str(tmp_path), SourceSettings(), Storage())) == []
    pq.write_table(pa.table({"path": ["a"], "change": ["added"]}).slice(0, 0), tmp_path / "none" / "0.parquet")
    assert rows_of(open_changes(f"{tmp_path}/none", str(tmp_path), SourceSettings(), Storage())) == []


def test_a_catalogue_s_change_feed():
    source = open_changes("table:feed", "table:shop.horses", SourceSettings(carry=["price"]), Storage())
    feed = {"path": ["/a.jpg"] * 2, "price": [1, 2], "_change_type": ["UPDATE_BEFORE", "UPDATE_AFTER"], "other": [0, 0]}
    batch = pa.record_batch(feed).select(source.catalogue_columns(list(feed)))
    rows = source.catalogue_rows(batch)
    assert rows.schema == source.catalogue_schema(batch.schema)
    assert rows.to_pylist() == [
        source.changed.catalogue_rows(batch).to_pylist()[1] | {"_deleted": False, "_order": None}
    ]


@pytest.mark.parametrize(
    ("content", "kind", "cause"),
    [
        ("path\na.jpg\n", None, "needs a column named change"),
        ("path,change\na.jpg,renamed\n", None, "not 'renamed'"),
        ("path,change\n../a.jpg,added\n", None, "outside the source"),
        ("path,change,sequence\na.jpg,added,first\n", None, "sequence must hold only whole numbers"),
        ("id,change\n1,added\n", "parquet", "needs a column of their paths"),
        ("id,path,change\n,,deleted\n", "parquet", "neither an id nor a path"),
        ("path,change\na.jpg,added\n", "tar", "packed photos"),
    ],
)
def test_bad_changes_name_their_cause(tmp_path, changes, content, kind, cause):
    with pytest.raises(BadInput, match=cause):
        changes(content, tmp_path, kind)
