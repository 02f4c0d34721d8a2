"""Running a step of the work as Spark tasks, one for each group of rows.

The logic is all on Arrow tables, which travel between steps as bytes (see `parcels.py`). Spark places the tasks,
retries them and shuffles the parcels, but never converts a row. A small run does its bookkeeping on the driver, where
it takes less time than starting one task, and uses Spark only for photos.

A step's inputs are called feeds. A feed is either stored, so that each task reads its own share, or routed, so that
each row is sent to the task of its group.
"""

import math
import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import pyarrow as pa

from imagebatch import arrow
from imagebatch.engine.parcels import (
    NOTE,
    SENT_DDL,
    SORTED_BYTES,
    Made,
    Note,
    Parcel,
    Route,
    joined,
    packed,
    pieces,
    split,
    tables_in,
    unpacked,
)

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

    from imagebatch.engine.shared_files import SharedFile

FILES_A_TASK = 16  # one small file is too little work for a task
# Parcels as Spark's rows, on their way to a group.
_ADDRESSED = pa.schema([("name", pa.string()), ("group", pa.int64()), ("key", pa.int64()), ("body", pa.binary())])
_ADDRESSED_DDL = "name string, group long, key long, body binary"


Read = Callable[..., pa.Table]  # gives a group's rows; it takes the columns wanted, or nothing for all


@dataclass(frozen=True)
class Rows:
    """What earlier steps made under one name: tables on the driver, parcels in Spark, or both."""

    held: tuple[pa.Table, ...] = ()
    frames: tuple["DataFrame", ...] = ()
    count: int = 0

    def __add__(self, other: "Rows") -> "Rows":
        return Rows(self.held + other.held, self.frames + other.frames, self.count + other.count)

    @classmethod
    def of(cls, table: pa.Table) -> "Rows":
        return cls((table,), (), len(table))

    def collect(self, schema: pa.Schema) -> pa.Table:
        parcels = (row.body for frame in self.frames for row in frame.select("body").collect())
        return arrow.stacked([*self.held, *map(arrow.from_bytes, parcels)], schema)


class Done(NamedTuple):
    """What a step's tasks gave back: their parcels' rows by name, and their notes' values."""

    rows: defaultdict[str, Rows]
    notes: list[Any]


class Stored(Protocol):
    """Rows that each task can read for itself."""

    def read(self, group: int, columns: Collection[str] | None = None) -> pa.Table: ...


class Routed(NamedTuple):
    """Rows that must be sent to their groups' tasks."""

    rows: Rows
    route: Route
    schema: pa.Schema | None = None  # needed where a group may get no row


Feed = Stored | Routed


@dataclass
class _Delivered:
    """A routed feed's rows, by group, once they have been dealt out."""

    schema: pa.Schema | None
    tables: defaultdict[int, list[pa.Table]] = field(default_factory=lambda: defaultdict(list))

    def read(self, group: int, columns: Collection[str] | None = None) -> pa.Table:
        tables = self.tables[group]
        schema = self.schema or (tables[0].schema if tables else pa.schema([]))
        return arrow.stacked(tables, arrow.narrowed(schema, columns))


