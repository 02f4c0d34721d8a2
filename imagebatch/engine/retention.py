"""Deleting: old runs and their thumbnails, and photos that must come down now."""

from collections.abc import Callable, Collection, Iterator
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession

from imagebatch.engine import journal
from imagebatch.engine.batches import to_batches
from imagebatch.engine.parquet import parquet_bytes, parquet_files, read_files
from imagebatch.engine.session import large, map_items, plain_errors
from imagebatch.hashing import signed
from imagebatch.report.page import without_photos
from imagebatch.storage import removal
from imagebatch.storage.inputs import PICKS
from imagebatch.storage.lease import Lease
from imagebatch.storage.names import DRAFT, MARKER
from imagebatch.storage.overlap import overlapped
from imagebatch.storage.runs import Output, Run
from imagebatch.storage.store import Storage
from imagebatch.storage.tables import open_parquet
from imagebatch.storage.urls import name_of

FILE = "thumbnail_uri"
_TRACES = pa.schema([(name, pa.string()) for name in ("table", "image_id", FILE, "url")])


def prune(session: Callable[[], SparkSession], output: Output, keep: int, dry_run: bool) -> dict[str, int]:
    """Keep the newest runs, the published one and a dead run's finished work, with every file that they refer to."""
    with Lease(output), plain_errors():  # so no run is in progress
        runs, latest = output.runs(), output.latest()
        kept = {run.url: run for run in [*runs[-keep:], *filter(None, [latest])]}
        dropped = [url for url in output.run_folders() if url not in kept]
        roots = _own_roots(output)
        # Runs go first: one that is left half deleted must not pass for complete, or lack its thumbnails.
        for url in [] if dry_run else dropped:
            removal.remove_run(output.storage, url)
        files = _sweep(session(), output, roots, kept.values(), dry_run) if roots else 0
        return {"runs": len(dropped), "thumbnails": files}


def _own_roots(output: Output) -> list[str]:
    """A copy has its original's identity, so a root elsewhere counts only for the output that it lies in."""
    inside = {f"{output.url}/files", *(root for root in output.roots() if root.startswith(f"{output.url}/"))}
    outside = [root for root in output.roots() if root not in inside and not _lies_in_another_output(output, root)]
    return [root for root in [*inside, *outside] if _is_ours(output, root)]


def _lies_in_another_output(output: Output, root: str) -> bool:
    return bool(output.storage.find(f"{root.rpartition('/')[0]}/{MARKER}"))


def _is_ours(output: Output, root: str) -> bool:
    return (
        bool(output.storage.find(f"{root}/{MARKER}")) and Output(output.storage, root).identity() == output.identity()
    )


def _is_our_file(name: str) -> bool:
    return name.startswith(f"{signed(name[:32])}.") or name.endswith(DRAFT)


def _sweep(spark: SparkSession, output: Output, roots: list[str], kept: Collection[Run], dry_run: bool) -> int:
    storage, schema = output.storage, pa.schema([(FILE, pa.string())])

    def stored(folder: str) -> Iterator[pa.RecordBatch]:
        names = ((entry.url, name_of(entry.url)) for entry in storage.scan(folder) if not entry.is_folder)
        return to_batches(({FILE: url} for url, name in names if _is_our_file(name)), schema)

    def remove(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            list(overlapped(storage.remove, batch[FILE].to_pylist()))
            yield batch

    tables = [*(url for run in kept for url in parquet_files(storage, run.manifest)), *journal.finished_work(output)]
    unused = map_items(spark, [f"{root}/{number:02x}" for root in roots for number in range(256)], stored, schema)
    if tables:
        # By name alone, so that an output that was moved or mounted elsewhere keeps its files.
        name = f"substring_index({FILE}, '/', -1) AS name"
        used = read_files(spark, storage, tables, [FILE]).selectExpr(name)
        unused = unused.selectExpr(FILE, name).join(large(used), "name", "left_anti").select(FILE)
    return (unused if dry_run else unused.mapInArrow(remove, unused.schema)).count()  # type: ignore[arg-type]


def forget(
    session: Callable[[], SparkSession], output: Output, image_ids: frozenset[str], announce: Callable[[str], None]
) -> set[str]:
    """Take photos down for good, and give the ids that were found. Each URL is announced before it goes."""
    storage = output.storage
    with Lease(output), plain_errors():
        output.runs()  # refuses a newer format before anything is touched
        output.forget(image_ids)
        folders = [f"{run}/{name}" for run in output.run_folders() for name in ("manifest", "changes", PICKS)]
        tables = [
            *(url for folder in folders for url in parquet_files(storage, folder)),
            *journal.finished_work(output),
        ]
        spark = session()
        traces = map_items(spark, tables, lambda url: _traces(storage, url, image_ids), _TRACES).collect()
        public = {trace[FILE] for trace in traces if trace.url}
        for address in sorted({t.url or t[FILE] for t in traces if t.url or t[FILE] not in {None, *public}}):
            announce(address)
        made = {"/".join(trace[FILE].split("/")[-2:]) for trace in traces if trace[FILE]}
        removal.remove_made_files(storage, [f"{root}/{name}" for root in _own_roots(output) for name in made])
        for report in (f"{run}/report.html" for run in output.run_folders()):
            if storage.find(report):
                page = without_photos(storage.read(report).decode(), image_ids)
                storage.write(report, page.encode(), "text/html; charset=utf-8")
        removal.clear_trial(storage, f"{output.url}/sample")
        touched = sorted({trace.table for trace in traces})
        map_items(spark, touched, lambda url: _scrub(storage, url, image_ids), _TRACES).collect()
        return {trace.image_id for trace in traces} & image_ids


def _traces(storage: Storage, url: str, image_ids: frozenset[str]) -> Iterator[pa.RecordBatch]:
    wanted = ["image_id", "copy_of", FILE, "url", f"old_{FILE}", "old_url"]
    for batch in open_parquet(storage, url).iter_batches(columns=wanted):
        named = [pc.is_in(batch[name], pa.array(image_ids)) for name in wanted[:2] if name in batch.schema.names]
        rows = batch.filter(reduce(pc.or_, named)).to_pylist()
        traces = (
            {"table": url, "image_id": row["image_id"], FILE: row.get(age + FILE), "url": row.get(f"{age}url")}
            for row in rows
            for age in ("", "old_")
        )
        # Elsewhere than in the thumbnails stage, a `url` is a column that the user carried.
        yield from to_batches((trace if trace[FILE] else trace | {"url": None} for trace in traces), _TRACES)


def _scrub(storage: Storage, url: str, image_ids: frozenset[str]) -> Iterator[pa.RecordBatch]:
    table, gone = open_parquet(storage, url).read(), pa.array(image_ids)
    table = table.filter(pc.invert(pc.is_in(table["image_id"], gone)))
    if "copy_of" in table.schema.names:
        originals = pc.if_else(pc.is_in(table["copy_of"], gone), None, table["copy_of"])
        table = table.set_column(table.schema.get_field_index("copy_of"), "copy_of", originals)
    storage.write(url, parquet_bytes(table))
    yield from ()
