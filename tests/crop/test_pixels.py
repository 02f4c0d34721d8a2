"""What a thumbnail looks like."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, JpegImagePlugin
from skimage import data

import crop
from tests.support.pictures import encoded, lettered, opened


def made(photo, size=(128, 128), **options):
    return opened(crop.thumbnails(photo, [size], **options)[0].data)


def decibels(image, exact):
    error = np.asarray(image.convert("RGB"), float) - np.asarray(exact)
    return 10 * np.log10(255**2 / max((error**2).mean(), 0.01))


@pytest.mark.parametrize("format", ["JPEG", "BMP"])
@pytest.mark.parametrize(("period", "reduction"), [(11, 9), (5.5, 4.5), (2.9, 2.4)])
def test_stripes_too_fine_to_show_average_out(format, period, reduction):
    stripes = np.tile(128 + 90 * np.sin(np.arange(2700) * 2 * np.pi / period), (2700, 1)).astype(np.uint8)
    side = round(2700 / reduction)
    assert np.asarray(made(encoded(stripes, format, quality=95), (side, side), format="png"))[:, 8:-8].std() < 3


def stripes(period, light=(218, 218, 218), dark=(38, 38, 38)):
    share = (1 + np.sin(np.arange(1024) * 2 * np.pi / period))[:, None, None] / 2
    return Image.fromarray(np.tile(share * light + (1 - share) * np.array(dark), (1, 1024, 1)).astype(np.uint8))


@pytest.mark.parametrize("period", [2.2, 2.5, 2.8, 3.1])
@pytest.mark.parametrize(
    ("mode", "options"),
    [("RGB", {}), ("RGB", {"progressive": True}), ("RGB", {"qtables": [[3] * 64]}), ("L", {}), ("CMYK", {})],
)
def test_stripes_fade_in_a_jpeg_that_is_decoded_at_half_size(period, mode, options):
    """Their deviation is 64 levels, and a plain half-size decode would leave up to 20."""
    shown = made(encoded(stripes(period).convert(mode), **options), (320, 320), format="png")
    assert np.asarray(shown.convert("L"))[8:-8].std() < 5


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2"])
def test_stripes_of_colour_fade_too(subsampling):
    photo = encoded(stripes(2.6, (220, 80, 128), (36, 174, 128)), quality=95, subsampling=subsampling)
    assert np.asarray(made(photo, (320, 320), format="png"))[8:-8, :, 0].std() < 5


@pytest.mark.parametrize("subsampling", ["4:4:4", "4:2:2", "4:2:0"])
@pytest.mark.parametrize(("tiles", "side"), [(2, 380), (2, 256), (5, 320)])
def test_a_jpeg_that_is_shrunk_as_it_decodes_looks_as_if_it_was_not(subsampling, tiles, side):
    photo = encoded(np.tile(data.astronaut(), (tiles, tiles, 1)), quality=92, subsampling=subsampling)
    exact = opened(photo).resize((side, side), Image.Resampling.LANCZOS)
    assert decibels(made(photo, (side, side), format="png"), exact) > 39


def logo(*colours):
    image = Image.new("RGBA", (300, 300))
    for place, colour in enumerate(colours):
        ImageDraw.Draw(image).rectangle((40, 40 + 120 * place, 260, 120 + 120 * place), colour)
    return encoded(image, "PNG")


@pytest.mark.parametrize(
    ("colours", "ground"), [(["navy"], 255), (["white"], 32), (["orange", "white"], 32), (["black", "white"], 128)]
)
def test_every_part_of_a_logo_shows(colours, ground):
    assert made(logo(*colours)).getpixel((2, 2)) == (ground,) * 3


@pytest.mark.parametrize(("fill", "ground"), [("white", 255), ("#000", 0)])
def test_a_fill_that_was_given_is_obeyed(fill, ground):
    assert made(logo("white"), fill=fill).getpixel((2, 2)) == (ground,) * 3


def test_a_white_product_with_a_label_stays_on_white():
    product = opened(logo("white"))
    lettered(product, "Soap", (110, 60), 30, "black")
    assert made(product).getpixel((2, 2)) == (255, 255, 255)


@pytest.mark.parametrize("format", ["jpeg", "webp", "avif"])
def test_coloured_text_is_crisp_at_the_default_quality(format):
    banner = Image.new("RGB", (1280, 720), (20, 60, 200))
    lettered(banner, "Winter sale: all coats half price", (60, 300), 64, (230, 20, 20))
    assert decibels(made(banner, (320, 180), format=format), made(banner, (320, 180), format="png")) > 33


def test_a_photo_saves_on_colour_unless_the_quality_is_high():
    halved, full = 2, 0
    samplings = [JpegImagePlugin.get_sampling(made(data.chelsea(), quality=quality)) for quality in (85, 90)]
    assert samplings == [halved, full]


def test_the_formats_default_to_about_equal_fidelity():
    exact = made(data.chelsea(), (256, 256), format="png")
    fidelity = [decibels(made(data.chelsea(), (256, 256), format=name), exact) for name in ("jpeg", "webp", "avif")]
    assert min(fidelity) > 34 and np.ptp(fidelity) < 1.5
