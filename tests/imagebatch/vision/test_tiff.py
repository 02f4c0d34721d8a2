import io

import numpy as np
import pytest
import pyvips
import tifffile
from skimage import data

from imagebatch import BadPhoto
from imagebatch.vision.decode import decode
from imagebatch.vision.photo import flatten

CAT = data.chelsea()[:120, :160]
GREY = CAT[..., 1]
OPAQUE = np.full_like(GREY, 255)
IPTC = b"\x1c\x02\x50\0\x03Ann\x1c\x02\x74\0\x03CC0"


def tiff(pixels, **options):
    tifffile.imwrite(file := io.BytesIO(), pixels, **options)
    return file.getvalue()


def deep(pixels):
    return pixels.astype(np.uint16) * 257


def by_libvips(space, *alpha):
    image = pyvips.Image.new_from_array(CAT, interpretation="srgb").colourspace(space)
    return (image.bandjoin(*alpha) if alpha else image).tiffsave_buffer()


SOUND = {
    "16-bit grey with alpha": (tiff(deep(np.dstack([GREY, OPAQUE])), extrasamples=["unassalpha"]), GREY),
    "16-bit planes": (tiff(deep(CAT).transpose(2, 0, 1), photometric="rgb", planarconfig="separate"), CAT),
    "16-bit, white is zero": (tiff(deep(255 - GREY), photometric="miniswhite"), GREY),
    "signed": (tiff(GREY.astype(np.int16) * 128), GREY),
    "big-endian floats": (tiff(GREY / np.float32(255), byteorder=">", compression="zlib"), GREY),
    "big-endian BigTIFF": (tiff(CAT, bigtiff=True, byteorder=">"), CAT),
    "linear floats": (by_libvips("scrgb"), CAT),
    "16-bit Lab": (by_libvips("labs"), CAT),
    "CMYK with alpha": (by_libvips("cmyk", 255), decode(by_libvips("cmyk")).pixels),
}


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_tiff_has_the_right_pixels(name):
    content, expected = SOUND[name]
    assert np.abs(flatten(decode(content).pixels) - np.atleast_3d(expected).astype(int)).mean() < 1.5


def test_floats_that_are_no_number_are_black():
    pixels = np.array([[0.5, np.nan, np.inf, 1]], np.float32)
    assert decode(tiff(pixels)).pixels[0, :, 0].tolist() == [128, 0, 0, 255]


@pytest.mark.parametrize("pixels", [GREY, GREY / np.float32(255)], ids=["by Pillow", "by libvips"])
def test_the_credit_and_the_orientation_are_read(pixels):
    tags = [(33723, "B", len(IPTC), IPTC), (315, "s", 0, "Bo"), (274, "H", 1, 6)]
    photo = decode(tiff(pixels, extratags=tags))
    assert photo.credit == {315: b"Bo", 33432: b"CC0"}
    assert (photo.pixels[..., 0] == np.rot90(GREY, -1)).all()


COMPRESSION = b"\x03\x01\x03\0\x01\0\0\0"  # the tag, up to its value
UNREADABLE = {
    "JPEG 2000 inside": (tiff(CAT).replace(COMPRESSION + b"\x01\0", COMPRESSION + b"\x98\x87"), "unsupported"),
    "64-bit": (tiff(GREY / 255), "unsupported"),
    "grey planes": (tiff(np.array([GREY, OPAQUE]), planarconfig="separate", extrasamples=[2]), "unsupported"),
    "cut": (tiff(CAT)[:20_000], "truncated"),
    "cut and compressed": (tiff(CAT, compression="zlib")[:20_000], "truncated"),
    "cut floats": (tiff(GREY / np.float32(255))[:20_000], "truncated"),
    "damaged": (tiff(CAT, compression="zlib")[:-9000] + b"\xff" * 9000, "corrupt"),
}


@pytest.mark.parametrize("name", UNREADABLE)
def test_an_unreadable_tiff_has_the_right_reason(name):
    content, status = UNREADABLE[name]
    with pytest.raises(BadPhoto) as raised:
        decode(content)
    assert raised.value.status == status
