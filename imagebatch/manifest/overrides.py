"""Reading an editor's overrides table."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.arrow import Column, among, conform, joined, mask, same
from imagebatch.cells import number, texts
from imagebatch.errors import BadInput
from imagebatch.limits import MAX_OVERRIDES
from imagebatch.manifest.edits import EDITS, TABLE_COLUMNS, Overrides, edits_table
from imagebatch.manifest.framing import Action
from imagebatch.storage.rows import plain_name
from imagebatch.storage.store import Storage
from imagebatch.storage.tables import read_batches
from imagebatch.storage.urls import absolute

_NUMBERS = {Action.BOX: "xywh", Action.FOCUS: "xy", Action.PIN: "", Action.BAN: ""}
_CELLS = pa.schema([(name, pa.string()) for name in (*TABLE_COLUMNS, "id")])


def read_overrides(location: str, storage: Storage | None = None) -> Overrides:
    """Of two rows for the same thing, the later one holds."""
    url = absolute(location)
    cells = _read_cells(storage or Storage(), url)
    image_ids, actions = pc.coalesce(cells["image_id"], cells["id"]), pc.utf8_lower(cells["action"])
    for row in np.flatnonzero(mask(image_ids.is_null()) | ~among(actions, _NUMBERS))[:1]:
        cause = f"it needs an image_id, and an action of {', '.join(_NUMBERS)}, not {actions[row].as_py() or ''!r}"
        raise BadInput(f"{url}, entry {row + 1}: {cause}")

    sizes = pc.replace_substring_regex(cells["size"], r"\s*[X×x]\s*", "x")
    scopes = pc.if_else(same(actions, Action.BOX.value), sizes, cells["tag"])
    scopes = pc.if_else(same(actions, Action.FOCUS.value), "", scopes).fill_null("")
    edits = edits_table(image_ids, actions, scopes, _numbers(cells, actions, scopes, url), cells["version"])

    subjects = joined(image_ids, actions, scopes)
    if pc.count_distinct(subjects).as_py() < len(edits):
        numbered = pa.table({"subject": subjects, "row": np.arange(len(edits))})
        edits = edits.take(np.sort(numbered.group_by("subject").aggregate([("row", "max")])["row_max"].to_numpy()))
    return Overrides(edits)


def _read_cells(storage: Storage, url: str) -> pa.Table:
    """The table's columns under our names, as text."""
    if not (found := storage.find(url)) or found.is_folder:
        raise BadInput(f"there is no overrides table at {url}; to run without one, pass --overrides none")
    names, batches = read_batches(storage, url, _CELLS.names)
    ours = {plain_name(name): name for name in names if plain_name(name) in _CELLS.names}
    if "action" not in ours or not ours.keys() & {"image_id", "id"}:
        raise BadInput(f"{url} needs the columns image_id and action; it has {', '.join(names)}")
    tables, rows = [_CELLS.empty_table()], 0
    for batch in batches:
        if (rows := rows + len(batch)) > MAX_OVERRIDES:
            raise BadInput(f"{url} has over {MAX_OVERRIDES:,} rows")
        tables.append(
            conform(pa.table({name: _unguarded(texts(batch[theirs])) for name, theirs in ours.items()}), _CELLS)
        )
    return pa.concat_tables(tables).combine_chunks()


def _unguarded(cells: Column) -> Column:
    """The report puts an apostrophe before text that a spreadsheet would run as a formula."""
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, r"^'([=+\-@'\s\p{Z}])", r"\1")


def _numbers(cells: pa.Table, actions: Column, scopes: Column, url: str) -> Column:
    """Each row's list of coordinates, which is empty for a pin or a ban."""
    rows = np.flatnonzero(among(actions, [Action.BOX, Action.FOCUS]))
    framings = cells.select(list("xywh")).take(rows).to_pylist()
    lists: list[list[float]] = [[]]
    for row, action, size, typed in zip(rows, actions.take(rows).to_pylist(), scopes.take(rows).to_pylist(), framings):
        try:
            lists.append(_checked(action, size, [number(typed[name], name) for name in _NUMBERS[action]]))
        except ValueError as error:
            raise BadInput(f"{url}, entry {row + 1}: {error}") from None
    list_of_row = np.zeros(len(cells), np.int64)
    list_of_row[rows] = np.arange(1, len(lists))
    return pa.array(lists, EDITS.field("numbers").type).take(list_of_row)


def _checked(action: str, size: str, numbers: list[float]) -> list[float]:
    if action == Action.BOX and not (re.fullmatch(r"\d+x\d+", size) and min(numbers) >= 0 and min(numbers[2:]) >= 1):
        raise ValueError("a box needs a size, such as 256x256, and x, y, w, h in pixels")
    if action == Action.FOCUS and not all(0 <= value <= 1 for value in numbers):
        raise ValueError("a focal point's x and y are fractions, from 0 to 1")
    return numbers
