"""Finding the outputs that a command acts on, and their tables."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from imagebatch.engine.workers import Workers
from imagebatch.errors import BadInput
from imagebatch.manifest.columns import ManifestColumns
from imagebatch.outputs import journal
from imagebatch.outputs.parts import part_files
from imagebatch.outputs.roots import Roots
from imagebatch.outputs.runs import MANIFEST, Output, Run
from imagebatch.storage import names
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import name_of

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# Up to this, upkeep runs without Spark, whose own temporary files a full disk would refuse.
DRIVER_ROWS = 2_000_000


class TableFile(NamedTuple):
    url: str
    run: str  # its folder; for the journal, the output's
    columns: ManifestColumns
    kind: str  # the name of the file's own folder

    @property
    def original(self) -> str | None:
        """The column that names the photo which a row's is a copy of, if this table has one."""
        return self.columns.copies.original if self.columns.copies and self.kind == MANIFEST else None


@dataclass(frozen=True)
class Upkeep:
    """What prune, forget and rollback are given."""

    storage: Storage
    url: str
    stages: Sequence[ManifestColumns]  # in the order in which a night runs them
    session: Callable[[], "SparkSession"]

    @property
    def declared(self) -> Mapping[str, ManifestColumns]:
        return {columns.stage: columns for columns in self.stages}

    def outputs(self, url: str = "") -> list[Output]:
        """The output at the location, and those of a night's stages inside it."""
        url = url or self.url
        folders = [url, *(f"{url}/{stage}" for stage in self.declared)]
        outputs = [output for folder in folders if (output := Output(self.storage, folder)).exists()]
        if not outputs:
            raise BadInput(f"{url} is not an iconic-crop output")
        for output in outputs:
            output.runs()  # refuses a newer format before anything is touched
        return outputs

    def every_output(self) -> list[Output]:
        """All of `outputs`, the other stages of the location's night, and any outputs nested at any depth."""
        top = Output(self.storage, self.url).night_folder or self.url
        found = {output.url: output for output in [*self.outputs(top), *self._nested(top)]}
        return list(found.values())

    def _nested(self, folder: str) -> Iterator[Output]:
        """The outputs below a folder. A link is not followed: it leads to another's, or to one that is found anyway."""
        is_marked = Output(self.storage, folder).is_marked()
        for entry in self.storage.scan(folder):
            name = name_of(entry.url)
            holds_only_files = names.RUN.fullmatch(name) or (is_marked and names.FILE_FOLDER.fullmatch(name))
            if entry.is_folder and not holds_only_files and not os.path.islink(entry.url):
                output = Output(self.storage, entry.url)
                is_trial = name == names.TRIAL and is_marked and not self.storage.find(output.path(names.LATEST))
                if not is_trial and _has_results(output):
                    yield output
                yield from self._nested(entry.url)

    def workers(self, runs: Sequence[Run]) -> Workers:
        return Workers(self.session, sum(run.record["counts"]["rows"] for run in runs) <= DRIVER_ROWS)

    def files_of(self, run: Run, with_changes: bool = False) -> list[TableFile]:
        columns = self.declared[run.stage]
        folders = [run.manifest, *([run.changes] if with_changes else [])]
        if columns.offered:
            folders.append(f"{run.url}/{columns.offered}")
        return [
            TableFile(url, run.url, columns, kind=name_of(folder))
            for folder in folders
            for url in part_files(self.storage, folder)
        ]

    def journal_files(self, output: Output) -> list[TableFile]:
        """A journal holds no column of the user's, so whichever stage makes files can say how to read it."""
        columns = next((columns for columns in self.stages if columns.files), self.stages[0])
        return [TableFile(url, output.url, columns, names.JOURNAL) for url in journal.finished_work(output)]


def _has_results(output: Output) -> bool:
    return bool(output.runs() or journal.finished_work(output) or (output.is_marked() and Roots(output).roots))


def read_from(run: Run, outputs: Sequence[Output]) -> Run | None:
    """The earlier stage's run that this one was made from, if one of these outputs still has it."""
    others = (output for output in outputs if f"/{name_of(output.url)}/{names.RUNS}/" in run.record["input"])
    found = (Run.load(output.storage, output.path(f"{names.RUNS}/{run.input_run}")) for output in others)
    return next((earlier for earlier in found if earlier and earlier.url != run.url), None)
