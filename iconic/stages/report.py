"""What the ranking and picks reports count and show."""

import heapq
from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.hashing import fingerprint
from imagebatch.report.survey import Display, count, first, first_of_each

TAGS = 12  # on a page
ROW = 10  # photos in a row of the page
PREVIEW_SIDE = 160  # pixels


def _sampled_tags(table: pa.Table) -> list[pa.Table]:
    """Chosen by hash, so that the same tags show from night to night."""
    tags = heapq.nsmallest(TAGS, table["tag"].drop_null().unique().to_pylist(), key=fingerprint)
    return [table.filter(pc.field("tag") == tag) for tag in tags]


def _ranked_sample(table: pa.Table) -> pa.Table:
    """The best and the worst photos of a few tags."""
    parts = [table[:0]]
    for rows in _sampled_tags(table.filter(pc.field("rank").is_valid())):
        parts += [rows] if len(rows) <= 2 * ROW else [first(rows, ROW, "rank"), first(rows, ROW, "-rank")]
    return pa.concat_tables(parts)


def _picks_sample(table: pa.Table) -> pa.Table:
    """Of a few tags: each pick and the photos most like it, the junk that came nearest to passing, and some copies."""
    parts = [table[:0]]
    for rows in _sampled_tags(table.filter(pc.field("support").is_valid())):
        originals = rows.filter(pc.field("copy_of").is_null())
        clustered = originals.filter(pc.field("similarity").is_valid())
        junk = originals.filter(pc.field("left_out") == "junk")
        copies = rows.filter(pc.field("copy_of").is_valid())
        parts += [
            first_of_each(clustered, "cluster", ROW, "-is_iconic", "-similarity"),
            first(junk, ROW, "-support"),
            first(copies, ROW, "copy_of"),
        ]
    return pa.concat_tables(parts)


def _ranked_tally(table: pa.Table) -> Counter[Any]:
    return Counter(
        tags=count(pc.equal(table["rank"], 1)), flawed=count(pc.greater(pc.list_value_length(table["flaws"]), 0))
    )


def _picks_tally(table: pa.Table) -> Counter[Any]:
    return Counter(
        picks=count(table["is_iconic"]),
        junk=count(pc.equal(table["left_out"], "junk")),
        copies=count(table["copy_of"].is_valid()),
    )


RANKING = Display("iconic", PREVIEW_SIDE, _ranked_tally, _ranked_sample, headline=("flawed",))
PICKS = Display("iconic", PREVIEW_SIDE, _picks_tally, _picks_sample, headline=("picks", "junk"))
