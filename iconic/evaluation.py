"""Figures for the ranking and the picks."""

from typing import Any

import numpy as np
import pandas as pd

from iconic.ranking.saliency import SaliencyModel
from iconic.ranking.saliency_fit import labelled_subject
from imagebatch.cells import Row
from imagebatch.vision.box import overlap
from imagebatch.vision.view import View

JUNK, GOOD = "junk", "good"


def judge_photo(model: SaliencyModel, view: View, rows: list[Row]) -> dict[str, Any]:
    found, label = model.find(view), labelled_subject(view, rows)
    box = found.box.fractions(view.photo.width, view.photo.height)
    record = {"probability": found.probability, "overlap": np.nan if label is None else float(overlap(box, label))}
    return record | ({"presence": view.seen.presence} if "subject" in model.cues else {})


def subject_tables(records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    from sklearn.metrics import roc_auc_score

    has_subject = records["overlap"].notna()
    aucs = {
        name: roc_auc_score(has_subject, records[column]) if has_subject.nunique() == 2 else np.nan
        for name, column in (("auc", "probability"), ("auc_of_network_alone", "presence"))
        if column in records
    }
    bands = records.assign(has_subject=has_subject).groupby(
        pd.cut(records["probability"], [0, 0.2, 0.4, 0.6, 0.8, 1]), observed=True
    )
    return {
        "ranking": pd.DataFrame(aucs | {"box_iou": records["overlap"].mean(), "photos": len(records)}, ["all"]),
        "calibration": bands[["probability", "has_subject"]].mean().assign(photos=bands.size()),
    }


def pick_figures(rows: pd.DataFrame) -> dict[str, float]:
    """From manifest rows with a `truth`: "junk", or the name of a sense.

    In a tag that has photos marked "good", any other name is a flaw's.
    """
    kept, junk, picks = rows["cluster"].notna(), rows["truth"] == JUNK, rows[rows["is_iconic"]]
    is_good = rows["truth"] == GOOD
    right = is_good | ~junk & ~rows["tag"].isin(rows["tag"][is_good])
    senses = set(zip(rows["tag"][right], rows["truth"][right]))
    ambiguous = rows[kept & (rows["tag"].map(rows[right].groupby("tag")["truth"].nunique()) > 1)]
    by_sense = ambiguous[ambiguous["truth"] != JUNK].groupby(["tag", "cluster", "truth"]).size()
    return {
        "cover": (right & rows["is_iconic"] & (rows["cluster"] == 0)).sum() / rows["tag"].nunique(),
        "junk_removed": (~kept[junk]).mean(),
        "good_kept": kept[right].mean(),
        "picks_right": right[rows["is_iconic"]].mean(),
        "senses_found": len(senses & set(zip(picks["tag"], picks["truth"]))) / max(len(senses), 1),
        "purity": by_sense.groupby(["tag", "cluster"]).max().sum() / len(ambiguous) if len(ambiguous) else np.nan,
        "photos": len(rows),
    }


def copy_figures(rows: pd.DataFrame) -> dict[str, float]:
    """From manifest rows with a `true_original`, which is blank but for known copies."""
    place = pd.MultiIndex.from_frame(rows[["tag", "image_id"]])
    shown = pd.Series(rows["copy_of"].fillna(rows["image_id"]).to_numpy(), place)
    family = pd.Series(rows["true_original"].fillna(rows["image_id"]).to_numpy(), place)

    def look_up(values: pd.Series, some: pd.DataFrame, column: str) -> np.ndarray:
        return values.reindex(pd.MultiIndex.from_frame(some[["tag", column]])).to_numpy()

    known, joined = rows.dropna(subset="true_original"), rows.dropna(subset="copy_of")
    found = known[look_up(shown, known, "image_id") == look_up(shown, known, "true_original")]
    return {
        "copies_found": len(found) / len(known) if len(known) else np.nan,
        "originals_kept": (found["true_original"] == look_up(shown, found, "image_id")).mean(),
        "false_copies": (look_up(family, joined, "image_id") != look_up(family, joined, "copy_of")).sum(),
    }
