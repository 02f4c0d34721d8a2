"""Reading an editor's overrides table."""

import re

from imagebatch.cells import Row, number, text
from imagebatch.edits import COLUMNS, Edit, Overrides
from imagebatch.errors import BadInput
from imagebatch.limits import MAX_OVERRIDES
from imagebatch.storage.rows import plain_name
from imagebatch.storage.store import Storage
from imagebatch.storage.tables import read_table
from imagebatch.storage.urls import absolute

_NUMBERS = {"box": "xywh", "focus": "xy", "pin": "", "ban": ""}


def read_overrides(location: str, storage: Storage | None = None) -> Overrides:
    """Of two rows for the same thing, the later one holds."""
    storage, url = storage or Storage(), absolute(location)
    if not (found := storage.find(url)) or found.is_folder:
        raise BadInput(f"there is no overrides table at {url}; to run without one, pass --overrides none")
    names, records = read_table(storage, url, (*COLUMNS, "id"))
    plain = set(map(plain_name, names))
    if "action" not in plain or not plain & {"image_id", "id"}:
        raise BadInput(f"{url} needs the columns image_id and action; it has {', '.join(names)}")
    edits = {}
    for entry, record in enumerate(records, 1):
        if entry > MAX_OVERRIDES:
            raise BadInput(f"{url} has over {MAX_OVERRIDES:,} rows")
        try:
            edit = _edit({plain_name(name): _unguarded(text(value)) for name, value in record.items()})
        except ValueError as error:
            raise BadInput(f"{url}, entry {entry}: {error}") from None
        edits[edit[:3]] = edit
    return Overrides(edits)


def _unguarded(cell: str | None) -> str | None:
    """The report puts an apostrophe before text that a spreadsheet would run as a formula."""
    return cell[1:] if cell and re.match(r"'[=+\-@'\s]", cell) else cell


def _edit(record: Row) -> Edit:
    image_id, action = record.get("image_id") or record.get("id"), (record.get("action") or "").casefold()
    if not image_id or action not in _NUMBERS:
        raise ValueError(f"it needs an image_id, and an action of {', '.join(_NUMBERS)}, not {action!r}")
    numbers = tuple(number(record.get(name), name) for name in _NUMBERS[action])
    scope = {"box": re.sub(r"\s*[X×x]\s*", "x", record.get("size") or ""), "focus": ""}.get(action, record.get("tag"))
    if action == "box" and not (re.fullmatch(r"\d+x\d+", scope or "") and min(numbers) >= 0 and min(numbers[2:]) >= 1):
        raise ValueError("a box needs a size, such as 256x256, and x, y, w, h in pixels")
    if action == "focus" and not all(0 <= value <= 1 for value in numbers):
        raise ValueError("a focal point's x and y are fractions, from 0 to 1")
    return Edit(image_id, action, scope or "", numbers, record.get("version"))
