"""Arrow batches, as Spark's Python workers take and give them."""

from collections.abc import Iterable, Iterator
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.cells import Row

ROWS = 4096


def to_batches(rows: Iterable[Row], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    remaining = iter(rows)
    while chunk := list(islice(remaining, ROWS)):
        yield pa.RecordBatch.from_pylist(chunk, schema)


def conform(table: pa.Table | pa.RecordBatch, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """The schema's columns, in its types. Those that the table lacks are null."""
    columns = [
        table[field.name].cast(field.type) if field.name in table.schema.names else pa.nulls(len(table), field.type)
        for field in schema
    ]
    yield from pa.Table.from_arrays(columns, schema=schema).to_batches(ROWS)


def whole_groups(batches: Iterable[pa.RecordBatch], key: str) -> Iterator[pa.Table]:
    """The same rows, cut only where `key` changes."""
    held: list[pa.RecordBatch] = []
    for batch in batches:
        if len(batch):
            others = pc.indices_nonzero(pc.not_equal(batch[key], batch[key][-1]))
            if len(others):
                cut = others[-1].as_py() + 1
                yield pa.Table.from_batches([*held, batch[:cut]])
                held, batch = [], batch[cut:]
            held.append(batch)
    if held:
        yield pa.Table.from_batches(held)
