"""Training a crop model on people's crops. Workers compute the features."""

from functools import partial

from crop import fit, house_style
from crop.settings import CropTraining
from imagebatch.engine.job import Job
from imagebatch.engine.labels import measure_photos, read_labels
from imagebatch.errors import BadInput
from imagebatch.model_file import ModelFile


def train_crop(job: Job, settings: CropTraining = CropTraining()) -> ModelFile:
    """Fit on `job.input`, which has a row for each person's crop of a photo."""
    labels = read_labels(job)
    if settings.by_category and not any(labels["category"].to_pylist()):
        raise BadInput(f"{job.input} has no categories; name their column with --category-column")
    if settings.where_only:
        samples = measure_photos(labels, partial(fit.sample_photo, settings.cues), job)
        model, choice = fit.fit_model(samples, settings.cues, settings.by_category)
    else:
        samples = measure_photos(labels, partial(house_style.study_photo, settings.cues), job)
        model, choice = house_style.fit_style(samples, settings.cues, settings.by_category)
    return model.to_file({"photos": len(samples)} | choice._asdict())
