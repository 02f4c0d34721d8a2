"""A stage's input: a source, a table of changes to it, or what an earlier stage's run holds."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.arrow import column_or_nulls, conform, mask, narrowed, run_starts, with_columns
from imagebatch.engine.job import Job
from imagebatch.engine.listing import (
    PHOTOS,
    Listing,
    list_source,
    takes_versions_on_trust,
    with_versions,
)
from imagebatch.engine.parcels import Made, Parcel
from imagebatch.engine.workers import Feed, Routed, Rows, Workers
from imagebatch.errors import BadInput
from imagebatch.manifest.buckets import by_hash
from imagebatch.manifest.columns import CHOSEN_FOR, OUTCOME, PICTURE, ChoiceColumns
from imagebatch.manifest.photos import DELETED, KIND, ORDER, kinds_of
from imagebatch.manifest.stage import Stage
from imagebatch.outputs.parts import StoredTable
from imagebatch.outputs.runs import Run, find_runs, is_same_folder
from imagebatch.outputs.shard_index import ShardIndexes
from imagebatch.settings import SourceSettings
from imagebatch.storage.changes import open_changes, roles_shown_by
from imagebatch.storage.layouts import FOLDER
from imagebatch.storage.rows import PHOTO_SCHEMA, USUAL_NAMES, Kind
from imagebatch.storage.sources import CATALOGUE, Source, open_source, unopened_source
from imagebatch.storage.store import Storage
from imagebatch.storage.tags import as_lists, lists_of
from imagebatch.storage.urls import LOCAL, absolute, protocol_of

SMALL_ROWS = 20_000  # the driver does the bookkeeping for these in less time than Spark takes to start a step
TRIAL_FILES = 32  # of an earlier stage's manifest; ids are hashed to files, so any are a fair sample


@dataclass(frozen=True)
class Loaded:
    """An input that has been listed."""

    rows: Rows | StoredTable
    schema: pa.Schema
    counts: Mapping[str, int]  # see `Stage.expected_size`
    shards: Rows = field(default_factory=Rows)  # tar files that are still to be opened
    is_changes: bool = False  # the rows are changes to the last run's photos
    may_name_deleted_photos: bool = False  # the source's versions were taken on trust, with no look at storage

    @classmethod
    def of(cls, listing: Listing, **known: bool) -> "Loaded":
        counts = listing.counts + Counter(rows=listing.photos.count)
        return cls(listing.photos, listing.schema, counts, listing.shards, **known)


@dataclass(frozen=True)
class Input:
    """An input that has been checked, but not yet read."""

    url: str
    load: Callable[[Workers, ShardIndexes | None], Loaded]
    is_small: bool  # known to be few enough rows for the driver to handle
    protocols: Collection[str]
    carry: tuple[str, ...]
    kind: str | None = None  # of source, which a later run that is given only changes cannot see for itself
    source: Source | None = None  # where it is to be listed
    is_offered: bool = False  # an earlier stage chose these photos, so there may rightly be fewer than last time


def open_input(stage: Stage, job: Job, previous: Run | None) -> Input:
    location = str(job.input)
    if job.run.changes:
        if stage.follows:
            raise BadInput(f"the {stage.name} stage takes no --changes; pass them to the {stage.follows} stage")
        return _changes_input(job, previous)
    if not stage.follows:
        return open_photos(
            location, job.source, job.storage, protocol_of(absolute(job.output)), job.run.sample, job.run.all_photos
        )
    runs = [] if location.startswith(CATALOGUE) else find_runs(job.storage, absolute(location))
    if run := next((run for run in runs if run.stage == stage.follows), None):
        return manifest_input(run, stage, job.storage, job.run.sample)
    raise BadInput(f"{location} is not the output of the {stage.follows} stage, which must run first")


def open_photos(
    location: str,
    settings: SourceSettings,
    storage: Storage,
    own_protocol: str = LOCAL,
    limit: int = 0,
    all_photos: bool = False,
) -> Input:
    """A source, or the table that a run offers."""
    runs = [] if location.startswith(CATALOGUE) else find_runs(storage, absolute(location))
    for run in runs:
        may_have_chosen = run.record.get("choice", run.record["format_version"] == 1)  # format 1 does not say
        if may_have_chosen and (folder := run.offered(storage)):
            return offered_input(run, folder, storage, limit, all_photos)
    if runs:
        raise BadInput(f"{location} is the output of the {runs[0].stage} stage, which offers no table of photos")
    source = open_source(location, settings, storage, own_protocol)

    def load(workers: Workers, indexes: ShardIndexes | None) -> Loaded:
        listing = list_source(workers, source, limit, indexes)
        if not listing.photos.count and not listing.shards.count:
            raise BadInput(f"the source {source.url} holds no photos")
        on_trust = takes_versions_on_trust(source, listing)
        listing = with_versions(workers, listing, storage) if listing.counts["unversioned"] else listing
        return Loaded.of(listing, may_name_deleted_photos=on_trust)

    is_small = source.is_small or (0 < limit <= SMALL_ROWS and source.kind != CATALOGUE)
    return Input(source.url, load, is_small, sorted(source.protocols), source.settings.carry, source.kind, source)


def manifest_input(run: Run, stage: Stage, storage: Storage, limit: int = 0) -> Input:
    """An earlier stage's whole manifest or, with a `limit`, the rows of that many photos."""

    def load(workers: Workers, indexes: ShardIndexes | None) -> Loaded:
        table, counts = StoredTable.at(storage, run.manifest, run.record.get("buckets")), run.record["counts"]
        on_trust = run.record.get("may_name_deleted_photos", False)
        if not limit:
            return Loaded(table, table.schema, counts, may_name_deleted_photos=on_trust)
        first = partial(_first_rows, stage.trial_order, limit)
        pieces = read_all(workers, replace(table, files=table.files[:TRIAL_FILES]), first)
        rows = first(pieces.collect(table.schema))
        return Loaded(Rows.of(rows), table.schema, counts | {"rows": len(rows)})

    is_small = run.record["counts"]["rows"] <= SMALL_ROWS
    return Input(run.url, load, is_small, run.record["protocols"], tuple(run.record["carry"]))


