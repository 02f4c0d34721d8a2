"""How often crops cut what people have marked, such as heads or a subject, over the shapes that sites use.

What should be kept is given as boxes, or as a mask: a picture of the photo's shape that is white on the subject.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from crop.candidates import is_in_shape, largest_window, sweep, window_around
from crop.choose import Chooser
from crop.evaluation import RESHAPED
from crop.model import CropModel
from crop.settings import CropSettings, category_of
from crop.sizes import Size
from imagebatch.cells import Row, text
from imagebatch.errors import BadInput
from imagebatch.labels import labelled_boxes, labelled_category
from imagebatch.vision.box import Box, enclosing, intersection
from imagebatch.vision.photo import flatten
from imagebatch.vision.summed_area import box_sums, summed_area
from imagebatch.vision.view import View

MASK = "mask"  # the labels' optional column
SHAPES = {"1:1": (1, 1), "16:9": (16, 9), "9:16": (9, 16), "1200x630": (1200, 630), "3:1": (3, 1)}
BANNERS = ("1200x630", "3:1")
METHODS = ("model", "centre fit")
CUT, LOST = 0.9, 0.5  # of what the best window keeps
ALL_OF_A_MASK = 0.99  # which allows for stray pixels
MAIN = 0.5  # a box that is less tall than this, beside the tallest, is a bystander's
NOTICEABLE = 1 / 12  # of the photo's short side; nobody minds that a box less tall than this is cut
SAME_SHAPE_MASK = 1.05  # a mask may be smaller than its photo, and its sides are then rounded
FINEST_STEP = 0.02  # of the sweep that finds the best window


class Framed(NamedTuple):
    """One labelled photo, and the model's box for each shape that is not the photo's own."""

    frame: Size
    category: str
    labels: np.ndarray  # (n, 4) boxes
    mask: str  # its path as the table gives it, or blank
    chosen: dict[str, Box]


class Crop(NamedTuple):
    category: str
    shape: str
    method: str
    cut: bool
    lost: bool
    cut_though_it_fits: float  # 1 or 0, and NaN where no window of the shape could hold it all


def frame_photo(model: CropModel, settings: CropSettings, view: View, rows: list[Row]) -> Framed | None:
    frame, labels = (view.photo.width, view.photo.height), labelled_boxes(view, rows)
    mask, category = max(text(row.get(MASK)) or "" for row in rows), labelled_category(rows)
    if not len(labels) and not mask:
        return None
    chooser = Chooser(view, model, settings, category)
    reshaping = {shape: aspect for shape, aspect in SHAPES.items() if not is_in_shape(*frame, aspect, RESHAPED)}
    chosen = {shape: chooser.choose(aspect).box for shape, aspect in reshaping.items()}
    return Framed(frame, category_of(category) or "(none)", labels, mask, chosen)


def judge_boxes(photo: Framed) -> Iterator[Crop]:
    heights = photo.labels[:, 3]
    main = photo.labels[heights >= MAIN * heights.max()]
    noticeable = main[main[:, 3] >= NOTICEABLE * min(photo.frame)]

    def area_kept(windows: np.ndarray) -> np.ndarray:
        return intersection(windows[:, None], main).sum(1)

    def cuts_what_fits(box: Box, largest: Size, best: float) -> float:
        if not len(noticeable) or (enclosing(noticeable)[2:] > largest).any():
            return np.nan
        return float((intersection(box, noticeable) < CUT * noticeable[:, 2:].prod(1)).any())

    return _judge(photo, area_kept, cuts_what_fits)


def judge_mask(photos: Mapping[str, list[Framed]], view: View, rows: list[Row]) -> list[Crop]:
    """`view` is of a mask, and `photos` holds those that it marks, under its path."""
    name, is_marked = rows[0]["image_id"], flatten(view.photo.pixels, (0, 0, 0)).max(2, keepdims=True) > 127
    if not is_marked.any():
        return []
    table = summed_area(is_marked / is_marked.sum())
    crops: list[Crop] = []
    for photo in photos[name]:
        if not is_in_shape(view.photo.width, view.photo.height, photo.frame, SAME_SHAPE_MASK):
            sizes = f"{view.photo.width}x{view.photo.height}, and its photo {photo.frame[0]}x{photo.frame[1]}"
            raise BadInput(f"the mask {name} has not its photo's shape: it is {sizes}")
        crops += _judge_by_table(photo, table)
    return crops


def _judge_by_table(photo: Framed, table: np.ndarray) -> Iterator[Crop]:
    def share_kept(windows: np.ndarray) -> np.ndarray:
        return box_sums(table, windows / np.tile(photo.frame, 2))[:, 0]

    def cuts_what_fits(box: Box, largest: Size, best: float) -> float:
        return float(share_kept(np.array([box]))[0] < CUT * best) if best > ALL_OF_A_MASK else np.nan

    return _judge(photo, share_kept, cuts_what_fits)


def _judge(
    photo: Framed, kept_by: Callable[[np.ndarray], np.ndarray], cuts_what_fits: Callable[[Box, Size, float], float]
) -> Iterator[Crop]:
    """Each shape's crop by the model and by centre fit, against the most that any largest window keeps."""
    for shape, chosen in photo.chosen.items():
        largest = largest_window(*photo.frame, SHAPES[shape])
        best = kept_by(sweep(*photo.frame, SHAPES[shape], FINEST_STEP, 1)).max()
        boxes = chosen, window_around(*photo.frame, largest)
        for method, box, kept in zip(METHODS, boxes, kept_by(np.array(boxes))):
            verdicts = kept < CUT * best, kept < LOST * best, cuts_what_fits(box, largest, best)
            yield Crop(photo.category, shape, method, *verdicts)


def cut_tables(crops: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The overall table, `cuts`, weighs every category alike."""
    crops = crops.rename(columns={"cut_though_it_fits": "cut though it fits"})
    subsets = {"all": crops, "without banners": crops[~crops["shape"].isin(BANNERS)]}
    return {
        "cuts": pd.DataFrame({name: _shares_by("category", subset).mean() for name, subset in subsets.items()}).T,
        "cuts_by_category": _shares_by("category", crops).sort_index(),
        "cuts_by_shape": _shares_by("shape", crops),
    }


def _shares_by(column: str, crops: pd.DataFrame) -> pd.DataFrame:
    shares = crops.groupby(["method", column], sort=False)[["cut", "lost", "cut though it fits"]].mean()
    return pd.concat([shares.xs(method).add_prefix(f"{method} ") for method in METHODS], axis=1)
