"""Training a crop model on people's crops. Workers compute the features."""

from functools import partial

from crop import fit
from crop.settings import CropTraining
from imagebatch.engine.job import Job
from imagebatch.engine.labels import measure_photos, read_labels
from imagebatch.errors import BadInput
from imagebatch.model_file import ModelFile


def train_crop(job: Job, settings: CropTraining = CropTraining()) -> ModelFile:
    """Fit on `job.input`, which has a row for each person's crop of a photo."""
    measure = partial(fit.sample_photo, settings.cues)
    samples = measure_photos(read_labels(job), measure, job)
    if settings.by_category and not any(sample.category for sample in samples):
        raise BadInput(f"{job.input} has no categories; name their column with --category-column")
    model, choice = fit.fit_model(samples, settings.cues, settings.by_category)
    return model.to_file({"photos": len(samples)} | choice._asdict())
