"""Taking pictures down for good.

The named ids are followed to every picture that they have had, and to its copies (see `tracing.py`). The files made
from those are deleted, their rows leave every table and report, and the takedown is recorded for later runs.
"""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import pyarrow as pa

from imagebatch.arrow import among, only_where, with_columns
from imagebatch.engine.workers import Workers
from imagebatch.errors import StorageFault
from imagebatch.manifest.edits import TIES, takedowns_table
from imagebatch.manifest.framing import Action
from imagebatch.outputs import removal
from imagebatch.outputs.decisions import Decisions
from imagebatch.outputs.publishing import hold
from imagebatch.outputs.roots import Ownership, Roots
from imagebatch.outputs.runs import MANIFEST, Output, Run
from imagebatch.outputs.shard_index import index_files, read_index, traces_of
from imagebatch.report.page import HTML, without_photos
from imagebatch.storage import names
from imagebatch.storage.overlap import overlapped
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import name_of
from imagebatch.storage.versions import remove_older_versions
from imagebatch.upkeep.made_files import FOUND, list_made_files
from imagebatch.upkeep.outputs import TableFile, Upkeep
from imagebatch.upkeep.tables import amend
from imagebatch.upkeep.tracing import Trail, follow, hash_format_1, search_for_copies


class Forgotten(NamedTuple):
    copies: dict[str, str]  # the named id that each other one is a copy of
    unknown: list[str]  # named ids that the output never had
    unreached: list[str]  # files that show them, in roots that are not this output's to change


def forget(upkeep: Upkeep, image_ids: Collection[str], announce: Callable[[str], None]) -> Forgotten:
    """Remove the photos and their copies from every output at a location. Each URL is announced before it goes."""
    outputs = upkeep.every_output()
    with hold(outputs):
        runs = [run for output in outputs for run in output.runs()]
        with upkeep.workers(runs) as workers:
            return _Takedown(upkeep, outputs, runs, workers).of(image_ids, announce)


class _Takedown:
    def __init__(self, upkeep: Upkeep, outputs: Sequence[Output], runs: Sequence[Run], workers: Workers) -> None:
        self.upkeep, self.storage, self.workers = upkeep, upkeep.storage, workers
        self.outputs, self.runs = outputs, runs
        self.decisions = [Decisions.stored(output, needs_edits=False) for output in outputs]
        self.tables = [file for run in runs for file in upkeep.files_of(run, with_changes=True)]
        self.tables += [file for output in outputs for file in upkeep.journal_files(output)]
        self.roots = [Roots(output) for output in outputs]
        kinds = Ownership.OURS, Ownership.UNCLAIMED
        self.own_roots = sorted({url for roots in self.roots for url in roots.with_ownership(*kinds)})

    def of(self, image_ids: Collection[str], announce: Callable[[str], None]) -> Forgotten:
        trail = self._trace(image_ids)
        for address in _addresses(trail, self.roots):
            announce(address)
        # Deleting comes first, since it needs no room on the disk, and makes some for what follows.
        unreached = self._remove_files(trail)
        self._remove_unpublished(trail)
        for run in self.runs:
            self._with_room(partial(_scrub_report, self.storage, run, trail))
        for output, decisions in zip(self.outputs, self.decisions):
            self._with_room(partial(_record, output, decisions, trail))
        self._scrub_tables(trail)
        self._remove_older_versions(trail)

        had = {trace.image_id for trace in trail.traces} | self._forgotten_before()
        copies = {image_id: origin for image_id, origin in sorted(trail.ids.items()) if image_id not in trail.named}
        return Forgotten(copies, sorted(trail.named - had), unreached)

    def _forgotten_before(self) -> set[str]:
        """The ids of earlier takedowns that are tied to a picture, and so were once in the output."""
        image_ids: set[str] = set()
        for decisions in self.decisions:
            takedowns, ties = decisions.overrides.of(Action.FORGET), decisions.overrides.ties
            image_ids.update(takedowns["image_id"].filter(among(takedowns["key"], ties["key"])).to_pylist())
        return image_ids

    def _trace(self, image_ids: Collection[str]) -> Trail:
        trail = Trail.from_edits(image_ids, (decisions.overrides for decisions in self.decisions))
        trials = [run for output in self.outputs for run in output.trial.runs() if run not in self.runs]
        tables = [*self.tables, *(file for run in trials for file in self.upkeep.files_of(run))]
        follow(self.workers, self.storage, tables, trail)
        published = {run.url for output in self.outputs if (run := output.latest())}
        current = [file for file in tables if file.run in published and file.kind == MANIFEST]
        for widen in (hash_format_1, search_for_copies):
            if widen(self.workers, self.storage, current, trail):
                follow(self.workers, self.storage, tables, trail)
        return trail

    def _remove_files(self, trail: Trail) -> list[str]:
        """Delete the files that rows name, and any that a killed run made but never recorded.

        Gives those that remain, in roots that this output may not change.
        """
        paths = {"/".join(trace.file_uri.split("/")[-2:]) for trace in trail.traces if trace.file_uri}
        removal.remove_made_files(self.storage, [f"{root}/{path}" for root in self.own_roots for path in paths])
        unrecorded = list_made_files(self.workers, self.storage, self.own_roots, partial(_is_of, _name_traces(trail)))
        removal.remove_made_files(self.storage, unrecorded.collect(FOUND)["uri"].to_pylist())

        kinds = Ownership.A_COPYS, Ownership.NOT_OURS
        others = {url for roots in self.roots for url in roots.with_ownership(*kinds)} - set(self.own_roots)
        left = overlapped(self.storage.find, sorted(f"{root}/{path}" for root in others for path in paths))
        return [entry.url for entry in left if entry]

    def _remove_unpublished(self, trail: Trail) -> None:
        """Trials, runs that died, pages made on request and shard indexes can all be made again."""
        complete, traces = {run.url for run in self.runs}, _name_traces(trail)
        for output in self.outputs:
            removal.clear_trial(self.storage, output.trial.url)
            for url in set(output.run_folders()) - complete:
                removal.remove_run(self.storage, url)
            for url in complete.intersection(output.run_folders()):
                removal.remove_selections(self.storage, url)
            for url in index_files(output):
                if any(traces & traces_of(photo) for photo in read_index(self.storage, url).photos):
                    removal.remove_shard_indexes(self.storage, [url])

    def _scrub_tables(self, trail: Trail) -> None:
        """The manifests go last: should we be stopped, they are how a second try finds the copies."""
        touched = {trace.table for trace in trail.traces}
        manifests = [file for file in self.tables if file.url in touched and file.kind == MANIFEST]
        others = [file for file in self.tables if file.url in touched and file.kind != MANIFEST]
        for files in (others, manifests):
            self._with_room(partial(amend, self.workers, self.storage, files, partial(_scrubbed, trail)))

    def _with_room(self, write: Callable[[], None]) -> None:
        """Call `write`. On a full disk, reports are deleted, the oldest first, until it fits."""
        reports = iter(sorted(self.runs, key=lambda run: run.name))
        while True:
            try:
                return write()
            except StorageFault as fault:
                if not removal.is_out_of_room(fault) or (run := next(reports, None)) is None:
                    raise
                removal.remove_report(self.storage, run.url)

    def _remove_older_versions(self, trail: Trail) -> None:
        """A bucket that keeps versions still has all that we ever deleted or wrote over, pruned runs included."""
        for output in self.outputs:
            remove_older_versions(self.storage, output.url, _may_show_a_photo, output.path(names.FORGOTTEN))
        for root in self.own_roots:
            probe = f"{root}/{names.OWNER if self.storage.find(f'{root}/{names.OWNER}') else names.MARKER}"
            remove_older_versions(self.storage, root, lambda url: names.is_made_file(name_of(url)), probe)


