"""Make a small tagged collection from the photos inside scikit-image and scikit-learn: python -m examples.sample DIR"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from skimage import data
from sklearn.datasets import load_sample_image


def views(pixels: np.ndarray, count: int, seed: int) -> list[Image.Image]:
    """Stand-ins for different shots of one thing: turned and framed too differently to be copies."""
    random, image, made = np.random.default_rng(seed), Image.fromarray(pixels).convert("RGB"), []
    margin = max(image.size) // 4
    padded = Image.fromarray(np.pad(np.asarray(image), ((margin, margin), (margin, margin), (0, 0)), "reflect"))
    for angle in random.permutation(np.linspace(-22, 22, count)):
        size = np.array(image.size) * random.uniform(0.7, 1, 2)
        corner = margin + (image.size - size) * random.random(2)
        made.append(padded.rotate(angle, Image.Resampling.BICUBIC).crop((*corner, *(corner + size))))
    return made


def make_sample(folder: Path, count: int = 10) -> None:
    """Four tags, each with `count` good photos and two strays. One has a copy too, and a broken file."""
    tags = {
        "astronaut": (data.astronaut(), data.brick(), data.coins()),
        "cat": (data.chelsea(), data.rocket(), data.gravel()),
        "coffee": (data.coffee(), load_sample_image("china.jpg"), data.page()),
        "flower": (load_sample_image("flower.jpg"), data.camera(), data.moon()),
    }
    for seed, (tag, (subject, *strays)) in enumerate(tags.items()):
        (folder / tag).mkdir(parents=True, exist_ok=True)
        for number, image in enumerate(views(subject, count, seed)):
            image.save(folder / tag / f"{number:02}.jpg", quality=88)
        for number, stray in enumerate(strays):
            Image.fromarray(stray).save(folder / tag / f"stray-{number}.jpg")
    first = folder / "cat" / "00.jpg"
    Image.open(first).reduce(2).transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(folder / "cat" / "copy.jpg")
    (folder / "cat" / "cut-short.jpg").write_bytes(first.read_bytes()[:4000])


if __name__ == "__main__":
    make_sample(Path(sys.argv[1]))
