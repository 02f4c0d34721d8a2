"""An output folder: immutable runs, and the one small write that publishes one."""

import json
import re
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from imagebatch.errors import BadInput
from imagebatch.storage.names import MARKER
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import name_of

FORMAT_VERSION = 1
STAGES = ("ranked", "iconic", "thumbnails")
_RUN_NAME = re.compile(r"\d{8}T\d{6}\.\d{3}Z-[0-9a-f]{6}")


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
        return f"{self.url}/manifest"

    @property
    def report(self) -> str:
        return f"{self.url}/report.html"

    def save(self, storage: Storage) -> None:
        record = {"format_version": FORMAT_VERSION} | self.record
        storage.write(f"{self.url}/run.json", json.dumps(record, indent=2).encode(), "application/json")

    @classmethod
    def load(cls, storage: Storage, url: str) -> "Run | None":
        """None for a folder that is not a complete run."""
        if not storage.find(f"{url}/run.json"):
            return None
        try:
            record = json.loads(storage.read(f"{url}/run.json"))
            version = record["format_version"]
        except (ValueError, KeyError, TypeError):
            return None
        if version > FORMAT_VERSION:
            raise BadInput(f"{url} has format version {version}, newer than this release reads; upgrade iconic-crop")
        return cls(url, record)


def new_run_name() -> str:
    """Names sort by time."""
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"[:-3] + f"Z-{uuid.uuid4().hex[:6]}"


@dataclass(frozen=True)
class Output:
    storage: Storage
    url: str

    @property
    def journal(self) -> str:
        return f"{self.url}/journal"

    def latest(self) -> Run | None:
        if not self.storage.find(f"{self.url}/LATEST"):
            return None
        folder = self.storage.read(f"{self.url}/LATEST").decode(errors="replace").strip()
        run = Run.load(self.storage, f"{self.url}/{folder}")
        if run is None:
            raise BadInput(f"{self.url}/LATEST names {folder!r}, which is not a complete run; see iconic rollback --to")
        return run

    def run_folders(self) -> list[str]:
        """Oldest first, complete or not."""
        return sorted(e.url for e in self.storage.scan(f"{self.url}/runs") if _RUN_NAME.fullmatch(name_of(e.url)))

    def runs(self) -> list[Run]:
        return [run for url in self.run_folders() if (run := Run.load(self.storage, url))]

    def earlier_run(self, name: str = "") -> Run:
        """The named run, or the one that the latest replaced."""
        runs = {run.name: run for run in self.runs()}
        if not name and (latest := self.latest()):
            name = latest.record["previous"] or ""
        if name_of(name) not in runs:
            wanted = f"run {name}" if name else "earlier run"
            raise BadInput(f"{self.url} keeps no {wanted}; it has {', '.join(runs) or 'none'}")
        return runs[name_of(name)]

    def publish(self, run: Run) -> None:
        self.storage.write(f"{self.url}/LATEST", f"runs/{run.name}\n".encode(), "text/plain", "no-cache")

    def identity(self) -> str:
        """Marks the folder as ours on first use, so that no listing takes our files for input."""
        if not self.storage.find(f"{self.url}/{MARKER}"):
            self.storage.write(f"{self.url}/{MARKER}", uuid.uuid4().hex.encode())
        return self.storage.read(f"{self.url}/{MARKER}").decode()

    def claim(self, root: str) -> None:
        """Take a thumbnail root for this output alone, since pruning deletes what our runs do not refer to."""
        if not self.storage.find(f"{root}/{MARKER}"):
            self.storage.write(f"{root}/{MARKER}", self.identity().encode())
        if Output(self.storage, root).identity() != self.identity():
            raise BadInput(
                f"{root} holds another output's thumbnails; use a root of its own, or delete {root}/{MARKER}"
            )
        if root not in (roots := self.roots()):
            self._write_list("roots", [*roots, root])

    def roots(self) -> list[str]:
        return self._read_list("roots")

    def forgotten(self) -> frozenset[str]:
        return frozenset(self._read_list("forgotten"))

    def forget(self, image_ids: frozenset[str]) -> None:
        self._write_list("forgotten", sorted(self.forgotten() | image_ids))

    def _read_list(self, name: str) -> list[str]:
        url = f"{self.url}/{name}.json"
        return json.loads(self.storage.read(url)) if self.storage.find(url) else []

    def _write_list(self, name: str, items: list[str]) -> None:
        self.storage.write(f"{self.url}/{name}.json", json.dumps(items, indent=0).encode())


def find_run(storage: Storage, url: str, stage: str = "iconic") -> Run | None:
    """The run that a location means: a run's own folder, an output's latest, or that of `iconic run`'s `stage`."""
    found = storage.find(url)
    if not found or not found.is_folder:
        return None
    run = Output(storage, url).latest() or Run.load(storage, url) or Output(storage, f"{url}/{stage}").latest()
    return run if run and run.record.get("stage") in STAGES else None


def stage_outputs(storage: Storage, url: str) -> list[Output]:
    """The output at a location, or those of `iconic run` inside it."""
    folders = [url, *(f"{url}/{stage}" for stage in STAGES)]
    outputs = [Output(storage, folder) for folder in folders if storage.find(f"{folder}/{MARKER}")]
    if not outputs:
        raise BadInput(f"{url} is not an iconic-crop output")
    return outputs
