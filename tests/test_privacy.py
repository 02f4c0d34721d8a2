"""Nothing leaves the machine unasked."""

import sys

from tests.support.runs import ACTIVATED, ROOT, run

WATCHED_CROP = """
import os, sys

def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime" and os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
        os._exit(1)  # before the import, so that nothing is sent
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo"):
        os._exit(2)

sys.addaudithook(watch)
import crop
crop.thumbnails(sys.argv[1], [(30, 10)])
print("onnxruntime" in sys.modules)
"""


def test_cropping_opens_no_connection_and_stores_no_device_id(sample, tmp_path):
    environment = {name: value for name, value in ACTIVATED.items() if not name.startswith(("ORT_", "XDG_"))}
    done = run(sys.executable, "-c", WATCHED_CROP, sample / "cat" / "01.jpg", env=environment | {"HOME": str(tmp_path)})
    assert done.stdout.strip() == "True"
    assert not [path for path in tmp_path.rglob("*") if "onnxruntime" in str(path.relative_to(tmp_path)).lower()]


def test_only_the_module_that_turns_telemetry_off_imports_onnxruntime():
    folders = ("iconic", "crop", "imagebatch", "jobs", "training", "benchmarks", "examples")
    sources = [path for folder in folders for path in (ROOT / folder).rglob("*.py")]
    importers = [
        path.name
        for path in sources
        if "import onnxruntime" in (text := path.read_text()) or "from onnxruntime" in text
    ]
    assert importers == ["network.py"]
