"""iconic crop and explain: photos on this machine, with no Spark."""

import io
import json
import sys
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TextIO

from tqdm import tqdm

from crop.formats import FORMATS
from crop.settings import CropSettings, ThumbnailSettings
from crop.sizes import FREE, parse_size, size_name
from iconic.cli.options import Options
from iconic.cli.photo_paths import NamedPhoto, find_photos, refuse_shared_names
from iconic.cli.photo_workers import CropTask, Made, crop_each
from iconic.settings import RankSettings
from imagebatch.errors import BadInput
from imagebatch.storage.loose_files import LooseFiles
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import absolute, extension, name_of, parent

QUIET_SECONDS = 1  # a run that ends sooner shows no progress bar


def crop(options: Options) -> int:
    arguments, settings = options.arguments, options.get(CropSettings)
    sizes = [parse_size(size) for size in options.get(ThumbnailSettings).size]
    task = CropTask(sizes, settings, arguments.category, renders=not arguments.boxes_only)
    photos = find_photos(arguments.photos)
    if task.renders:
        refuse_shared_names(photos)
    paths, failed = [photo.path for photo in photos], False
    # With disable=None, the bar shows only on a terminal.
    progress = tqdm(total=len(photos), unit=" photos", disable=None, delay=QUIET_SECONDS)
    with progress, LooseFiles(Storage(), absolute(arguments.output)) as files:
        output = _Output(files, Path(arguments.output), {path.resolve() for path in paths})
        for cropped, photo in zip(crop_each(task, paths), photos):
            problem = cropped.problem
            try:
                for made in cropped.thumbnails:
                    file = output.write(photo, made) if task.renders else None
                    as_json = arguments.json or file is None
                    _say(_json_line(photo, made, file, settings) if as_json else str(file), progress, sys.stdout)
            except BadInput as error:
                problem = str(error)
            if problem:
                _say(f"iconic: {photo.path}: {problem}", progress, sys.stderr)
                failed = True
            progress.update()
    return BadInput.exit_code if failed else 0


@dataclass(frozen=True)
class _Output:
    files: LooseFiles
    folder: Path
    inputs: set[Path]

    def write(self, photo: NamedPhoto, made: Made) -> Path:
        density = "" if made.variant.density == 1 else f"@{made.variant.density:g}x"
        name = f"{photo.name}-{size_name(made.size)}{density}.{FORMATS[made.variant.format].extension}"
        file = self.folder / name
        if file.exists() and file.resolve() in self.inputs:
            raise BadInput(f"its thumbnail would replace the photo {file}; pass another --output")
        self.files.write(name, made.data)
        return file


def _json_line(photo: NamedPhoto, made: Made, file: Path | None, settings: CropSettings) -> str:
    box, score, method, candidates = made.chosen[:4]
    line = {"photo": str(photo.path), "size": size_name(made.size), **box._asdict()}
    line |= {"score": round(score, 4), "method": method}
    if settings.candidates > 1:
        line["candidates"] = [other.box._asdict() | {"score": round(other.score, 4)} for other in candidates]
    if file:
        line["thumbnail"] = str(file)
    return json.dumps(line)


def _say(line: str, progress: tqdm, stream: TextIO) -> None:
    """On a terminal, the line takes the bar's place until the bar is next drawn."""
    if stream.isatty():
        progress.clear()
    print(line, file=stream)


def explain(options: Options) -> None:
    from crop.api import open_photo
    from crop.explain import DRAWING_FORMATS, draw_explanation
    from iconic.ranking.saliency import load_model

    arguments, ranking = options.arguments, options.get(RankSettings)
    size = parse_size(options.get(ThumbnailSettings).size[0])
    if FREE in size:
        raise BadInput(f"the size {size_name(size)} keeps the whole photo, so there is no crop to explain")
    output = arguments.output or f"{Path(arguments.photo).stem}-explained.png"
    if (format := extension(output) or "png") not in DRAWING_FORMATS:
        raise BadInput(f"the name of the picture must end in one of {', '.join(DRAWING_FORMATS)}, not {format}")
    try:
        cropper = open_photo(arguments.photo, arguments.category, **asdict(options.get(CropSettings)))
        subject = load_model(ranking.cues, ranking.saliency_model).find(cropper.view)
        drawing = io.BytesIO()
        draw_explanation(cropper, size, *subject).savefig(drawing, format=format)
    except OSError as error:
        raise BadInput(str(error)) from None
    with LooseFiles(Storage(), parent(url := absolute(output))) as files:
        files.write(name_of(url), drawing.getvalue())
    print(output)
