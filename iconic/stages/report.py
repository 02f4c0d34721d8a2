"""What the ranking and picks reports count and show."""

import heapq
from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.hashing import fingerprint
from imagebatch.report.survey import Display, count, first, first_of_each

TAGS = 12
ROW = 10  # photos in a row of the page
PREVIEW_SIDE = 160


def _sampled_tags(table: pa.Table) -> list[pa.Table]:
    """Chosen by hash, so that the same tags show from night to night."""
    tags = heapq.nsmallest(TAGS, table["tag"].drop_null().unique().to_pylist(), key=fingerprint)
    return [table.filter(pc.field("tag") == tag) for tag in tags]


def _ranked_sample(table: pa.Table) -> pa.Table:
    parts = [table[:0]]
    for rows in _sampled_tags(table.filter(pc.field("rank").is_valid())):
        parts += [rows] if len(rows) <= 2 * ROW else [first(rows, ROW, "rank"), first(rows, ROW, "-rank")]
    return pa.concat_tables(parts)


def _picks_sample(table: pa.Table) -> pa.Table:
    parts = [table[:0]]
    for rows in _sampled_tags(table.filter(pc.field("support").is_valid())):
        originals = rows.filter(pc.field("copy_of").is_null())
        parts.append(
            first_of_each(
                originals.filter(pc.field("similarity").is_valid()), "cluster", ROW, "-is_iconic", "-similarity"
            )
        )
        parts.append(first(originals.filter(pc.field("left_out") == "junk"), ROW, "-support"))
        parts.append(first(rows.filter(pc.field("copy_of").is_valid()), ROW, "copy_of"))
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