class Workers:
    """Runs steps. Use it in a `with` block, which frees what Spark holds for them.

    If `is_small`, a step runs on the driver unless it reads photos or its rows are in Spark already.
    """

    def __init__(self, session: Callable[[], "SparkSession"], is_small: bool = False) -> None:
        self.session, self.is_small = session, is_small
        self._kept: list[DataFrame] = []

    def __enter__(self) -> "Workers":
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        if kind is None or issubclass(kind, Exception):  # after Ctrl-C, the JVM may be gone
            while self._kept:
                self._kept.pop().unpersist()

    def cores(self, reads_photos: bool = False) -> int:
        from imagebatch.engine.session import cores

        return 1 if self.is_small and not reads_photos else cores(self.session())

    def tasks_for_files(self, files: int) -> int:
        """How many tasks should share the reading of this many stored files. For none, Spark is not started."""
        return min(files, max(self.cores(), math.ceil(files / FILES_A_TASK))) if files else 0

    def share(self, path: Path, name: str) -> "SharedFile":
        """A file of the driver's, for tasks that read photos."""
        from imagebatch.engine.shared_files import share

        return share(self.session(), path, name)

    def run(self, task: Callable[..., Made], groups: int, reads_photos: bool = False, **feeds: Feed) -> Done:
        """Call `task(group, name=read, ...)` for each group, with a `Read` of that group's rows of each feed."""
        # Rows on the driver travel with the task. Those in Spark are shuffled, and join them as they arrive.
        direct = {name: _deliver(feed) if isinstance(feed, Routed) else feed for name, feed in feeds.items()}
        in_spark = {name: feed for name, feed in feeds.items() if isinstance(feed, Routed) and feed.rows.frames}
        if not groups or (self.is_small and not reads_photos and not in_spark):
            return _gathered(item for group in range(groups) for item in _call(task, group, direct))

        def run_groups(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            yield from packed(item for group in _receive(batches, direct) for item in _call(task, group, direct))

        return self._finish(self._addressed(groups, in_spark).mapInArrow(run_groups, SENT_DDL))  # type: ignore[arg-type]

    def each(self, task: Callable[[pa.Table], Made], rows: Rows) -> Done:
        """Call `task` on each piece of some rows, where it lies."""
        here = _gathered(item for table in rows.held for item in task(table))
        if not rows.frames:
            return here

        def on_each_table(batch: pa.RecordBatch) -> Made:
            return (item for table in tables_in(batch) for item in task(table))

        there = self.from_frame(_union(rows.frames), on_each_table)
        for name, more in here.rows.items():
            there.rows[name] += more
        return Done(there.rows, here.notes + there.notes)

    def from_frame(self, frame: "DataFrame", task: Callable[[pa.RecordBatch], Made]) -> Done:
        """Call `task` on each batch of a DataFrame."""

        def run_batches(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            return packed(item for batch in batches for item in task(batch))

        return self._finish(frame.mapInArrow(run_batches, SENT_DDL))  # type: ignore[arg-type]

    def to_frame(self, rows: Rows, schema: pa.Schema) -> "DataFrame":
        """The last step's rows as a DataFrame. They stay cached after the `with` block."""
        from imagebatch.engine.session import checkpointed, spark_schemas

        struct, exact = spark_schemas(schema)

        def unpack(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for table in (table for batch in batches for table in tables_in(batch)):
                yield from arrow.conform(table, exact).to_batches()

        assert not rows.held
        if not rows.frames:
            return self.session().createDataFrame([], struct)
        self._kept.pop()  # the last step's, which the DataFrame still needs
        return checkpointed(_union(rows.frames)).mapInArrow(unpack, struct)  # type: ignore[arg-type]

    def _addressed(self, groups: int, feeds: Mapping[str, Routed]) -> "DataFrame":
        """A partition for each group, with its parcels and an empty one, so that its task runs even with no rows."""
        spark = self.session()
        if not feeds:
            return spark.range(0, groups, 1, groups).selectExpr("id AS group")
        keys = _partition_keys(spark, groups)
        routes = {name: feed.route for name, feed in feeds.items()}

        def address(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            given = (Parcel(*pair) for batch in batches for pair in zip(batch["name"].to_pylist(), tables_in(batch)))
            for name, table in joined(given, SORTED_BYTES):
                if name:
                    parts = [(group, piece) for group, part in split(table, routes[name]) for piece in pieces(part)]
                else:
                    parts = [(group, table) for group in range(groups)]  # the empty parcel, which has no name
                addressed = (
                    {"name": name, "group": group, "key": keys[group], "body": arrow.to_bytes(part)}
                    for group, part in parts
                )
                yield pa.RecordBatch.from_pylist(list(addressed), _ADDRESSED)

        named = [_union(feed.rows.frames).selectExpr(f"'{name}' AS name", "body") for name, feed in feeds.items()]
        nothing = arrow.to_bytes(pa.table({})).hex()
        start = spark.range(0, 1, 1, 1).selectExpr("'' AS name", f"X'{nothing}' AS body")
        return _union([*named, start]).mapInArrow(address, _ADDRESSED_DDL).repartition(groups, "key")  # type: ignore[arg-type]

    def _finish(self, sent: "DataFrame") -> Done:
        """Run the step's tasks. Their notes come to the driver, but in a large run their parcels stay in Spark."""
        from pyspark import StorageLevel

        from imagebatch.engine.session import without_plan

        if self.is_small:
            return _gathered(unpacked(row.name, row.body) for row in sent.collect())
        self._kept.append(sent := sent.persist(StorageLevel.DISK_ONLY))
        counts: Counter[str] = Counter()
        notes = []
        for row in sent.selectExpr("name", "rows", f"IF(name = '{NOTE}', body, NULL) AS note").collect():
            if row.name == NOTE:
                notes.append(pickle.loads(row.note))
            else:
                counts[row.name] += row.rows
        rows = {
            name: Rows((), (without_plan(sent.where(f"name = '{name}'")),), count) for name, count in counts.items()
        }
        return Done(defaultdict(Rows, rows), notes)


def _call(task: Callable[..., Made], group: int, feeds: Mapping[str, Stored]) -> Made:
    return task(group, **{name: partial(feed.read, group) for name, feed in feeds.items()})


def _deliver(feed: Routed) -> _Delivered:
    delivered = _Delivered(feed.schema)
    for table in feed.rows.held:
        for group, part in split(table, feed.route):
            delivered.tables[group].append(part)
    return delivered


def _receive(batches: Iterator[pa.RecordBatch], feeds: Mapping[str, Any]) -> list[int]:
    """Add a task's parcels to its feeds, and give the groups that it must run."""
    groups = set()
    for parcel in (parcel for batch in batches for parcel in batch.to_pylist()):
        groups.add(parcel["group"])
        if parcel.get("name"):
            feeds[parcel["name"]].tables[parcel["group"]].append(arrow.from_bytes(parcel["body"]))
    return sorted(groups)


def _gathered(made: Made) -> Done:
    done = Done(defaultdict(Rows), [])
    for item in made:
        if isinstance(item, Note):
            done.notes.append(item.value)
        elif len(item.table):
            done.rows[item.name] += Rows.of(item.table)
    return done


def _union(frames: Iterable["DataFrame"]) -> "DataFrame":
    first, *others = frames
    for frame in others:
        first = first.union(frame)
    return first


_KEYS: dict[int, list[int]] = {1: [0]}  # by the number of groups, since finding them takes a Spark job


def _partition_keys(spark: "SparkSession", groups: int) -> list[int]:
    """For each group, a number that Spark hashes to a partition of its own. The groups' own numbers would collide."""
    if groups not in _KEYS:
        tries = 30 * groups  # the chance that a partition gets none is e to the minus 30
        hashed = spark.range(0, tries, 1, 1).selectExpr("id", f"pmod(hash(id), {groups}) AS place")
        found = {row[0]: row[1] for row in hashed.groupBy("place").min("id").collect()}
        _KEYS[groups] = [found.get(group, 0) for group in range(groups)]
    return _KEYS[groups]
