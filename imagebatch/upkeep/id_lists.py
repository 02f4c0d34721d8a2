"""Reading a file of ids."""

import io

from imagebatch.cells import texts
from imagebatch.errors import BadInput
from imagebatch.limits import MAX_OVERRIDES
from imagebatch.storage.rows import USUAL_NAMES, usual_column
from imagebatch.storage.store import Storage
from imagebatch.storage.tables import is_surely_a_table, read_batches
from imagebatch.storage.urls import absolute


def read_ids(storage: Storage, location: str) -> list[str]:
    """From a table with a column of ids, or from any other file, which has one id a line."""
    url, content = absolute(location), storage.read_given(location) or b""
    ids = _in_table(storage, url) if is_surely_a_table(url) else _in_lines(content, url)
    if not ids or len(ids) > MAX_OVERRIDES:
        raise BadInput(f"{url} must have from 1 to {MAX_OVERRIDES:,} ids, and has {len(ids):,}")
    return ids


def _in_table(storage: Storage, url: str) -> list[str]:
    names, batches = read_batches(storage, url, USUAL_NAMES["id"])
    column = usual_column(names, USUAL_NAMES["id"])
    if column is None:
        raise BadInput(f"{url} has no column image_id; for a bare list, with one id a line, end its name in .txt")
    return [image_id for batch in batches for image_id in texts(batch[column]).drop_null().to_pylist()]


def _in_lines(content: bytes, url: str) -> list[str]:
    try:
        lines = [line.strip() for line in io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig")]
    except UnicodeDecodeError:
        raise BadInput(f"{url} is not UTF-8 text; save it as UTF-8") from None
    return [line for line in lines if line]
