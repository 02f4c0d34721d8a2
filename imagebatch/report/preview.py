"""Small copies of photos, for embedding in a page."""

import base64
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Previewer:
    side: int

    def warm_up(self) -> None:
        from imagebatch.vision.decode import practice_photo

        self(practice_photo(), [])

    def __call__(self, data: bytes, rows: list[dict[str, Any]]) -> str:
        # Imported here, because the worker that makes a Previewer leaves the decoding to its sandbox.
        import simplejpeg

        from imagebatch.vision.decode import decode
        from imagebatch.vision.photo import flatten

        photo = decode(data, lambda width, height: max(width, height) / self.side)
        scale = min(self.side / max(photo.width, photo.height), 1)
        pixels = photo.region(photo.frame, (max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)))
        encoded = simplejpeg.encode_jpeg(flatten(pixels), 72, colorsubsampling="420")
        return f"data:image/jpeg;base64,{base64.b64encode(encoded).decode()}"
