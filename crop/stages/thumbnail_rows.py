"""The thumbnails manifest: its columns, and its row for each photo and size."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crop.settings import GENERAL, ThumbnailSettings, category_of, parse_size
from imagebatch.arrow import Column, with_columns
from imagebatch.manifest.columns import BOX, EditColumns, FileColumns, ManifestColumns
from imagebatch.manifest.edits import Marks
from imagebatch.manifest.stage import Needs, Size, Stage

FILES = FileColumns(name="thumbnail_name", uri="thumbnail_uri", url="url", content="thumbnail")
FRAMING = EditColumns(fingerprint="edit", drawn_on="edit_version")
THUMBNAILS = ManifestColumns(
    stage="thumbnails",
    scope="size",
    is_result_scoped=True,
    results=pa.schema(
        [
            *BOX,
            *((name, pa.float32()) for name in ("focus_x", "focus_y", "score")),
            ("method", pa.string()),
            ("enlarged", pa.bool_()),
            ("candidates", pa.list_(pa.struct([*BOX, ("score", pa.float32())]))),
            *((name, pa.string()) for name in ("override", *FRAMING, FILES.name, FILES.uri)),
        ]
    ),
    derived=pa.schema([("size", pa.string()), ("width", pa.int32()), ("height", pa.int32()), (FILES.url, pa.string())]),
    watched=("status", FILES.name, FILES.uri, FILES.url, *"xywh"),
    files=FILES,
    framing=FRAMING,
)
PACKED = replace(THUMBNAILS, results=THUMBNAILS.results.append(pa.field(FILES.content, pa.binary())))
ROW_BYTES = 600
PACKED_BYTES_A_PIXEL = {"png": 2.0}
USUAL_BYTES_A_PIXEL = 0.4


@dataclass(frozen=True, kw_only=True)
class ThumbnailStage(Stage):
    settings: ThumbnailSettings
    categories: frozenset[str]  # that the crop model has a model of its own for

    def rows_for(self, given: pa.Table) -> pa.Table:
        names = self.settings.size
        widths, heights = zip(*map(parse_size, names))
        sizes = pa.table(
            {"size": names, "width": pa.array(widths, pa.int32()), "height": pa.array(heights, pa.int32())}
        )
        each_size = sizes.take(np.tile(np.arange(len(names)), len(given)))
        photos = given.take(np.repeat(np.arange(len(given)), len(names)))
        return with_columns(photos, dict(zip(each_size.schema.names, each_size.columns)))

    def needs(self, rows: pa.Table, marks: Marks) -> Needs:
        categories = self._model_categories(rows["category"])
        requests = {"width": rows["width"], "height": rows["height"], "category": categories, "framing": marks.framing}
        edit, drawn_on = (pc.struct_field(marks.framing, name) for name in ("fingerprint", "drawn_on"))
        parts = (pc.binary_join_element_wise(":", part, "").fill_null("") for part in (categories, edit, drawn_on))
        return Needs(requests, pc.binary_join_element_wise(*parts, ""))

    def _model_categories(self, categories: Column) -> Column:
        """Null for a photo that the general model serves."""
        typed = pc.unique(categories)
        keys = [category_of(name, self.categories) for name in typed.to_pylist()]
        return pa.array([None if key == GENERAL else key for key in keys], pa.string()).take(
            pc.index_in(categories, typed)
        )

    def expected_size(self, given: Mapping[str, int]) -> Size:
        rows = given["rows"] * len(self.settings.size)
        pixels = given["rows"] * sum(width * height for width, height in map(parse_size, self.settings.size))
        density = PACKED_BYTES_A_PIXEL.get(self.settings.format, USUAL_BYTES_A_PIXEL)
        return Size(rows, rows * ROW_BYTES + (round(pixels * density) if self.settings.store == "packed" else 0))
