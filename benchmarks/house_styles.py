"""Whether 200 crops teach the SVR a house style: python -m benchmarks.house_styles DATA [train|test]

The crops are made by rule from people's boxes of heads and subjects. `train` judges on other training photos.
"""

import csv
import sys
from collections.abc import Callable
from pathlib import Path

from PIL import Image

from crop import house_style
from crop.candidates import largest_window, window_around
from crop.cropper import Cropper
from crop.model import CropModel, load_file
from crop.settings import CropSettings
from imagebatch.vision.box import Box, overlap
from imagebatch.vision.decode import decode
from imagebatch.vision.view import View, spare_for_cues

LABELS, JUDGED = 200, 300
Rule = Callable[[Box, int, int], Box | None]  # None where the photo does not allow the style
SMALLEST_HEAD = 50  # pixels, which no one would enlarge to an avatar


def tight_on_the_head(head: Box, width: int, height: int) -> Box | None:
    if max(head.w, head.h) < SMALLEST_HEAD:
        return None
    side = min(round(1.6 * max(head.w, head.h)), width, height)
    return window_around(width, height, (side, side), (head.x + head.w / 2) / width, (head.y + head.h / 2) / height)


def subject_on_the_left_third(subject: Box, width: int, height: int) -> Box | None:
    """4:3, with the subject taking at most 0.6 of the width and 0.9 of the height."""
    largest = largest_window(width, height, (4, 3))
    share = max(subject.w / 0.6 / largest[0], subject.h / 0.9 / largest[1])
    w, h = round(largest[0] * share), round(largest[1] * share)
    x, y = subject.x + subject.w / 2 + w / 6, subject.y + subject.h / 2
    if share > 1 or not 0.45 * w <= x <= width - 0.45 * w:
        return None
    return window_around(width, height, (w, h), x / width, y / height)


def crops_by_rule(folder: Path, split: str, rule: Rule) -> list[tuple[Path, Box]]:
    with (folder / "labels.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == split and row["x"]]
    boxes = {folder / row["image"]: Box(*(round(float(row[name])) for name in "xywh")) for row in rows}
    crops = [(path, rule(boxes[path], *Image.open(path).size)) for path in sorted(boxes)]
    return [(path, crop) for path, crop in crops if crop][: LABELS + JUDGED]


def trained_on(labelled: list[tuple[Path, Box]]) -> CropModel:
    examples = []
    for path, crop in labelled:
        row = {"image_id": path.name, "category": None, **crop._asdict()}
        examples.append(house_style.study_photo("learned", View(decode(path, spare_for_cues)), [row]))
    return house_style.fit_style([example for example in examples if example], "learned", by_category=False)[0]


def mean_overlap(model: CropModel, judged: list[tuple[Path, Box]]) -> float:
    boxes = [Cropper(path, model, CropSettings()).choose((crop.w, crop.h)).box for path, crop in judged]
    return float(overlap(boxes, [crop for _, crop in judged]).mean())


if __name__ == "__main__":
    data, split = Path(sys.argv[1]), (sys.argv[2:] or ["test"])[0]
    shipped = CropModel.from_file(load_file("learned"))
    for folder, rule in (("heads", tight_on_the_head), ("subjects", subject_on_the_left_third)):
        train = crops_by_rule(data / folder, "train", rule)
        judged = train[LABELS:] if split == "train" else crops_by_rule(data / folder, split, rule)[:JUDGED]
        model = trained_on(train[:LABELS])
        print(
            f"{rule.__name__}: trained {mean_overlap(model, judged):.3f}, shipped {mean_overlap(shipped, judged):.3f}"
        )
        print(f"  on {len(judged)} photos; {model.style}")
