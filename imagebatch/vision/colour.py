"""From any of Pillow's modes and any ICC profile to 8-bit sRGB."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

_LOW_DEPTH_GREY = {"L;2": 85, "L;4": 17}


def load_as_8_bit(image: Image.Image) -> Image.Image:
    """Decode to L, LA, RGB, RGBA or CMYK."""
    stored = str(image.tile[0][3]) if image.format == "PNG" else ""  # type: ignore[attr-defined]
    image.load()
    # Pillow brings a PNG's pixels to 8 bits, but not the colour that stands for transparency.
    key = image.info.get("transparency")
    if key is not None and stored in _LOW_DEPTH_GREY:
        image.info["transparency"] = key * _LOW_DEPTH_GREY[stored]
    elif key is not None and stored == "RGB;16B":
        image.info["transparency"] = tuple(value >> 8 for value in key)
    if image.mode[0] in "IF":
        return _deep_grey(np.asarray(image), key)
    mode = {"L": "L", "1": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGB")
    mode += "A" if image.has_transparency_data and image.mode != "LAB" else ""
    return image if image.mode == mode else image.convert(mode)


def _deep_grey(values: np.ndarray, key: int | None) -> Image.Image:
    """Pillow would clip these to white."""
    nominal = 1.0 if values.dtype.kind == "f" else 65535.0
    levels = np.nan_to_num(values.astype(np.float32), posinf=0, neginf=0)
    grey = Image.fromarray((levels.clip(0) * (255 / max(nominal, float(levels.max()))) + 0.5).astype(np.uint8))
    if key is not None:
        grey.putalpha(Image.fromarray(values != key))
    return grey


def to_srgb(picture: Image.Image | np.ndarray, profile: bytes | None) -> np.ndarray:
    """RGB or premultiplied RGBA pixels, from an RGB array or from what `load_as_8_bit` gives."""
    if isinstance(picture, np.ndarray):
        if not profile or _transform(profile, "RGB") is None:
            return picture
        picture = Image.fromarray(picture)
    alpha = picture.getchannel("A") if picture.mode.endswith("A") else None
    colours = picture.convert(picture.mode[:-1]) if alpha else picture
    if profile and (transform := _transform(profile, colours.mode)):
        colours = transform.apply(colours)
    elif colours.mode != "RGB":
        colours = colours.convert("RGB")
    if alpha and alpha.getextrema()[0] != 255:
        colours.putalpha(alpha)
        colours = colours.convert("RGBa")
    return np.array(colours)


@lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """None where the profile changes nothing, or cannot be used, which browsers also take to mean sRGB."""
    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")  # type: ignore[arg-type]
    except ImageCms.PyCMSError:
        return None
    probe = np.random.default_rng(0).integers(0, 256, (16, 16, 3))
    if (
        mode == "RGB"
        and np.abs(np.asarray(transform.apply(Image.fromarray(probe.astype(np.uint8)))) - probe).max() <= 1
    ):
        return None
    return transform
