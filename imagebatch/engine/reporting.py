"""Drawing the runs' reports. Workers make the small pictures, so no photo reaches the driver."""

import math
import pickle
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from imagebatch.engine.job import Job
from imagebatch.engine.sandbox import Question, analyse_all
from imagebatch.engine.workers import Made, Note, Workers
from imagebatch.manifest.columns import PICTURE
from imagebatch.outputs.runs import Run
from imagebatch.report.page import Page, embedded_previews, preview_key
from imagebatch.report.preview import Previewer
from imagebatch.storage.fetch import Fetch, Original, fetch
from imagebatch.storage.store import Storage

PREVIEWS_WORTH_A_TASK = 40


class Wanted(NamedTuple):
    uri: str
    picture: str | None
    side: int
    key: str


def write_reports(job: Job, pages: Sequence[Page], previous_runs: Sequence[Run | None]) -> None:
    storage = job.storage
    previews: dict[str, str] = {}
    for previous in previous_runs:  # an unchanged photo is not read again, not even for this
        if previous and storage.find(previous.report):
            previews |= embedded_previews(storage.read(previous.report).decode())
    wanted = {
        key: Wanted(row["uri"], row[PICTURE], page.display.preview_side, key)
        for page in pages
        for row in page.pictured()
        if (key := preview_key(row, page.display.preview_side)) not in previews
    }
    if wanted:
        with Workers(job.session, is_small=True) as workers:
            groups = min(math.ceil(len(wanted) / PREVIEWS_WORTH_A_TASK), workers.cores(reads_photos=True))
            in_order = sorted(wanted.values(), key=lambda preview: preview.uri)
            task = partial(_make_previews, storage, job.run.photo_timeout, in_order, groups)
            previews |= dict(workers.run(task, groups, reads_photos=True).notes)
    for page in pages:
        storage.write(page.run.report, page.render(previews).encode(), "text/html; charset=utf-8")


def _make_previews(storage: Storage, timeout: float, wanted: list[Wanted], groups: int, group: int) -> Made:
    share = wanted[group * len(wanted) // groups : (group + 1) * len(wanted) // groups]
    questions = (
        Question(str(photo.uri), photo.found.data, [{"side": photo.purpose.side}], photo.purpose.key)
        for photo in fetch(storage, (Fetch(preview.uri, None, preview) for preview in share))
        if isinstance(photo.found, Original) and photo.purpose.picture in (None, photo.picture)  # never another picture
    )
    for question, answer in analyse_all(pickle.dumps(Previewer()), questions, timeout):
        if isinstance(answer, list):
            yield Note((question.purpose, answer[0]["data_url"]))
