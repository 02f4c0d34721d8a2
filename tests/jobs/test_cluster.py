"""Two nights from S3 to S3 on a standalone cluster, whose workers have the code only from the archive."""

import json
import os
import signal
import subprocess
from contextlib import ExitStack, suppress
from pathlib import Path

import pandas as pd
import pyspark
import pytest
import s3fs

import crop
from tests.support.pictures import small_photo, write_photos
from tests.support.runs import ACTIVATED, BIN, ROOT, free_port, is_listening, manifest, wait_until

pytestmark = pytest.mark.cluster
KEY, SECRET = "dummy-key", "dummy-secret-value"
ENVIRONMENT = ACTIVATED | {
    "SPARK_HOME": pyspark.__path__[0],
    "SPARK_LOCAL_IP": "127.0.0.1",
    "SPARK_SCALA_VERSION": "2.13",
}
PHOTOS = 1500
EAGER_TWINS = {
    "speculation.quantile": 0.1,
    "speculation.multiplier": 0,
    "speculation.efficiency.enabled": "false",
    "scheduler.minRegisteredResourcesRatio": 1,
    "cores.max": 2,
    "eventLog.enabled": "true",
    "eventLog.compress": "false",
    "eventLog.rolling.enabled": "false",
}


@pytest.fixture
def start(tmp_path):
    """Starts a process in a group of its own, and kills the group when the test ends."""

    def stop(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def started(name, *command, cwd=tmp_path):
        log = stack.enter_context((tmp_path / f"{name}.log").open("w"))
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd, env=ENVIRONMENT, stdout=log, stderr=log, start_new_session=True
        )
        stack.callback(stop, process)
        return process

    with ExitStack() as stack:
        yield started


@pytest.fixture
def bucket(start, tmp_path):
    identity = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
    (tmp_path / "s3.json").write_text(json.dumps({"identities": [identity]}))
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    flags = [f"-{name}={port}" for name, port in ports.items()]
    flags += [
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=64",
        "-volume.max=50",
    ]
    start("s3", ROOT / "build/seaweedfs/bin/weed", "server", f"-dir={tmp_path}", "-s3", "-s3.config=s3.json", *flags)
    wait_until(lambda: is_listening(ports["s3.port"]))
    storage = s3fs.S3FileSystem(
        endpoint_url=f"http://127.0.0.1:{ports['s3.port']}", key=KEY, secret=SECRET, use_listings_cache=False
    )
    storage.mkdir("photos")
    return storage


def test_two_nights_with_a_worker_killed_and_tasks_run_twice(start, bucket, job, tmp_path):
    port, spark_class = free_port(), Path(pyspark.__path__[0], "bin", "spark-class")
    master = f"spark://127.0.0.1:{port}"

    def daemon(name, role, host, *flags):
        main_class = f"org.apache.spark.deploy.{role.lower()}.{role}"
        return start(name, spark_class, main_class, "--host", host, "--webui-port", 0, *flags)

    def worker(name, host="127.0.0.1"):
        return daemon(name, "Worker", host, "--cores", 1, "--memory", "1g", "--work-dir", tmp_path / name, master)

    daemon("master", "Master", "127.0.0.1", "--port", port)
    workers = [worker("worker-0"), worker("worker-1")]
    source = write_photos(tmp_path / "in", PHOTOS)
    bucket.pipe({f"photos/in/things/{path.name}": path.read_bytes() for path in source.rglob("*.jpg")}, batch_size=16)
    (tmp_path / "settings.toml").write_text(
        'size = ["64x64"]\nthumbnail_root = "s3://photos/public"\nbase_url = "https://cdn.example"\n'
        f'[storage.s3]\nendpoint_url = "{bucket.endpoint_url}"\nkey = "{KEY}"\nsecret = "{SECRET}"\n'
    )

    def night(name, more=None):
        spark = {
            "executor.cores": 1,
            "executor.memory": "1g",
            "ui.enabled": "false",
            "pyspark.driver.python": BIN / "python",
            "sql.shuffle.partitions": 4,
        }
        flags = [f"--conf=spark.{key}={value}" for key, value in (spark | (more or {})).items()]
        flags += ["--master", master, "--properties-file", "conf/spark-cluster.conf", "jobs/refresh_thumbnails.py"]
        flags += ["--config", tmp_path / "settings.toml", "--input", "s3://photos/in", "--output", "s3://photos/out"]
        return start(name, "spark-submit", *flags, "--partitions", 6, cwd=ROOT / "dist")

    def published(driver, name):
        assert driver.wait(400) == 0, (tmp_path / f"{name}.log").read_text()[-4000:]
        folder = f"photos/out/{bucket.cat_file('photos/out/LATEST').decode().strip()}"
        rows = pd.read_parquet(f"{folder}/manifest", filesystem=bucket).sort_values("image_id").reset_index(drop=True)
        crop.run_thumbnails(job(source), crop.ThumbnailSettings(size=["64x64"]))
        local, same = manifest(tmp_path / "out"), ["image_id", "status", *"xywh", "score"]
        pd.testing.assert_frame_equal(rows[same], local[same])
        assert bucket.cat(list(rows["thumbnail_uri"][:1])).popitem()[1] == Path(local["thumbnail_uri"][0]).read_bytes()
        assert not any(SECRET.encode() in content for content in bucket.cat(bucket.find(folder)).values())
        return rows, json.loads(bucket.cat_file(f"{folder}/run.json"))["counts"]

    driver = night("first")
    wait_until(lambda: driver.poll() is not None or len(bucket.find("photos/out/journal")) >= 2, 400)
    assert driver.poll() is None, (tmp_path / "first.log").read_text()[-4000:]
    os.killpg(workers[0].pid, signal.SIGKILL)
    first, _ = published(driver, "first")
    assert len(bucket.glob("photos/public/*/*.jpg")) == PHOTOS
    headers = bucket.call_s3("head_object", Bucket="photos", Key=first["thumbnail_uri"][0].removeprefix("s3://photos/"))
    assert headers["ContentType"] == "image/jpeg" and "immutable" in headers["CacheControl"]

    (source / "things/000.jpg").write_bytes(small_photo(9999))
    bucket.pipe_file("photos/in/things/000.jpg", small_photo(9999))
    (source / "things/001.jpg").unlink()
    bucket.rm_file("photos/in/things/001.jpg")
    worker("worker-2", "localhost")  # Spark puts a task's twin only on a host of another name
    (events := tmp_path / "events").mkdir()
    second, counts = published(night("second", EAGER_TWINS | {"eventLog.dir": events}), "second")
    (event_log,) = events.glob("app-*")
    assert '"Speculative":true' in event_log.read_text()
    assert (counts["rows_computed"], counts["changed"], counts["removed"]) == (1, 1, 1)
    assert second["url"][1:].tolist() == first["url"][2:].tolist()
    logs = [*tmp_path.glob("[fmw]*.log"), tmp_path / "second.log", event_log, *tmp_path.glob("worker-*/*/*/stderr")]
    assert not any(SECRET in log.read_text() for log in logs)
