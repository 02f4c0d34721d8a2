"""Measuring the ranking and the picks on labelled photos."""

from functools import partial

import pandas as pd
from pyspark.sql import functions as f

from iconic import evaluation
from iconic.ranking.saliency import SaliencyModel
from iconic.settings import RankSettings
from iconic.stages.rank import saliency_file
from imagebatch.engine.context import Context
from imagebatch.engine.job import Job
from imagebatch.engine.labels import measure_photos, read_labels
from imagebatch.engine.parquet import read_folder
from imagebatch.engine.session import large
from imagebatch.errors import BadInput
from imagebatch.storage.runs import find_run
from imagebatch.storage.urls import absolute

MOST_TAGS_SHOWN = 40


def evaluate_subjects(job: Job, settings: RankSettings) -> dict[str, pd.DataFrame]:
    judge = partial(evaluation.judge_photo, SaliencyModel.from_file(saliency_file(settings, job.storage)))
    if not (records := measure_photos(read_labels(job, for_testing=True), judge, Context(job.storage))):
        raise BadInput(f"{job.input} names no readable photo")
    return evaluation.subject_tables(pd.DataFrame(records))


def evaluate_picks(job: Job, picks: str) -> dict[str, pd.DataFrame]:
    """`job.input` gives each photo and tag a `truth`: "junk", or the name of a sense."""
    run = find_run(job.storage, absolute(picks))
    if run is None or run.stage != "iconic":
        raise BadInput(f"{picks} is not the output of the cluster stage")
    labels = read_labels(job, for_testing=True, columns=("truth",))
    truth = labels.select("image_id", f.explode("tags").alias("tag"), f.lower("truth").alias("truth"))
    manifest = read_folder(job.session(), job.storage, run.manifest, ("image_id", "tag", "cluster", "is_iconic"))
    joined = truth.join(large(manifest), ["image_id", "tag"]).dropna(subset="truth")
    rows = pd.DataFrame(joined.collect(), columns=joined.columns)
    if rows.empty:
        raise BadInput(f"no id and tag of {job.input} is in {run.manifest}")
    groups = [("(all)", rows), *list(rows.groupby("tag"))[:MOST_TAGS_SHOWN]]
    return {"picks": pd.DataFrame({tag: evaluation.pick_figures(group) for tag, group in groups}).T}
