"""Colours that only a code, or nothing at all, describes."""

import io

import numpy as np
import pillow_heif
import pytest
from PIL import Image, PngImagePlugin

from imagebatch.vision.decode import decode
from tests.support.pictures import encoded

# From linear sRGB, as ITU-R BT.2087 and CSS Color 4 publish them.
TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
TO_P3 = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
PATCHES = np.array([(180, 40, 40), (40, 170, 70), (40, 70, 180), (185, 140, 110), (118, 118, 118), (30, 30, 30)])
LIGHT = ((PATCHES / 255 + 0.055) / 1.055) ** 2.4


def gamma(light):
    return 1.055 * light ** (1 / 2.4) - 0.055


def pq(light):
    level = (light * 203 / 10_000) ** 0.1593018
    return ((0.8359375 + 18.8515625 * level) / (1 + 18.6875 * level)) ** 78.84375


def hlg(light):
    shown = light * 203 / 1000
    scene = shown * (shown @ [0.2627, 0.678, 0.0593])[:, None] ** (-0.2 / 1.2)
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), 0.17883 * np.log(np.abs(12 * scene - 0.28467)) + 0.55991)


def coded(format, signal, primaries, transfer):
    """A file with a 16-pixel patch for each colour."""
    image = Image.fromarray(np.rint(signal * 255).astype(np.uint8)[None].repeat(16, 0).repeat(16, 1))
    if format == "PNG":
        chunks = PngImagePlugin.PngInfo()
        chunks.add(b"cICP", bytes([primaries, transfer, 0, 1]))
        return encoded(image, "PNG", pnginfo=chunks)
    if format == "AVIF":
        content = encoded(image, "AVIF", quality=100, subsampling="4:4:4")
        return content.replace(b"nclx\0\x01\0\x0d", b"nclx" + bytes([0, primaries, 0, transfer]))
    codes = {"color_primaries": primaries, "transfer_characteristics": transfer, "matrix_coefficients": 6}
    pillow_heif.from_pillow(image).save(file := io.BytesIO(), quality=-1, chroma=444, full_range_flag=1, **codes)
    return file.getvalue()


def patches(content):
    return decode(content).pixels[8, 8::16].astype(int)


@pytest.mark.parametrize("format", ["PNG", "AVIF", "HEIC"])
@pytest.mark.parametrize(
    ("primaries", "matrix", "transfer", "curve"),
    [(12, TO_P3, 13, gamma), (9, TO_BT2020, 13, gamma), (9, TO_BT2020, 16, pq), (9, TO_BT2020, 18, hlg)],
)
def test_coded_colours_come_back_as_they_were(format, primaries, matrix, transfer, curve):
    error = np.abs(patches(coded(format, curve(LIGHT @ matrix.T), primaries, transfer)) - PATCHES)
    # HEIC and AVIF round to 8 bits twice more, which a strong colour's weakest channel magnifies.
    assert error.mean() < (2 if format == "PNG" else 4)


def test_hdr_highlights_stay_apart_and_white_stays_bright():
    greys = patches(coded("PNG", pq(np.array([1, 2, 5, 20])[:, None].repeat(3, 1)), 9, 16))
    assert greys[0].min() >= 220 and (np.diff(greys, axis=0) > 0).all() and np.ptp(greys, axis=1).max() <= 1


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
@pytest.mark.parametrize("profile", [None, b"damaged"])
def test_cmyk_with_no_profile_looks_like_print(format, profile):
    inks = np.array([(255, 0, 0, 0), (0, 255, 0, 0), (0, 0, 255, 0), (0, 0, 0, 255), (0, 0, 0, 0)], np.uint8)
    printed = [(0, 174, 239), (236, 0, 140), (255, 242, 0), (35, 31, 32), (255, 255, 255)]  # on coated paper
    image = Image.frombytes("CMYK", (80, 16), inks[None].repeat(16, 0).repeat(16, 1).tobytes())
    assert np.abs(patches(encoded(image, format, icc_profile=profile)) - printed).max() < 35
