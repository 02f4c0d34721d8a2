"""Draw the README's picture: python -m examples.readme_picture docs/crops.jpg"""

import io
import sys

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageOps
from skimage import data

import crop


def main(path: str) -> None:
    examples = [(data.astronaut(), (400, 150)), (data.camera(), (400, 150))]
    figure = Figure((9, 4.2), layout="constrained")
    grid = figure.subplots(2, 3, gridspec_kw={"width_ratios": (1, 1.7, 1.7)})
    for row, (pixels, size) in zip(grid, examples):
        photo = Image.fromarray(pixels).convert("RGB")
        (ours,) = crop.thumbnails(np.asarray(photo), [size], quality=95)
        for axes, image in zip(row, (photo, ImageOps.fit(photo, size), Image.open(io.BytesIO(ours.data)))):
            axes.imshow(image)
            axes.set_axis_off()
    for axes, title in zip(grid[0], ("photo", "centre crop", "iconic-crop")):
        axes.set_title(title)
    figure.savefig(path, dpi=100, pil_kwargs={"quality": 85})


if __name__ == "__main__":
    main(sys.argv[1])
