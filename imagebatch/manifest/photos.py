"""From a source's rows, or a table of changes, to one row for each photo."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.arrow import Column, among, column_or_nulls, conform, mask, positions, run_starts, same, with_columns
from imagebatch.errors import BadInput, Status
from imagebatch.manifest.columns import CHOSEN_FOR, OUTCOME
from imagebatch.storage.rows import Kind

KIND, DELETED, ORDER = "_kind", "_deleted", "_order"
# How the rows of one photo are merged. Other columns take their first value.
_MERGES = {"version": "max", "category": "max", KIND: "max", "bytes": "max", "eligible": "all"}


def one_row_each(rows: pa.Table) -> pa.Table:
    """Merge the rows of a photo, such as one for each tag, and sort the photos by id."""
    rows = rows.sort_by("image_id")
    is_first = run_starts(rows["image_id"])
    if is_first.all():
        return rows
    photos = rows.filter(is_first)
    aggregates = [("uri", "min"), ("uri", "max"), *_MERGES.items()]
    merged = rows.group_by("image_id", use_threads=False).aggregate(aggregates).sort_by("image_id")
    if len(ambiguous := merged.filter(pc.field("uri_min") != pc.field("uri_max"))):
        image_id, first, second = (ambiguous[name][0].as_py() for name in ("image_id", "uri_min", "uri_max"))
        raise BadInput(f"the id '{image_id}' stands for two photos: {first} and {second}")
    columns = {name: merged[f"{name}_{how}"] for name, how in _MERGES.items()}
    columns["tags"] = _all_tags(rows, photo_of_row=is_first.cumsum() - 1)
    if CHOSEN_FOR.name in rows.schema.names:
        columns[CHOSEN_FOR.name] = _joined_lists(rows[CHOSEN_FOR.name].combine_chunks(), is_first)
    for name in set(rows.schema.names) - columns.keys():
        filled = rows.select(list({"image_id", name})).filter(rows[name].is_valid())
        columns[name] = filled[name].take(positions(photos, filled, ["image_id"]))
    return conform(pa.table(columns), rows.schema)


def _all_tags(rows: pa.Table, photo_of_row: np.ndarray) -> Column:
    """Each photo's distinct tags, in order."""
    tags = rows["tags"].combine_chunks()
    pairs = pa.table({"photo": photo_of_row[pc.list_parent_indices(tags).to_numpy()], "tag": tags.flatten()})
    pairs = pairs.group_by(["photo", "tag"]).aggregate([]).sort_by([("photo", "ascending"), ("tag", "ascending")])
    offsets = np.searchsorted(pairs["photo"].to_numpy(), np.arange(photo_of_row[-1] + 2))
    return pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), pairs["tag"].combine_chunks())


def _joined_lists(lists: pa.Array, is_first: np.ndarray) -> pa.Array:
    """Each photo's lists, end to end."""
    ends = np.r_[0, pc.list_value_length(lists).fill_null(0).to_numpy().cumsum()]
    return pa.ListArray.from_arrays(pa.array(ends[np.r_[is_first, True]], pa.int32()), lists.flatten())


def kinds_of(rows: pa.Table) -> Column:
    """What a listing said of a manifest's photos, as far as it matters: whether a file might be no photo."""
    is_no_photo = same(column_or_nulls(rows, OUTCOME.field("status")), Status.NOT_A_PHOTO.value)
    return pc.if_else(is_no_photo, Kind.FILE.value, Kind.PHOTO.value)


def latest_changes(changes: pa.Table) -> pa.Table:
    """One row for each photo that a table of changes names, as its last change left it."""
    last = changes.group_by("image_id").aggregate([(ORDER, "max")])
    last_order = last[f"{ORDER}_max"].take(positions(changes, last, ["image_id"]))
    is_unordered = mask(changes[ORDER].is_null())
    changes = changes.filter(is_unordered | same(changes[ORDER], last_order))

    is_deleted = mask(changes[DELETED])
    is_contradicted = is_deleted & among(changes["image_id"], changes["image_id"].filter(~is_deleted))
    # In one numbered change, a deletion beside an addition is how a table replaces a row.
    if len(unclear := changes["image_id"].filter(is_contradicted & mask(changes[ORDER].is_null()))):
        raise BadInput(
            f"the changes both delete and keep '{unclear[0]}'; add a column `sequence` to say which came last"
        )
    return one_row_each(changes.filter(~is_contradicted))


def apply_changes(changes: pa.Table, previous: pa.Table, schema: pa.Schema) -> pa.Table:
    """The photos, in `schema`, that a listing would give now: those of the last manifest, with the changes made."""
    others = previous.filter(~among(previous["image_id"], changes["image_id"])).sort_by("image_id")
    others = others.filter(run_starts(others["image_id"]))
    parts = with_columns(others, {KIND: kinds_of(others)}), changes.filter(~mask(changes[DELETED]))
    return pa.concat_tables([conform(part, schema) for part in parts]).sort_by("image_id")
