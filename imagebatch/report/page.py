"""The report page.

Everything about a photo stands between two comments that carry a hash of its id, so that it can be cut out of
a finished page. Users' text is escaped, and so cannot forge them.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from imagebatch.arrow import among, mask
from imagebatch.cells import Row
from imagebatch.hashing import fingerprint
from imagebatch.manifest.changes import OLD
from imagebatch.manifest.columns import PICTURE
from imagebatch.manifest.edit_log import latest
from imagebatch.manifest.edits import DOWNLOAD_COLUMNS, records
from imagebatch.outputs.runs import Run
from imagebatch.report.survey import EXAMPLES, Display, Summary, no_file

HTML = "text/html; charset=utf-8"
MOST_EDITS = 5000  # listed on a page, besides those of the photos that it shows


class Applied(NamedTuple):
    """An edit that the output has been given, or its removal."""

    image_id: str
    cells: list[str]
    edited_at: int
    removed: bool
    notes: str | None


@dataclass(frozen=True)
class Page:
    run: Run
    packages: tuple[str, ...]  # that hold its templates
    template: str
    preview_side: int
    rows: list[Row]
    edits: list[Applied]
    edits_left_out: int = 0
    headline: tuple[str, ...] = ()
    failures: Sequence[Row] = ()
    changes: Sequence[Row] = ()
    keys: Sequence[str] = ()  # the columns that identify a changed row, from its id on
    links: Mapping[str, str] = field(default_factory=dict)  # to other pages, by name
    file_to_show: Callable[[Row], Row | None] = no_file  # as in `Display`

    @classmethod
    def of(cls, display: Display, keys: Sequence[str], run: Run, summary: Summary, log: pa.Table) -> "Page":
        rows, failures = (page_rows(table, run) for table in (summary.shown, summary.failures))
        edits, left_out = listed_edits(log, rows)
        return cls(
            run,
            packages=(display.package,),
            template=f"{run.stage}.html",
            preview_side=display.preview_side,
            rows=rows,
            edits=edits,
            edits_left_out=left_out,
            headline=display.headline,
            failures=failures,
            changes=summary.changes.to_pylist(),
            keys=keys,
            file_to_show=display.file_to_show,
        )

    def pictured(self) -> Iterator[Row]:
        """The rows whose photos or files must be read, unless an earlier page has them."""
        rows = [*self.rows, *self._changed()]
        files = filter(None, map(self.file_to_show, chain(rows, map(as_it_was, self._changed()))))
        return chain((row for row in rows if row["status"] == "ok"), files)

    def _changed(self) -> list[Row]:
        return [row for row in self.changes if row["change"] == "changed"]

    def render(self, previews: Mapping[str, str]) -> str:
        before = map(as_it_was, self._changed())
        keyed = {preview_key(row, self.preview_side): row["image_id"] for row in chain(self.pictured(), before)}
        pictures = {key: (image_id, previews[key]) for key, image_id in keyed.items() if key in previews}

        def file_shown(row: Row) -> Row | None:
            file = self.file_to_show(row)
            return file if file and preview_key(file, self.preview_side) in pictures else None

        template = _templates(self.packages, self.preview_side).get_template(self.template)
        more = {"pictures": pictures, "file_shown": file_shown, "counts": self.run.record["counts"]}
        return template.render(vars(self) | more)


def page_rows(table: pa.Table, run: Run) -> list[Row]:
    """The rows for a template, without the carried columns, which no page shows, and whose types Python may lack."""
    return table.drop_columns([name for name in run.record["carry"] if name in table.schema.names]).to_pylist()


def listed_edits(log: pa.Table, rows: Sequence[Row]) -> tuple[list[Applied], int]:
    """The edits to list on a page, and how many are left out.

    A short log is listed whole. Of a long one, it is the edits of the rows' photos, and the newest from downloads.
    """
    is_timed = mask(log["is_timed"])
    if is_timed.any():
        log = latest(log)
        is_timed = mask(log["is_timed"])
    is_listed = among(log["image_id"], {row["image_id"] for row in rows}) | (len(log) <= MOST_EDITS)
    newest_last = np.argsort(np.where(is_timed, log["edited_at"].to_numpy(), -1))[-MOST_EDITS:]
    is_listed[newest_last] |= is_timed[newest_last]
    listed = log.filter(is_listed)
    more = (listed[name].to_pylist() for name in ("edited_at", "removed", "notes"))
    edits = [Applied(edit.image_id, edit.cells(), *rest) for edit, *rest in zip(records(listed), *more)]
    return edits, len(log) - len(listed)


def as_it_was(change: Row) -> Row:
    return change | {name.removeprefix(OLD): value for name, value in change.items() if name.startswith(OLD)}


@cache
def _templates(packages: tuple[str, ...], preview_side: int) -> Any:
    import jinja2

    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (*packages, __package__)])
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.globals |= {"mark": _mark, "preview_key": partial(preview_key, side=preview_side), "as_it_was": as_it_was}
    templates.globals |= {"examples": EXAMPLES, "columns": DOWNLOAD_COLUMNS}
    return templates


def _mark(image_id: str) -> str:
    return fingerprint(image_id)[:16]


def preview_key(row: Row, side: int) -> str:
    return "p" + fingerprint(row.get(PICTURE) or (row["uri"], row["version"]), side)[:16]


def embedded_previews(html: str) -> dict[str, str]:
    return dict(re.findall(r'<image id="(p[0-9a-f]{16})" href="([^"]+)"', html))


def without_photos(html: str, image_ids: Collection[str]) -> str:
    for mark in set(map(_mark, image_ids)).intersection(re.findall(r"<!--photo ([0-9a-f]{16})-->", html)):
        html = re.sub(f"<!--photo {mark}-->.*?<!--/photo {mark}-->", "", html, flags=re.DOTALL)
    return html