def _first_rows(order: tuple[str, ...], photos: int, rows: pa.Table) -> pa.Table:
    rows = rows.sort_by([(name, "ascending") for name in order])
    return rows.filter(pc.is_in(rows["image_id"], pc.unique(rows["image_id"])[:photos]))


def offered_input(run: Run, folder: str, storage: Storage, limit: int = 0, all_photos: bool = False) -> Input:
    """The photos that a run chose, or chose from. The columns are ours, so none is guessed, whatever was carried."""
    carry, counts = tuple(run.record["carry"]), run.record["counts"]
    choice = ChoiceColumns(*run.record["choice"]) if "choice" in run.record else None  # format 1 does not say
    if all_photos and choice is None:
        raise BadInput(f"{run.url} is of an earlier release; run its stage again before you pass --all-photos")
    folder = run.manifest if all_photos else folder

    def load(workers: Workers, indexes: ShardIndexes | None) -> Loaded:
        table = StoredTable.at(storage, folder)
        more = [OUTCOME.field(PICTURE), *([CHOSEN_FOR] if choice else [])]
        schema = pa.schema([*PHOTO_SCHEMA, *map(table.schema.field, carry), *more])
        wanted = {*schema.names, "tag", "status", *(choice or ())} & set(table.schema.names)
        rows = read_all(workers, table, partial(_as_photos, schema, choice), wanted)
        rows = Rows.of(_first_rows(("image_id",), limit, rows.collect(schema))) if limit else rows
        return Loaded(rows, schema, {"rows": rows.count, "tagged_rows": rows.count})

    is_small = (counts["rows"] if all_photos else run.record.get("rows_offered", counts["rows"])) <= SMALL_ROWS
    return Input(folder, load, is_small, run.record["protocols"], carry, is_offered=True)


def _as_photos(schema: pa.Schema, choice: ChoiceColumns | None, rows: pa.Table) -> pa.Table:
    """An earlier stage's rows, which have one tag each, as a source would give them."""
    tags = rows["tag"].combine_chunks()
    known = {"tags": as_lists(tags), KIND: kinds_of(rows)}
    known["eligible"] = column_or_nulls(rows, PHOTO_SCHEMA.field("eligible")).fill_null(True)
    if choice:
        is_chosen = mask(column_or_nulls(rows, pa.field(choice.is_chosen, pa.bool_())).fill_null(True))
        positions = pc.add(rows[choice.order], 1).combine_chunks()
        known[CHOSEN_FOR.name] = _one_or_none(
            pa.StructArray.from_arrays([tags, positions], ["tag", "position"]), is_chosen
        )
    return conform(with_columns(rows, known), schema)


def _one_or_none(values: pa.Array, is_present: np.ndarray) -> pa.Array:
    """For each value, a list that holds it alone, or an empty list where it is not present."""
    return lists_of(values.filter(is_present), is_present)


