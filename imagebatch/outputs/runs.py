"""An output folder, and its runs.

Each run has a folder under `runs/`, and is complete once its `run.json` is there. `LATEST` names the one that is
published. "Format 1", here and elsewhere, is the layout that release 0.2 wrote, which is still read.
"""

import json
import os
import posixpath
import uuid
from dataclasses import dataclass
from itertools import islice
from typing import Any

from imagebatch.errors import BadInput, Status, StorageFault
from imagebatch.storage import names
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import LOCAL, has_path, name_of, parent, protocol_of

FORMAT_VERSION = 2
MANIFEST, CHANGES = "manifest", "changes"
FEW_ENTRIES = 20  # a folder of stages has only a few, and a large folder of photos is not searched for them


@dataclass(frozen=True)
class Run:
    url: str
    record: dict[str, Any]  # run.json

    @property
    def name(self) -> str:
        return name_of(self.url)

    @property
    def stage(self) -> str:
        return self.record["stage"]

    @property
    def manifest(self) -> str:
        return f"{self.url}/{MANIFEST}"

    @property
    def changes(self) -> str:
        return f"{self.url}/{CHANGES}"

    @property
    def report(self) -> str:
        return f"{self.url}/report.html"

    @property
    def input_run(self) -> str | None:
        """The name of the earlier stage's run that this one read. A name stays right when the output moves."""
        found = names.RUN.findall(self.record["input"])
        return found[-1] if found else None

    def offered(self, storage: Storage) -> str | None:
        """The folder of the table that this run offers as a source."""
        folders = (entry.url for entry in storage.scan(self.url) if entry.is_folder)
        for folder in sorted(url for url in folders if name_of(url) not in (MANIFEST, CHANGES)):
            if any(names.RUN_FILE.fullmatch(name_of(entry.url)) for entry in storage.scan(folder)):
                return folder
        return None

    def save(self, storage: Storage) -> None:
        record = {"format_version": FORMAT_VERSION} | self.record
        storage.write(f"{self.url}/run.json", json.dumps(record, indent=2).encode(), "application/json")

    @classmethod
    def load(cls, storage: Storage, url: str) -> "Run | None":
        """None for a folder that is not a complete run."""
        try:
            record = read_json(storage, f"{url}/run.json")
            version = record["format_version"]
        except (BadInput, KeyError, TypeError):
            return None
        if version > FORMAT_VERSION:
            raise BadInput(f"{url} has format version {version}, newer than this release reads; upgrade iconic-crop")
        return cls(url, record)


@dataclass(frozen=True)
class Output:
    """One stage's folder."""

    storage: Storage
    url: str

    def path(self, name: str) -> str:
        return f"{self.url}/{name}"

    @property
    def trial(self) -> "Output":
        """Where `--sample` writes."""
        return Output(self.storage, self.path(names.TRIAL))

    @property
    def night_folder(self) -> str | None:
        """The folder around this one, if it is published together with other stages."""
        folder = parent(self.url)
        try:
            stages = read_json(self.storage, f"{folder}/{names.NIGHT}") if has_path(folder) else None
        except StorageFault as fault:
            if fault.status != Status.DENIED:  # the user's access may end at the output
                raise
            return None
        return folder if stages and name_of(self.url) in stages else None

    def portable(self, url: str) -> str:
        """A location to store: relative to the output if it moves with it, and otherwise as it is."""
        is_inside = f"{url}/".startswith(f"{self.night_folder or self.url}/")
        return posixpath.relpath(f"/{url}", f"/{self.url}") if is_inside else url

    def latest(self) -> Run | None:
        """The published run. A night's commit counts from the moment that it is written."""
        night = self.night_folder
        committed = read_json(self.storage, f"{night}/{names.COMMIT}") if night else None
        if committed and name_of(self.url) in committed:
            folder = f"{names.RUNS}/{committed[name_of(self.url)]}"
        elif self.storage.find(self.path(names.LATEST)):
            folder = self.storage.read(self.path(names.LATEST)).decode(errors="replace").strip()
        else:
            return self._published_last()
        run = Run.load(self.storage, self.path(folder))
        if run is None:
            raise BadInput(f"{self.url}/LATEST names {folder!r}, which is not a complete run; see iconic rollback --to")
        return run

    def _published_last(self) -> Run | None:
        """HDFS replaces a file by deleting it first, so a run that died as it published may have left no LATEST."""
        newest = self.newest()
        return newest if newest and newest.record["previous"] else None

    def newest(self) -> Run | None:
        """The newest complete run, published or not."""
        return next(filter(None, (Run.load(self.storage, url) for url in reversed(self.run_folders()))), None)

    def run_folders(self) -> list[str]:
        """Oldest first, complete or not."""
        entries = self.storage.scan(self.path(names.RUNS))
        return sorted(entry.url for entry in entries if names.RUN.fullmatch(name_of(entry.url)))

    def runs(self) -> list[Run]:
        return [run for url in self.run_folders() if (run := Run.load(self.storage, url))]

    def is_marked(self) -> bool:
        return self.storage.find(self.path(names.MARKER)) is not None

    def exists(self) -> bool:
        """Copying with a shell's * leaves the marker behind, so runs count too."""
        return self.is_marked() or bool(self.run_folders())

    def check_is_free(self) -> None:
        """Refuse a folder in which we would write over a file of the user's."""
        taken = next((name for name in names.OWN_FILES if self.storage.find(self.path(name))), None)
        if taken and not self.exists():
            raise BadInput(f"{self.url} holds a {taken} that iconic-crop did not write; pass another --output")

    def identity(self) -> str | None:
        """A random id that an output shares with its copies. Its folder of made files has it too, as a spare."""
        for marker in (self.path(names.MARKER), self.path(f"{names.FILES}/{names.MARKER}")):
            if self.storage.find(marker):
                return self.storage.read(marker).decode()
        return None

    def mark(self) -> None:
        if not self.is_marked():
            self.storage.write(self.path(names.MARKER), (self.identity() or uuid.uuid4().hex).encode())


def read_json(storage: Storage, url: str) -> Any:
    """A JSON file's value, or None where there is no such file."""
    if not storage.find(url):
        return None
    try:
        return json.loads(storage.read(url))
    except ValueError as error:
        raise BadInput(f"{url} is not sound JSON: {error}") from None


def is_same_folder(first: str, second: str) -> bool:
    is_local = protocol_of(first) == protocol_of(second) == LOCAL
    return os.path.realpath(first) == os.path.realpath(second) if is_local else first == second


def find_runs(storage: Storage, url: str) -> list[Run]:
    """What a location may mean: a run's own folder, an output's latest run, or that of each stage inside it."""
    found = storage.find(url)
    if not found or not found.is_folder:
        return []
    output = Output(storage, url)
    if run := (output.exists() and output.latest()) or Run.load(storage, url):
        return [run]
    first_folders = (name_of(entry.url) for entry in islice(storage.scan(url), FEW_ENTRIES) if entry.is_folder)
    inner = [Output(storage, f"{url}/{name}") for name in read_json(storage, f"{url}/{names.NIGHT}") or first_folders]
    latest = [(folder, folder.latest()) for folder in inner if folder.is_marked()]
    return [run for folder, run in latest if run and run.stage == name_of(folder.url)]
