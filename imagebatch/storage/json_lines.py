"""JSON Lines. Arrow parses each block that it can give as typed, and Python's reader any other."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice

import pyarrow as pa
import pyarrow.json

from imagebatch.cells import Row
from imagebatch.errors import BadInput
from imagebatch.storage.conversion import Block
from imagebatch.storage.rows import plain_name
from imagebatch.storage.store import Entry, Storage
from imagebatch.storage.text_files import Span, blocks, open_text, place

RECORDS_FOR_NAMES = 1000  # there is no header, so the columns are the keys of this many first records
# What Arrow reads without loss. It would turn 1.50 into 1.5, and round a long whole number.
_AS_TYPED = (pa.null(), pa.string(), pa.int64(), pa.bool_(), pa.list_(pa.string()), pa.list_(pa.null()))


class JsonLinesTable:
    def __init__(self, storage: Storage, entry: Entry) -> None:
        self.storage, self.entry = storage, entry
        self.types: dict[str, pa.DataType] = {}  # all is carried as text
        with open_text(storage, entry) as file:
            lines = (line for chunk in file for line in chunk.splitlines())
            first = islice(self._records(lines, 0, 0), RECORDS_FOR_NAMES)
            self.names = list(dict.fromkeys(name for record in first for name in record))

    def blocks(self, wanted: Sequence[str], span: Span | None = None) -> Iterator[Block]:
        with open_text(self.storage, self.entry) as file:
            if span and span.start:  # a line belongs to the span in which it starts
                file.seek(span.start - 1)
                file.readline()
            counted_from, lines_before = file.tell() if span and span.start else 0, 0
            for block in blocks(file, span.end if span else None):
                batch = _parse_regular(block, wanted)
                if batch is None:
                    yield list(self._records(iter(block.splitlines()), lines_before, counted_from))
                else:
                    yield batch
                lines_before += block.count(b"\n")

    def _records(self, lines: Iterator[bytes], lines_before: int, counted_from: int) -> Iterator[Row]:
        for number, line in enumerate(map(bytes.decode, lines), lines_before + 1):
            if line.strip():
                try:
                    yield parse_record(line)
                except ValueError as error:
                    where = place(self.entry.url, "line", number, counted_from)
                    raise BadInput(f"{where}: {error}; each line must be one JSON object") from None


def parse_record(line: str | bytes) -> Row:
    """A JSON object with its numbers as typed and its keys in plain form, since records need not agree on case."""
    record = json.loads(line, parse_int=str, parse_float=str, parse_constant=lambda name: None)
    if not isinstance(record, dict):
        raise ValueError("not an object")
    return {plain_name(name): value for name, value in record.items()}


def _parse_regular(block: bytes, wanted: Sequence[str]) -> pa.RecordBatch | None:
    """The wanted columns, or None where Arrow would not give them just as Python's reader does."""
    if not block.startswith(b"{") or block.count(b"\n{") != block.count(b"\n", 0, -1):  # Arrow allows a bare null
        return None
    try:
        table = _read(block)
        if dates := [field.with_type(pa.string()) for field in table.schema if pa.types.is_timestamp(field.type)]:
            table = _read(block, pa.schema(dates))  # Arrow took some text for times
    except pa.ArrowException:
        return None
    found = {plain_name(name): column for name, column in zip(table.column_names, table.columns)}
    columns = [found[name].combine_chunks() if name in found else pa.nulls(len(table)) for name in wanted]
    if len(found) < table.num_columns or any(column.type not in _AS_TYPED for column in columns):
        return None
    return pa.record_batch(columns, names=list(wanted))


def _read(block: bytes, known: pa.Schema | None = None) -> pa.Table:
    options = pyarrow.json.ReadOptions(use_threads=False, block_size=len(block) + 1)
    return pyarrow.json.read_json(pa.BufferReader(block), options, pyarrow.json.ParseOptions(known))
