"""Measuring a crop model on people's crops."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from crop import cuts, evaluation, favour, fit
from crop.energy import CUE_SETS, CUES
from crop.model import CropModel
from crop.settings import GENERAL, CropSettings
from crop.stages.refresh import crop_file
from imagebatch.arrow import among
from imagebatch.engine.job import Job
from imagebatch.engine.labels import measure_photos, read_labels
from imagebatch.errors import BadInput
from imagebatch.manifest.buckets import text_hashes


def evaluate_crops(job: Job, settings: CropSettings, refit: bool = False) -> dict[str, pd.DataFrame]:
    """Tables by name. `refit` adds those that need new models, fitted on two thirds of the training photos."""
    model = CropModel.from_file(crop_file(settings, job.storage))
    tables = evaluation.method_tables(_judge(read_labels(job, for_testing=True), {"model": model}, settings, job))
    return tables | _refit(read_labels(job), settings, job) if refit else tables


def evaluate_cuts(job: Job, settings: CropSettings) -> dict[str, pd.DataFrame]:
    """`job.input` has a row for each head, or other thing that a crop should keep whole."""
    model = CropModel.from_file(crop_file(settings, job.storage))
    labels = read_labels(job, for_testing=True, optional=(cuts.MASK,))
    photos: list[cuts.Framed] = measure_photos(labels, partial(cuts.frame_photo, model, settings), job)
    crops = [crop for photo in photos if not photo.mask for crop in cuts.judge_boxes(photo)]
    crops += _judge_masks([photo for photo in photos if photo.mask], job)
    if not crops:
        raise BadInput("the labels hold no box or mask in a readable photo")
    return cuts.cut_tables(pd.DataFrame(crops))


def _judge_masks(photos: list[cuts.Framed], job: Job) -> list[cuts.Crop]:
    """The table is read again with the masks as its photos, so that their paths follow the same rules."""
    if not photos:
        return []
    by_mask = defaultdict(list)
    for photo in photos:
        by_mask[photo.mask].append(photo)
    of_masks = replace(job, source=replace(job.source, path_column=cuts.MASK, id_column=cuts.MASK))
    masks = read_labels(of_masks, for_testing=True, columns=())
    masks = masks.filter(among(masks["image_id"], pa.array(list(by_mask))))
    return list(chain.from_iterable(measure_photos(masks, partial(cuts.judge_mask, by_mask), job)))


def evaluate_favour(job: Job, settings: CropSettings) -> dict[str, pd.DataFrame]:
    """`job.input` has a row for each close-up of a face, with the person's group as its category."""
    labels = read_labels(job, for_testing=True, columns=())
    if len(labels) > favour.MOST_FACES:
        raise BadInput(f"{job.input} has {len(labels):,} faces, over the limit of {favour.MOST_FACES:,}; pass a sample")
    faces: list[favour.Face] = measure_photos(labels, favour.read_face, job)
    if len({face.group for face in faces}) < 2:
        raise BadInput("the faces must be of two groups or more; name the column of groups with --category-column")
    return favour.favour_tables(faces, CropModel.from_file(crop_file(settings, job.storage)), settings)


def _judge(labels: pa.Table, models: dict[str, CropModel], settings: CropSettings, job: Job) -> pd.DataFrame:
    records = list(chain.from_iterable(measure_photos(labels, partial(evaluation.judge_photo, models, settings), job)))
    if not records:
        raise BadInput("the labels hold no crop of a readable photo")
    return pd.DataFrame(records)


def _refit(labels: pa.Table, settings: CropSettings, job: Job) -> dict[str, pd.DataFrame]:
    is_held_out = text_hashes(labels["image_id"]) % 3 == 0
    samples = measure_photos(labels.filter(~is_held_out), partial(fit.sample_photo, settings.cues), job)
    model, choice = fit.fit_model(samples, settings.cues, by_category=True)
    cues = CUE_SETS[settings.cues]
    cue_of_column = np.repeat([name for name in cues for _ in CUES[name].names], model.statistics)
    regressors = {f"without {name}": fit.fit(samples, settings.cues, choice, cue_of_column != name) for name in cues}
    regressors |= {f"{name} model".strip(): regressor for name, regressor in model.regressors.items()}
    models = {name: replace(model, regressors={GENERAL: regressor}) for name, regressor in regressors.items()}
    records = _judge(labels.filter(is_held_out), models, settings, job)
    return evaluation.refit_tables(records, list(cues), [name for name in model.regressors if name != GENERAL])
