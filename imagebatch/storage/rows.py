"""The row that every source gives for a photo, and its making from a table's columns."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import pyarrow as pa

from imagebatch.cells import Row, text
from imagebatch.errors import BadInput
from imagebatch.settings import SourceSettings
from imagebatch.storage.urls import NOT_A_CRAWLER, WEB, protocol_of, resolve

PHOTO_SCHEMA = pa.schema(
    [
        ("image_id", pa.string()),
        ("uri", pa.string()),
        ("version", pa.string()),
        ("tags", pa.list_(pa.string())),
        ("category", pa.string()),
        ("eligible", pa.bool_()),
        ("bytes", pa.int64()),
        ("_kind", pa.string()),
    ]
)
USUAL_NAMES = {
    "path": ("path", "uri", "image", "image_path", "file", "file_path", "filepath", "file_name", "filename", "url"),
    "id": ("image_id", "id", "photo_id", "key"),
    "tag": ("tag", "label"),
    "tags": ("tags",),
    "category": ("category",),
    "version": ("version",),
    "eligible": ("eligible",),
}
_YES, _NO = {"true", "t", "yes", "y", "1", "1.0"}, {"false", "f", "no", "n", "0", "0.0", ""}


class Kind(StrEnum):
    PHOTO = "photo"
    FILE = "file"  # its name does not say; the content will
    SHARD = "shard"  # a tar file not yet opened, which stands for its photos
    OTHER = "other"  # counted, then dropped


def photo_row(image_id: str, uri: str | None, **known: Any) -> Row:
    row: Row = {"version": None, "tags": [], "category": None, "eligible": True, "_kind": Kind.PHOTO, "bytes": None}
    return row | known | {"image_id": image_id, "uri": uri}


def plain_name(name: object) -> str:
    """A column's name, whatever its case and spacing."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


@dataclass(frozen=True)
class Columns:
    """Which of a table's columns plays each role."""

    roles: dict[str, str]
    carry: dict[str, str]  # by name in the manifests
    table: str

    @classmethod
    def find(cls, names: Iterable[str], settings: SourceSettings, table: str, needs_path: bool = True) -> "Columns":
        names = list(names)
        plain = {plain_name(name): name for name in reversed(names)}

        def named(wanted: str) -> str:
            if wanted not in names and plain_name(wanted) not in plain:
                raise BadInput(f"{table} has no column {wanted!r}; it has {', '.join(names)}")
            return wanted if wanted in names else plain[plain_name(wanted)]

        roles = {role: named(given) for role in USUAL_NAMES if (given := getattr(settings, f"{role}_column"))}
        decided = {*roles, *(("tag", "tags") if {"tag", "tags"} & set(roles) else ())}
        for role, usual in USUAL_NAMES.items():
            found = next((plain[name] for name in usual if name in plain), None)
            if found and role not in decided and not (plain_name(found) == "label" and "tags" in plain):
                roles[role] = found
        if needs_path and "path" not in roles:
            raise BadInput(f"{table} has no column of paths among {', '.join(names)}; name it with --path-column")
        return cls(roles, {name: named(name) for name in settings.carry}, table)

    def describe(self, record: Mapping[str, Any], default_id: str, default_tag: str) -> Row:
        """All that a record says of its photo, but for where it is."""
        cells = {role: record.get(column) for role, column in self.roles.items()}
        tags = _tags(cells.get("tag"), is_list=False) + _tags(cells.get("tags"), is_list=True)
        row = photo_row(text(cells.get("id")) or default_id, None, category=text(cells.get("category")))
        row["tags"] = sorted(set(tags)) if "tag" in cells or "tags" in cells else [default_tag]
        row["version"] = text(cells.get("version"))
        if "eligible" in cells:
            answer = (text(cells["eligible"]) or "").strip().casefold()
            if answer not in _YES and answer not in _NO:
                column = self.roles["eligible"]
                raise BadInput(f"{self.table}: {column} must be true or false, not {answer!r}, for {row['image_id']}")
            row["eligible"] = answer in _YES
        return row | {name: record.get(column) for name, column in self.carry.items()}


@dataclass(frozen=True)
class PathRules:
    """How a table's paths become locations."""

    folder: str
    protocols: frozenset[str]
    default_tag: str

    def photo(self, record: Mapping[str, Any], columns: Columns) -> Row:
        path = record.get(columns.roles["path"])
        path = text(path.get("path") if isinstance(path, dict) else path)
        row = columns.describe(record, path or "", self.default_tag)
        if path is None or "\0" in path:
            return row | {"image_id": row["image_id"] or "(no path)"}
        uri = resolve(path, self.folder)
        if (protocol := protocol_of(uri)) in WEB:
            raise BadInput(f"{columns.table} holds {protocol} links. {NOT_A_CRAWLER}")
        if protocol not in self.protocols:
            raise BadInput(f"{columns.table} points to {uri}; to read there, pass --allow-protocol {protocol}")
        return row | {"uri": uri}


def _tags(cell: Any, is_list: bool) -> list[str]:
    if is_list and isinstance(cell, str):
        try:
            items = json.loads(cell, parse_int=str, parse_float=str)
        except ValueError:
            items = None
        is_bracketed = cell.strip().startswith("[") and cell.strip().endswith("]")  # as pandas writes a list
        quoted = [a or b for a, b in re.findall(r"""'([^']*)'|"([^"]*)\"""", cell)] if is_bracketed else []
        typed = [tag.strip() for tag in re.split(r"[,;|\n]", cell.strip("[] ") if is_bracketed else cell)]
        cell = items if isinstance(items, list) else quoted or typed
    return [tag for tag in map(text, cell if isinstance(cell, list) else [cell]) if tag]
