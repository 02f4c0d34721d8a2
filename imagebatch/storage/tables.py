"""Tables in CSV, TSV, JSON Lines and Parquet, read as they were typed: no cell's type is guessed."""

import csv
import io
import json
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain, islice, product
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from imagebatch.cells import Row
from imagebatch.errors import BadInput
from imagebatch.storage.rows import plain_name
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import extension

PARQUET, JSON_LINES, DELIMITED = ("parquet", "pq"), ("jsonl", "ndjson", "json"), ("csv", "tsv", "tab", "txt")
LINES_ABOVE_HEADER = 30
RECORDS_FOR_NAMES = 1000
BATCH_ROWS = 4096


def read_table(storage: Storage, url: str, expected: Collection[str]) -> tuple[list[str], Iterator[Row]]:
    """A table's column names and its records. The header is the line with most of the `expected` names."""
    if extension(url) in PARQUET:
        file = open_parquet(storage, url)
        return file.schema_arrow.names, (row for batch in file.iter_batches(BATCH_ROWS) for row in batch.to_pylist())
    lines = _lines(storage, url)
    if extension(url) in JSON_LINES:
        records = _json_records(lines, url)
        first = list(islice(records, RECORDS_FOR_NAMES))
        return list(dict.fromkeys(name for record in first for name in record)), chain(first, records)
    top = list(islice(lines, LINES_ABOVE_HEADER))
    if not any(line.strip() for line in top):
        raise BadInput(f"{url} is empty")
    wanted = set(map(plain_name, expected))

    def fitness(choice: tuple[int, str]) -> tuple[int, int]:
        cells = next(csv.reader([top[choice[0]][:100_000].strip()], delimiter=choice[1], skipinitialspace=True), [])
        known = len(wanted.intersection(map(plain_name, cells)))
        return known, sum(map(bool, cells)) if known or choice[0] == 0 else 0

    start, separator = max(product(range(len(top)), "\t,;|" if extension(url) != "csv" else ",;\t|"), key=fitness)
    reader = csv.reader(chain(top[start:], lines), delimiter=separator, skipinitialspace=True, strict=True)
    rows = _cells(reader, url, start)
    names = next(rows)[1]
    repeated = [name for name in wanted if list(map(plain_name, names)).count(name) > 1]
    if repeated:
        raise BadInput(f"{url} has two columns named {repeated[0]}")
    return [name for name in names if name], _delimited_records(rows, names, url, separator)


def _lines(storage: Storage, url: str) -> Iterator[str]:
    try:
        yield from io.TextIOWrapper(storage.open(url), encoding="utf-8-sig", newline="")
    except UnicodeDecodeError:
        raise BadInput(f"{url} is not UTF-8 text; save it as CSV UTF-8") from None


def _cells(reader: Iterator[list[str]], url: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    number = skipped
    try:
        for number, cells in enumerate(reader, skipped + 1):
            yield number, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise BadInput(f"{url}, row {number + 1}: {error}; look for an unclosed quote") from None


def _delimited_records(
    rows: Iterator[tuple[int, list[str]]], names: list[str], url: str, separator: str
) -> Iterator[Row]:
    for number, cells in rows:
        if any(cells[len(names) :]):
            raise BadInput(f"{url}, row {number}: more cells than the header has; quote any cell with a {separator!r}")
        if any(cells) and cells != names:
            yield dict(zip(names, cells))


def _json_records(lines: Iterator[str], url: str) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                yield parse_record(line)
            except ValueError as error:
                raise BadInput(f"{url}, line {number}: {error}; each line must be one JSON object") from None


def parse_record(line: str | bytes) -> Row:
    """A JSON object with its numbers as typed and its keys in plain form, since records need not agree on case."""
    record = json.loads(line, parse_int=str, parse_float=str, parse_constant=lambda name: None)
    if not isinstance(record, dict):
        raise ValueError("not an object")
    return {plain_name(name): value for name, value in record.items()}


def as_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@contextmanager
def parquet_errors(url: str) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowInvalid, OSError) as error:  # storage's own errors are StorageFault by now
        raise BadInput(f"{url} is not a sound Parquet file: {error}") from None


def open_parquet(storage: Storage, url: str, size: int | None = None) -> pq.ParquetFile:
    with parquet_errors(url):
        # No read-ahead, so that only the wanted columns are fetched.
        return pq.ParquetFile(storage.open(url, size, read_ahead=1), buffer_size=4 << 20, pre_buffer=False)


def partition_values(url: str, root: str) -> dict[str, str | None]:
    """The columns that Hive-style folders, such as `tag=horse/`, stand for."""
    pairs = re.findall(r"/([^/=]+)=([^/]*)(?=/)", url.removeprefix(root))
    return {unquote(name): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for name, value in pairs}
