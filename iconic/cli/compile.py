"""iconic compile: run every compiled loop once, so that no worker has to compile it."""

import numpy as np

import crop
import iconic
from iconic.cli.options import Options
from iconic.picking import copies, medoids
from iconic.ranking.flaws import find_flaws
from imagebatch.vision.decode import decode, practice_photo
from imagebatch.vision.view import View


def compile_all(options: Options) -> None:
    for cues in ("learned", "paper"):
        iconic.find_subject(practice_photo(), cues=cues)
        crop.thumbnails(practice_photo(), [(8, 8)], cues=cues)
    view = View(decode(practice_photo()))
    find_flaws(view)
    mirrored = View(decode(view.photo.pixels[:, ::-1]))  # a copy, so that a pair is proposed and aligned
    copies.copy_groups(np.stack([copies.signature(view), copies.signature(mirrored)]))
    medoids.improve(np.eye(2), [0])
