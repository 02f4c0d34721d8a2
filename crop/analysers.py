"""What the thumbnails stage does to one photo's bytes."""

from dataclasses import dataclass

from crop.choose import Suggestion
from crop.cropper import Cropper
from crop.formats import FORMATS
from crop.model import CropModel
from crop.settings import Size, ThumbnailSettings
from imagebatch.cells import Row
from imagebatch.edits import Overrides
from imagebatch.hashing import fingerprint, signed
from imagebatch.storage.urls import is_packed, name_of
from imagebatch.vision.box import Box
from imagebatch.vision.decode import practice_photo


@dataclass(frozen=True)
class Thumbnailer:
    model: CropModel
    settings: ThumbnailSettings
    overrides: Overrides
    root: str | None

    def warm_up(self) -> None:
        self(
            practice_photo(),
            [dict.fromkeys(("image_id", "uri", "version", "category", "size"), "") | {"width": 8, "height": 8}],
        )

    def __call__(self, data: bytes, rows: list[Row]) -> list[Row]:
        sizes = [(row["width"], row["height"]) for row in rows]
        to_render = [] if self.settings.store == "none" else sizes
        cropper = Cropper(data, to_render, self.model, self.settings, rows[0]["category"])
        return [self._result(cropper, size, row) for size, row in zip(sizes, rows)]

    def _result(self, cropper: Cropper, size: Size, row: Row) -> Row:
        was, photo = row.get("was") or {}, cropper.photo
        edited, result = self._edited(cropper, size, row, was)
        box, score, method, candidates = chosen = edited or cropper.choose(size)
        result |= photo.size_columns | box._asdict()
        result |= {
            "focus_x": (box.x + box.w / 2) / photo.width,
            "focus_y": (box.y + box.h / 2) / photo.height,
            "score": score,
            "method": method,
            "enlarged": box.w < size[0] and box.h < size[1],
            "candidates": [other.box._asdict() | {"score": other.score} for other in candidates],
        }
        if self.settings.store != "none":
            name = thumbnail_name(row, size, chosen, self.settings)
            result |= {"thumbnail_name": name, "thumbnail_uri": self.root and f"{self.root}/{name}"}
            if not self.root or result["thumbnail_uri"] != was.get("thumbnail_uri"):  # a published file never changes
                result["thumbnail"] = cropper.render(size, chosen)
        return result

    def _edited(self, cropper: Cropper, size: Size, row: Row, was: Row) -> tuple[Suggestion | None, Row]:
        """An editor's framing, if it still applies, and the columns that say so."""
        edit = self.overrides.framing(row["image_id"], row["size"])
        if edit is None:
            return None, {}
        # An edit that gives no version belongs to the one that it first met.
        drawn_on = edit.version or (was["edit_version"] if was.get("edit") == fingerprint(edit) else row["version"])
        columns = {"edit": fingerprint(edit), "edit_version": drawn_on, "override": "applied"}
        if drawn_on != row["version"]:
            return None, columns | {"override": "outdated"}
        if edit.action == "focus":
            return cropper.focused(size, *edit.numbers), columns
        box = Box(*map(round, edit.numbers))
        if box.x + box.w > cropper.photo.width or box.y + box.h > cropper.photo.height:
            return None, columns | {"override": "outside"}
        return cropper.boxed(size, box), columns


def thumbnail_name(row: Row, size: Size, chosen: Suggestion, settings: ThumbnailSettings) -> str:
    """A hash of all that the bytes depend on. Neither the model nor any text of the user's appears in it."""
    # A table may point an id at another file and leave its version as it was.
    file = "" if is_packed(row["uri"]) else name_of(row["uri"])
    rendering = size, chosen.method == "padded", settings.format, settings.quality, settings.fill
    key = fingerprint(row["image_id"], row["version"], file, chosen.box, rendering)
    return f"{key[:2]}/{signed(key)}.{FORMATS[settings.format].extension}"
