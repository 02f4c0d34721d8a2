"""What the thumbnails report counts and shows."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crop.sizes import FREE, parse_size
from imagebatch.arrow import among, column_or_nulls, mask, same
from imagebatch.report.survey import Display, count, first

LEAST_CERTAIN, WITH_OVERRIDES = 60, 30  # crops on the page; the latter of those applied, and of those not
PREVIEW_SIDE = 400
ZOOMED = ("head", "subject", "subject_padded")
REASONS_NOT_APPLIED = ("outdated", "outside")


def is_editable(table: pa.Table) -> np.ndarray:
    """One row for each photo and size, unless that keeps the whole photo."""
    is_main = mask(column_or_nulls(table, pa.field("thumbnail_variant", pa.string())).is_null())
    return is_main & among(
        table["size"], [size for size in pc.unique(table["size"]).to_pylist() if FREE not in parse_size(size)]
    )


def _sample(table: pa.Table) -> pa.Table:
    is_made, is_troubled = (
        is_editable(table) & same(table["status"], "ok"),
        among(table["override"], REASONS_NOT_APPLIED),
    )
    is_edited = same(table["override"], "applied")
    kinds = (is_troubled, WITH_OVERRIDES), (is_edited, WITH_OVERRIDES), (~is_troubled & ~is_edited, LEAST_CERTAIN)
    return pa.concat_tables([first(table, most, "score", "size", where=is_made & kind) for kind, most in kinds])


def _tally(table: pa.Table) -> Counter[Any]:
    not_applied = int(
        (among(table["override"], REASONS_NOT_APPLIED) & mask(table["thumbnail_variant"].is_null())).sum()
    )
    return Counter(
        thumbnails=count(table["thumbnail_name"].is_valid()),
        zoomed=int(among(table["method"], ZOOMED).sum()),
        overrides_not_applied=not_applied,
    )


CROPS = Display("crop", PREVIEW_SIDE, _tally, _sample, headline=("thumbnails", "overrides_not_applied"))
