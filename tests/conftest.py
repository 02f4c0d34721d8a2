import os

import pytest

from examples.sample import make_sample
from imagebatch import Job, RunSettings
from imagebatch.engine.session import start_session
from tests.support.fake_s3 import FakeS3
from tests.support.runs import ROOT

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    properties = {
        "spark.master": "local[2,2]",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.executorEnv.PYTHONPATH": str(ROOT),
    }
    session = start_session(properties)
    yield session
    session.stop()


@pytest.fixture
def job(spark, tmp_path):
    """Makes a Job. Keywords are run settings, apart from the Job's own."""

    def make(source, output=tmp_path / "out", **options):
        own = {name: options.pop(name) for name in ("storage",) if name in options}
        own |= {"source": options.pop("columns")} if "columns" in options else {}
        return Job(str(source), str(output), spark, run=RunSettings(**options), **own)

    return make


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    make_sample(folder := tmp_path_factory.mktemp("sample"))
    return folder


@pytest.fixture(scope="session")
def real_data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the labelled photos are not beside the project")
    return folder


@pytest.fixture
def s3():
    server = FakeS3()
    yield server
    server.shutdown()
    server.server_close()
