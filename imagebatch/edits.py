"""An editor's boxes, focal points, pins and bans."""

from dataclasses import dataclass, field
from typing import NamedTuple

COLUMNS = ("image_id", "action", "tag", "size", "x", "y", "w", "h", "version")


class Edit(NamedTuple):
    image_id: str
    action: str
    scope: str  # a box's size, or a pin's or ban's tag; empty for all
    numbers: tuple[float, ...]
    version: str | None

    @property
    def scope_column(self) -> str | None:
        return None if not self.scope else "size" if self.action == "box" else "tag"

    def cells(self) -> list[str]:
        """As a row of the table."""
        tag, size = (self.scope if self.scope_column == column else "" for column in ("tag", "size"))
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
