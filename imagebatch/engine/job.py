"""What a whole run is given."""

from collections.abc import Callable
from dataclasses import dataclass, field

from pyspark.sql import SparkSession

from imagebatch.engine.session import start_session
from imagebatch.settings import RunSettings, SourceSettings
from imagebatch.storage.store import Storage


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
