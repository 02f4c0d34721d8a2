"""Drawing the runs' reports. Workers make the small pictures, so no photo reaches the driver."""

import math
import pickle
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from imagebatch.engine.job import Job
from imagebatch.engine.parcels import Note
from imagebatch.engine.sandbox import Question, analyse_all
from imagebatch.engine.workers import Workers
from imagebatch.manifest.columns import PICTURE
from imagebatch.outputs.runs import Run
from imagebatch.report.page import HTML, Page, embedded_previews, preview_key
from imagebatch.report.preview import Previewer
from imagebatch.storage.fetch import Fetch, Original, fetch
from imagebatch.storage.names import RUNS
from imagebatch.storage.store import Storage

PREVIEWS_WORTH_A_TASK = 40  # for fewer, starting one more sandbox takes longer than their work


class Wanted(NamedTuple):
    """A preview that no earlier page holds."""

    uri: str
    picture: str | None
    side: int
    key: str


def write_reports(job: Job, pages: Sequence[Page], previous_runs: Sequence[Run | None]) -> None:
    previews = known_previews(job.storage, previous_runs)
    if wanted := _missing(pages, previews):
        with Workers(job.session, is_small=True) as workers:
            groups = min(math.ceil(len(wanted) / PREVIEWS_WORTH_A_TASK), workers.cores(reads_photos=True))
            task = partial(_make_previews, job.storage, job.run.photo_timeout, wanted, groups)
            previews |= dict(workers.run(task, groups, reads_photos=True).notes)
    links = {page.run.stage: f"../../../{page.run.stage}/{RUNS}/{page.run.name}/report.html" for page in pages}
    for page in pages:
        page = replace(page, links=links if len(pages) > 1 and not job.run.sample else {})
        job.storage.write(page.run.report, page.render(previews).encode(), HTML)


def write_page(storage: Storage, page: Page, url: str, timeout: float) -> None:
    """Write one page, making its previews without Spark."""
    previews = known_previews(storage, [page.run])
    made = _make_previews(storage, timeout, _missing([page], previews), groups=1, group=0)
    storage.write(url, page.render(previews | dict(note.value for note in made)).encode(), HTML)


def known_previews(storage: Storage, runs: Sequence[Run | None]) -> dict[str, str]:
    """The previews in the runs' reports, by key, so that an unchanged photo is not read again even for a report."""
    reports = (storage.read(run.report).decode() for run in runs if run and storage.find(run.report))
    return {key: preview for report in reports for key, preview in embedded_previews(report).items()}


def _missing(pages: Sequence[Page], previews: Collection[str]) -> list[Wanted]:
    """The previews still to be made, in order of place, so that a shard is read from start to end."""
    wanted = {
        key: Wanted(row["uri"], row.get(PICTURE), page.preview_side, key)
        for page in pages
        for row in page.pictured()
        if (key := preview_key(row, page.preview_side)) not in previews
    }
    return sorted(wanted.values(), key=lambda preview: preview.uri)


def _make_previews(storage: Storage, timeout: float, wanted: list[Wanted], groups: int, group: int) -> Iterator[Note]:
    share = wanted[group * len(wanted) // groups : (group + 1) * len(wanted) // groups]
    questions = (
        Question(str(photo.uri), photo.found.data, [{"side": photo.purpose.side}], photo.purpose.key)
        for photo in fetch(storage, (Fetch(preview.uri, None, preview) for preview in share))
        if isinstance(photo.found, Original) and photo.purpose.picture in (None, photo.picture)  # never another picture
    )
    for question, answer in analyse_all(pickle.dumps(Previewer()), questions, timeout):
        if isinstance(answer, list):
            yield Note((question.purpose, answer[0]["data_url"]))
