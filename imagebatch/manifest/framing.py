"""The part of an edit that an analyser sees. It is apart from the rest, so that the sandbox need not import Arrow."""

from dataclasses import dataclass
from enum import StrEnum


class Action(StrEnum):
    BOX = "box"
    FOCUS = "focus"
    PIN = "pin"
    BAN = "ban"
    FORGET = "forget"  # from `iconic forget`, never from an editor's table


@dataclass(frozen=True)
class Framing:
    """A box or a focal point."""

    action: str
    numbers: tuple[float, ...]
    fingerprint: str
    drawn_on: str | None  # its picture or, if it has met none, the version that the editor gave
