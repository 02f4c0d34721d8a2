"""Publishing a run, or a whole night, with one small write."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from imagebatch.outputs import removal
from imagebatch.outputs.lease import Lease
from imagebatch.outputs.runs import Output, read_json
from imagebatch.storage import names
from imagebatch.storage.store import Storage
from imagebatch.storage.urls import name_of


class Hold:
    """The right to change some outputs."""

    def __init__(self, leases: Sequence[Lease]) -> None:
        self.leases = leases

    def publish(self, runs: Mapping[str, str], night_folder: str | None = None) -> None:
        """`runs` has a run's name for each output's URL. Those of one night's folder are published all or none."""
        for lease in self.leases:
            lease.check()
        storage = self.leases[0].storage
        if night_folder is None:
            for url, name in runs.items():
                _point_latest(storage, url, name)
            return
        mark_night(storage, night_folder, [name_of(url) for url in runs])
        commit = {name_of(url): name for url, name in runs.items()}
        storage.write(f"{night_folder}/{names.COMMIT}", json.dumps(commit).encode())
        _finish_commit(storage, night_folder)


@contextmanager
def hold(outputs: Sequence[Output]) -> Iterator[Hold]:
    """Take each output's lease, and finish the commit of a night that died while it was being published."""
    with ExitStack() as stack:
        leases = {output.url: stack.enter_context(Lease(output)) for output in sorted(outputs, key=lambda o: o.url)}
        storage = outputs[0].storage
        for night in {output.night_folder for output in outputs} - {None}:
            with ExitStack() as others:  # the commit concerns every stage, so none may be in use
                for stage in read_json(storage, f"{night}/{names.COMMIT}") or ():
                    if f"{night}/{stage}" not in leases:
                        others.enter_context(Lease(Output(storage, f"{night}/{stage}")))
                _finish_commit(storage, str(night))
        yield Hold(list(leases.values()))


def mark_night(storage: Storage, folder: str, stages: Sequence[str]) -> None:
    if not set(stages) <= set(read_json(storage, f"{folder}/{names.NIGHT}") or ()):
        storage.write(f"{folder}/{names.NIGHT}", json.dumps(list(stages)).encode())


def _finish_commit(storage: Storage, night_folder: str) -> None:
    commit = read_json(storage, f"{night_folder}/{names.COMMIT}")
    if commit:
        for stage, name in reversed(commit.items()):  # a later stage's rows are there before an earlier one names them
            _point_latest(storage, f"{night_folder}/{stage}", name)
        removal.remove_commit(storage, night_folder)


def _point_latest(storage: Storage, output: str, run_name: str) -> None:
    removal.replace(
        storage, f"{output}/{names.LATEST}", f"{names.RUNS}/{run_name}\n".encode(), "text/plain", "no-cache"
    )
