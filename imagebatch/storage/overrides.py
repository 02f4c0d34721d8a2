"""An editor's table: boxes, focal points, pins and bans."""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from imagebatch.errors import BadInput
from imagebatch.limits import MAX_OVERRIDES
from imagebatch.storage.rows import Row, plain_name, text
from imagebatch.storage.store import Storage
from imagebatch.storage.tables import read_table
from imagebatch.storage.urls import absolute

COLUMNS = ("image_id", "action", "tag", "size", "x", "y", "w", "h", "version")
_NUMBERS = {"box": "xywh", "focus": "xy", "pin": "", "ban": ""}


class Edit(NamedTuple):
    image_id: str
    action: str
    scope: str  # a box's size, or a pin's or ban's tag; empty for all
    numbers: tuple[float, ...]
    version: str | None

    def cells(self) -> list[str]:
        """As a row of the table."""
        tag, size = ("", self.scope) if self.action == "box" else (self.scope, "")
        numbers = [f"{number:.10g}" for number in self.numbers] + [""] * (4 - len(self.numbers))
        return [self.image_id, self.action, tag, size, *numbers, self.version or ""]


@dataclass(frozen=True)
class Overrides:
    edits: dict[tuple[str, str, str], Edit] = field(default_factory=dict)  # by id, action and scope

    def framing(self, image_id: str, size: str) -> Edit | None:
        return self.edits.get((image_id, "box", size)) or self.edits.get((image_id, "focus", ""))

    def has(self, action: str, image_id: str, tag: str = "") -> bool:
        return (image_id, action, tag) in self.edits or (image_id, action, "") in self.edits

    def of(self, action: str) -> list[Edit]:
        return [edit for edit in self.edits.values() if edit.action == action]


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
    for number, record in enumerate(records, 1):
        if number > MAX_OVERRIDES:
            raise BadInput(f"{url} has over {MAX_OVERRIDES:,} rows")
        try:
            edit = _edit({plain_name(name): _unguarded(text(value)) for name, value in record.items()})
        except ValueError as error:
            raise BadInput(f"{url}, entry {number}: {error}") from None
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
    if action == "box" and not (re.fullmatch(r"\d+x\d+", scope) and min(numbers) >= 0 and min(numbers[2:]) >= 1):
        raise ValueError("a box needs a size, such as 256x256, and x, y, w, h in pixels")
    if action == "focus" and not all(0 <= value <= 1 for value in numbers):
        raise ValueError("a focal point's x and y are fractions, from 0 to 1")
    return Edit(image_id, action, scope or "", numbers, record.get("version"))


def number(cell: str | None, name: str) -> float:
    """A coordinate, with a decimal point or a decimal comma."""
    if cell and re.fullmatch(r"[1-9]\d{0,2}[,.]\d{3}", cell) and ("," in cell or float(cell) < 10):
        raise ValueError(f"{name} is {cell!r}, which may be thousands or decimals; write it without the separator")
    try:
        value = float((cell or "").replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"{name} must be a number, not {cell or ''!r}")
    return value
