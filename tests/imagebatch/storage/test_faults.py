import errno
import json
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from imagebatch import BadInput, Storage, read_overrides
from imagebatch.errors import Busy, StorageFault
from imagebatch.storage import faults, fetch
from imagebatch.storage.lease import Lease
from imagebatch.storage.runs import Output


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(faults, "FIRST_WAIT", 0.001)
    monkeypatch.setattr("s3fs.S3FileSystem.retries", 1)  # so that ours are the only ones


def fetched(s3, *answers):
    s3.objects, s3.faults = {"a.jpg": b"0123456789"}, {"a.jpg": list(answers)}
    (photo,) = fetch.fetch(s3.storage, [fetch.Fetched([{"uri": "s3://bucket/a.jpg", "bytes": 10}], None)])
    return photo.data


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


def test_of_many_that_want_a_lease_never_two_hold_it(tmp_path):
    holders, most = [], []

    def contend():
        try:
            with Lease(Output(Storage(), str(tmp_path))):
                holders.append(1)
                time.sleep(0.05)
                most.append(len(holders))
                holders.pop()
        except Busy:
            most.append(0)

    threads = [threading.Thread(target=contend) for _ in range(8)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert len(most) == 8 and max(most) == 1


def test_a_dead_or_silent_holder_blocks_nobody_and_a_stalled_one_cannot_publish(tmp_path):
    output = Output(Storage(), str(tmp_path))
    take = f"from {Lease.__module__} import *; import imagebatch; Lease(Output(imagebatch.Storage(), '.')).__enter__()"
    subprocess.run([sys.executable, "-c", take], cwd=tmp_path, check=True)
    with Lease(output) as stalled:
        with pytest.raises(Busy, match="another run"), Lease(output):
            pass
        Path(stalled.url).write_text(json.dumps({"host": "far", "processes": None, "pid": 1, "at": time.time() - 999}))
        with Lease(output), pytest.raises(Busy, match="took over"):
            stalled.check()


def test_a_run_in_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format_version": 2}')
    (tmp_path / "LATEST").write_text(".")
    with pytest.raises(BadInput, match="newer than this release"):
        Output(Storage(), str(tmp_path)).latest()


def test_overrides_as_a_spreadsheet_saves_them(tmp_path):
    (tmp_path / "o.csv").write_text(
        "Edits\nImage ID;Action;Size;X;Y;W;H\n'=a;Focus;;0,25;0,5\nb;BOX;64 X 32;0;0;10;5\n"
    )
    overrides = read_overrides(tmp_path / "o.csv")
    assert overrides.framing("=a", "1x1").numbers == (0.25, 0.5)
    assert overrides.framing("b", "64x32").numbers == (0, 0, 10, 5)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a,hide", "action"),
        ("a,focus,,40,30", "fractions"),
        ("a,box,,0,0,9,9", "size"),
        ('a,box,1x1,"1,200",0,9,9', "thousands"),
    ],
)
def test_a_bad_override_names_its_cause(tmp_path, row, cause):
    (tmp_path / "o.csv").write_text(f"image_id,action,size,x,y,w,h\n{row}\n")
    with pytest.raises(BadInput, match=f"entry 1: .*{cause}"):
        read_overrides(tmp_path / "o.csv")
