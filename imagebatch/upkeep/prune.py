"""Deleting old runs, and the files that only they referred to."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from imagebatch.arrow import among
from imagebatch.engine.listing import ROWS_A_TASK
from imagebatch.engine.parcels import Made, Note, Parcel
from imagebatch.engine.workers import Read, Routed, Rows, Workers
from imagebatch.manifest.buckets import by_hash
from imagebatch.outputs import removal
from imagebatch.outputs.parts import StoredTable
from imagebatch.outputs.publishing import hold
from imagebatch.outputs.roots import Ownership, Roots
from imagebatch.outputs.runs import MANIFEST, Output, Run
from imagebatch.storage.store import Storage
from imagebatch.upkeep.made_files import FOUND, list_made_files
from imagebatch.upkeep.outputs import TableFile, Upkeep, read_from
from imagebatch.upkeep.tables import for_each_file, pieces_of

_USED = pa.schema([FOUND.field("name")])


class Pruned(NamedTuple):
    output: str
    runs: int
    files: int
    spared: list[str]  # why some roots were left alone


def prune(upkeep: Upkeep, keep: int, dry_run: bool = False) -> list[Pruned]:
    """Keep the newest runs, the published one and a dead run's finished work, with all that they refer to."""
    outputs = upkeep.outputs()
    with hold(outputs):  # so no run is in progress
        kept = _kept_runs(outputs, keep)
        return [_prune_output(upkeep, output, kept, dry_run) for output in outputs]


def _kept_runs(outputs: Sequence[Output], keep: int) -> dict[str, Run]:
    """The runs to keep, by URL. Those that they were made from stay too, so that a rollback finds each night whole."""
    kept: dict[str, Run] = {}
    for output in outputs:
        for run in [*output.runs()[-keep:], output.latest()]:
            while run and run.url not in kept:
                kept[run.url] = run
                run = read_from(run, outputs)
    return kept


def _prune_output(upkeep: Upkeep, output: Output, kept: dict[str, Run], dry_run: bool) -> Pruned:
    runs, roots = output.runs(), Roots(output)
    dropped = [url for url in output.run_folders() if url not in kept]
    own_roots = roots.with_ownership(Ownership.OURS)
    tables = upkeep.journal_files(output)
    for run in (run for run in runs if run.url in kept and own_roots):
        StoredTable.at(output.storage, run.manifest, run.record.get("buckets"))  # a lost file's rows would look unused
        tables += [file for file in upkeep.files_of(run) if file.kind == MANIFEST]
    # Runs go first, which makes room on a full disk, and leaves no run that lacks its files.
    if not dry_run:
        for url in dropped:
            removal.remove_run(output.storage, url)
    with upkeep.workers(runs) as workers:
        files = _sweep(workers, output.storage, own_roots, tables, dry_run) if own_roots else 0
    spared = [roots.whose(url) for url in roots.with_ownership(Ownership.A_COPYS)]
    spared += [f"{url} names no owner until the next run" for url in roots.with_ownership(Ownership.UNCLAIMED)]
    return Pruned(output.url, len(dropped), files, spared)


def _sweep(workers: Workers, storage: Storage, roots: list[str], tables: list[TableFile], dry_run: bool) -> int:
    """Delete the made files in `roots` that none of the `tables` names, and give their number."""
    found = list_made_files(workers, storage, roots)
    used = for_each_file(workers, tables, partial(_used_names, storage)).rows["used"] if found.count else Rows()
    groups = math.ceil((found.count + used.count) / (4 * ROWS_A_TASK))  # a name is a small part of a row
    by_name = partial(by_hash, "name", groups)
    feeds = {"found": Routed(found, by_name, FOUND), "used": Routed(used, by_name, _USED)}
    return sum(workers.run(partial(_remove_unused, storage, dry_run), groups, False, **feeds).notes)


def _used_names(storage: Storage, file: TableFile) -> Made:
    """The files that a table's rows refer to, by name alone, so that a row keeps its file wherever the root moves."""
    if files := file.columns.files:
        for piece in pieces_of(storage, file, [files.name]):
            paths = piece[files.name].drop_null()
            yield Parcel("used", pa.table([pc.replace_substring_regex(paths, ".*/", "")], schema=_USED))


def _remove_unused(storage: Storage, dry_run: bool, group: int, found: Read, used: Read) -> Made:
    files = found()
    unused = files["uri"].filter(~among(files["name"], used()["name"])).to_pylist()
    if not dry_run:
        removal.remove_made_files(storage, unused)
    yield Note(len(unused))
