"""A takedown on a real S3 server whose bucket keeps every version."""

import io

import pandas as pd
import pytest

from tests.support import stores
from tests.support.pictures import small_photo, write_photos
from tests.support.runs import write

pytestmark = pytest.mark.servers


def test_forget_leaves_no_older_version_of_ours_and_all_of_the_users(command, tmp_path):
    (server := tmp_path / "server").mkdir()
    with stores.s3(server) as store:
        s3 = store.storage.filesystem(store.url)
        s3.call_s3("put_bucket_versioning", Bucket="photos", VersioningConfiguration={"Status": "Enabled"})
        write(
            "s.toml", "[storage.s3]\n" + "".join(f'{name} = "{value}"\n' for name, value in store.options["s3"].items())
        )
        write_photos(tmp_path / "in", 2)
        for seed in (7, 8):  # the first night's files are then pruned, and live on as older versions
            s3.pipe_file("photos/out/notes.txt", str(seed).encode())
            write("in/things/000.jpg", small_photo(seed))
            command("thumbnails --input in --output s3://photos/out --thumbnail-root s3://photos/t --config s.toml")
        command("prune --output s3://photos/out --keep 1 --config s.toml")
        command("forget --output s3://photos/out --config s.toml things/000.jpg")

        versions = s3.call_s3("list_object_versions", Bucket="photos")["Versions"]
        stored = [(one["Key"], s3.cat_file(f"photos/{one['Key']}", version_id=one["VersionId"])) for one in versions]
    assert sum(key.endswith(".jpg") for key, _ in stored) == 1
    assert sum(key.endswith("notes.txt") for key, _ in stored) == 2
    for key, content in stored:
        if key.endswith(".parquet"):
            assert "things/000.jpg" not in set(pd.read_parquet(io.BytesIO(content))["image_id"])
        assert not key.endswith(".html") or b"things/000.jpg" not in content
