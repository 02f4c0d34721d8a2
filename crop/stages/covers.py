"""The table of covers: a row for each tag and pick, with all that a page needs to show it."""

from collections.abc import Iterator
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc

from crop.formats import FORMATS
from imagebatch.arrow import mask, run_starts
from imagebatch.cells import Row
from imagebatch.manifest.columns import CHOSEN_FOR, PICTURE

FILE = pa.struct(
    [
        ("format", pa.string()),
        ("type", pa.string()),
        ("density", pa.float64()),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("name", pa.string()),  # under the thumbnail root
        ("url", pa.string()),
    ]
)
_OF_A_SIZE = pa.schema(
    [
        *((name, pa.string()) for name in ("size", "blurhash", "dominant_colour")),
        *((name, pa.int32()) for name in ("width", "height")),
        *((name, pa.float32()) for name in ("focus_x", "focus_y")),
    ]
)
SIZES = pa.field("sizes", pa.list_(pa.struct([*_OF_A_SIZE, ("files", pa.list_(FILE))])))
_FILE_COLUMNS = {"format": "thumbnail_format", "density": "pixel_density", "name": "thumbnail_name"}
_OWN_COLUMNS = ("tag", "position", "image_id", PICTURE, SIZES.name)


def covers(rows: pa.Table, carried: list[str]) -> pa.Table:
    """From thumbnails' rows, in which each photo's are together, and of these each size's."""
    is_pick = mask(pc.greater(pc.list_value_length(rows[CHOSEN_FOR.name]), 0))
    rows = rows.filter(is_pick & mask(rows["x"].is_valid()))  # a pick that could not be read has nothing to show
    photos = rows.select(["image_id", PICTURE, CHOSEN_FOR.name, *carried]).filter(run_starts(rows["image_id"]))
    wanted = {name: name for name in ("image_id", *_OF_A_SIZE.names, "url")} | _FILE_COLUMNS
    files = rows.select(list(wanted.values())).rename_columns(list(wanted)).to_pylist()
    each_photo = groupby(files, lambda row: row["image_id"])
    sizes = pa.array([list(_sizes(own)) for _, own in each_photo], SIZES.type)

    chosen_for = photos[CHOSEN_FOR.name].combine_chunks()
    photo_of_row, (tags, positions) = pc.list_parent_indices(chosen_for), chosen_for.flatten().flatten()
    photos = photos.take(photo_of_row)
    own = [tags, positions, photos["image_id"], photos[PICTURE], sizes.take(photo_of_row)]
    carried_as = [f"carried_{name}" if name.lower() in _OWN_COLUMNS else name for name in carried]
    return pa.table([*own, *photos.select(carried).columns], [*_OWN_COLUMNS, *carried_as])


def _sizes(rows: Iterator[Row]) -> Iterator[Row]:
    for _, of_a_size in groupby(rows, lambda row: row["size"]):
        main, *others = of_a_size
        # Smallest format first, which is the order in which a <picture> wants them.
        in_order = sorted([main, *others], key=lambda row: (-list(FORMATS).index(row["format"]), row["density"]))
        # A small photo that is not enlarged may give two densities one file, and a srcset may name a width once.
        files = {(row["format"], row["width"]): row for row in reversed(in_order) if row["name"]}
        yield main | {"files": [_file(row) for row in reversed(files.values())]}


def _file(row: Row) -> Row:
    return row | {"type": FORMATS[row["format"]].content_type}
