"""Drawing a run's report on a worker, so that no pixel reaches the driver."""

import pickle
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import SparkSession

from imagebatch.engine.context import Context
from imagebatch.engine.sandbox import analyse_all
from imagebatch.engine.session import map_items
from imagebatch.report.page import Page, embedded_previews, preview_key
from imagebatch.report.preview import Previewer
from imagebatch.storage.fetch import Fetched, fetch
from imagebatch.storage.runs import Run


def write_report(spark: SparkSession, page: Page, run: Run, previous: Run | None, context: Context) -> None:
    storage, timeout = context.storage, context.photo_timeout

    def draw(page: Page) -> Iterator[pa.RecordBatch]:
        # An unchanged photo is not read again, not even for this.
        has_last = previous is not None and storage.find(previous.report)
        known = embedded_previews(storage.read(previous.report).decode()) if previous and has_last else {}
        missing = {key: row for row in page.pictured() if (key := preview_key(row)) not in known}
        photos = (Fetched([row], None) for row in sorted(missing.values(), key=lambda row: row["uri"]))
        previewer = pickle.dumps(Previewer(page.layout.preview_side))
        for (row,), preview in analyse_all(previewer, fetch(storage, photos), timeout):
            known |= {preview_key(row): preview} if isinstance(preview, str) else {}
        storage.write(run.report, page.render(known).encode(), "text/html; charset=utf-8")
        yield from ()

    map_items(spark, [page], draw, pa.schema([("nothing", pa.bool_())])).collect()
