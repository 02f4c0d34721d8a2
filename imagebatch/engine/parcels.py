"""What a task gives back: parcels, which are named Arrow tables for later steps, and notes for the driver.

Spark sees both only as rows of bytes, so it moves them without converting a cell.
"""

import pickle
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from imagebatch import arrow

# The JVM holds about ten copies of a task's largest row, and frees them only seconds after the task ends.
PARCEL_BYTES = 192 << 10
SORTED_BYTES = 32 << 20  # joined before they are dealt to groups, so that each group's share is worth sending
NOTE = "note"  # the name on a parcel that holds a note
SENT = pa.schema([("name", pa.string()), ("rows", pa.int64()), ("body", pa.binary())])
SENT_DDL = "name string, rows long, body binary"


class Parcel(NamedTuple):
    """Rows that a task hands on to later steps."""

    name: str
    table: pa.Table


class Note(NamedTuple):
    """Something small that a task tells the driver."""

    value: Any


Made = Iterable[Parcel | Note]
Route = Callable[[pa.Table], np.ndarray]  # each row's group; a negative one drops the row


def packed(made: Made) -> Iterator[pa.RecordBatch]:
    """What tasks made, as Spark's rows. Small tables are joined and large ones cut, to about one size."""

    def sent(name: str, rows: int, body: bytes) -> pa.RecordBatch:
        return pa.RecordBatch.from_pylist([{"name": name, "rows": rows, "body": body}], SENT)

    notes: list[Note] = []

    def parcels() -> Iterator[Parcel]:
        for item in made:
            if isinstance(item, Note):
                notes.append(item)
            elif len(item.table):
                yield item

    for name, table in joined(parcels(), PARCEL_BYTES):
        yield from (sent(name, len(piece), arrow.to_bytes(piece)) for piece in pieces(table))
    yield from (sent(NOTE, 0, pickle.dumps(note.value)) for note in notes)


def unpacked(name: str, body: bytes) -> Parcel | Note:
    return Note(pickle.loads(body)) if name == NOTE else Parcel(name, arrow.from_bytes(body))


def tables_in(batch: pa.RecordBatch) -> Iterator[pa.Table]:
    return (arrow.from_bytes(body.as_py()) for body in batch["body"])


def joined(parcels: Iterable[Parcel], least_bytes: int) -> Iterator[Parcel]:
    """Parcels of one name and schema, put together until they have this size."""
    waiting: defaultdict[tuple[str, pa.Schema], list[pa.Table]] = defaultdict(list)
    sizes: Counter[tuple[str, pa.Schema]] = Counter()
    for name, table in parcels:
        kind = name, table.schema.remove_metadata()
        waiting[kind].append(table)
        sizes[kind] += table.nbytes
        if sizes[kind] >= least_bytes:
            del sizes[kind]
            yield Parcel(name, pa.concat_tables(waiting.pop(kind)))
    for (name, _), tables in waiting.items():
        yield Parcel(name, pa.concat_tables(tables))


def pieces(table: pa.Table) -> Iterator[pa.Table]:
    """Of at most about twice `PARCEL_BYTES`."""
    step = max(len(table) * 2 * PARCEL_BYTES // max(table.nbytes, 1), 1)
    return (table.slice(start, step).combine_chunks() for start in range(0, len(table), step))


def split(table: pa.Table, route: Route) -> Iterator[tuple[int, pa.Table]]:
    """Each group's rows."""
    groups = route(table)
    order = np.argsort(groups, kind="stable")
    numbers, starts = np.unique(groups[order], return_index=True)
    whole = table.combine_chunks() if len(numbers) > 1 else table  # or each take would join the chunks again
    for group, rows in zip(numbers.tolist(), np.split(order, starts[1:])):
        if group >= 0:
            yield group, whole if len(rows) == len(whole) else whole.take(rows)
