"""The report page.

Everything about a photo stands between two comments that carry a hash of its id, so that it can be cut out of
a finished page. Users' text is escaped, and so cannot forge them.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from imagebatch.cells import Row
from imagebatch.edits import COLUMNS, Edit, Overrides
from imagebatch.hashing import fingerprint
from imagebatch.report.survey import EXAMPLES, Layout, Summary
from imagebatch.storage.runs import Run

MOST_EDITS = 5000  # a larger overrides table is not copied into the page


@dataclass(frozen=True)
class Page:
    layout: Layout
    run: Run
    rows: list[Row]
    failures: list[Row]
    changes: list[Row]
    edits: list[Edit] | None

    @classmethod
    def of(cls, layout: Layout, run: Run, manifest: Summary, changed: Summary, overrides: Overrides) -> "Page":
        edits = list(overrides.edits.values()) if len(overrides.edits) <= MOST_EDITS else None
        return cls(layout, run, manifest.rows("shown"), manifest.rows("failures"), changed.rows("changes"), edits)

    def pictured(self) -> Iterator[Row]:
        return (row for row in self.rows if row["status"] == "ok")

    def render(self, previews: Mapping[str, str]) -> str:
        import jinja2

        loader = jinja2.ChoiceLoader([jinja2.PackageLoader(name) for name in (self.layout.package, __package__)])
        templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        templates.globals |= {"mark": _mark, "preview_key": preview_key, "examples": EXAMPLES, "columns": COLUMNS}
        pictures = {
            key: (row["image_id"], previews[key]) for row in self.pictured() if (key := preview_key(row)) in previews
        }
        context: dict[str, Any] = vars(self) | {"pictures": pictures, "counts": self.run.record["counts"]}
        return templates.get_template(f"{self.run.stage}.html").render(context)


def _mark(image_id: str) -> str:
    return fingerprint(image_id)[:16]


def preview_key(row: Row) -> str:
    return "p" + fingerprint(row["uri"], row["version"])[:16]


def embedded_previews(html: str) -> dict[str, str]:
    return dict(re.findall(r'<image id="(p[0-9a-f]{16})" href="([^"]+)"', html))


def without_photos(html: str, image_ids: Collection[str]) -> str:
    for mark in set(map(_mark, image_ids)).intersection(re.findall(r"<!--photo ([0-9a-f]{16})-->", html)):
        html = re.sub(f"<!--photo {mark}-->.*?<!--/photo {mark}-->", "", html, flags=re.DOTALL)
    return html