def _changes_input(job: Job, previous: Run | None) -> Input:
    if previous is None or job.run.sample or not (kind := previous.record.get("input_kind")):
        raise BadInput("--changes builds on a full run of this release; run once without it, and without --sample")
    storage, carry = job.storage, job.source.carry
    if set(carry) != set(previous.record["carry"]):
        raise BadInput("--changes needs the same --carry as the last run; to change that, run once without it")
    location = str(job.input) if str(job.input).startswith(CATALOGUE) else absolute(job.input)
    changes = open_changes(job.run.changes, location, job.source, storage, protocol_of(absolute(job.output)), kind)
    _check_same_source(job, location, kind, previous)
    manifest, counts = StoredTable.at(storage, previous.manifest), previous.record["counts"]
    if kind != FOLDER and (some_photos := next(manifest.pieces(manifest.files[0], PHOTO_SCHEMA.names), None)):
        default_tag = unopened_source(previous.record["input"], job.source, storage, LOCAL).name
        changes = replace(changes, source_roles=roles_shown_by(some_photos, default_tag))

    def load(workers: Workers, indexes: ShardIndexes | None) -> Loaded:
        listing = list_source(workers, changes)
        last_types = map(manifest.schema.field, carry)  # a CSV of changes to a Parquet table has only text
        schema = pa.schema([*PHOTO_SCHEMA, *last_types, *narrowed(listing.schema, (DELETED, ORDER))])
        if schema != listing.schema:
            listing = replace(listing, photos=workers.each(partial(_retyped, schema), listing.photos).rows[PHOTOS])
        unanswered = Rows()
        if counts["failed"]:
            unanswered = read_all(workers, manifest, partial(_unanswered, schema), schema.names)
        listing = with_versions(workers, replace(listing, schema=schema), storage, unanswered)
        all_counts = {
            "rows": counts["photos"] + listing.photos.count,
            "tagged_rows": counts["rows"] + listing.counts["tagged_rows"],
            "other_files": previous.record.get("other_files", 0),
        }
        return Loaded(listing.photos, schema, all_counts, is_changes=True)

    protocols = sorted({*changes.protocols, *previous.record["protocols"]})
    return Input(location, load, changes.is_small, protocols, carry, kind)


def _check_same_source(job: Job, location: str, kind: str, previous: Run) -> None:
    """Only the changed photos would follow a new folder or column. A table may move, as each night's export does."""
    if kind == FOLDER:
        if not is_same_folder(location, last := previous.record["input"]):
            raise BadInput(
                f"--changes needs the same --input as the last run, {last}; to change that, run once without it"
            )
        return
    for role in sorted(USUAL_NAMES.keys() - {"path"}):
        if getattr(job.source, f"{role}_column") != previous.record["settings"].get(f"{role}_column", ""):
            raise BadInput(
                f"--changes needs the same --{role}-column as the last run; to change that, run once without it"
            )


def _retyped(schema: pa.Schema, changes: pa.Table) -> Made:
    try:
        yield Parcel(PHOTOS, conform(changes, schema))
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise BadInput(f"a carried column of the changes does not fit its type in the last run: {error}") from None


def _unanswered(schema: pa.Schema, rows: pa.Table) -> pa.Table:
    """The photos of a manifest whose versions storage would not give. They are looked up again with the changes."""
    rows = rows.filter(pc.field("version").is_null())
    rows = rows.filter(run_starts(rows["image_id"]))
    return conform(with_columns(rows, {KIND: pa.repeat(Kind.PHOTO.value, len(rows))}), schema)


def read_all(
    workers: Workers,
    table: StoredTable,
    keep: Callable[[pa.Table], pa.Table] = lambda rows: rows,
    columns: Collection[str] | None = None,
) -> Rows:
    """What `keep` makes of each piece of a stored table."""
    groups = workers.tasks_for_files(len(table.files))

    def read(group: int) -> Made:
        for url in table.files[group::groups]:
            yield from (Parcel("rows", keep(piece)) for piece in table.pieces(url, columns))

    return workers.run(read, groups).rows["rows"]


def in_buckets(workers: Workers, rows: Rows | StoredTable, schema: pa.Schema, buckets: int) -> Feed:
    """Give each bucket's task its rows. A table that is stored in these very buckets needs no shuffle."""
    if isinstance(rows, StoredTable):
        if rows.buckets == buckets:
            return rows.seen_as(schema)
        rows = read_all(workers, rows.seen_as(schema))
    return Routed(rows, partial(by_hash, "image_id", buckets), schema)
