"""iconic report: a page for some tags or photos of the published run, made on this machine."""

from collections.abc import Callable, Collection
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crop.report import PREVIEW_SIDE, is_main_variant, thumbnail_to_show
from crop.stages.thumbnail_rows import THUMBNAILS
from iconic.cli.options import Options
from iconic.stages.clustered_rows import ICONIC
from iconic.stages.ranked_rows import RANKED
from imagebatch.arrow import among, column_or_nulls, mask, stacked, with_columns
from imagebatch.cells import Row
from imagebatch.engine.reporting import write_page
from imagebatch.errors import BadInput
from imagebatch.hashing import fingerprint
from imagebatch.manifest.columns import OUTCOME, PICTURE
from imagebatch.outputs.decisions import Decisions
from imagebatch.outputs.parts import StoredTable
from imagebatch.outputs.runs import Output, Run, find_runs
from imagebatch.report.page import Page, listed_edits, page_rows
from imagebatch.report.survey import first, first_of_each
from imagebatch.settings import RunSettings
from imagebatch.storage.names import RUNS
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import absolute, parent
from imagebatch.words import spelling, spellings

MOST_ASKED = 50
# The most photos shown of a tag:
IN_A_CLUSTER = 8
LEFT_OUT = 16  # and as many again that have no rank
PHOTOS_A_TAG = 24  # where the output has no picks


def report(options: Options) -> None:
    arguments, storage = options.arguments, Storage(options.storage())
    url, ids, tags = absolute(arguments.output), arguments.id, {*arguments.tag, *map(spelling, arguments.tag)}
    if not 0 < len(ids) + len(arguments.tag) <= MOST_ASKED:
        raise BadInput(f"name from 1 to {MOST_ASKED} tags or photos, each with --tag or --id")
    runs = {run.stage: run for run in find_runs(storage, url)}
    if not runs:
        raise BadInput(f"{url} has no published run")

    rows: list[Row] = []
    if tags_run := runs.get(ICONIC.stage) or runs.get(RANKED.stage):
        tagged = _tagged_rows(storage, tags_run, tags, ids)
        pictures = column_or_nulls(tagged, OUTCOME.field(PICTURE))  # which a run by an older release lacks
        marks = _decisions(storage, tags_run).overrides.marks(tagged, pictures)
        rows += page_rows(with_columns(tagged, {"is_pinned": marks.pinned}), tags_run)
    if crops_run := runs.get(THUMBNAILS.stage):
        wanted = {*ids, *(row["image_id"] for row in rows if row.get("is_iconic"))}
        rows += page_rows(_crop_rows(storage, crops_run, set() if tags_run else tags, wanted), crops_run)
    _check_found(rows, arguments.tag, ids)

    run = crops_run or tags_run
    assert run
    edits, left_out = listed_edits(_decisions(storage, run).log, rows)
    links = {stage: f"../../../{stage}/{RUNS}/{other.name}/report.html" for stage, other in runs.items()}
    page = Page(
        run,
        packages=("iconic", "crop"),
        template="selection.html",
        preview_side=PREVIEW_SIDE,
        rows=rows,
        edits=edits,
        edits_left_out=left_out,
        links=links if len(runs) > 1 else {run.stage: "report.html"},
        file_to_show=thumbnail_to_show,
    )
    path = f"{run.url}/report-{fingerprint(sorted(tags), sorted(ids))[:8]}.html"
    write_page(storage, page, path, RunSettings.photo_timeout)
    print(path)


def _decisions(storage: Storage, run: Run) -> Decisions:
    return Decisions.stored(Output(storage, parent(parent(run.url))))


def _check_found(rows: list[Row], tags: Collection[str], ids: Collection[str]) -> None:
    found_tags, found_ids = {spelling(tag) for row in rows for tag in row["tags"]}, {row["image_id"] for row in rows}
    unknown = [f"no tag {tag!r}" for tag in tags if spelling(tag) not in found_tags]
    unknown += [f"no photo with the id {image_id!r}" for image_id in ids if image_id not in found_ids]
    if unknown:
        raise BadInput(f"the published run has {' and '.join(unknown)}")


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
        wanted[pc.list_parent_indices(lists).to_numpy()[among(spellings(lists.flatten()), tags)]] = True
        return wanted

    def chosen(rows: pa.Table) -> pa.Table:
        rows = rows.filter(is_main_variant(rows)).sort_by([("image_id", "ascending"), ("size", "ascending")])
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
