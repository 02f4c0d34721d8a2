"""Counts and samples of a table, taken piece by piece as it is written."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.edits import Overrides
from imagebatch.errors import NOT_FAILURES, Status

EXAMPLES = 20  # of each failure, and of each kind of change
# Sampling two samples, joined, must give the sample of the whole.
Sampler = Callable[[pa.Table], pa.Table]
Tally = Callable[[pa.Table], Counter[Any]]


@dataclass(frozen=True)
class Layout:
    """How a stage's manifest is counted and shown."""

    package: str  # holds templates/STAGE.html
    scope: str  # the column that tells a photo's rows apart
    preview_side: int
    is_first_row: Callable[[pa.Table], pa.ChunkedArray]  # true for one row of each photo
    tally: Tally
    sample: Sampler


@dataclass
class Summary:
    counts: Counter[Any] = field(default_factory=Counter)
    samples: dict[str, pa.Table] = field(default_factory=dict)

    def rows(self, name: str) -> list[dict[str, Any]]:
        return self.samples[name].to_pylist() if name in self.samples else []


@dataclass(frozen=True)
class Survey:
    tally: Tally
    samplers: Mapping[str, Sampler]

    def of(self, table: pa.Table) -> Summary:
        light = table.drop_columns([column.name for column in table.schema if pa.types.is_binary(column.type)])
        return Summary(self.tally(table), {name: self._sample(name, light) for name in self.samplers})

    def merge(self, first: Summary, second: Summary) -> Summary:
        both = first.samples.keys() & second.samples.keys()
        joined = {
            name: self._sample(name, pa.concat_tables([first.samples[name], second.samples[name]])) for name in both
        }
        return Summary(first.counts + second.counts, first.samples | second.samples | joined)

    def _sample(self, name: str, table: pa.Table) -> pa.Table:
        """A copy in one piece. A slice would be pickled with all of its table, and small pieces slow every step."""
        sample = self.samplers[name](table)
        return sample.take(pa.array(range(len(sample)), pa.int32()))


def value_counts(values: pa.ChunkedArray, prefix: str = "") -> Counter[Any]:
    pairs = values.drop_null().value_counts().to_pylist()
    return Counter({(prefix, pair["values"]) if prefix else pair["values"]: pair["counts"] for pair in pairs})


def count(mask: pa.ChunkedArray) -> int:
    return pc.sum(mask).as_py() or 0


def first(table: pa.Table, most: int, *order: str) -> pa.Table:
    """The first rows by some columns. A leading minus sign reverses one."""
    keys = [(name.lstrip("-"), "descending" if name[0] == "-" else "ascending") for name in (*order, "image_id")]
    return table.take(pc.select_k_unstable(table, most, keys)).sort_by(keys) if len(table) else table


def first_of_each(table: pa.Table, column: str, most: int, *order: str) -> pa.Table:
    values = sorted(table[column].drop_null().unique().to_pylist())
    return pa.concat_tables([table[:0], *(first(table.filter(pc.field(column) == v), most, *order) for v in values)])


CHANGES = Survey(
    lambda table: value_counts(table["change"]), {"changes": partial(first_of_each, column="change", most=EXAMPLES)}
)


def manifest_survey(layout: Layout, overrides: Overrides) -> Survey:
    edited = pa.array({edit.image_id for edit in overrides.edits.values()}, pa.string())

    def tally(table: pa.Table) -> Counter[Any]:
        photos = table.select(["status", "stale"]).filter(layout.is_first_row(table))
        counts = value_counts(photos["status"], "status") + layout.tally(table)
        counts += _matches(table.filter(pc.is_in(table["image_id"], edited)), layout, overrides)
        reused = {"rows_reused": count(table["reused"]), "rows_computed": count(pc.invert(table["reused"]))}
        return counts + Counter(rows=len(table), stale=count(photos["stale"]), **reused)

    def failures(table: pa.Table) -> pa.Table:
        failed = pc.and_(layout.is_first_row(table), pc.invert(pc.is_in(table["status"], pa.array(NOT_FAILURES))))
        return first_of_each(table.filter(failed), "status", EXAMPLES)

    return Survey(tally, {"failures": failures, "shown": layout.sample})


def _matches(rows: pa.Table, layout: Layout, overrides: Overrides) -> Counter[Any]:
    """The edits that name one of these rows: its photo and, where this stage's rows have one, its tag or size."""
    named = set(zip(rows["image_id"].to_pylist(), rows[layout.scope].to_pylist()))
    ids = {image_id for image_id, _ in named}
    return Counter(
        ("edited", key)
        for key, edit in overrides.edits.items()
        if ((edit.image_id, edit.scope) in named if edit.scope_column == layout.scope else edit.image_id in ids)
    )


def manifest_counts(summary: Summary, overrides: Overrides, other_files: int) -> dict[str, Any]:
    """The counts of `run.json`."""
    statuses = {key[1]: number for key, number in summary.counts.items() if key[:1] == ("status",)}
    failures = {status: number for status, number in sorted(statuses.items()) if status not in NOT_FAILURES}
    not_photos = statuses.pop(Status.NOT_A_PHOTO, 0)
    counts = {
        "photos": sum(statuses.values()),
        "ok": statuses.get(Status.OK, 0),
        "failed": sum(failures.values()),
        "failures": failures,
        "banned": statuses.get(Status.BANNED, 0),
        "not_photos": not_photos + other_files,
        "overrides_unmatched": sum(("edited", key) not in summary.counts for key in overrides.edits),
    }
    always = dict.fromkeys(("stale", "rows", "rows_reused", "rows_computed"), 0)
    return (
        counts
        | always
        | {key: number for key, number in sorted(summary.counts.items(), key=str) if isinstance(key, str)}
    )
