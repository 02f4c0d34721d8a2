"""What a whole run is given, and what a stage must say of itself."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession

from imagebatch.engine.context import Context
from imagebatch.engine.parquet import Extract
from imagebatch.engine.session import start_session
from imagebatch.errors import BadInput
from imagebatch.report.page import Layout
from imagebatch.settings import RunSettings, Settings, SourceSettings
from imagebatch.storage.inputs import open_input
from imagebatch.storage.rows import PHOTO_SCHEMA
from imagebatch.storage.sources import Source
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import absolute, protocol_of


@dataclass(frozen=True)
class Job:
    input: str
    output: str
    spark: SparkSession | Callable[[], SparkSession] = start_session  # called late, so that bad input is refused first
    source: SourceSettings = field(default_factory=SourceSettings)
    run: RunSettings = field(default_factory=RunSettings)
    storage: Storage = field(default_factory=Storage)
    progress: bool = False

    def session(self) -> SparkSession:
        return self.spark() if callable(self.spark) else self.spark

    def open_source(self) -> Source:
        return open_input(str(self.input), self.source, self.storage, protocol_of(absolute(self.output)))


class Loaded(NamedTuple):
    rows: DataFrame
    photos: int  # that may need work; an unopened shard counts as one
    work: float  # in small photos
    others: int = 0  # files that are not photos
    unopened_shards: int = 0


class Input(NamedTuple):
    """A stage's input, checked but not yet read."""

    url: str
    load: Callable[[SparkSession], Loaded]
    protocols: Collection[str]
    carry: tuple[str, ...]
    source: Source | None = None


@dataclass(frozen=True)
class Stage:
    name: str
    settings: Settings
    models: Mapping[str, str]  # fingerprints
    open_input: Callable[[Job], Input]
    build: Callable[[DataFrame, DataFrame | None, Context], DataFrame]
    keys: tuple[str, ...]  # of a manifest row
    watched: tuple[str, ...]  # a row has changed when one of these has
    columns: Collection[str]  # that the stage adds
    layout: Layout
    extracts: Mapping[str, Extract] = field(default_factory=dict)  # further tables, by folder

    def check_carry(self, names: Collection[str]) -> None:
        taken = {*PHOTO_SCHEMA.names, *self.columns, *self.keys, "reused", "was"}
        if clash := next((name for name in names if name.lower() in taken), None):
            raise BadInput(f"cannot carry {clash!r}: the {self.name} manifest has a column of that name")
