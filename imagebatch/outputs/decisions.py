"""What people decided about an output's photos: the editors' edits, the takedowns, and their ties to pictures.

It is stored beside the runs, and not in one, so that no rollback or pruning loses it.
"""

import json
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import pyarrow as pa

from imagebatch import arrow
from imagebatch.errors import BadInput
from imagebatch.manifest.edit_log import LOG, in_force, merged
from imagebatch.manifest.edits import EDITS, TIES, Overrides, takedowns_table
from imagebatch.manifest.overrides import Given, read_edits
from imagebatch.outputs import removal
from imagebatch.outputs.runs import Output, read_json
from imagebatch.storage import names
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import absolute, resolve

NO_OVERRIDES = "none"
_LOCATIONS = b"locations"
_STORED = pa.schema([*LOG, TIES.field("picture")])  # the log's rows, which have no picture, and then the ties


class Locations(NamedTuple):
    """Where edits are read from each night."""

    tables: list[str]  # whole ones, which must stay there
    downloads: list[str]  # which may go, once they have been read


class _Stored(NamedTuple):
    locations: Locations
    log: pa.Table | None  # format 1 kept none
    ties: pa.Table


@dataclass(frozen=True)
class Decisions:
    locations: Locations
    whole_log: pa.Table
    forgotten: tuple[str, ...]
    overrides: Overrides  # the edits in force, and a takedown for each forgotten id

    @property
    def log(self) -> pa.Table:
        """The edits that a page may list: none names a photo that was taken down."""
        return self.whole_log.filter(~arrow.among(self.whole_log["image_id"], self.forgotten))

    @classmethod
    def stored(cls, output: Output, needs_edits: bool = True) -> "Decisions":
        """The decisions as the last run was given them.

        Format 1 stored none, so there the editors' table is read. It is left out if it has gone, or if it cannot be
        read and the caller does not need the edits.
        """
        locations, log, ties = _read(output)
        if log is None:
            try:
                return cls.tonight(output, ())
            except BadInput:
                if needs_edits and all(map(output.storage.find, locations.tables)):
                    raise
        return cls._of(output, locations, LOG.empty_table() if log is None else log, ties)

    @classmethod
    def tonight(cls, output: Output, setting: Sequence[str]) -> "Decisions":
        """The stored decisions, with the editors' tables read anew. `setting` holds the values of `--overrides`."""
        known, log, ties = _read(output)
        if NO_OVERRIDES in setting:
            known, log = Locations([], []), None
        named = [absolute(location) for location in setting if location not in ("", NO_OVERRIDES)]
        read = _tonights_edits(output.storage, named, known)
        tables = [url for url, given in read.items() if given.has_whole_table]
        given = arrow.stacked((given.log for given in read.values()), LOG)
        log = merged(log, given, has_whole_table=bool(tables), now=round(time.time() * 1000))
        return cls._of(output, Locations(tables, [url for url in read if url not in tables]), log, ties)

    @classmethod
    def _of(cls, output: Output, locations: Locations, log: pa.Table, ties: pa.Table) -> "Decisions":
        forgotten = read_json(output.storage, output.path(names.FORGOTTEN)) or []
        if not (isinstance(forgotten, list) and all(isinstance(image_id, str) for image_id in forgotten)):
            raise BadInput(f"{output.path(names.FORGOTTEN)} must be a list of ids, each in quotes")
        every_edit = arrow.stacked([in_force(log), takedowns_table(forgotten)], EDITS)
        return cls(locations, log, tuple(forgotten), Overrides(every_edit).with_ties(ties))

    def with_ties(self, ties: pa.Table) -> "Decisions":
        return replace(self, overrides=self.overrides.with_ties(ties))

    def with_forgotten(self, image_ids: Collection[str]) -> "Decisions":
        new = sorted(set(image_ids) - set(self.forgotten))
        overrides = Overrides(arrow.stacked([self.overrides.edits, takedowns_table(new)], EDITS), self.overrides.ties)
        return replace(self, forgotten=tuple(sorted([*self.forgotten, *new])), overrides=overrides)

    def save(self, output: Output) -> None:
        locations = json.dumps([[output.portable(url) for url in urls] for urls in self.locations])
        table = arrow.stacked([self.whole_log, self.overrides.ties], _STORED).replace_schema_metadata(
            {_LOCATIONS: locations}
        )
        removal.replace(output.storage, output.path(names.DECISIONS), arrow.to_bytes(table, "zstd"))

    def save_forgotten(self, output: Output) -> None:
        removal.replace(output.storage, output.path(names.FORGOTTEN), json.dumps(self.forgotten, indent=0).encode())


def _tonights_edits(storage: Storage, named: Sequence[str], known: Locations) -> dict[str, Given]:
    """The edits at each location that counts tonight, the remembered ones first.

    Locations are remembered, because a command that leaves the setting out must not undo a ban.
    """
    read = {url: read_edits(storage, url) for url in named}
    if any(given.has_whole_table for given in read.values()):
        return read  # a whole table replaces the ones before
    if named:  # only downloads, which add to the whole tables that are still there
        remembered = [url for url in known.tables if storage.find(url)]
    else:  # a whole table that has gone is an error, but a download may go
        remembered = [*known.tables, *(url for url in known.downloads if storage.find(url))]
    return {url: read.get(url) or read_edits(storage, url) for url in [*remembered, *read]}


def _read(output: Output) -> _Stored:
    url = output.path(names.DECISIONS)
    if not output.storage.find(url):  # format 1 kept the table's location in each run
        table = newest.record["overrides"] if (newest := output.newest()) else None
        return _Stored(Locations([table] if table else [], []), None, TIES.empty_table())
    rows = arrow.from_bytes(output.storage.read(url))
    tables, downloads = json.loads(rows.schema.metadata[_LOCATIONS])
    locations = Locations([resolve(url, output.url) for url in tables], [resolve(url, output.url) for url in downloads])
    is_tie = arrow.mask(rows["picture"].is_valid())
    return _Stored(locations, arrow.conform(rows.filter(~is_tie), LOG), arrow.conform(rows.filter(is_tie), TIES))
