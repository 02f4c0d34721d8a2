"""The iconic manifest: its columns, which rows are shortlisted, and their way to their tags' tasks."""

import math
import pickle
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from iconic.settings import ClusterSettings
from iconic.stages.banned_copies import copies_of_new_bans, search_for_copies
from iconic.stages.ranked_rows import RANKED, ROW_BYTES
from imagebatch.arrow import Column, column_or_nulls, conform, mask, only_where, positions, same, with_columns
from imagebatch.engine.comparison import Compared, Comparison, Surroundings
from imagebatch.engine.guards import Loss
from imagebatch.engine.workers import Made, Read, Routed, Rows
from imagebatch.errors import Status
from imagebatch.manifest.buckets import by_hash
from imagebatch.manifest.columns import OUTCOME, PICTURE, ChoiceColumns, CopyColumns, ManifestColumns
from imagebatch.manifest.edits import TIES, Marks
from imagebatch.manifest.stage import Needs, Size, Stage
from imagebatch.storage.rows import PHOTO_SCHEMA

VERDICT = pa.schema(
    [
        ("cluster", pa.int32()),
        ("is_iconic", pa.bool_()),
        ("left_out", pa.string()),
        ("copy_of", pa.string()),
        ("cluster_size", pa.int32()),
        ("similarity", pa.float32()),
        ("support", pa.float32()),
        ("tag_junk_share", pa.float32()),
        ("tag_recipe", pa.string()),
    ]
)
ICONIC = ManifestColumns(
    stage="iconic",
    scope="tag",
    results=pa.schema([("descriptor", pa.binary()), ("signature", pa.binary())]),
    derived=VERDICT,
    watched=("version", "is_iconic", "left_out"),
    copies=CopyColumns(original="copy_of", signature="signature", search=search_for_copies),
    offered="picks",
    choice=ChoiceColumns(is_chosen="is_iconic", order="cluster"),
    when_banned={"left_out": Status.BANNED.value, "is_iconic": False, "cluster": None, "tag_recipe": None},
)
# What a tag's task gets of each photo. A row with only a tag says that the tag had a pick in the last run.
ENTRY = pa.schema(
    [
        *((name, pa.string()) for name in ("image_id", "tag", "uri", PICTURE, "status", "ban")),
        *ICONIC.results,
        ("probability", pa.float64()),
        ("pixels", pa.int64()),
        *((name, pa.bool_()) for name in ("eligible", "pinned")),
        ("before", pa.struct(VERDICT)),
    ]
)
BANNED_EARLIER = ""  # in place of a ban's key, where only the ranking stage was given the ban
TASK_BYTES = 64 << 20  # of entries; one tag at the longest shortlist is about as much
ENTRIES_WORTH_A_TASK = 500


@dataclass(frozen=True, kw_only=True)
class ClusterStage(Stage):
    settings: ClusterSettings
    described_bytes: int  # of a descriptor and a signature

    def rows_for(self, given: pa.Table) -> pa.Table:
        return given

    def needs(self, rows: pa.Table, marks: Marks) -> Needs:
        """Banned photos are described too, so that their copies can be told."""
        is_shortlisted = mask(pc.less_equal(rows["rank"], self.settings.shortlist))
        is_pinned = marks.pinned & mask(rows["rank"].is_valid())
        is_banned = mask(_bans(rows, marks).is_valid()) & mask(rows["tag"].is_valid())
        box = {name: rows[name] for name in "xywh"}
        as_text = pc.binary_join_element_wise("", *(side.cast(pa.string()) for side in box.values()), ":")
        return Needs(box, only_where(is_shortlisted | is_pinned | is_banned, as_text.fill_null(":")))

    def expected_size(self, given: Mapping[str, int]) -> Size:
        most_shortlisted = given["tags"] * self.settings.shortlist if "tags" in given else given["rows"]
        described = min(given["rows"], most_shortlisted + given.get("banned", 0))
        return Size(given["rows"], given["rows"] * ROW_BYTES + described * self.described_bytes)

    def finish(self, rows: pa.Table, marks: Marks) -> pa.Table:
        """Say why each row that got no verdict was left out."""
        reasons = pc.coalesce(
            _where(mask(_bans(rows, marks).is_valid()), Status.BANNED.value),
            only_where(mask(rows["probability"].is_null()), rows["status"]),
            _where(mask(rows["tag"].is_null()), "no_tag"),
            "off_shortlist",
        )
        left_out = pc.if_else(rows["is_iconic"].is_valid(), rows["left_out"], reasons)
        return with_columns(rows, {"left_out": left_out, "is_iconic": rows["is_iconic"].fill_null(False)})

    def offer(self, rows: pa.Table) -> pa.Table:
        """The picks as a source table: the photo's own columns, then whatever was carried."""
        ours = {*PHOTO_SCHEMA.names, *RANKED.own.names, *ICONIC.own.names}
        carried = [name for name in rows.schema.names if name not in ours]
        own = ["image_id", "tag", "uri", "version", PICTURE, "bytes", "category", "cluster"]
        return rows.select(own + carried).filter(rows["is_iconic"])


