"""A source as the input of a run."""

from dataclasses import replace

from pyspark.sql import SparkSession
from pyspark.sql import functions as f

from imagebatch.engine.job import Input, Job, Loaded
from imagebatch.engine.listing import list_photos
from imagebatch.errors import BadInput
from imagebatch.storage.rows import Kind
from imagebatch.storage.urls import absolute

BYTES_OF_WORK = 150_000  # decoding this many bytes costs about as much as the rest of a small photo's work


def source_input(job: Job) -> Input:
    source, output = job.open_source(), absolute(job.output)
    if source.url == output:
        raise BadInput("the output cannot be the source folder itself; use a folder inside it or beside it")
    if not (job.run.plan or job.run.sample):
        source = replace(source, index_folder=f"{output}/index")

    def load(spark: SparkSession) -> Loaded:
        # Kept, so that the source is listed once however often the run reads the rows.
        listed = list_photos(spark, source, job.run.sample).persist()
        is_photo = f.col("_kind") != Kind.OTHER.value
        photos, size, others, shards = listed.agg(
            f.count_if(is_photo),
            f.sum(f.when(is_photo, f.col("bytes"))),
            f.count_if(~is_photo),
            f.count_if(f.col("_kind") == Kind.SHARD.value),
        ).collect()[0]
        if not photos:
            listed.unpersist()
            raise BadInput(f"the source {source.url} holds no photos")
        return Loaded(listed, photos, photos + (size or 0) / BYTES_OF_WORK, others, shards)

    return Input(source.url, load, sorted(source.protocols), source.settings.carry, source)
