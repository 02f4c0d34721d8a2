"""Stage 1: rank every photo of each tag by how clearly it shows a subject."""

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as f

from iconic.ranking import saliency
from iconic.settings import RankSettings
from iconic.stages import report
from iconic.stages.analysers import Ranker
from imagebatch.engine.context import Context
from imagebatch.engine.inputs import source_input
from imagebatch.engine.job import Job, Stage
from imagebatch.engine.mapper import BOX, OUTCOME, Recipe, Work, map_photos
from imagebatch.engine.run import run_stage
from imagebatch.model_file import ModelFile
from imagebatch.storage.runs import Run
from imagebatch.storage.store import Storage

RESULTS = pa.schema([("probability", pa.float64()), *BOX])


def rank(
    photos: DataFrame,
    settings: RankSettings = RankSettings(),
    previous: DataFrame | None = None,
    context: Context = Context(),
) -> DataFrame:
    """The ranked manifest of `photos`: a row for each photo and tag. Rows of `previous` that still hold are reused."""
    file = saliency_file(settings, context.storage)
    work = Work(RESULTS, Ranker(saliency.SaliencyModel.from_file(file)), recipe=Recipe(file.fingerprint))
    rows = map_photos(photos, work, previous, context).withColumn("tag", f.explode_outer("tags"))
    order = Window.partitionBy("tag").orderBy(f.col("probability").desc_nulls_last(), "image_id")
    is_ranked = f.col("probability").isNotNull() & f.col("tag").isNotNull()
    return rows.withColumn("rank", f.when(is_ranked, f.row_number().over(order)))


def saliency_file(settings: RankSettings, storage: Storage) -> ModelFile:
    return saliency.load_file(settings.cues, settings.saliency_model, storage.read_given(settings.saliency_model))


def rank_stage(job: Job, settings: RankSettings) -> Stage:
    return Stage(
        name="ranked",
        settings=settings,
        models={"saliency": saliency_file(settings, job.storage).fingerprint},
        open_input=source_input,
        build=lambda photos, previous, context: rank(photos, settings, previous, context),
        keys=("image_id", "tag"),
        watched=("version", "status", "probability"),
        columns=(*OUTCOME.names, *RESULTS.names, "rank"),
        layout=report.RANKED,
    )


def run_rank(job: Job, settings: RankSettings = RankSettings()) -> Run:
    """Rank a source and publish the run."""
    return run_stage(rank_stage(job, settings), job)
