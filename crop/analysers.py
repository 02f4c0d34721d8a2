"""What the thumbnails stage does to one photo's bytes."""

from collections.abc import Sequence
from dataclasses import dataclass

from crop.choose import Suggestion
from crop.cropper import Cropper
from crop.model import CropModel
from crop.settings import Size, ThumbnailSettings
from imagebatch.analyser import Analyser, PhotoResult
from imagebatch.hashing import digest
from imagebatch.manifest.framing import Action, Framing
from imagebatch.vision.box import Box
from imagebatch.vision.decode import practice_photo


@dataclass(frozen=True)
class CropRequest:
    width: int
    height: int
    category: str | None = None
    framing: Framing | None = None

    @property
    def size(self) -> Size:
        return self.width, self.height


@dataclass(frozen=True)
class ScoredBox:
    x: int
    y: int
    w: int
    h: int
    score: float


@dataclass(frozen=True)
class Cropped(ScoredBox, PhotoResult):
    focus_x: float
    focus_y: float
    method: str
    enlarged: bool
    candidates: list[ScoredBox]
    override: str | None
    edit: str | None
    edit_version: str | None
    thumbnail: bytes | None


@dataclass(frozen=True)
class Thumbnailer(Analyser[CropRequest, Cropped]):
    model: CropModel
    settings: ThumbnailSettings
    request_type = CropRequest

    def warm_up(self) -> None:
        self(practice_photo(), [CropRequest(8, 8)])

    def __call__(self, data: bytes, requests: Sequence[CropRequest]) -> list[Cropped]:
        to_render = [] if self.settings.store == "none" else [request.size for request in requests]
        cropper = Cropper(data, to_render, self.model, self.settings, requests[0].category)
        picture = digest(data) if any(request.framing for request in requests) else None
        return [self._result(cropper, request, picture) for request in requests]

    def _result(self, cropper: Cropper, request: CropRequest, picture: str | None) -> Cropped:
        photo, size, framing = cropper.photo, request.size, request.framing
        edited, override = _edited(cropper, size, framing, picture) if framing else (None, None)
        chosen = edited or cropper.choose(size)
        box = chosen.box
        return Cropped(
            photo_width=photo.width,
            photo_height=photo.height,
            **box._asdict(),
            score=float(chosen.score),
            focus_x=(box.x + box.w / 2) / photo.width,
            focus_y=(box.y + box.h / 2) / photo.height,
            method=chosen.method,
            enlarged=box.w < request.width and box.h < request.height,
            candidates=[ScoredBox(*other.box, float(other.score)) for other in chosen.candidates],
            override=override,
            edit=framing.fingerprint if framing else None,
            edit_version=framing.drawn_on if framing else None,
            thumbnail=None if self.settings.store == "none" else cropper.render(size, chosen),
        )


def _edited(cropper: Cropper, size: Size, framing: Framing, picture: str | None) -> tuple[Suggestion | None, str]:
    """An editor's framing if it applies, and the word for the manifest's `override`."""
    if framing.drawn_on != picture:
        return None, "outdated"
    if framing.action == Action.FOCUS:
        return cropper.focused(size, *framing.numbers), "applied"
    box = Box(*map(round, framing.numbers))
    if box.x + box.w > cropper.photo.width or box.y + box.h > cropper.photo.height:
        return None, "outside"
    return cropper.boxed(size, box), "applied"
