"""The real clients of GCS and Azure, given the answers that no emulator gives: refusals, and older versions."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from imagebatch import BadInput, Storage
from imagebatch.errors import StorageFault
from imagebatch.storage import faults
from imagebatch.storage.store import _entry
from imagebatch.storage.urls import absolute
from imagebatch.storage.versions import remove_older_versions
from tests.support.stores import azure_options, gcs_options


class Scripted(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def answer(self):
        self.server.asked.append(f"{self.command} {unquote(self.path)}")
        status, headers, body = self.server.answers.pop(0)
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body.encode())

    do_GET = do_HEAD = do_DELETE = answer


@pytest.fixture
def cloud(monkeypatch):
    """Gives its `answers` in turn, and keeps what was `asked`."""
    monkeypatch.setattr(faults, "FIRST_WAIT", 0.001)
    with ThreadingHTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.answers, server.asked = [], []
        server.storage = Storage(azure_options(server.server_port) | gcs_options(server.server_port))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def from_azure(status, code):
    body = f"<Error><Code>{code}</Code><Message>No.\nRequestId:1</Message></Error>"
    return status, {"x-ms-error-code": code, "Content-Type": "application/xml"}, body


def from_gcs(status, message):
    return status, {}, json.dumps({"error": {"code": status, "message": message}})


@pytest.mark.parametrize(
    ("protocol", "answer", "status"),
    [
        ("az", from_azure(409, "BlobArchived"), "archived"),
        ("az", from_azure(403, "AuthorizationPermissionMismatch"), "denied"),
        ("az", from_azure(404, "BlobNotFound"), "missing"),
        ("az", from_azure(403, "AuthenticationFailed"), None),
        ("az", from_azure(401, "NoAuthenticationInformation"), None),
        ("gs", from_gcs(403, "It does not have storage.objects.get access"), "denied"),
        ("gs", from_gcs(400, "The object name is invalid"), "bad_path"),
        ("gs", from_gcs(401, "Anonymous caller does not have storage.objects.get access"), None),
    ],
)
def test_a_refusal_is_understood_and_not_retried(cloud, protocol, answer, status):
    cloud.answers = [answer] * 9
    with pytest.raises(StorageFault) as raised:
        cloud.storage.read(f"{protocol}://photos/a.jpg")
    assert (raised.value.status, len(cloud.asked)) == (status, 1) and "\n" not in str(raised.value)


def remove_ours(cloud, protocol):
    folder = f"{protocol}://photos/out"
    return remove_older_versions(cloud.storage, folder, lambda url: url == f"{folder}/ours", f"{folder}/ours")


def test_older_generations_are_removed_from_gcs(cloud):
    older = {"generation": "1", "timeDeleted": "2024-01-01T00:00:00Z"}
    first = {"items": [{"name": "out/ours", "generation": "2"}, older | {"name": "out/theirs"}], "nextPageToken": "n"}
    pages = [(200, {}, json.dumps(page)) for page in (first, {"items": [older | {"name": "out/ours"}]})]
    cloud.answers = [*pages, (204, {}, "")]
    assert remove_ours(cloud, "gs") == 1
    assert "pageToken=n" in cloud.asked[1] and "prefix=out/&" in cloud.asked[0] and "versions=true" in cloud.asked[0]
    assert cloud.asked[2:] == ["DELETE /storage/v1/b/photos/o/out/ours?generation=1"]
    cloud.answers = [*pages, from_gcs(403, "It is under a retention policy")]
    with pytest.raises(StorageFault, match=r"older versions of our files remain.*retention policy"):
        remove_ours(cloud, "gs")


def test_older_versions_are_removed_from_azure(cloud):
    versions = [("ours", 1, ""), ("ours", 2, "<IsCurrentVersion>true</IsCurrentVersion>"), ("theirs", 1, "")]
    blobs = "".join(
        f"<Blob><Name>out/{name}</Name><VersionId>{number}</VersionId>{current}"
        "<Properties><BlobType>BlockBlob</BlobType></Properties></Blob>"
        for name, number, current in versions
    )
    listing = f"<EnumerationResults><Blobs>{blobs}</Blobs><NextMarker/></EnumerationResults>"
    probe = {"x-ms-version-id": "2", "x-ms-blob-type": "BlockBlob"}
    cloud.answers = [(200, probe, ""), (200, {"Content-Type": "application/xml"}, listing), (202, {}, "")]
    assert remove_ours(cloud, "az") == 1
    assert "prefix=out/&" in cloud.asked[1] and "include=versions" in cloud.asked[1]
    assert cloud.asked[2:] == ["DELETE /shop/photos/out/ours?versionid=1"]


def test_a_name_that_azure_s_client_would_change_is_a_bad_path(cloud):
    with pytest.raises(StorageFault) as raised:
        cloud.storage.remove("az://photos/a.jpg#")
    assert raised.value.status == "bad_path" and not cloud.asked


@pytest.mark.parametrize("stamp", ["modificationTime", "modify", "mtime", "none"])
def test_no_store_s_edit_goes_unseen(stamp):
    first, second = (_entry("a", {"type": "file", "size": 3, stamp: time}).version for time in (1, 2))
    assert first != second


@pytest.mark.parametrize(
    ("typed", "meant"), [("hdfs:/x", "hdfs:///x"), ("dbfs:/x/y", "dbfs:///x/y"), ("s3a:/b/x", "s3://b/x")]
)
def test_a_url_with_one_slash_is_no_local_folder(typed, meant):
    assert absolute(typed) == meant


@pytest.mark.parametrize("url", ["ftp://127.0.0.1/out", "memory://out", "dbfs:///out", "s3://b/out?versionId=1"])
def test_an_unsafe_output_is_refused(url):
    with pytest.raises(BadInput, match="cannot be an output"):
        Storage().check_writable_safely(url)


def test_a_password_is_kept_to_its_host():
    with pytest.raises(BadInput, match=r"not sent to 127\.0\.0\.2"):
        Storage({"webhdfs": {"host": "127.0.0.1", "token": "dummy"}}).filesystem("webhdfs://127.0.0.2/a.jpg")
