"""Each kind of store, on loopback with made-up keys."""

import base64
import json
import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import pyarrow.fs
import pytest
from fsspec.implementations.arrow import HadoopFileSystem

from imagebatch import Storage
from tests.support.fake_hdfs.sitecustomize import namenode
from tests.support.runs import ROOT, free_port, is_listening, wait_until

BUILD = ROOT / "build"
AZURE_KEY = base64.b64encode(b"dummy").decode()
# No look-up of the machine's own identity, and none of gcsfs's calls by gRPC, which no emulator answers.
os.environ |= {"NO_GCE_CHECK": "true", "GCSFS_NO_TELEMETRY": "1", "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false"}


@dataclass
class Store:
    url: str
    options: dict = field(default_factory=dict)
    headers: Callable | None = None  # gives an object's Content-Type and Cache-Control
    wrong_keys: dict | None = None
    environment: dict = field(default_factory=dict)  # for the product's processes

    @property
    def storage(self):
        return Storage(self.options)


@contextmanager
def serving(folder, port, *command, **environment):
    with (folder / "server.log").open("w") as log:
        server = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=os.environ | environment,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    try:
        wait_until(lambda: server.poll() is not None or is_listening(port))
        assert server.poll() is None, (folder / "server.log").read_text()[-2000:]
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


@contextmanager
def local(folder):
    yield Store(str(folder))


@contextmanager
def hdfs(folder):
    HadoopFileSystem.clear_instance_cache()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAKE_HDFS", str(folder))
        patch.setattr(pyarrow.fs, "HadoopFileSystem", namenode)
        paths = os.pathsep.join([str(ROOT / "tests/support/fake_hdfs"), str(ROOT)])
        yield Store("hdfs://second:8020/data", environment={"FAKE_HDFS": str(folder), "PYTHONPATH": paths})


@contextmanager
def s3(folder):
    """SeaweedFS."""
    user = {"name": "test", "credentials": [{"accessKey": "dummy", "secretKey": "dummy"}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [user]}))
    parts = ("master", "volume", "filer", "s3")
    ports = {f"{part}.port{kind}": free_port() for part in parts for kind in ("", ".grpc")}
    flags = [f"-{name}={port}" for name, port in ports.items()]
    flags += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64"]
    flags += ["-volume.max=50", "-dir=.", "-s3", "-s3.config=s3.json"]
    options = {"endpoint_url": f"http://127.0.0.1:{ports['s3.port']}", "key": "dummy", "secret": "dummy"}
    with serving(folder, ports["s3.port"], BUILD / "seaweedfs/bin/weed", "server", *flags):
        filesystem = Storage({"s3": options}).filesystem("s3://photos")
        filesystem.mkdir("photos")

        def headers(url):
            head = filesystem.call_s3("head_object", Bucket="photos", Key=url.removeprefix("s3://photos/"))
            return head["ContentType"], head["CacheControl"]

        yield Store("s3://photos", {"s3": options}, headers, {"s3": options | {"secret": "wrong"}})


def azure_options(port, key=AZURE_KEY):
    endpoint = f"http://127.0.0.1:{port}/shop"
    text = f"DefaultEndpointsProtocol=http;AccountName=shop;AccountKey={key};BlobEndpoint={endpoint};"
    return {"abfs": {"connection_string": text}}


@contextmanager
def azure(folder):
    """Azurite. The URL's host only names the account: the connection string says where that is."""
    port, url = free_port(), "abfss://photos@shop.dfs.core.windows.net"
    flags = ["--blobHost", "127.0.0.1", "--blobPort", port, "--disableTelemetry", "--skipApiVersionCheck", "--silent"]
    azurite = BUILD / "azurite/node_modules/.bin/azurite-blob"
    with serving(folder, port, azurite, *flags, "--inMemoryPersistence", AZURITE_ACCOUNTS=f"shop:{AZURE_KEY}"):
        filesystem = Storage(azure_options(port)).filesystem(url)
        filesystem.mkdir("photos")

        def headers(url):
            settings = filesystem.info(url)["content_settings"]
            return settings["content_type"], settings["cache_control"]

        yield Store(url, azure_options(port), headers, azure_options(port, base64.b64encode(b"wrong").decode()))


def gcs_options(port):
    return {"gs": {"endpoint_url": f"http://127.0.0.1:{port}", "token": "anon", "project": "test"}}


@contextmanager
def gcs(folder):
    port = free_port()
    flags = ["--host", "127.0.0.1", "--port", port, "--default-bucket", "photos", "--in-memory", "--quiet"]
    with serving(folder, port, BUILD / "gcs/bin/gcp-storage-emulator", "start", *flags):
        filesystem = Storage(gcs_options(port)).filesystem("gs://photos")

        def headers(url):
            return filesystem.info(url)["contentType"], filesystem.info(url)["cacheControl"]

        yield Store("gs://photos", gcs_options(port), headers)
