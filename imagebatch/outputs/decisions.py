"""What people decided. It lives beside the runs, so that no rollback or pruning loses it."""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace

import pyarrow as pa

from imagebatch import arrow
from imagebatch.errors import BadInput
from imagebatch.manifest.edits import EDITS, TIES, Overrides, takedowns_table
from imagebatch.manifest.overrides import read_overrides
from imagebatch.outputs import removal
from imagebatch.outputs.runs import Output, Run, read_json
from imagebatch.storage import names
from imagebatch.storage.urls import absolute, resolve

NO_OVERRIDES = "none"
_LOCATION = b"overrides"
_STORED = pa.schema([*EDITS, TIES.field("picture")])  # the editors' rows, which have no picture, and then the ties


@dataclass(frozen=True)
class Decisions:
    location: str | None  # of the editors' table
    forgotten: tuple[str, ...]
    overrides: Overrides  # the editors' rows, and a takedown for each forgotten id

    @classmethod
    def stored(cls, output: Output, needs_edits: bool = True) -> "Decisions":
        """As the last run was given them. Format 1 stored no edits, so there the editors' table is read."""
        location, edits, ties = _read(output)
        if edits is None and location:
            try:
                edits = read_overrides(location, output.storage).edits
            except BadInput:
                if needs_edits and output.storage.find(location):
                    raise
        return cls._of(output, location, edits, ties)

    @classmethod
    def tonight(cls, output: Output, setting: str) -> "Decisions":
        """With the editors' table read anew. A command that leaves the setting out must not undo a ban."""
        location, _, ties = _read(output)
        if setting:
            location = None if setting == NO_OVERRIDES else absolute(setting)
        return cls._of(output, location, read_overrides(location, output.storage).edits if location else None, ties)

    @classmethod
    def _of(cls, output: Output, location: str | None, edits: pa.Table | None, ties: pa.Table) -> "Decisions":
        forgotten = read_json(output.storage, output.path(names.FORGOTTEN)) or []
        if not (isinstance(forgotten, list) and all(isinstance(image_id, str) for image_id in forgotten)):
            raise BadInput(f"{output.path(names.FORGOTTEN)} must be a list of ids, each in quotes")
        every_edit = arrow.stacked([*([] if edits is None else [edits]), takedowns_table(forgotten)], EDITS)
        return cls(location, tuple(forgotten), Overrides(every_edit).with_ties(ties))

    def with_ties(self, ties: pa.Table) -> "Decisions":
        return replace(self, overrides=self.overrides.with_ties(ties))

    def with_forgotten(self, image_ids: Collection[str]) -> "Decisions":
        new = sorted(set(image_ids) - set(self.forgotten))
        edits = arrow.stacked([self.overrides.edits, takedowns_table(new)], EDITS)
        return Decisions(self.location, tuple(sorted([*self.forgotten, *new])), Overrides(edits, self.overrides.ties))

    def save(self, output: Output) -> None:
        home = output.night_folder or output.url
        location = self.location or ""
        if location.startswith(f"{home}/"):  # so that it moves with the output
            location = ("" if home == output.url else "../") + location.removeprefix(f"{home}/")
        table = arrow.stacked([self.overrides.by_editors(), self.overrides.ties], _STORED)
        data = arrow.to_bytes(table.replace_schema_metadata({_LOCATION: location}), "zstd")
        removal.replace(output.storage, output.path(names.DECISIONS), data)

    def save_forgotten(self, output: Output) -> None:
        removal.replace(output.storage, output.path(names.FORGOTTEN), json.dumps(self.forgotten, indent=0).encode())


def _read(output: Output) -> tuple[str | None, pa.Table | None, pa.Table]:
    """The location of the editors' table, its rows if they were stored, and the ties."""
    url = output.path(names.DECISIONS)
    if not output.storage.find(url):  # format 1 kept the location in each run
        newest = next(filter(None, (Run.load(output.storage, folder) for folder in output.run_folders()[::-1])), None)
        return newest.record["overrides"] if newest else None, None, TIES.empty_table()
    table = arrow.from_bytes(output.storage.read(url))
    location, is_tie = table.schema.metadata[_LOCATION].decode(), arrow.mask(table["picture"].is_valid())
    edits = arrow.conform(table.filter(~is_tie), EDITS)
    return resolve(location, output.url) if location else None, edits, arrow.conform(table.filter(is_tie), TIES)
