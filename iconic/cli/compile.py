"""iconic compile: run every compiled loop once, so that no worker has to compile it."""

import numpy as np

import crop
import iconic
from iconic.cli.options import Options
from iconic.picking import medoids
from imagebatch.vision.decode import practice_photo


def compile_all(options: Options) -> None:
    for cues in ("learned", "paper"):
        iconic.find_subject(practice_photo(), cues=cues)
        crop.thumbnails(practice_photo(), [(8, 8)], cues=cues)
    medoids.improve(np.eye(2), [0])
