"""Counts and samples of a manifest, taken a bucket at a time as it is written."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.arrow import among, run_starts
from imagebatch.cells import Row
from imagebatch.errors import NOT_FAILURES
from imagebatch.manifest.columns import PICTURE

EXAMPLES = 20  # of each failure, and of each kind of change
TO_DRAW = ["uri", "version", PICTURE, "photo_width", "photo_height", "status"]


def no_file(row: Row) -> None:
    return None


@dataclass(frozen=True)
class Display:
    """How a stage's manifest is counted and shown."""

    package: str  # holds templates/STAGE.html
    preview_side: int
    tally: Callable[[pa.Table], Counter[Any]]
    sample: Callable[[pa.Table], pa.Table]  # sampling two samples, joined, must give the sample of the whole
    headline: tuple[str, ...] = ()  # those of the tally's counts that head the page
    # The file that was made for a row, as a row of its own, where a page should show it rather than draw it.
    file_to_show: Callable[[Row], Row | None] = no_file


@dataclass(frozen=True)
class Summary:
    """All that a report needs of some buckets: their counts, and samples of a bounded size."""

    counts: Counter[Any]
    shown: pa.Table
    failures: pa.Table
    changes: pa.Table


@dataclass(frozen=True)
class Survey:
    """Makes one bucket's summary, and merges two summaries into one, whose samples keep within their bounds."""

    display: Display

    def of(self, counts: Counter[Any], rows: pa.Table, changes: pa.Table) -> Summary:
        light = rows.drop_columns([column.name for column in rows.schema if pa.types.is_binary(column.type)])
        failed = light.filter(~among(light["status"], NOT_FAILURES))
        return self._sampled(counts, light, failed.filter(run_starts(failed["image_id"])), changes)

    def merge(self, first: Summary, second: Summary) -> Summary:
        pairs = (first.shown, second.shown), (first.failures, second.failures), (first.changes, second.changes)
        return self._sampled(first.counts + second.counts, *map(pa.concat_tables, pairs))

    def _sampled(self, counts: Counter[Any], rows: pa.Table, failures: pa.Table, changes: pa.Table) -> Summary:
        examples = first_of_each(failures, "status", EXAMPLES), first_of_each(changes, "change", EXAMPLES)
        return Summary(counts, *map(_compact, (self.display.sample(rows), *examples)))


def _compact(sample: pa.Table) -> pa.Table:
    """A copy in one piece. A slice would be pickled with all of its table, and small pieces slow every step."""
    return sample.take(pa.array(range(len(sample)), pa.int32()))


def value_counts(values: pa.ChunkedArray, prefix: str = "") -> Counter[Any]:
    pairs = values.drop_null().value_counts().to_pylist()
    return Counter({(prefix, pair["values"]) if prefix else pair["values"]: pair["counts"] for pair in pairs})


def count(mask: pa.ChunkedArray) -> int:
    return pc.sum(mask).as_py() or 0


def first(table: pa.Table, most: int, *order: str, where: np.ndarray | None = None) -> pa.Table:
    """The first rows by some columns. A leading minus sign reverses one."""
    keys = [(name.lstrip("-"), "descending" if name[0] == "-" else "ascending") for name in (*order, "image_id")]
    numbers = np.arange(len(table)) if where is None else np.flatnonzero(where)
    if not len(numbers):
        return table[:0]
    sortable = table.select([name for name, _ in keys])  # only these are filtered, which saves copying whole rows
    best = pc.select_k_unstable(sortable if where is None else sortable.filter(where), most, keys)
    return table.take(numbers[best.to_numpy()]).sort_by(keys)


def first_of_each(table: pa.Table, column: str, most: int, *order: str) -> pa.Table:
    values = sorted(table[column].drop_null().unique().to_pylist())
    return pa.concat_tables([table[:0], *(first(table.filter(pc.field(column) == v), most, *order) for v in values)])
