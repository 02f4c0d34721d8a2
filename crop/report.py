"""What the thumbnails report counts and shows."""

from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.arrow import among, mask, same
from imagebatch.report.survey import Display, count, first

LEAST_CERTAIN, NOT_APPLIED = 60, 30  # crops on the page
PREVIEW_SIDE = 400
REASONS_NOT_APPLIED = ("outdated", "outside")


def _sample(table: pa.Table) -> pa.Table:
    is_cropped = mask(table["thumbnail_variant"].is_null()) & mask(pc.match_substring_regex(table["size"], r"\dx\d"))
    is_made, is_troubled = is_cropped & same(table["status"], "ok"), among(table["override"], REASONS_NOT_APPLIED)
    troubled = first(table, NOT_APPLIED, "score", "size", where=is_made & is_troubled)
    return pa.concat_tables([troubled, first(table, LEAST_CERTAIN, "score", "size", where=is_made & ~is_troubled)])


def _tally(table: pa.Table) -> Counter[Any]:
    not_applied = int(
        (among(table["override"], REASONS_NOT_APPLIED) & mask(table["thumbnail_variant"].is_null())).sum()
    )
    return Counter(thumbnails=count(table["thumbnail_name"].is_valid()), overrides_not_applied=not_applied)


CROPS = Display("crop", PREVIEW_SIDE, _tally, _sample, headline=("thumbnails", "overrides_not_applied"))
