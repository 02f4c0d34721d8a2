"""A read-only install, for real: the install loses its write permissions, and root runs it as another user."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

NOBODY = 65534
USER = os.getuid() or NOBODY
LOOPS = """
from imagebatch.vision.compiled import compiled

@compiled
def double(value):
    return 2 * value
"""
# The user changes after the imports, since another may not be able to read this Python's own folder.
PROGRAM = """
import os, sys
import numba, imagebatch.vision.compiled
numba.njit(lambda: 0)()
if sys.argv[1] != str(os.getuid()):
    os.setuid(int(sys.argv[1]))
from loops import double
assert [double(value) for value in eval(sys.argv[2])] == [2 * value for value in eval(sys.argv[2])]
assert numba.config.CACHE_DIR == ""
print(len(double.stats.cache_misses))
"""


def compilations(folder, values, user=USER, home="nowhere"):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("NUMBA_", "XDG_"))}
    environment |= {"HOME": str(folder / home), "TMPDIR": str(folder / "temporary")}
    environment["PYTHONPATH"] = os.pathsep.join([str(folder / "install"), str(Path(__file__).parents[3])])
    command = [sys.executable, "-c", PROGRAM, str(user), repr(values)]
    return int(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)


@pytest.fixture(scope="module")
def image():
    with tempfile.TemporaryDirectory() as name:  # pytest's own folders are closed to other users
        folder = Path(name)
        for part in ("install", "temporary", "home"):
            (folder / part).mkdir()
            (folder / part).chmod(0o777)
        (folder / "install" / "loops.py").write_text(LOOPS)
        assert compilations(folder, [1], user=os.getuid()) == 1
        for path in (folder, folder / "install", *(folder / "install").rglob("*")):
            path.chmod(0o555)
        yield folder


@pytest.fixture
def container(image):
    yield image
    for left in (image / "temporary").iterdir():
        shutil.rmtree(left)


def test_with_no_home_it_starts_from_compiled_code_and_keeps_what_it_adds(container):
    assert compilations(container, [1, 1.5]) == 1
    assert compilations(container, [1, 1.5]) == 0


def test_with_a_home_it_starts_from_compiled_code(container):
    assert compilations(container, [1], home="home") == 0
    assert not any((container / "temporary").iterdir())


def test_no_code_is_loaded_from_a_folder_that_others_can_write(container):
    planted = container / "temporary" / f"iconic-crop-compiled-{USER}"
    planted.mkdir()
    planted.chmod(0o777)
    assert compilations(container, [1]) == 1
    assert not any(planted.iterdir())
