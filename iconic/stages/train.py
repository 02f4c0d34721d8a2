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

FEWEST = 10  # photos with a subject, and photos without


def train_saliency(job: Job, settings: SaliencyTraining = SaliencyTraining()) -> ModelFile:
    """Fit on `job.input`, where a blank box marks a photo with no subject."""
    labels, cues = read_labels(job), CUE_SETS[settings.cues]

    # First where a subject is, from the photos that have one.
    samples = measure_photos(labels, partial(saliency_fit.sample_photo, cues), job)
    if len(samples) < FEWEST:
        raise BadInput(f"training needs {FEWEST} photos with a subject box, and {job.input} has {len(samples)}")
    boxes, layouts, features, sampling, targets = map(np.array, zip(*samples))
    places = saliency_fit.fit_places(boxes)
    place_of_layout = place_feature(places)[0]
    features = np.concatenate([features, place_of_layout[layouts][:, None]], axis=1)  # (photos, features, samples)
    layout_tables = saliency_fit.fit_layout_tables(features, sampling, targets)
    model = SaliencyModel(cues, places, layout_tables, subject_tables=layout_tables)  # the latter only stand in

    # Then whether there is one, from the layouts that this model finds likely in every photo.
    readings = measure_photos(labels, partial(saliency_fit.measure_photo, model), job)
    likely, has_subject = map(np.array, zip(*readings))
    if (empty := int((~has_subject).sum())) < FEWEST:
        raise BadInput(f"training needs {FEWEST} photos with no subject (a blank box), and {job.input} has {empty}")
    model = replace(model, subject_tables=saliency_fit.fit_subject_tables(likely, has_subject))
    return model.to_file({"photos_with_subject": len(samples), "photos_without": empty})
