"""The report page.

Everything about a photo stands between two comments that carry a hash of its id, so that it can be cut out of
a finished page. Users' text is escaped, and so cannot forge them.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import pyarrow as pa

from imagebatch.cells import Row
from imagebatch.hashing import fingerprint
from imagebatch.manifest.columns import PICTURE
from imagebatch.manifest.edits import TABLE_COLUMNS, Edit, records
from imagebatch.outputs.runs import Run
from imagebatch.report.survey import EXAMPLES, Display, Summary

MOST_EDITS = 5000  # a larger overrides table is not copied into the page


@dataclass(frozen=True)
class Page:
    display: Display
    run: Run
    rows: list[Row]
    failures: list[Row]
    changes: list[Row]
    edits: list[Edit] | None

    @classmethod
    def of(cls, display: Display, run: Run, summary: Summary, edits: pa.Table) -> "Page":
        kept = list(records(edits)) if len(edits) <= MOST_EDITS else None
        carried = run.record["carry"]  # which the page does not show, and whose types Python may lack
        shown, failures = (
            table.drop_columns([n for n in carried if n in table.schema.names]).to_pylist()
            for table in (summary.shown, summary.failures)
        )
        return cls(display, run, shown, failures, summary.changes.to_pylist(), kept)

    def pictured(self) -> Iterator[Row]:
        return (row for row in self.rows if row["status"] == "ok")

    def render(self, previews: Mapping[str, str]) -> str:
        side = self.display.preview_side
        pictures = {
            key: (row["image_id"], previews[key])
            for row in self.pictured()
            if (key := preview_key(row, side)) in previews
        }
        context: dict[str, Any] = vars(self) | {"pictures": pictures, "counts": self.run.record["counts"]}
        return _templates(self.display.package, side).get_template(f"{self.run.stage}.html").render(context)


@cache
def _templates(package: str, preview_side: int) -> Any:
    import jinja2

    loader = jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (package, __package__)])
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    key_of = partial(preview_key, side=preview_side)
    templates.globals |= {"mark": _mark, "preview_key": key_of, "examples": EXAMPLES, "columns": TABLE_COLUMNS}
    return templates


def _mark(image_id: str) -> str:
    return fingerprint(image_id)[:16]


def preview_key(row: Row, side: int) -> str:
    return "p" + fingerprint(row[PICTURE] or (row["uri"], row["version"]), side)[:16]


def embedded_previews(html: str) -> dict[str, str]:
    return dict(re.findall(r'<image id="(p[0-9a-f]{16})" href="([^"]+)"', html))


def without_photos(html: str, image_ids: Collection[str]) -> str:
    for mark in set(map(_mark, image_ids)).intersection(re.findall(r"<!--photo ([0-9a-f]{16})-->", html)):
        html = re.sub(f"<!--photo {mark}-->.*?<!--/photo {mark}-->", "", html, flags=re.DOTALL)
    return html
