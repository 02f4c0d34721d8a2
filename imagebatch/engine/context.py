"""What a stage's function needs besides its settings."""

from dataclasses import dataclass, field

from imagebatch.edits import Overrides
from imagebatch.settings import RunSettings
from imagebatch.storage.store import Storage
from imagebatch.storage.tar_shards import TarShards


@dataclass(frozen=True)
class Context:
    """The defaults suit a notebook. A run fills in the rest."""

    storage: Storage = field(default_factory=Storage)
    overrides: Overrides = field(default_factory=Overrides)
    partitions: int = 0  # 0 is two for each core
    photo_timeout: float = RunSettings.photo_timeout
    forgotten: frozenset[str] = frozenset()
    shards: TarShards | None = None
    output: str | None = None  # the output folder
    run: str | None = None  # the folder of the run being written; its workers keep a journal
    plan: bool = False