def _addresses(trail: Trail, roots: Sequence[Roots]) -> list[str]:
    """Each file's public URL or, if it never had one, where it lies."""
    moves = {old: new for known in roots for old, new in known.moves().items()}
    public = {trace.file_uri for trace in trail.traces if trace.url}
    unpublished = {trace.file_uri for trace in trail.traces if trace.file_uri} - public
    places = (str(uri).rsplit("/", 2) for uri in unpublished)
    moved = {f"{moves.get(root, root)}/{folder}/{name}" for root, folder, name in places}
    return sorted({trace.url for trace in trail.traces if trace.url} | moved)


def _name_traces(trail: Trail) -> frozenset[str]:
    return frozenset(map(names.trace_of, [*trail.named, *trail.pictures]))


def _is_of(traces: frozenset[str], name: str) -> bool:
    return not traces.isdisjoint(names.traces_in(name))


def _may_show_a_photo(url: str) -> bool:
    name = name_of(url)
    is_in_a_run = names.RUN_FILE.fullmatch(name) and names.RUN.search(url)
    is_unpublished = names.JOURNAL_ENTRY.fullmatch(name) or names.SHARD_INDEX.fullmatch(name)
    return bool(is_in_a_run or is_unpublished or names.is_made_file(name))


def _scrub_report(storage: Storage, run: Run, trail: Trail) -> None:
    if storage.find(run.report):
        page = storage.read(run.report).decode()
        if (scrubbed := without_photos(page, trail.ids)) != page:
            removal.replace(storage, run.report, scrubbed.encode(), HTML)


def _record(output: Output, decisions: Decisions, trail: Trail) -> None:
    """Store the takedown, so that later runs keep the pictures out.

    Only their hashes are kept. Each is tied to a named id, so that taking that id off the list lets them all back.
    """
    own = ((trace.picture, trace.image_id) for trace in trail.traces if trace.picture and trace.image_id in trail.named)
    pairs = sorted({*trail.pictures.items(), *own})
    keys = takedowns_table([image_id for _, image_id in pairs])["key"]
    ties = pa.table([keys, pa.array([picture for picture, _ in pairs], pa.string())], schema=TIES)
    decisions = decisions.with_forgotten(trail.named).with_ties(ties)
    decisions.save_forgotten(output)
    decisions.save(output)


def _scrubbed(trail: Trail, file: TableFile, rows: pa.Table) -> pa.Table:
    rows = rows.filter(~trail.leads_to(file, rows))
    if file.original:
        originals = rows[file.original]
        rows = with_columns(rows, {file.original: only_where(~among(originals, trail.named), originals)})
    return rows
