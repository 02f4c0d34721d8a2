"""Measuring a crop model on people's crops."""

from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from crop import cuts, evaluation, fit
from crop.energy import CUE_SETS, CUES
from crop.model import CropModel
from crop.settings import GENERAL, CropSettings
from crop.stages.refresh import crop_file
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
    judge = partial(cuts.judge_photo, CropModel.from_file(crop_file(settings, job.storage)), settings)
    if not (crops := list(chain.from_iterable(measure_photos(read_labels(job, for_testing=True), judge, job)))):
        raise BadInput("the labels hold no box in a readable photo")
    return cuts.cut_tables(pd.DataFrame(crops))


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
