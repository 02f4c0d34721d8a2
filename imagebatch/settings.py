"""Settings that every stage has. A field's name is its TOML key and, with dashes, its flag."""

from dataclasses import dataclass, fields
from typing import Annotated, Literal, get_args, get_origin

import msgspec
from msgspec import Meta

from imagebatch.errors import BadInput

# Marks a setting that leaves each photo's result as it is, or that counts through a model's fingerprint.
NOT_IN_RECIPE = {"in_recipe": False}

Cues = Annotated[
    Literal["learned", "paper"], Meta(description="the models to use: with the network's cues, or the papers' alone")
]


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Checks each field against its annotation, and converts text such as "0.5"."""

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, str) and get_origin(get_args(field.type)[0]) is tuple:  # one needs no list
                value = [value]
            try:
                object.__setattr__(self, field.name, msgspec.convert(value, field.type, strict=False))
            except msgspec.ValidationError as error:
                raise BadInput(f"{field.name} cannot be {value!r}: {error}") from None

    def in_recipe(self) -> dict[str, object]:
        """The values that results depend on: every field, unless it says otherwise."""
        kept = (field.name for field in fields(self) if get_args(field.type)[1].extra != NOT_IN_RECIPE)
        return {name: getattr(self, name) for name in kept}


@dataclass(frozen=True, kw_only=True)
class SourceSettings(Settings):
    path_column: Annotated[str, Meta(description="a table's column of paths or of photo bytes")] = ""
    id_column: Annotated[str, Meta(description="the column of ids (without one, the path is the id)")] = ""
    tag_column: Annotated[str, Meta(description="the column that holds one tag a row")] = ""
    tags_column: Annotated[str, Meta(description="the column that holds a list of tags")] = ""
    category_column: Annotated[str, Meta(description="the column that selects a category's crop model")] = ""
    version_column: Annotated[str, Meta(description="a column that changes whenever the photo does")] = ""
    eligible_column: Annotated[str, Meta(description="a true/false column; false is never a pick")] = ""
    carry: Annotated[tuple[str, ...], Meta(description="a column to copy into the manifests")] = ()
    allow_protocol: Annotated[
        tuple[str, ...], Meta(description="a protocol, such as s3, that a table's paths may use besides its own")
    ] = ()


@dataclass(frozen=True, kw_only=True)
class RunSettings(Settings):
    overrides: Annotated[
        tuple[str, ...],
        Meta(description="a table, or folder of tables, of boxes, focal points, pins and bans; or 'none'"),
    ] = ()
    all_photos: Annotated[
        bool, Meta(description="where the input is an earlier stage's choice, take every photo that it chose from")
    ] = False
    changes: Annotated[
        str, Meta(description="a table of added, changed and deleted photos, to apply in place of listing the input")
    ] = ""
    max_redo: Annotated[
        int, Meta(ge=0, description="the most photos to read again only for a new model or setting; 0 is no limit")
    ] = 0
    max_shrink: Annotated[
        float, Meta(ge=0, le=1, description="publish nothing if readers would lose more than this share; 1 accepts any")
    ] = 0.25
    max_failed: Annotated[
        float, Meta(ge=0, le=1, description="publish nothing if the failed share rose by more; 1 accepts any")
    ] = 0.1
    photo_timeout: Annotated[
        float, Meta(gt=0, le=86_400, description="seconds after which one photo is quarantined")
    ] = 120
    retry_quarantined: Annotated[
        bool, Meta(description="try again the photos that crashed, hung or ran out of memory")
    ] = False
    remake_missing: Annotated[bool, Meta(description="look up every file that we made, and remake those gone")] = False
    take_over: Annotated[bool, Meta(description="let this copy of an output own the root that its original used")] = (
        False
    )
    partitions: Annotated[int, Meta(ge=0, description="Spark partitions for photo work; 0 sizes them by the work")] = 0
    plan: Annotated[bool, Meta(description="say what the run would read, write and remove, and stop")] = False
    sample: Annotated[int, Meta(ge=0, description="try this many photos, into OUTPUT/sample, and publish nothing")] = 0
