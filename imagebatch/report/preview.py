"""Small copies of photos, for embedding in a page."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from imagebatch.analyser import Analyser

QUALITY = 72  # a page holds hundreds of them


@dataclass(frozen=True)
class PreviewRequest:
    side: int  # the longer one


@dataclass(frozen=True)
class Preview:
    data_url: str


class Previewer(Analyser[PreviewRequest, Preview]):
    request_type = PreviewRequest

    def warm_up(self) -> None:
        from imagebatch.vision.decode import practice_photo

        self(practice_photo(), [PreviewRequest(8)])

    def __call__(self, data: bytes, requests: Sequence[PreviewRequest]) -> list[Preview]:
        # Imported here, because the worker that makes a Previewer leaves the decoding to its sandbox.
        import simplejpeg

        from imagebatch.vision.decode import decode
        from imagebatch.vision.photo import flatten
        from imagebatch.vision.view import View

        (request,) = requests
        photo = decode(data, lambda width, height: max(width, height) / request.side)
        scale = min(request.side / max(photo.width, photo.height), 1)
        pixels = photo.region(photo.frame, (max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)))
        encoded = simplejpeg.encode_jpeg(flatten(pixels, View(photo).backdrop), QUALITY, colorsubsampling="420")
        return [Preview(f"data:image/jpeg;base64,{base64.b64encode(encoded).decode()}")]
