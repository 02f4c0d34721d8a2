"""iconic crop and explain: single photos, with no Spark."""

import io
import json
import sys
from collections import Counter
from dataclasses import asdict
from pathlib import Path

from crop.api import open_photo
from crop.formats import FORMATS
from crop.settings import CropSettings, ThumbnailSettings, parse_size, size_name
from iconic.cli.options import Options
from iconic.settings import RankSettings
from imagebatch.errors import BadInput, BadPhoto
from imagebatch.storage.loose_files import LooseFiles
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import absolute, extension, name_of, parent


def crop(options: Options) -> int:
    arguments, settings = options.arguments, options.get(CropSettings)
    sizes = [parse_size(size) for size in options.get(ThumbnailSettings).size]
    photos, folder = list(map(Path, dict.fromkeys(arguments.photos))), Path(arguments.output)
    stem, count = Counter(photo.stem for photo in photos).most_common(1)[0]
    if count > 1 and not arguments.boxes_only:
        raise BadInput(f"two photos are named {stem}, and would share a thumbnail; crop them into separate folders")
    failed, keywords, given = False, asdict(settings), {photo.resolve() for photo in photos}
    with LooseFiles(Storage(), absolute(folder)) as files:
        for photo in photos:
            try:
                cropper = open_photo(photo, sizes, arguments.category, **keywords)
                for size in sizes:
                    chosen = cropper.choose(size)
                    line = {"photo": str(photo), "size": size_name(size), **chosen.box._asdict()}
                    line |= {"score": round(chosen.score, 4), "method": chosen.method}
                    if settings.candidates > 1:
                        line["candidates"] = [
                            box._asdict() | {"score": round(score, 4)} for box, score in chosen.candidates
                        ]
                    if not arguments.boxes_only:
                        file = folder / f"{photo.stem}-{size_name(size)}.{FORMATS[settings.format].extension}"
                        if file.resolve() in given:
                            raise BadInput(f"its thumbnail would replace the photo {file}; pass another --output")
                        files.write(file.name, cropper.render(size, chosen))
                        line["thumbnail"] = str(file)
                    print(json.dumps(line) if arguments.json or arguments.boxes_only else line["thumbnail"])
            except BrokenPipeError:
                raise
            except (BadPhoto, BadInput, OSError) as error:
                print(f"iconic: {photo}: {error}", file=sys.stderr)
                failed = True
    return BadInput.exit_code if failed else 0


def explain(options: Options) -> None:
    from crop.explain import draw_explanation
    from iconic.ranking.saliency import load_model

    arguments, ranking = options.arguments, options.get(RankSettings)
    size = parse_size(options.get(ThumbnailSettings).size[0])
    output = arguments.output or f"{Path(arguments.photo).stem}-explained.png"
    try:
        cropper = open_photo(
            arguments.photo, [size, (512, 512)], arguments.category, **asdict(options.get(CropSettings))
        )
        subject = load_model(ranking.cues, ranking.saliency_model).find(cropper.chooser.view)
        drawing = io.BytesIO()
        draw_explanation(cropper, size, *subject).savefig(drawing, format=extension(output) or "png")
    except OSError as error:
        raise BadInput(str(error)) from None
    with LooseFiles(Storage(), parent(url := absolute(output))) as files:
        files.write(name_of(url), drawing.getvalue())
    print(output)
