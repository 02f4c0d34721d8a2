"""How often crops cut what people have boxed, such as heads, over the shapes that sites use."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from crop.candidates import is_in_shape, largest_window, sweep, window_around
from crop.choose import Chooser
from crop.evaluation import RESHAPED
from crop.model import CropModel
from crop.settings import CropSettings, category_of
from imagebatch.cells import Row
from imagebatch.labels import labelled_boxes, labelled_category
from imagebatch.vision.box import intersection
from imagebatch.vision.view import View

SHAPES = {"1:1": (1, 1), "16:9": (16, 9), "9:16": (9, 16), "1200x630": (1200, 630), "3:1": (3, 1)}
CUT, LOST = 0.9, 0.5  # of what the best window keeps
MAIN = 0.5  # a box that is less tall than this, beside the tallest, is a bystander's
FINEST_STEP = 0.02


class Crop(NamedTuple):
    category: str
    shape: str
    method: str
    cut: bool
    lost: bool


def judge_photo(model: CropModel, settings: CropSettings, view: View, rows: list[Row]) -> list[Crop]:
    frame, boxes = (view.photo.width, view.photo.height), labelled_boxes(view, rows)
    if not len(boxes):
        return []
    main, category = boxes[boxes[:, 3] >= MAIN * boxes[:, 3].max()], labelled_category(rows)
    chooser, crops = Chooser(view, model, settings, category), []
    for shape, aspect in SHAPES.items():
        if is_in_shape(*frame, aspect, RESHAPED):  # which forces no choice
            continue
        best = _area_kept(sweep(*frame, aspect, FINEST_STEP, 1), main).max()
        chosen = {
            "model": chooser.choose(aspect).box,
            "centre fit": window_around(*frame, largest_window(*frame, aspect)),
        }
        for method, kept in zip(chosen, _area_kept(np.array(list(chosen.values())), main)):
            crops.append(Crop(category_of(category) or "(none)", shape, method, kept < CUT * best, kept < LOST * best))
    return crops


def _area_kept(windows: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    return intersection(windows[:, None], boxes).sum(1)


def cut_tables(crops: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The first weighs every category alike."""

    def shares_by(column: str) -> pd.DataFrame:
        shares = crops.groupby(["method", column], sort=False)[["cut", "lost"]].mean()
        return pd.concat([shares.xs(method).add_prefix(f"{method} ") for method in crops["method"].unique()], axis=1)

    by_category = shares_by("category").sort_index()
    overall = by_category.mean().to_frame("all").T
    return {"cuts": overall, "cuts_by_category": by_category, "cuts_by_shape": shares_by("shape")}
