"""A table's cells, as text and as numbers."""

import math
import re
from typing import Any

Row = dict[str, Any]


def text(value: Any) -> str | None:
    """A cell as text, as it was typed, or None if it is blank."""
    if isinstance(value, float):  # pandas stores whole numbers so when some are missing
        value = None if value != value else int(value) if value.is_integer() else value
    return None if value is None or not str(value).strip() else str(value)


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
