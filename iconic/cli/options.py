"""Flags and TOML keys, both made from the settings classes. Defaults, then the file, then flags."""

import argparse
import difflib
import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import Field, fields
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from crop.settings import CropTraining, ThumbnailSettings
from iconic.settings import ClusterSettings
from imagebatch.errors import BadInput
from imagebatch.settings import RunSettings, Settings, SourceSettings

S = TypeVar("S", bound=Settings)
EVERY_CLASS = (ClusterSettings, ThumbnailSettings, CropTraining, SourceSettings, RunSettings)
TABLES = ("storage", "spark")


def _fields(classes: Iterable[type[Settings]]) -> dict[str, Field[Any]]:
    return {field.name: field for settings in classes for field in fields(settings)}


def add_flags(parser: argparse.ArgumentParser, *classes: type[Settings]) -> None:
    group = parser.add_argument_group("settings (also TOML keys, with underscores)")
    group.add_argument("--config", metavar="FILE", help="a TOML settings file; flags outrank it")
    for name, field in _fields(classes).items():
        kind, meta = get_args(field.type)
        how: dict[str, Any] = {"help": meta.description, "default": argparse.SUPPRESS}
        if kind is bool:
            how["action"] = "store_true"
        elif get_origin(kind) is tuple:
            how |= {"action": "append", "help": f"{meta.description}; repeat for more"}
        elif get_origin(kind) is Literal:
            how |= {"choices": get_args(kind), "type": str.lower}
        elif kind in (int, float):
            how["metavar"] = "N"
        if field.default:
            how["help"] += (
                f" (default: {' '.join(field.default) if isinstance(field.default, tuple) else field.default})"
            )
        group.add_argument(f"--{name.replace('_', '-')}", **how)


class Options:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.arguments = arguments
        self.file = _read_toml(arguments.config) if getattr(arguments, "config", None) else {}

    def get(self, settings: type[S]) -> S:
        given, values = self.file | vars(self.arguments), {}
        for name, field in _fields([settings]).items():
            if name in given:
                kind, value = get_origin(get_args(field.type)[0]), given[name]
                values[name] = value.lower() if isinstance(value, str) and kind is Literal else value
        return settings(**values)

    def storage(self) -> dict[str, dict[str, Any]]:
        options = self.file.get("storage", {})
        if not all(isinstance(table, dict) for table in options.values()):
            raise BadInput("storage options go in a table for each protocol, such as [storage.s3]")
        return options

    def spark(self) -> dict[str, str]:
        properties = dict(_dotted("spark", self.file.get("spark", {})))
        for pair in getattr(self.arguments, "conf", None) or ():
            if "=" not in pair:
                raise BadInput(f"--conf takes NAME=VALUE, not {pair!r}")
            properties.update([pair.split("=", 1)])
        return properties | ({"spark.master": self.arguments.master} if getattr(self.arguments, "master", None) else {})

    def as_toml(self) -> str:
        """Every setting, resolved. Storage options and Spark properties may be secret, so only their names show."""
        values = {name: getattr(self.get(settings), name) for settings in EVERY_CLASS for name in _fields([settings])}
        hidden = [*(name for name, _ in _dotted("storage", self.storage())), *self.spark()]
        lines = [f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in values.items()]
        return "\n".join([*lines, *(f"# {name} is set" for name in hidden)])


def _dotted(prefix: str, table: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        name = key if key.startswith(f"{prefix}.") else f"{prefix}.{key}"
        yield from (
            _dotted(name, value)
            if isinstance(value, dict)
            else [(name, json.dumps(value) if isinstance(value, bool) else str(value))]
        )


def _read_toml(path: str) -> dict[str, Any]:
    try:
        table = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BadInput(f"cannot read the settings in {path}: {error}") from None
    known = [*_fields(EVERY_CLASS), *TABLES]
    table = {key.lower().replace("-", "_"): value for key, value in table.items()}
    for key, value in table.items():
        if key not in known:
            raise BadInput(f"{path}: there is no setting {key!r}{suggestion(key, known)}")
        if key in TABLES and not isinstance(value, dict):
            raise BadInput(f"{path}: {key} must be a table, [{key}]")
        # In TOML, a key added at the end of the file lands in the last table.
        inner = value.values() if key == "storage" else [value] if key == "spark" else []
        if stray := next((name for part in inner if isinstance(part, dict) for name in part if name in known), None):
            raise BadInput(f"{path}: move {stray} above [{key}]")
    return table


def suggestion(typed: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(typed, list(known), 1)
    return f"; did you mean {close[0]}?" if close else ""
