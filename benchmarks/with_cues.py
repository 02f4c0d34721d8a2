"""Run a script with another cue set as the library's default: python -m benchmarks.with_cues paper SCRIPT ..."""

import runpy
import sys
from functools import partial

import crop
import iconic

if __name__ == "__main__":
    cues, sys.argv = sys.argv[1], sys.argv[2:]
    crop.thumbnails = partial(crop.thumbnails, cues=cues)
    iconic.find_subject = partial(iconic.find_subject, cues=cues)
    runpy.run_path(sys.argv[0], run_name="__main__")
