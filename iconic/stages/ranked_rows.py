"""The ranked manifest: its columns, and each photo's place in its tags."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.arrow import conform, mask, run_starts, with_columns
from imagebatch.engine.comparison import Compared, Comparison, Surroundings
from imagebatch.engine.workers import Made, Note, Parcel, Read, Routed, Rows, Workers
from imagebatch.manifest.buckets import ROWS_WORTH_A_TASK, text_hashes
from imagebatch.manifest.columns import BOX, ManifestColumns
from imagebatch.manifest.edits import Marks
from imagebatch.manifest.stage import Needs, Size, Stage

RANKED = ManifestColumns(
    stage="ranked",
    scope="tag",
    results=pa.schema([("probability", pa.float64()), *BOX]),
    derived=pa.schema([("tag", pa.string()), ("rank", pa.int32())]),
    watched=("version", "status", "probability"),
)
ROW_BYTES = 400
ROWS_A_RANGE = 500_000  # which sort in about a second
SAMPLES_A_RANGE = 100  # the ranges' sizes then vary by about a tenth
ORDER = [("tag", "ascending"), ("probability", "descending"), ("image_id", "ascending")]
ENTRY = pa.schema([("image_id", pa.string()), ("tag", pa.string()), ("probability", pa.float64())])


@dataclass(frozen=True, kw_only=True)
class RankStage(Stage):
    def rows_for(self, given: pa.Table) -> pa.Table:
        """A row for each tag, and one with a null tag for a photo that has none."""
        tags = given["tags"].combine_chunks()
        counts = pc.list_value_length(tags).fill_null(0).to_numpy()
        photo_of_row = np.repeat(np.arange(len(given)), np.maximum(counts, 1))
        is_tagged = counts[photo_of_row] > 0
        tag_of_row = pa.array(is_tagged.cumsum() - 1, mask=~is_tagged)
        return with_columns(given.take(photo_of_row), {"tag": tags.flatten().take(tag_of_row)})

    def needs(self, rows: pa.Table, marks: Marks) -> Needs:
        return Needs({}, pa.repeat("", len(rows)))

    def expected_size(self, given: Mapping[str, int]) -> Size:
        return Size(given["tagged_rows"], given["tagged_rows"] * ROW_BYTES)


class _Range(NamedTuple):
    """One stretch of all the rows in `ORDER`."""

    number: int
    first_tag: str
    last_tag: str
    last_rank: int  # counted within this range


class Ranking(Comparison):
    """All rows are sorted together, in ranges of one size, so a huge tag is many tasks' work and not one's."""

    verdicts = pa.schema([("image_id", pa.string()), *RANKED.derived])

    def entries(self, rows: pa.Table, marks: Marks, previous: pa.Table) -> pa.Table:
        return conform(rows, ENTRY).filter(mask(rows["probability"].is_valid()) & mask(rows["tag"].is_valid()))

    def compare(self, entries: Rows, around: Surroundings) -> Compared:
        workers = around.workers
        ranges = max(math.ceil(entries.count / ROWS_A_RANGE), min(workers.cores(), entries.count // ROWS_WORTH_A_TASK))
        feed = Routed(entries, partial(_range_of, _bounds(workers, entries, ranges)), ENTRY)
        done = workers.run(_rank_within_range, ranges, entries=feed)
        ranks, ranks_before = done.rows["ranks"], _ranks_before(done.notes, ranges)
        return Compared(
            workers.each(partial(_continued, ranks_before), ranks).rows["ranks"] if ranks_before.any() else ranks
        )


def _bounds(workers: Workers, entries: Rows, ranges: int) -> pa.Table:
    """The last row of each range but the last, from a sample."""
    if ranges <= 1:
        return ENTRY.empty_table()
    one_in = max(entries.count // (ranges * SAMPLES_A_RANGE), 1)
    sampled = workers.each(
        lambda rows: [Parcel("sample", rows.filter(text_hashes(rows["image_id"]) % one_in == 0))], entries
    )
    sample = sampled.rows["sample"].collect(ENTRY).sort_by(ORDER)
    return sample.take(np.arange(1, ranges) * len(sample) // ranges) if len(sample) else sample


def _range_of(bounds: pa.Table, rows: pa.Table) -> np.ndarray:
    """The number of bounds that sort before each row."""
    if not len(bounds):
        return np.zeros(len(rows), np.int64)
    order = pc.sort_indices(pa.concat_tables([rows, bounds]), ORDER).to_numpy()
    bounds_before = np.empty(len(order), np.int64)
    bounds_before[order] = (order >= len(rows)).cumsum()
    return bounds_before[: len(rows)]


def _rank_within_range(number: int, entries: Read) -> Made:
    if not len(rows := entries().sort_by(ORDER)):
        return
    is_tags_first = run_starts(rows["tag"])
    nth_tag = is_tags_first.cumsum() - 1
    ranks = np.arange(len(rows)) - np.flatnonzero(is_tags_first)[nth_tag] + 1
    # Only the first tag can have begun in an earlier range.
    continues = pa.array(np.full(len(rows), number), mask=nth_tag > 0)
    yield Parcel(
        "ranks", pa.table({"image_id": rows["image_id"], "tag": rows["tag"], "rank": ranks, "continues": continues})
    )
    yield Note(_Range(number, rows["tag"][0].as_py(), rows["tag"][-1].as_py(), int(ranks[-1])))


def _ranks_before(filled: Sequence[_Range], ranges: int) -> np.ndarray:
    """For each range, how many rows of its first tag lie in earlier ones."""
    before = np.zeros(ranges, np.int64)
    open_tag, so_far = None, 0
    for stretch in sorted(filled):
        before[stretch.number] = so_far if stretch.first_tag == open_tag else 0
        so_far = stretch.last_rank + (before[stretch.number] if stretch.first_tag == stretch.last_tag else 0)
        open_tag = stretch.last_tag
    return before


def _continued(ranks_before: np.ndarray, rows: pa.Table) -> Made:
    earlier = pa.array(ranks_before).take(rows["continues"]).fill_null(0)
    yield Parcel("ranks", with_columns(rows, {"rank": pc.add(rows["rank"], earlier)}))
