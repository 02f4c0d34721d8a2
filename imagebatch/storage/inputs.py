"""What `--input` names: a source, or the table that another stage's run offers."""

from imagebatch.errors import BadInput
from imagebatch.settings import SourceSettings
from imagebatch.storage.runs import find_run
from imagebatch.storage.sources import CATALOGUE, Source, open_source
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import absolute

PICKS = "picks"


def open_input(location: str, settings: SourceSettings, storage: Storage, own_protocol: str = "file") -> Source:
    if location.startswith(CATALOGUE) or not (run := find_run(storage, absolute(location))):
        return open_source(location, settings, storage, own_protocol)
    if run.stage != "iconic":
        raise BadInput(f"{location} is the output of the {run.stage} stage; of the outputs, only picks are a source")
    ours = SourceSettings(path_column="uri", carry=run.record["carry"], allow_protocol=run.record["protocols"])
    return open_source(f"{run.url}/{PICKS}", ours, storage)
