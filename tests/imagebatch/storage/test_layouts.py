"""Collections as other tools lay them out."""

import csv
import gzip
import io
import json
import tarfile
from urllib.parse import quote_plus

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from imagebatch import BadInput, read_photo
from imagebatch.errors import BadPhoto
from tests.support.listing import listed, opened


def parquet(columns, **metadata):
    pq.write_table(pa.table(columns, metadata=metadata), written := io.BytesIO())
    return written.getvalue()


def lay_out(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def shard(folder, members):
    with tarfile.open(folder / "0.tar", "w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return folder / "0.tar"


def deliver_inventory(s3, day, file_format, is_finished=True):
    """Lists the bucket's `in/` as S3 does, with an older version and a deleted photo."""
    entries = [entry for name in ("a b", "ü") for entry in s3.storage.scan(f"s3://bucket/in/{name}")]
    rows = [("bucket", entry.url[12:], "v", True, False, entry.size, entry.version) for entry in entries]
    rows += [("bucket", rows[0][1], "u", False, False, 9, "old"), ("bucket", "in/gone.jpg", "w", True, True, None, "")]
    rows += [("bucket", key, "v", True, False, 0, "e") for key in ("in/ü/", "inner/other.jpg")]
    if file_format == "CSV":
        typed = [[row[0], quote_plus(row[1]), *(str(cell).lower() for cell in row[2:])] for row in rows]
        csv.writer(text := io.StringIO(), quoting=csv.QUOTE_ALL).writerows(typed)
        key, content = f"list/data/{day}.csv.gz", gzip.compress(text.getvalue().replace("none", "").encode())
    else:
        names = ["bucket", "key", "version_id", "is_latest", "is_delete_marker", "size", "e_tag"]
        key, content = f"list/data/{day}.parquet", parquet(dict(zip(names, zip(*rows))))
    manifest = {"sourceBucket": "bucket", "fileFormat": file_format, "files": [{"key": key, "size": len(content)}]}
    manifest["fileSchema"] = "Bucket, Key, VersionId, IsLatest, IsDeleteMarker, Size, ETag"
    s3.objects |= {key: content, f"list/2025-01-{day}T01-00Z/manifest.json": json.dumps(manifest).encode()}
    s3.objects |= {f"list/2025-01-{day}T01-00Z/manifest.checksum": b"0"} if is_finished else {}


@pytest.mark.parametrize("file_format", ["CSV", "Parquet"])
def test_an_inventory_gives_what_listing_the_bucket_would(s3, file_format):
    s3.objects = {"in/a b/1+1 50%.jpg": b"one"}
    deliver_inventory(s3, 10, file_format)
    s3.objects |= {"in/ü/2.jpg": b"two", "in/ü/2.xmp": b"notes"}
    deliver_inventory(s3, 11, file_format)
    deliver_inventory(s3, 12, "ORC", is_finished=False)
    expected = listed("s3://bucket/in", s3.storage)
    assert len(expected) == 3 and listed("s3://bucket/list#in", s3.storage) == expected
    assert listed("s3://bucket/list/2025-01-10T01-00Z/manifest.json#in/", s3.storage) == expected[:1]
    whole = listed("s3://bucket/list/2025-01-10T01-00Z/manifest.json", s3.storage)
    assert [row["image_id"] for row in whole] == ["in/a b/1+1 50%.jpg", "inner/other.jpg"]
    with pytest.raises(BadInput, match="in ORC"):
        opened("s3://bucket/list/2025-01-12T01-00Z/manifest.json", s3.storage)


def test_img2dataset_s_folders_keep_their_labels(tmp_path):
    table = {"key": ["0", "1", "2"], "url": ["https://photos.example"] * 3, "label": ["horse", "cow", "hen"]}
    table |= {"status": ["success", "failed_to_download", "success"], "sku": [7, 8, 9]}
    files = {"00000/0.png": b"photo", "00000/0.json": b"{}", "00000.parquet": parquet(table), "00000_stats.json": b"{}"}
    lay_out(tmp_path, files | {"00001/3.png": b"photo", "00001.parquet": b"still being written"})
    photo, failed = listed(tmp_path, carry=["sku"])
    assert (photo["image_id"], photo["tags"], photo["sku"], failed["_kind"]) == ("00000/0.png", ["horse"], 7, "other")
    assert read_photo(photo["uri"]) == b"photo" and photo["version"].startswith("5-")
    assert [row["image_id"] for row in listed(tmp_path, id_column="sku")] == ["7", "8"]


def test_a_webdataset_sample_is_one_photo_and_numbered_photos_are_many(tmp_path):
    members = {"v1.0/001.cls": b"horse", "v1.0/001.input.jpg": b"1", "003.seg.png": b"mask", "003.png": b"3"}
    members |= {"004.0.jpg": b"4", "004.1.jpg": b"view", "004.json": b'{"tag": "cow"}'}
    members |= {"cat.1.jpg": b"5", "cat.1.cls": b"tabby", "cat.2.jpg": b"6"}
    assert [(row["image_id"], *row["tags"], read_photo(row["uri"])) for row in listed(shard(tmp_path, members))] == [
        ("003", "0", b"3"),
        ("004", "cow", b"4"),
        ("cat.1", "tabby", b"5"),
        ("cat.2", "0", b"6"),
        ("v1.0/001", "horse", b"1"),
    ]


def test_the_photos_before_a_shard_s_damage_are_given(tmp_path):
    path = shard(tmp_path, {f"{number}.jpg": b"photo" for number in range(5)})
    path.write_bytes(path.read_bytes()[: 4 * 1024])
    source, ids = opened(path), []
    with pytest.raises(BadPhoto, match="cut short"):
        for row, _ in source.shards.read(next(source.batches(source.parts[0])).to_pylist()[0]):
            ids.append(row["image_id"])
    assert ids == ["0", "1", "2"]  # the last may have lost its sidecars
    assert source.shards.reading != opened(path, tag_column="txt").shards.reading


CLASSES = {"names": ["horse", "farm, small"], "_type": "ClassLabel"}


@pytest.mark.parametrize(
    ("column", "feature", "cell", "tags"),
    [
        ("label", {"feature": CLASSES, "_type": "List"}, [0, 1, -1], ["farm, small", "horse"]),
        ("labels", [CLASSES], [0], ["horse"]),
        ("labels", CLASSES, 1, ["farm, small"]),
    ],
)
def test_hugging_face_classes_get_their_names(tmp_path, column, feature, cell, tags):
    features = json.dumps({"info": {"features": {column: feature}}})
    table = {"image": [{"bytes": b"photo", "path": None}], column: [cell]}
    (row,) = listed(lay_out(tmp_path, {"train.parquet": parquet(table, huggingface=features)}))
    assert (row["image_id"], row["tags"]) == ("train.parquet/0", tags)


def test_photos_in_a_column_of_views_are_read(tmp_path):
    try:
        content = parquet({"jpg": pa.array([b"photo"], pa.binary_view())})
    except pa.ArrowNotImplementedError:
        pytest.skip("this pyarrow writes no views")
    (row,) = listed(lay_out(tmp_path, {"0.parquet": content}))
    assert read_photo(row["uri"]) == b"photo"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("000000_0", parquet({"path": ["/a.jpg"]})),
        ("20240101_000000_00001_abcde_0", parquet({"path": ["/a.jpg"]})),
        ("part-00000-1b.c000.json", b'{"path":"/a.jpg"}\n'),
        ("part-00000-1b.c000.json.gz", gzip.compress(b'{"path":"/a.jpg"}\n')),
        ("part-00000-1b.c000.csv.gz", gzip.compress(b"path\n/a.jpg\n")),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_spark_s_and_hive_s_folders(tmp_path, name, content):
    unfinished = [".hive-staging_1/-ext-10000", ".spark-staging-1", "_temporary/0", "tag=horse/_tmp.-ext-10002"]
    files = {f"{folder}/{name}": content for folder in ["tag=horse", *unfinished]}
    files |= {"_SUCCESS": b"", f"tag=horse/.{name}.crc": b"crc", f"tag=cow/{name}": b"", "_committed_1": b"{}"}
    assert [(row["uri"], row["tags"]) for row in listed(lay_out(tmp_path, files))] == [("/a.jpg", ["horse"])]


@pytest.mark.parametrize(
    ("name", "content"), [("000000_0", b"ORC\x11"), ("000000_0", b"a.jpg\x01horse\n"), ("part-0.csv.bz2", b"BZh")]
)
def test_what_only_spark_reads_is_not_taken_for_photos(tmp_path, name, content):
    with pytest.raises(BadInput, match="table:NAME"):
        opened(lay_out(tmp_path, {name: content}))


def test_numbered_photos_with_no_extension_are_still_photos(tmp_path):
    (row,) = listed(lay_out(tmp_path, {"horse/123456_1": b"\xff\xd8\xff\xe0"}))
    assert (row["image_id"], row["_kind"]) == ("horse/123456_1", "file")
