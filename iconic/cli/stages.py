"""iconic run, rank, cluster and thumbnails."""

from dataclasses import replace

from crop.settings import ThumbnailSettings
from crop.stages.refresh import run_thumbnails, thumbnails_stage
from iconic.cli.jobs import job_from
from iconic.cli.options import Options
from iconic.settings import ClusterSettings, RankSettings
from iconic.stages.cluster import cluster_stage, run_cluster
from iconic.stages.rank import rank_stage, run_rank
from imagebatch.engine.night import run_stages
from imagebatch.outputs.runs import Run

NOTABLE = {
    "flawed": "flawed",
    "picks": "picks",
    "junk": "junk",
    "copies": "copies",
    "meaning_passes": "passes of the meaning check",
    "tags_without_model": "tags by appearance for want of the model",
    "thumbnails": "thumbnails",
    "rows_reused": "rows reused",
    "removed": "rows removed",
    "stale": "stale",
    "banned": "banned",
    "photos_left_to_redo": "left to redo",
    "files_missing": "missing thumbnails remade",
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
    job, picking = job_from(options), options.get(ClusterSettings)
    carry = tuple(dict.fromkeys([*job.source.carry, *picking.carried_columns]))
    job = replace(job, source=replace(job.source, carry=carry))
    stages = [
        rank_stage(options.get(RankSettings), job.storage),
        cluster_stage(picking, job.storage),
        thumbnails_stage(options.get(ThumbnailSettings), job.storage),
    ]
    for finished in run_stages(stages, job):
        print_summary(finished)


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
