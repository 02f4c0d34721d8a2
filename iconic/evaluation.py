"""Figures for the ranking and the picks."""

from typing import Any

import numpy as np
import pandas as pd

from iconic.ranking.saliency import SaliencyModel
from iconic.ranking.saliency_fit import labelled_subject
from imagebatch.cells import Row
from imagebatch.vision.box import overlap
from imagebatch.vision.view import View

JUNK = "junk"


def judge_photo(model: SaliencyModel, view: View, rows: list[Row]) -> dict[str, Any]:
    found, label = model.find(view), labelled_subject(view, rows)
    box = found.box.fractions(view.photo.width, view.photo.height)
    return {"probability": found.probability, "overlap": np.nan if label is None else float(overlap(box, label))}


def subject_tables(records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    from sklearn.metrics import roc_auc_score

    has_subject = records["overlap"].notna()
    auc = roc_auc_score(has_subject, records["probability"]) if has_subject.nunique() == 2 else np.nan
    bands = records.assign(has_subject=has_subject).groupby(
        pd.cut(records["probability"], [0, 0.2, 0.4, 0.6, 0.8, 1]), observed=True
    )
    return {
        "ranking": pd.DataFrame({"auc": auc, "box_iou": records["overlap"].mean(), "photos": len(records)}, ["all"]),
        "calibration": bands[["probability", "has_subject"]].mean().assign(photos=bands.size()),
    }


def pick_figures(rows: pd.DataFrame) -> dict[str, float]:
    """From manifest rows with a `truth`: "junk", or the name of a sense."""
    kept, junk, picks = rows["cluster"].notna(), rows["truth"] == JUNK, rows[rows["is_iconic"]]
    senses = set(zip(rows["tag"][~junk], rows["truth"][~junk]))
    ambiguous = rows[kept & (rows["tag"].map(rows[~junk].groupby("tag")["truth"].nunique()) > 1)]
    by_sense = ambiguous[ambiguous["truth"] != JUNK].groupby(["tag", "cluster", "truth"]).size()
    return {
        "junk_removed": (~kept[junk]).mean(),
        "good_kept": kept[~junk].mean(),
        "picks_right": (picks["truth"] != JUNK).mean(),
        "senses_found": len(senses & set(zip(picks["tag"], picks["truth"]))) / max(len(senses), 1),
        "purity": by_sense.groupby(["tag", "cluster"]).max().sum() / len(ambiguous) if len(ambiguous) else np.nan,
        "photos": len(rows),
    }
