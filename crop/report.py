"""What the thumbnails report counts and shows."""

from collections import Counter
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.report.survey import Layout, count, first

CROPS, NOT_APPLIED_CROPS = 60, 30
PREVIEW_SIDE = 400
NOT_APPLIED = pc.field("override").isin(["outdated", "outside"])


def _sample(table: pa.Table) -> pa.Table:
    made = table.filter(pc.field("status") == "ok")
    troubled = first(made.filter(NOT_APPLIED), NOT_APPLIED_CROPS, "score", "size")
    return pa.concat_tables([troubled, first(made.filter(~NOT_APPLIED), CROPS, "score", "size")])


def _tally(table: pa.Table) -> Counter[Any]:
    not_applied = len(table.select(["override"]).filter(NOT_APPLIED))
    return Counter(thumbnails=count(table["thumbnail_name"].is_valid()), overrides_not_applied=not_applied)


def _has_size(size: str, table: pa.Table) -> pa.ChunkedArray:
    return pc.equal(table["size"], size)


def layout(first_size: str) -> Layout:
    return Layout("crop", "size", PREVIEW_SIDE, partial(_has_size, first_size), _tally, _sample)
