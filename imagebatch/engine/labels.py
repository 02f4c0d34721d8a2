"""Labelled photos, for training and evaluation: any source with the columns x, y, w and h."""

import logging
import pickle
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from imagebatch.engine.context import Context
from imagebatch.engine.job import Job
from imagebatch.engine.listing import list_rows, one_uri, only_photos
from imagebatch.engine.mapper import Work, map_photos
from imagebatch.engine.session import plain_errors
from imagebatch.errors import BadInput, Status
from imagebatch.labels import Measure, Measurer
from imagebatch.limits import MAX_TRAINING_PHOTOS

TEST = "test"


def read_labels(job: Job, for_testing: bool = False, columns: tuple[str, ...] = tuple("xywh")) -> DataFrame:
    """One row a label. Where there is a `split` column, training never sees the rows marked `test`."""
    job = replace(job, source=replace(job.source, carry=columns))
    source = job.open_source()
    with suppress(BadInput):
        source = replace(job, source=replace(job.source, carry=(*columns, "split"))).open_source()
    rows = only_photos(list_rows(job.session(), source))
    if "split" in rows.columns:
        is_test = f.lower(f.trim(f.col("split").cast("string"))).eqNullSafe(TEST)
        if not for_testing or rows.where(is_test).count():
            rows = rows.where(is_test if for_testing else ~is_test)
    with plain_errors():
        (photos,) = rows.groupBy("image_id").agg(one_uri().alias("uri")).agg(f.count("uri")).collect()[0]
    if photos > MAX_TRAINING_PHOTOS:
        raise BadInput(f"{source.url} has {photos:,} photos, over the limit of {MAX_TRAINING_PHOTOS:,}; pass a sample")
    return rows


def measure_photos(rows: DataFrame, measure: Measure, context: Context) -> list[Any]:
    """What `measure(view, rows)` makes of each photo, on the driver, in the order of the ids. None is left out."""
    work = Work(pa.schema([("measured", pa.binary())]), Measurer(measure))
    measured = map_photos(rows, work, None, context).select("image_id", "status", "message", "measured").persist()
    try:
        with plain_errors():
            measured.count()  # in parallel, which the iterator is not
            found = sorted(measured.toLocalIterator(), key=lambda row: row.image_id)
    finally:
        measured.unpersist()
    if failed := {row.image_id: row.message for row in found if row.status not in (Status.OK, Status.NOT_A_PHOTO)}:
        image_id, message = next(iter(failed.items()))
        logging.getLogger("iconic").warning(
            "left out %d unusable photos, such as %s: %s", len(failed), image_id, message
        )
    return [value for row in found if row.measured and (value := pickle.loads(row.measured)) is not None]
