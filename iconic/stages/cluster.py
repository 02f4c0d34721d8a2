"""Stage 2: remove junk from each tag's shortlist, cluster the rest, and pick the medoids."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as f
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from iconic.picking.appearance import CUE_SETS
from iconic.picking.bank import Bank, load_file
from iconic.settings import ClusterSettings
from iconic.stages import report
from iconic.stages.analysers import Describer
from iconic.stages.background import background_bank, saved_bank
from iconic.stages.tag_rows import VERDICT, TagClusterer
from imagebatch.edits import Edit
from imagebatch.engine.batches import to_batches, whole_groups
from imagebatch.engine.context import Context
from imagebatch.engine.job import Input, Job, Loaded, Stage
from imagebatch.engine.mapper import OUTCOME, Recipe, Work, map_photos, partition_count
from imagebatch.engine.parquet import read_folder
from imagebatch.engine.run import run_stage
from imagebatch.engine.session import cores, large, share
from imagebatch.errors import BadInput, Status
from imagebatch.settings import SourceSettings
from imagebatch.storage.inputs import PICKS
from imagebatch.storage.rows import PHOTO_SCHEMA
from imagebatch.storage.runs import Run, find_run
from imagebatch.storage.sources import open_source
from imagebatch.storage.urls import absolute
from imagebatch.vision.network import network_fingerprint

DESCRIPTION = pa.schema([("descriptor", pa.binary()), ("signature", pa.binary())])
KEYS = ("image_id", "tag")
WORK_A_PHOTO = 3


def cluster(
    ranked: DataFrame,
    settings: ClusterSettings = ClusterSettings(),
    previous: DataFrame | None = None,
    context: Context = Context(),
) -> DataFrame:
    """The iconic manifest of a ranked one. Given `previous`, only tags whose shortlist changed are clustered."""
    ranked = ranked.drop("reused").where(~f.col("image_id").isin(*context.forgotten))
    ranked = ranked.withColumn("pinned", _is_named(context.overrides.of("pin")))
    is_banned = _is_named(context.overrides.of("ban"))
    left_out = (
        f.when(is_banned, Status.BANNED.value)
        .when(f.col("probability").isNull(), f.col("status"))
        .when(f.col("tag").isNull(), "no_tag")
        .when((f.col("rank") > settings.shortlist) & ~f.col("pinned"), "off_shortlist")
    )
    shortlist = _with_last_verdicts(ranked.where(left_out.isNull()).drop(*OUTCOME.names), previous)
    recipe = Recipe(load_file(settings.cues).fingerprint)  # the shipped bank changes whenever describing does
    work = Work(DESCRIPTION, Describer(CUE_SETS[settings.cues]), inputs=tuple("xywh"), recipe=recipe)
    described = map_photos(shortlist, work, previous, context)
    rest = ranked.where(left_out.isNotNull()).withColumns({"left_out": left_out, "is_iconic": f.lit(False)})
    clustered = described if context.plan else _cluster_tags(described, settings, context)
    return clustered.unionByName(rest.drop("recipe"), allowMissingColumns=True).drop("pinned", "before")


def _is_named(edits: list[Edit]) -> Column:
    everywhere = [edit.image_id for edit in edits if not edit.scope]
    in_a_tag = [f"{edit.image_id}\0{edit.scope}" for edit in edits if edit.scope]
    return f.col("image_id").isin(everywhere) | f.concat_ws("\0", *KEYS).isin(in_a_tag)


def _with_last_verdicts(shortlist: DataFrame, previous: DataFrame | None) -> DataFrame:
    if previous is None or "tag_recipe" not in previous.columns:
        return shortlist.withColumn("before", f.lit(None).cast(from_arrow_schema(VERDICT)))
    verdicts = previous.where(f.col("tag_recipe").isNotNull()).select(*KEYS, f.struct(*VERDICT.names).alias("before"))
    return shortlist.join(large(verdicts), list(KEYS), "left")


def _cluster_tags(described: DataFrame, settings: ClusterSettings, context: Context) -> DataFrame:
    spark = described.sparkSession
    clusterer = share(spark, TagClusterer(Bank.from_file(background_bank(spark, settings, context)), settings))
    kept = to_arrow_schema(described.drop("before").schema)
    schema = pa.schema([*(field.with_nullable(True) for field in kept), *VERDICT, ("clustered_now", pa.bool_())])

    def run(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for table in whole_groups(batches, "tag"):
            tags = groupby(table.to_pylist(), lambda row: row["tag"])
            yield from to_batches((row for _, rows in tags for row in clusterer.value(list(rows))), schema)

    # Spark would size these partitions by bytes, and so put every tag of a small run on one core.
    by_tag = described.repartition(max(partition_count(described, context), cores(spark)), "tag")
    return by_tag.sortWithinPartitions("tag", "image_id").mapInArrow(run, from_arrow_schema(schema, True))  # type: ignore[arg-type]


def _ranked_input(settings: ClusterSettings, job: Job) -> Input:
    run = find_run(job.storage, url := absolute(job.input), "ranked")
    if run is None or run.stage != "ranked":
        raise BadInput(f"{url} is not the output of the ranking stage; run rank_salient first")
    counts = run.record["counts"]
    shortlisted = min(counts["photos"], counts.get("tags", 0) * settings.shortlist)

    def load(spark: SparkSession) -> Loaded:
        rows = read_folder(spark, job.storage, run.manifest)
        if job.run.sample:
            rows = rows.orderBy("tag", "rank", "image_id").limit(job.run.sample)
        return Loaded(rows, shortlisted, shortlisted * WORK_A_PHOTO)

    return Input(run.url, load, run.record["protocols"], tuple(run.record["carry"]))


def _picks_table(table: pa.Table) -> pa.Table:
    """The picks as a source table: the photo's own columns, then whatever was carried."""
    ours = {*COLUMNS, *PHOTO_SCHEMA.names, "reused", "clustered_now", "probability", "rank", *"xywh"}
    carried = [name for name in table.schema.names if name not in ours and name != "tag"]
    return table.filter(pc.field("is_iconic")).select([*KEYS, "uri", "version", "category", "cluster", *carried])


COLUMNS = (*OUTCOME.names, *DESCRIPTION.names, *VERDICT.names, "pinned", "before")


def cluster_stage(job: Job, settings: ClusterSettings) -> Stage:
    bank = saved_bank(settings, job.storage)
    if bank is None:
        open_source(settings.background, SourceSettings(), job.storage)
    return Stage(
        name="iconic",
        settings=settings,
        models={"network": network_fingerprint()} | ({"background": bank.fingerprint} if bank else {}),
        open_input=partial(_ranked_input, settings),
        build=lambda ranked, previous, context: cluster(ranked, settings, previous, context),
        keys=KEYS,
        watched=("version", "is_iconic", "left_out"),
        columns=COLUMNS,
        layout=report.PICKS,
        extracts={PICKS: _picks_table},
    )


def run_cluster(job: Job, settings: ClusterSettings = ClusterSettings()) -> Run:
    """Pick from a ranked output and publish the run."""
    return run_stage(cluster_stage(job, settings), job)
