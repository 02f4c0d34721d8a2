"""The crop paper's analyses (its section 5), from one record for each labelled crop."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from crop.candidates import is_in_shape, largest_window, window_around
from crop.choose import Chooser
from crop.model import CropModel
from crop.settings import CropSettings, category_of
from imagebatch.cells import Row
from imagebatch.labels import labelled_boxes, labelled_category
from imagebatch.vision.box import overlap
from imagebatch.vision.view import View

RESHAPED = 1.25  # a crop whose aspect ratio is this factor from its photo's forces a real choice
SAME_SHAPE_LABELS = 1.05  # two people's crops can be compared if their aspect ratios are this close
METHODS = ["centre fit", "model", "hybrid", "second labeller"]
SHAPES = {"much taller": 0, "taller": 1 / 1.6, "about the same": 1 / RESHAPED, "wider": RESHAPED, "much wider": 1.6}


def judge_photo(
    models: Mapping[str, CropModel], settings: CropSettings, view: View, rows: list[Row]
) -> list[dict[str, Any]]:
    """For each labelled crop, its overlap with each model's box of that shape, and with the baselines'."""
    width, height, crops = view.photo.width, view.photo.height, labelled_boxes(view, rows)
    category = category_of(labelled_category(rows))
    choosers = {name: Chooser(view, model, settings, category) for name, model in models.items()}
    records = []
    for index, crop in enumerate(crops):
        aspect = crop[2], crop[3]
        others = [
            other for other in np.delete(crops, index, 0) if is_in_shape(other[2], other[3], aspect, SAME_SHAPE_LABELS)
        ]
        record = {
            "category": category or "(none)",
            "shape": width * aspect[1] / (height * aspect[0]),
            "is_in_shape": is_in_shape(width, height, aspect) and next(iter(choosers.values())).keeps_whole,
            "centre fit": float(overlap(window_around(width, height, largest_window(width, height, aspect)), crop)),
            "second labeller": overlap(others, crop).mean() if others else np.nan,
        }
        for name, chooser in choosers.items():
            chooser.features = next(iter(choosers.values())).features  # the models differ only in their regressors
            scores = chooser.score(aspect)
            record[name] = float(overlap(scores.boxes[scores.total.argmax()], crop))
        records.append(record)
    return records


def method_tables(records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    records = records.assign(hybrid=records["centre fit"].where(records["is_in_shape"], records["model"]))
    subsets = {"all": records, "reshaped": reshaped(records), "with a second labeller": records.dropna()}
    photo_is = pd.cut(records["shape"], [*SHAPES.values(), np.inf], labels=list(SHAPES)).rename("the photo is")
    return {
        "methods": _means(pd.concat(subsets, names=["subset", None]).groupby("subset", sort=False)),
        "by_category": _means(records.groupby("category")),
        "by_aspect_ratio": _means(records.groupby(photo_is, observed=True)),
    }


def refit_tables(records: pd.DataFrame, cues: list[str], categories: list[str]) -> dict[str, pd.DataFrame]:
    """On reshaped crops, where the model decides."""
    records = reshaped(records)
    columns = {"model": "every cue"} | {f"without {cue}": f"without {cue}" for cue in cues}
    tables = {"without_each_cue": records[list(columns)].rename(columns=columns).mean().to_frame("overlap")}
    known = records[records["category"].isin(categories)]
    if len(known):
        crossed = known.groupby("category")[[f"{name} model" for name in categories]].mean()
        general = known.groupby("category")["model"].agg(["mean", "size"]).set_axis(["general model", "crops"], axis=1)
        own = [crossed.loc[name, f"{name} model"] for name in crossed.index]
        tables |= {"general_against_category": general.assign(**{"own model": own}), "category_models_crossed": crossed}
    return tables


def reshaped(records: pd.DataFrame) -> pd.DataFrame:
    return records[np.maximum(records["shape"], 1 / records["shape"]) >= RESHAPED]


def _means(groups: Any) -> pd.DataFrame:
    return groups[METHODS].mean().assign(crops=groups.size())
