"""libvips, for the few files and profiles that Pillow cannot give. It is loaded only when one is met."""

import io
from functools import cache
from typing import Any

from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from imagebatch.vision.failures import check_pixel_count


@cache
def libvips() -> Any:
    import pyvips

    pyvips.cache_set_max(0)  # or it would keep the last hundred files
    return pyvips


@cache
def common_inks() -> bytes:
    """libvips's CMYK profile of a press proof, which is in the public domain."""
    return bytes(libvips().Operation.call("profile_load", "cmyk"))


def open_avif(file: io.BytesIO) -> Image.Image:
    """Early encoders left out a box for the alpha. Browsers forgive that, and Pillow does not."""
    from PIL.AvifImagePlugin import AvifImageFile

    try:
        return AvifImageFile(file)
    except SyntaxError as error:
        if "BMFF parsing failed" not in str(error):
            raise
    image = libvips().Image.heifload_buffer(file.getvalue(), fail_on="error")
    check_pixel_count(image.width, image.height)
    return PngImageFile(io.BytesIO(image.pngsave_buffer(compression=0)))
