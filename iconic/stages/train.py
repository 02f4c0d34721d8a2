"""Training a saliency model on labelled photos. Workers compute the features, in two passes."""

from dataclasses import replace
from functools import partial

import numpy as np

from iconic.ranking import saliency_fit
from iconic.ranking.layout_cues import CUE_SETS
from iconic.ranking.saliency import SaliencyModel, place_feature
from iconic.settings import SaliencyTraining
from imagebatch.engine.job import Job
from imagebatch.engine.labels import measure_photos, read_labels
from imagebatch.errors import BadInput
from imagebatch.model_file import ModelFile

FEWEST = 10


def train_saliency(job: Job, settings: SaliencyTraining = SaliencyTraining()) -> ModelFile:
    """Fit on `job.input`, where a blank box marks a photo with no subject."""
    labels, cues = read_labels(job), CUE_SETS[settings.cues]
    samples = measure_photos(labels, partial(saliency_fit.sample_photo, cues), job)
    if len(samples) < FEWEST:
        raise BadInput(f"training needs {FEWEST} photos with a subject box, and {job.input} has {len(samples)}")
    boxes, layouts, features, sampling, targets = map(np.array, zip(*samples))
    places = saliency_fit.fit_places(boxes)
    features = np.concatenate([features, place_feature(places)[0][layouts][:, None]], axis=1)
    tables = saliency_fit.fit_layout_tables(features, sampling, targets)
    model = SaliencyModel(cues, places, tables, tables)

    likely, has_subject = map(np.array, zip(*measure_photos(labels, partial(saliency_fit.read_photo, model), job)))
    if (empty := int((~has_subject).sum())) < FEWEST:
        raise BadInput(f"training needs {FEWEST} photos with no subject (a blank box), and {job.input} has {empty}")
    model = replace(model, subject_tables=saliency_fit.fit_subject_tables(likely, has_subject))
    return model.to_file({"photos_with_subject": len(samples), "photos_without": empty})
