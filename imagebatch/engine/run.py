"""One run of a stage, from its input to the write that publishes it."""

import math
import time
from contextlib import ExitStack, nullcontext, suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as f

from imagebatch.edits import Overrides
from imagebatch.engine import journal
from imagebatch.engine.changes import changes
from imagebatch.engine.context import Context
from imagebatch.engine.guards import check_health
from imagebatch.engine.job import Input, Job, Loaded, Stage
from imagebatch.engine.listing import one_uri, only_photos
from imagebatch.engine.mapper import PLANNED, WRITTEN
from imagebatch.engine.parquet import read_files, read_folder, write_folders
from imagebatch.engine.progress import show_progress
from imagebatch.engine.reporting import write_report
from imagebatch.engine.session import cores, plain_errors
from imagebatch.errors import BadInput, Problem, StorageFault
from imagebatch.report.page import Page
from imagebatch.report.survey import CHANGES, Summary, manifest_counts, manifest_survey
from imagebatch.storage import removal
from imagebatch.storage.lease import Lease
from imagebatch.storage.overlap import overlapped
from imagebatch.storage.overrides import read_overrides
from imagebatch.storage.runs import Output, Run, new_run_name
from imagebatch.storage.urls import absolute

WORK_A_TASK = 10_000  # small photos: under a minute, which is also the most that a lost task costs
NO_OVERRIDES = "none"
THIS_RUN = ("reused", "clustered_now")  # counted, but not stored: a manifest does not depend on what came before


def run_stage(stage: Stage, job: Job) -> Run:
    """Run a stage and publish it. A plan gives a `Run` with counts alone, and a sample one that is not published."""
    output = Output(job.storage, absolute(job.output))
    given = stage.open_input(job)
    stage.check_carry(given.carry)
    with ExitStack() as stack:
        stack.enter_context(plain_errors())
        lease = None if job.run.plan else stack.enter_context(Lease(output))
        previous = output.latest()
        if previous and previous.stage != stage.name:
            raise BadInput(f"{output.url} holds the {previous.stage} stage; give the {stage.name} stage its own folder")
        overrides_url = _overrides_url(job, previous)
        overrides = read_overrides(overrides_url, job.storage) if overrides_url else Overrides()
        context = Context(
            job.storage, overrides, job.run.partitions, job.run.photo_timeout, output.forgotten(), output=output.url
        )
        if lease:
            output.identity()

        spark = job.session()
        started = time.monotonic()
        loaded = given.load(spark)
        stack.callback(loaded.rows.unpersist)
        context = replace(context, partitions=context.partitions or _partitions(spark, loaded))
        if lease is None:
            return Run(output.url, {"stage": stage.name, "plan": _plan(stage, loaded, output, previous, context)})
        if job.run.sample:
            output, previous = Output(job.storage, f"{output.url}/sample"), None
            removal.clear_trial(job.storage, output.url)
        run = Run(f"{output.url}/runs/{new_run_name()}", _record(stage, job, given, previous, overrides_url))
        run.record["seconds"] = {"list": round(time.monotonic() - started, 2)}
        context = replace(context, output=output.url, run=run.url, shards=given.source.shards if given.source else None)
        try:
            _write_run(stage, job, loaded, run, previous, context)
        except Exception:
            with suppress(Problem):
                removal.remove_run(job.storage, run.url)  # the finished work stays in the journal
            raise
        run.record["seconds"]["total"] = round(time.monotonic() - started, 2)
        run.record["models"] = dict(stage.models)
        run.save(job.storage)
        if not job.run.sample:
            lease.check()
            output.publish(run)
        with suppress(StorageFault):  # the run is published; the next one can clear what is left
            list(overlapped(job.storage.remove, journal.entries(output)))
        return run


