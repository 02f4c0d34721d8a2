import errno
from pathlib import Path

import pytest

from imagebatch import Storage
from imagebatch.errors import StorageFault
from imagebatch.storage import faults, fetch


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(faults, "FIRST_WAIT", 0.001)
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)  # so that ours are the only ones


def fetched(s3, *answers):
    s3.objects, s3.faults = {"a.jpg": b"0123456789"}, {"a.jpg": list(answers)}
    (photo,) = fetch.fetch(s3.storage, [fetch.Fetch("s3://bucket/a.jpg", 10, None)])
    return getattr(photo.found, "data", photo.found)


@pytest.mark.parametrize("fault", [(503, "SlowDown"), (500, "InternalError"), "hang", "cut", "short"], ids=str)
def test_a_passing_fault_is_retried(s3, fault):
    assert fetched(s3, fault, fault) == b"0123456789"


@pytest.mark.parametrize(
    ("answer", "status"),
    [
        ((403, "AccessDenied"), "denied"),
        ((403, "InvalidObjectState"), "archived"),
        ((404, "NoSuchKey"), "missing"),
        ((503, "SlowDown"), "unavailable"),
    ],
)
def test_one_object_that_cannot_be_had_is_a_reason(s3, answer, status):
    assert fetched(s3, *[answer] * 20).status == status


@pytest.mark.parametrize("code", ["InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken"])
def test_bad_credentials_stop_the_run(s3, code):
    with pytest.raises(StorageFault, match=code):
        fetched(s3, (403, code))


def test_an_outage_stops_the_run(s3, monkeypatch):
    monkeypatch.setattr(fetch, "OUTAGE", 1)
    with pytest.raises(StorageFault, match="storage is down"):
        fetched(s3, *[(503, "SlowDown")] * 20)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_stops_the_run_and_spoils_no_file(tmp_path, monkeypatch):
    (tmp_path / "LATEST").write_text("old")
    write = Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda path, data: write(path, data[:1]) + write(Path("/dev/full"), data))
    with pytest.raises(StorageFault) as raised:
        Storage().write(str(tmp_path / "LATEST"), b"new")
    assert raised.value.status is None and raised.value.__cause__.errno == errno.ENOSPC
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
