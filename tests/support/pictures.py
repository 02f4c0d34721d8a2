"""Pictures made for tests."""

import io

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from skimage import data

# What to do to an upright picture so that the EXIF orientation turns it back.
STORED_AS = {2: 0, 3: 3, 4: 1, 5: 5, 6: 2, 7: 6, 8: 4}


def encoded(picture, format="JPEG", **options):
    image = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    image.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def opened(content):
    return Image.open(io.BytesIO(content))


def with_orientation(pixels, orientation, format="PNG", **options):
    image, exif = Image.fromarray(pixels), Image.Exif()
    exif[274] = orientation
    return encoded(image.transpose(STORED_AS[orientation]) if orientation > 1 else image, format, exif=exif, **options)


def lawn(width, height):
    grey = np.asarray(Image.fromarray(data.grass()).resize((width, height)))
    return (grey[..., None] * [0.45, 0.75, 0.3]).astype(np.uint8)


def ball_on_lawn(width, height, box):
    image = Image.fromarray(lawn(width, height))
    x, y, w, h = box
    ImageDraw.Draw(image).ellipse((x, y, x + w, y + h), fill=(220, 30, 40))
    return np.array(image)


def lettered(image, text, place, size, colour):
    """Write on a picture, and give the x, y, w, h of the text."""
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(size)
    draw.text(place, text, colour, font, stroke_width=1)
    left, top, right, bottom = draw.textbbox(place, text, font, stroke_width=1)
    return left, top, right - left, bottom - top


def small_photo(seed, size=(120, 90)):
    """A cheap JPEG that differs from every other seed's."""
    blocks = np.random.default_rng(seed).integers(0, 256, (6, 8, 3), np.uint8)
    return encoded(Image.fromarray(blocks).resize(size, Image.BICUBIC))


def write_photos(folder, count, tag="things"):
    (folder / tag).mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (folder / tag / f"{number:03}.jpg").write_bytes(small_photo(number))
    return folder
