"""The picture that answers "why this crop?"."""

import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from crop.choose import Chooser, Scores
from crop.cropper import Cropper
from crop.energy import CUES
from crop.sizes import Size, size_name
from imagebatch.vision.box import Box, overlap
from imagebatch.vision.photo import flatten

MAPS_A_ROW = 6
RUNNERS_UP = 12


def contributions(chooser: Chooser, scores: Scores, winner: int) -> dict[str, float]:
    """What each cue group adds to the winner's lead over an average candidate of its size.

    For the SVR's cues, that is the score lost when the group's features are swapped for each rival's in turn.
    """
    rivals = np.flatnonzero(scores.boxes[:, 2] == scores.boxes[winner, 2])
    groups = np.repeat([name for name in chooser.model.cues for _ in CUES[name].names], chooser.model.statistics)
    groups = np.append(groups, ["placement"] * (scores.features.shape[1] - len(groups)))
    added = {}
    for name in dict.fromkeys(groups.tolist()):
        swapped = np.where(groups == name, scores.features[rivals], scores.features[winner])
        added[name] = float(scores.predicted[winner] - chooser.regressor.predict(swapped).mean())
    return added | {f"keeps {name}": float(cost[rivals].mean() - cost[winner]) for name, cost in scores.costs.items()}


def draw_explanation(cropper: Cropper, size: Size, subject: Box, probability: float) -> Figure:
    chooser, chosen = cropper.chooser, cropper.choose(size)
    scores = chooser.score(size)
    maps = dict(zip((name for cue in chooser.model.cues for name in CUES[cue].names), chooser.features.maps))
    if chooser.model.runs_network:
        maps |= {"text": chooser.guard.text, "ink on a plain ground": chooser.guard.ink}
    map_rows = -(-len(maps) // MAPS_A_ROW)
    figure = Figure((14, 3.8 + 2.1 * map_rows), layout="constrained")
    top, bottom = figure.subfigures(2, 1, squeeze=False, height_ratios=(3.8, 2.1 * map_rows)).flat
    layout, candidates, thumbnail, reasons = top.subplots(1, 4)
    pixels, extent = flatten(cropper.photo.pixels, cropper.view.backdrop), _extent(cropper.photo.frame)

    def show(axes: Any, title: str) -> None:
        axes.imshow(pixels, extent=extent)
        axes.set_title(title)

    show(layout, f"best layout: probability {probability:.3f}")
    _outline(layout, subject, "cyan", 2)
    show(candidates, f"best of {len(scores.boxes)} candidates")
    for box in scores.boxes[np.argsort(-scores.total)[:RUNNERS_UP]]:
        _outline(candidates, box, "white", 0.5)
    for head in chooser.guard.heads.boxes if chooser.model.runs_network else ():
        _outline(
            candidates,
            Box.from_fractions(head, chooser.width, chooser.height).moved(*chooser.content[:2]),
            "magenta",
            1,
        )
    _outline(candidates, chosen.box, "gold", 3)
    thumbnail.imshow(Image.open(io.BytesIO(cropper.render(size, chosen, cropper.settings.variants[0]).data)))
    thumbnail.set_title(f"{size_name(size)}: {chosen.method}, score {chosen.score:.2f}")
    added = contributions(chooser, scores, int(overlap(scores.boxes, chosen.box).argmax()))
    reasons.barh(list(added), list(added.values()), color=["C2" if value >= 0 else "C3" for value in added.values()])
    reasons.set_title("added to the winner's lead")
    reasons.invert_yaxis()

    cells = bottom.subplots(map_rows, MAPS_A_ROW, squeeze=False).ravel()
    for axes, (name, energy) in zip(cells, maps.items()):
        show(axes, name)
        brightest = max(energy.max(), 3 / energy.size)
        axes.imshow(energy, extent=_extent(chooser.content), cmap="magma", alpha=0.8, vmin=0, vmax=brightest)
    for axes in (layout, candidates, thumbnail, *cells):
        axes.set_axis_off()
    return figure


def _extent(box: Box) -> tuple[int, int, int, int]:
    return box.x, box.x + box.w, box.y + box.h, box.y


def _outline(axes: Any, box: Any, colour: str, width: float) -> None:
    axes.add_patch(
        Rectangle((box[0], box[1]), box[2], box[3], fill=False, edgecolor=colour, linewidth=width, clip_on=False)
    )
