"""From a decoder's complaint to a reason code."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image

from imagebatch.errors import BadPhoto, Status
from imagebatch.limits import MAX_PIXELS

# The decoders raise almost every kind of error, so only their words tell these apart from damage.
_CUT_SHORT = re.compile(
    r"truncated|end of file|not enough (image )?data|premature end|got \d+ bytes, expected|bad seek", re.IGNORECASE
)
_BEYOND_US = re.compile(
    r"unsupported|not (supported|implemented|configured)|cannot handle|no (decoding plugin|codec)|MAX_TEXT_",
    re.IGNORECASE,
)


def _status_of(error: Exception) -> Status:
    if isinstance(error, Image.DecompressionBombError):
        return Status.TOO_MANY_PIXELS
    if _CUT_SHORT.search(str(error)):
        return Status.TRUNCATED
    return Status.UNSUPPORTED if _BEYOND_US.search(str(error)) else Status.CORRUPT


@contextmanager
def blamed_on_the_file() -> Iterator[None]:
    """Turns what a decoder raises into `BadPhoto`. A lack of memory or of a library is not the file's fault."""
    try:
        yield
    except (BadPhoto, MemoryError, ImportError):
        raise
    except Exception as error:
        raise BadPhoto(_status_of(error), " ".join(str(error).split()) or repr(error)) from error


def check_pixel_count(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise BadPhoto(Status.TOO_MANY_PIXELS, f"{width}x{height} is over {MAX_PIXELS:,} pixels")