def _write_run(stage: Stage, job: Job, loaded: Loaded, run: Run, previous: Run | None, context: Context) -> None:
    spark, storage, seconds = loaded.rows.sparkSession, job.storage, run.record["seconds"]
    output, started = Output(storage, str(context.output)), time.monotonic()
    rows = _build(stage, loaded, output, previous, context)
    folders = {
        run.manifest: lambda table: table.drop_columns([name for name in THIS_RUN if name in table.schema.names])
    }
    folders |= {f"{run.url}/{name}": extract for name, extract in stage.extracts.items()}
    total = None if loaded.unopened_shards else loaded.photos
    progress = show_progress(stage.name, total, lambda: journal.photos_done(output, run.name))
    with progress if job.progress else nullcontext():
        summary = write_folders(rows, storage, folders, manifest_survey(stage.layout, context.overrides))
    seconds["photos"], started = round(time.monotonic() - started, 2), time.monotonic()

    counts = manifest_counts(summary, context.overrides, loaded.others) | {"forgotten": len(context.forgotten)}
    if loaded.unopened_shards:  # their ids could not be checked while listing
        ids = read_folder(spark, storage, run.manifest, ("image_id", "uri"))
        ids.groupBy("image_id").agg(one_uri().alias("uri")).agg(f.max("uri")).collect()
    if not job.run.sample:
        check_health(counts, previous.record["counts"] if previous else None, job.run)
    changed = _write_changes(stage, spark, run, previous, context)
    run.record["counts"] = counts | {name: changed.counts[name] for name in ("added", "changed", "removed")}
    seconds["changes"], started = round(time.monotonic() - started, 2), time.monotonic()
    write_report(spark, Page.of(stage.layout, run, summary, changed, context.overrides), run, previous, context)
    seconds["report"] = round(time.monotonic() - started, 2)


def _build(stage: Stage, loaded: Loaded, output: Output, previous: Run | None, context: Context) -> DataFrame:
    spark, storage = loaded.rows.sparkSession, output.storage
    last = (
        read_folder(spark, storage, previous.manifest, {*stage.columns, *stage.keys, "uri", "version"})
        if previous
        else None
    )
    if files := journal.finished_work(output):
        resumed = read_files(spark, storage, files, name_as=WRITTEN)
        last = resumed if last is None else last.unionByName(resumed, allowMissingColumns=True)
    return stage.build(only_photos(loaded.rows) if loaded.others else loaded.rows, last, context)


def _write_changes(stage: Stage, spark: SparkSession, run: Run, previous: Run | None, context: Context) -> Summary:
    columns = (*stage.keys, *stage.watched)
    new = read_folder(spark, context.storage, run.manifest, columns)
    old = read_folder(spark, context.storage, previous.manifest, columns) if previous else new.limit(0)
    listed = changes(new, old, stage.keys, stage.watched)
    return write_folders(listed, context.storage, {f"{run.url}/changes": lambda table: table}, CHANGES)


def _plan(stage: Stage, loaded: Loaded, output: Output, previous: Run | None, context: Context) -> dict[str, int]:
    rows = _build(stage, loaded, output, previous, replace(context, plan=True))
    key = f.struct(*stage.keys).alias("key")
    planned = rows.select(key, (f.col("status") == PLANNED).alias("is_work"))
    old = read_folder(rows.sparkSession, output.storage, previous.manifest, stage.keys) if previous else rows.limit(0)
    is_work = f.col("is_work")
    counts = planned.join(old.select(key), "key", "full").agg(
        f.count_distinct(f.when(is_work, f.col("key.image_id"))).alias("photos_to_read"),
        f.count_if(is_work).alias("rows_to_compute"),
        f.count_if(~is_work).alias("rows_to_keep"),
        f.count_if(is_work.isNull()).alias("rows_to_remove"),
    )
    return counts.collect()[0].asDict()


def _partitions(spark: SparkSession, loaded: Loaded) -> int:
    waves = math.ceil(loaded.work / WORK_A_TASK / cores(spark))
    # Shards are hashed to partitions whole, so there must be room for them to land apart.
    return max(waves * cores(spark), 4 * min(loaded.unopened_shards, 4 * cores(spark)), 1)


def _overrides_url(job: Job, previous: Run | None) -> str | None:
    """A command that forgets the flag must not bring a banned photo back."""
    if not job.run.overrides:
        return previous.record["overrides"] if previous else None
    return None if job.run.overrides == NO_OVERRIDES else absolute(job.run.overrides)


def _record(stage: Stage, job: Job, given: Input, previous: Run | None, overrides: str | None) -> dict[str, Any]:
    return {
        "stage": stage.name,
        "release": version("iconic-crop"),
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "input": given.url,
        "previous": previous.name if previous else None,
        "overrides": overrides,
        "protocols": list(given.protocols),
        "carry": list(given.carry),
        "settings": asdict(stage.settings) | asdict(job.source) | asdict(job.run),
    }
