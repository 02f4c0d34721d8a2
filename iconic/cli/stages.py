"""iconic run, rank, cluster and thumbnails."""

from dataclasses import replace

from crop.settings import ThumbnailSettings
from crop.stages.refresh import run_thumbnails, thumbnails_stage
from iconic.cli.jobs import job_from
from iconic.cli.options import Options
from iconic.settings import ClusterSettings, RankSettings
from iconic.stages.cluster import cluster_stage, run_cluster
from iconic.stages.rank import rank_stage, run_rank
from imagebatch.engine.run import run_stage
from imagebatch.storage.runs import Run
from imagebatch.storage.urls import absolute

NOTABLE = {
    "picks": "picks",
    "junk": "junk",
    "copies": "copies",
    "thumbnails": "thumbnails",
    "rows_reused": "rows reused",
    "removed": "rows removed",
    "stale": "stale",
    "banned": "banned",
    "not_photos": "other files",
    "overrides_not_applied": "overrides not applied",
    "overrides_unmatched": "overrides that match no row",
}


def rank(options: Options) -> None:
    print_summary(run_rank(job_from(options), options.get(RankSettings)))


def cluster(options: Options) -> None:
    print_summary(run_cluster(job_from(options), options.get(ClusterSettings)))


def thumbnails(options: Options) -> None:
    print_summary(run_thumbnails(job_from(options), options.get(ThumbnailSettings)))


def run(options: Options) -> None:
    job = job_from(options)
    stages = [
        rank_stage(job, options.get(RankSettings)),
        cluster_stage(job, options.get(ClusterSettings)),
        thumbnails_stage(job, options.get(ThumbnailSettings)),
    ]
    for stage in stages:  # a mistake in the last stage's settings should not wait for the first two
        stage.check_carry(job.source.carry)
    source = job.input
    for stage in stages:
        finished = run_stage(stage, replace(job, input=source, output=f"{absolute(job.output)}/{stage.name}"))
        print_summary(finished)
        if job.run.plan:
            print("The later stages' work follows from this one's results.")
            return
        source = finished.url


def print_summary(run: Run) -> None:
    if plan := run.record.get("plan"):
        print(
            f"{run.stage} plan: " + ", ".join(f"{number:,} {name.replace('_', ' ')}" for name, number in plan.items())
        )
        return
    counts = run.record["counts"]
    reasons = ", ".join(f"{number:,} {reason}" for reason, number in counts["failures"].items())
    parts = [f"{counts['photos']:,} photos", f"{counts['failed']:,} failed" + (f" ({reasons})" if reasons else "")]
    parts += [f"{counts[name]:,} {label}" for name, label in NOTABLE.items() if counts.get(name)]
    print(f"{run.stage}: {', '.join(parts)}, in {run.record['seconds']['total']:.1f} s")
    print(f"  manifest  {run.manifest}\n  report    {run.report}", flush=True)
