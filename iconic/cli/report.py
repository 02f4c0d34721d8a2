"""iconic report: a page for some tags or photos of the published run, made on this machine."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crop.report import PREVIEW_SIDE, is_editable
from crop.stages.thumbnail_rows import THUMBNAILS
from iconic.cli.options import Options
from iconic.stages.clustered_rows import ICONIC
from iconic.stages.ranked_rows import RANKED
from imagebatch.arrow import among, mask, stacked
from imagebatch.engine.reporting import write_page
from imagebatch.errors import BadInput
from imagebatch.hashing import fingerprint
from imagebatch.outputs.decisions import Decisions
from imagebatch.outputs.parts import StoredTable
from imagebatch.outputs.runs import Output, Run, find_runs
from imagebatch.report.page import Page, listed_edits, page_rows
from imagebatch.report.survey import first, first_of_each
from imagebatch.settings import RunSettings
from imagebatch.storage.names import RUNS
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import absolute, parent
from imagebatch.words import spelling

MOST_ASKED = 50
IN_A_CLUSTER, LEFT_OUT, PHOTOS_A_TAG = 8, 16, 24  # shown; the last where the output has no picks


def report(options: Options) -> None:
    arguments, storage = options.arguments, Storage(options.storage())
    url, ids, tags = absolute(arguments.output), arguments.id, {*arguments.tag, *map(spelling, arguments.tag)}
    if not 0 < len(ids) + len(arguments.tag) <= MOST_ASKED:
        raise BadInput(f"name from 1 to {MOST_ASKED} tags or photos, each with --tag or --id")
    runs = {run.stage: run for run in find_runs(storage, url)}
    if not runs:
        raise BadInput(f"{url} has no published run")

    rows, of_tags = [], runs.get(ICONIC.stage) or runs.get(RANKED.stage)
    if of_tags:
        rows += page_rows(_tagged_rows(storage, of_tags, tags, ids), of_tags)
    if of_crops := runs.get(THUMBNAILS.stage):
        wanted = {*ids, *(row["image_id"] for row in rows if row.get("is_iconic"))}
        rows += page_rows(_crop_rows(storage, of_crops, set() if of_tags else tags, wanted), of_crops)
    found = {name for row in rows for name in (row["image_id"], *row["tags"])}
    if unknown := [name for name in [*ids, *arguments.tag] if not {name, spelling(name)} & found]:
        raise BadInput(f"the published run has no tag or photo {unknown[0]!r}")

    run = of_crops or of_tags
    assert run
    links = {stage: f"../../../{stage}/{RUNS}/{other.name}/report.html" for stage, other in runs.items()}
    edits, left_out = listed_edits(Decisions.stored(Output(storage, parent(parent(run.url)))).log, rows)
    links = links if len(runs) > 1 else {run.stage: "report.html"}
    page = Page(run, ("iconic", "crop"), "selection.html", PREVIEW_SIDE, rows, edits, left_out, links=links)
    path = f"{run.url}/report-{fingerprint(sorted(tags), sorted(ids))[:8]}.html"
    write_page(storage, page, path, RunSettings.photo_timeout)
    print(path)


def _tagged_rows(storage: Storage, run: Run, tags: Collection[str], ids: Collection[str]) -> pa.Table:
    def chosen(rows: pa.Table) -> pa.Table:
        is_named = among(rows["image_id"], ids)
        in_tags = rows.filter(~is_named)
        each_tag = (in_tags.filter(pc.field("tag") == tag) for tag in sorted(tags))
        return pa.concat_tables([*map(_best_of_a_tag, each_tag), rows.filter(is_named)])

    return _find(
        storage, run, ["image_id", "tag"], lambda rows: among(rows["tag"], tags) | among(rows["image_id"], ids), chosen
    )


def _best_of_a_tag(rows: pa.Table) -> pa.Table:
    if "cluster" not in rows.schema.names:
        return first(rows, PHOTOS_A_TAG, "rank")
    is_left_out = mask(rows["cluster"].is_null())
    clusters = first_of_each(rows.filter(~is_left_out), "cluster", IN_A_CLUSTER, "-is_iconic", "-similarity")
    is_unranked = mask(rows["rank"].is_null())  # broken or banned, which an editor will want to know
    ranked, unranked = (first(rows, LEFT_OUT, "rank", where=is_left_out & side) for side in (~is_unranked, is_unranked))
    return pa.concat_tables([clusters, ranked, unranked])


def _crop_rows(storage: Storage, run: Run, tags: Collection[str], ids: Collection[str]) -> pa.Table:
    def is_wanted(rows: pa.Table) -> np.ndarray:
        wanted, lists = among(rows["image_id"], ids), rows["tags"].combine_chunks()
        wanted[pc.list_parent_indices(lists).to_numpy()[among(lists.flatten(), tags)]] = True
        return wanted

    def chosen(rows: pa.Table) -> pa.Table:
        rows = rows.filter(is_editable(rows)).sort_by([("image_id", "ascending"), ("size", "ascending")])
        some = pc.unique(rows["image_id"]).to_pylist()[: PHOTOS_A_TAG * len(tags)]
        return rows.filter(among(rows["image_id"], {*ids, *some}))

    return _find(storage, run, ["image_id", "tags"], is_wanted, chosen)


def _find(
    storage: Storage,
    run: Run,
    telling: list[str],
    is_wanted: Callable[[pa.Table], np.ndarray],
    chosen: Callable[[pa.Table], pa.Table],
) -> pa.Table:
    """`is_wanted` needs only the `telling` columns. `chosen` keeps what will be shown, so that a huge tag fits."""
    manifest = StoredTable.at(storage, run.manifest)
    light = pa.schema([column for column in manifest.schema if not pa.types.is_binary(column.type)])
    read = (partial(manifest.read, number) for number in range(len(manifest.files)))
    matches = ((file, is_wanted(file(telling))) for file in read)
    return chosen(stacked((chosen(file(light.names).filter(found)) for file, found in matches if found.any()), light))
