"""Made-up lines of text, to teach the cue network its text map."""

import string
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

FONTS = (
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSans-BoldOblique",
    "DejaVuSansMono",
    "DejaVuSerif",
    "DejaVuSerif-Bold",
    "STIXGeneral",
    "STIXGeneralBol",
    "STIXGeneralItalic",
    "cmss10",
    "cmtt10",
)


class Lettering:
    def __init__(self) -> None:
        random = np.random.default_rng(0)
        folder = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
        fonts = [ImageFont.truetype(folder / f"{name}.ttf", 40) for name in FONTS]
        self.lines = [self._line(fonts[index % len(fonts)], random) for index in range(1500)]

    def _line(self, font: ImageFont.FreeTypeFont, random: np.random.Generator) -> np.ndarray:
        """A few words of random letters, as a uint8 mask that is cut to their ink."""
        letters = list(string.ascii_lowercase * 2 + "aeiot" * 5 + string.digits)
        lengths = random.integers(3, 9, random.geometric(0.45))
        text = " ".join("".join(random.choice(letters, length)) for length in lengths)
        text = (text.upper(), text.title(), text)[random.integers(3)]
        image = Image.new("L", (int(font.getlength(text)) + 20, 70))
        ImageDraw.Draw(image).text((5, 5), text, 255, font)
        return np.asarray(image.crop(image.getbbox()))

    def write_on(self, pixels: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A copy of a square picture with a few lines on it, and their (n, 4) boxes in fractions of its side."""
        pixels, side, boxes = pixels.copy(), len(pixels), []
        for _ in range(random.integers(1, 5)):
            line = self.lines[random.integers(len(self.lines))]
            height = np.exp(random.uniform(np.log(4), np.log(40)))
            width = height * line.shape[1] / line.shape[0] * np.exp(random.uniform(-0.8, 0.4))
            w, h = np.maximum(np.array([width, height]) * min(1, 0.95 * side / width), 3).astype(int)
            x, y = random.integers(0, (side - w + 1, side - h + 1))
            place = pixels[y : y + h, x : x + w]
            if random.random() < 0.25:  # on a plain banner
                place[:] = random.integers(0, 256, 3)
            # Black or a dark colour on a light ground, and the reverse on a dark one.
            colour = random.uniform(0, 110, 3) * random.integers(2)
            colour = colour if place.mean() > 128 else 255 - colour
            alpha = cv2.resize(line, (w, h), interpolation=cv2.INTER_AREA)[..., None] / 255
            place[:] = colour * alpha + place * (1 - alpha)
            boxes.append((x, y, w, h))
        return pixels, np.array(boxes) / side
