"""The little metadata that we use: orientation, author and copyright."""

import struct
from contextlib import suppress
from xml.etree import ElementTree

from PIL import Image, IptcImagePlugin

ORIENTATION, ARTIST, COPYRIGHT = 274, 315, 33432
MAX_CREDIT_BYTES = 2000
# Where else editors keep each EXIF field: XMP's Dublin Core, IPTC and PNG text.
_OTHER_NAMES = {ARTIST: ("creator", (2, 80), "Author"), COPYRIGHT: ("rights", (2, 116), "Copyright")}
_DAMAGED = (SyntaxError, ValueError, TypeError, OSError, LookupError, struct.error)


def read_metadata(image: Image.Image) -> tuple[int, dict[int, bytes]]:
    """The EXIF orientation, and the credit by EXIF tag. Damaged metadata does not cost a sound photo."""
    orientation, credit = 1, {}
    with suppress(*_DAMAGED):
        exif = image.getexif()
        orientation = exif.get(ORIENTATION, 1)
        for tag, (xmp_name, iptc_number, png_name) in _OTHER_NAMES.items():
            value = (
                _raw(exif.get(tag))
                or _xmp(image, xmp_name)
                or _iptc(image, iptc_number)
                or str(image.info.get(png_name, "")).encode()
            )
            if value:
                credit[tag] = value[:MAX_CREDIT_BYTES]
    return orientation if orientation in range(1, 9) else 1, credit


def _raw(value: object) -> bytes:
    """Pillow reads EXIF text as Latin-1, so this gives back the very bytes, which are often UTF-8."""
    return value.encode("latin-1", "replace").strip(b"\0 ") if isinstance(value, str) else b""


def _xmp(image: Image.Image, name: str) -> bytes:
    packet = image.info.get("xmp")
    if isinstance(packet, bytes) and f":{name}".encode() in packet:
        with suppress(ElementTree.ParseError):
            found = ElementTree.fromstring(packet.rstrip(b"\0")).find(f".//{{http://purl.org/dc/elements/1.1/}}{name}")
            if found is not None:
                return "; ".join(filter(None, map(str.strip, found.itertext()))).encode()
    return b""


def _iptc(image: Image.Image, number: tuple[int, int]) -> bytes:
    value = (IptcImagePlugin.getiptcinfo(image) or {}).get(number) if "photoshop" in image.info else None  # type: ignore[arg-type]
    return b"; ".join(value) if isinstance(value, list) else value or b""