def _where(condition: np.ndarray, text: str) -> Column:
    return only_where(condition, pa.repeat(text, len(condition)))


def _bans(rows: pa.Table, marks: Marks) -> Column:
    return pc.coalesce(marks.ban, marks.tag_ban, _where(same(rows["status"], Status.BANNED.value), BANNED_EARLIER))


@dataclass(frozen=True)
class Picking(Comparison):
    described_bytes: int
    # Gives the pickled `TagClusterer`. It is called on the driver, late, since a bank of one's own needs Spark.
    clusterer: Callable[[Surroundings], bytes]
    verdicts = pa.schema([("image_id", pa.string()), ("tag", pa.string()), *VERDICT])

    def __getstate__(self) -> dict[str, object]:
        return {"described_bytes": self.described_bytes}  # the rest would bring the numerics to every worker

    def entries(self, rows: pa.Table, marks: Marks, previous: pa.Table) -> pa.Table:
        is_described = mask(rows["recipe"].is_valid())
        sides = (
            column_or_nulls(rows, OUTCOME.field(name)).cast(pa.int64()) for name in ("photo_width", "photo_height")
        )
        known = {"ban": _bans(rows, marks), "pinned": marks.pinned, "pixels": pc.multiply(*sides)}
        described = conform(with_columns(rows, known), ENTRY).filter(is_described)
        before = conform(previous, VERDICT).take(positions(described, previous, ICONIC.keys))
        had_a_pick = previous.select(["tag"]).filter(mask(previous["is_iconic"]))
        with_before = with_columns(
            described,
            {"before": pa.StructArray.from_arrays([c.combine_chunks() for c in before.columns], fields=list(VERDICT))},
        )
        return pa.concat_tables([conform(with_before, ENTRY), conform(had_a_pick, ENTRY)])

    def compare(self, entries: Rows, around: Surroundings) -> Compared:
        cores = around.workers.cores()
        by_size = math.ceil(entries.count * self.described_bytes / TASK_BYTES)
        # Several to a core, because tags differ in cost.
        groups = max(by_size, min(cores if cores == 1 else 4 * cores, entries.count // ENTRIES_WORTH_A_TASK))
        feed = Routed(entries, partial(by_hash, "tag", groups), ENTRY)
        done = around.workers.run(partial(_cluster_tags, self.clusterer(around)), groups, entries=feed)
        counts: Counter[str] = sum(done.notes, Counter())
        lost = Loss("tags with a pick would have none", counts.pop("tags_lost", 0), counts.pop("tags_before", 0))
        ties = done.rows["ties"] + copies_of_new_bans(around.workers, entries)
        return Compared(done.rows["verdicts"], counts, [lost], ties.collect(TIES))


def _cluster_tags(clusterer: bytes, group: int, entries: Read) -> Made:
    return pickle.loads(clusterer).of_tags(entries())
