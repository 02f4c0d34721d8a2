"""`iconic crop` on a folder beside other commands, in wall time on every core: python -m benchmarks.folders PHOTOS"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks.common import QUALITY, SIZE_FLAGS, SIZE_NAMES, SIZES, inputs, ratio, seconds, write_collection
from benchmarks.peers import COVER, SHARP

PHOTOS, ROUNDS = 1000, 3


def ours(photos: Path, output: str) -> None:
    subprocess.run(["iconic", "crop", photos, "--output", output, *SIZE_FLAGS], check=True, capture_output=True)


def vipsthumbnail(photos: Path, output: str) -> None:
    """It makes one size at a time. A process for each core is faster than its own threads."""
    cores = os.cpu_count() or 1
    for size in SIZE_NAMES:
        command = ["vipsthumbnail", "--size", size, "--smartcrop", "attention", "--vips-concurrency", "1"]
        command += ["-o", f"{output}/%s-{size}.jpg[Q={QUALITY},strip]"]
        spread = ["xargs", "-0", "-P", str(cores), "-n", str(PHOTOS // cores)]
        subprocess.run([*spread, *command], input="\0".join(map(str, photos.iterdir())), text=True, check=True)


def sharp(photos: Path, output: str) -> None:
    script, how = Path(__file__).with_name("sharp_folder.js"), json.dumps([SIZES, COVER, QUALITY])
    subprocess.run(["node", script, photos, output, how], env=os.environ | {"NODE_PATH": str(SHARP)}, check=True)


def timed(command: Callable[[Path, str], None], photos: Path) -> float:
    with tempfile.TemporaryDirectory() as output:
        return seconds(partial(command, photos, output))


if __name__ == "__main__":
    commands = [ours, *[vipsthumbnail] * bool(shutil.which("vipsthumbnail")), *[sharp] * SHARP.exists()]
    for side in (500, 1024):
        with tempfile.TemporaryDirectory() as scratch:
            folder = write_collection(Path(scratch), inputs(sys.argv[1], side), PHOTOS, PHOTOS) / "tag-0"
            times = list(zip(*([timed(command, folder) for command in commands] for _ in range(ROUNDS))))
        for command, taken in zip(commands, times):
            print(f"{side} px, {command.__name__}: {median(taken):.1f} s; over ours: {ratio(taken, times[0])}")
