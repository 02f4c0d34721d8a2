"""The background bank of a run: the shipped one, a saved one, or one made from the user's photos."""

from functools import partial

import numpy as np
from pyspark.sql import SparkSession
from pyspark.sql import functions as f

from iconic.picking import bank
from iconic.picking.appearance import CUE_SETS
from iconic.ranking.saliency import SaliencyModel
from iconic.settings import ClusterSettings
from iconic.stages.analysers import describe_unranked
from iconic.stages.rank import saliency_file
from imagebatch.engine.context import Context
from imagebatch.engine.labels import measure_photos
from imagebatch.engine.listing import read_source
from imagebatch.errors import BadInput
from imagebatch.hashing import fingerprint
from imagebatch.model_file import ModelFile
from imagebatch.storage.store import Storage


def saved_bank(settings: ClusterSettings, storage: Storage) -> ModelFile | None:
    """None where the background is a source of photos."""
    if settings.background and not settings.background.endswith(".npz"):
        return None
    return bank.load_file(settings.cues, settings.background, storage.read_given(settings.background))


def background_bank(spark: SparkSession, settings: ClusterSettings, context: Context) -> ModelFile:
    """A bank made from photos is saved as OUTPUT/background.npz, and made again only when they change."""
    storage, saved = context.storage, f"{context.output}/background.npz"
    if file := saved_bank(settings, storage):
        return file
    model = saliency_file(settings, storage)
    photos = (
        read_source(spark, settings.background, storage=storage).orderBy(f.xxhash64("image_id")).limit(bank.MOST_PHOTOS)
    )
    listed = photos.collect()
    made_from = fingerprint(
        settings.cues, model.fingerprint, sorted((row.image_id, row.version or "") for row in listed)
    )
    if context.output and storage.find(saved):
        file = ModelFile.load(saved, bank.KIND, bank.CUES, storage.read(saved))
        if file.header["made_from"] == made_from:
            return file
    describe = partial(describe_unranked, SaliencyModel.from_file(model), CUE_SETS[settings.cues])
    descriptors = measure_photos(photos, describe, Context(storage, photo_timeout=context.photo_timeout))
    if len(descriptors) < bank.FEWEST_PHOTOS:
        raise BadInput(
            f"{settings.background} has {len(descriptors)} usable photos; a background needs {bank.FEWEST_PHOTOS}"
        )
    file = bank.to_file(settings.cues, np.stack(descriptors), made_from)
    if context.output:
        storage.write(saved, file.to_bytes())
    return file
