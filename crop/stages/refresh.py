"""Stage 3: a box and a thumbnail for each photo and size."""

from dataclasses import fields, replace

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as f

from crop import model, report
from crop.analysers import Thumbnailer
from crop.formats import FORMATS
from crop.settings import CropSettings, ThumbnailSettings, category_of, parse_size
from imagebatch.cells import Row
from imagebatch.engine.context import Context
from imagebatch.engine.inputs import source_input
from imagebatch.engine.job import Job, Stage
from imagebatch.engine.mapper import BOX, OUTCOME, Work, map_photos
from imagebatch.engine.run import run_stage
from imagebatch.errors import BadInput
from imagebatch.hashing import fingerprint
from imagebatch.model_file import ModelFile
from imagebatch.storage.runs import Output, Run
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import absolute

IMMUTABLE = "public, max-age=31536000, immutable"
RESULTS = pa.schema(
    [
        *BOX,
        *((name, pa.float32()) for name in ("focus_x", "focus_y", "score")),
        ("method", pa.string()),
        ("enlarged", pa.bool_()),
        ("candidates", pa.list_(pa.struct([*BOX, ("score", pa.float32())]))),
        *((name, pa.string()) for name in ("override", "edit", "edit_version", "thumbnail_name", "thumbnail_uri")),
    ]
)
PACKED = RESULTS.append(pa.field("thumbnail", pa.binary()))


def refresh_thumbnails(
    photos: DataFrame,
    settings: ThumbnailSettings = ThumbnailSettings(),
    previous: DataFrame | None = None,
    context: Context = Context(),
) -> DataFrame:
    """The thumbnails manifest of `photos`. Files are written as the DataFrame is evaluated."""
    file, root, overrides = crop_file(settings, context.storage), _root(settings, context), context.overrides
    chosen_by = {part.name: getattr(settings, part.name) for part in fields(CropSettings) if part.name != "crop_model"}
    shared, content_type = (
        fingerprint(file.fingerprint, chosen_by, settings.store, root),
        FORMATS[settings.format].content_type,
    )
    categories = set(file.header["categories"])

    def recipe(image_id: str, size: str, category: str | None) -> str:
        category, edit = category and category_of(category, categories), overrides.framing(image_id, size)
        return fingerprint(shared, category, edit) if category or edit else shared

    def save(storage: Storage, row: Row) -> Row:
        if data := row.pop("thumbnail", None):
            storage.write(row["thumbnail_uri"], data, content_type, IMMUTABLE)
        return row

    work = Work(
        PACKED if settings.store == "packed" else RESULTS,
        Thumbnailer(model.CropModel.from_file(file), settings, overrides, root),
        keys=("image_id", "size"),
        inputs=("image_id", "size", "category"),
        recipe=recipe,
        save=save if root else None,
    )
    sizes = ", ".join(
        "named_struct('size', '{}', 'width', {}, 'height', {})".format(s, *parse_size(s)) for s in settings.size
    )
    rows = map_photos(photos.selectExpr("*", f"inline(array({sizes}))"), work, previous, context)
    base = f"{settings.base_url.rstrip('/')}/" if settings.base_url and root else None
    return rows.withColumn("url", f.concat(f.lit(base).cast("string"), "thumbnail_name"))


def _root(settings: ThumbnailSettings, context: Context) -> str | None:
    if settings.store != "files":
        return None
    if not (settings.thumbnail_root or context.output):
        raise BadInput("set thumbnail_root, or store='packed' or 'none'")
    root = absolute(settings.thumbnail_root or f"{context.output}/files")
    if context.output and context.run:
        Output(context.storage, context.output).claim(root)
    return root


def crop_file(settings: CropSettings, storage: Storage) -> ModelFile:
    return model.load_file(settings.cues, settings.crop_model, storage.read_given(settings.crop_model))


def thumbnails_stage(job: Job, settings: ThumbnailSettings) -> Stage:
    if job.run.sample:  # a trial leaves the public root alone
        settings = replace(settings, thumbnail_root="", base_url="")
    return Stage(
        name="thumbnails",
        settings=settings,
        models={"crop": crop_file(settings, job.storage).fingerprint},
        open_input=source_input,
        build=lambda photos, previous, context: refresh_thumbnails(photos, settings, previous, context),
        keys=("image_id", "size"),
        watched=("status", "thumbnail_name", "thumbnail_uri", "url", *"xywh"),
        columns=(*OUTCOME.names, *PACKED.names, "width", "height", "url"),
        layout=report.layout(settings.size[0]),
    )


def run_thumbnails(job: Job, settings: ThumbnailSettings = ThumbnailSettings()) -> Run:
    """Refresh a source's thumbnails and publish the run."""
    return run_stage(thumbnails_stage(job, settings), job)
