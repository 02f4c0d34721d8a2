"""Publishing a run, or the runs of several stages together, with one small write.

A run is published when its output's `LATEST` names it. Several such files cannot be written at once, so a night of
several stages first writes a commit file that names all its runs. From then on they count as published, and whoever
next holds the outputs finishes the `LATEST` files if this process dies.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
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
        """Publish the named run in each output, given by its URL. With a `night_folder`, it is all or none."""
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
        # Always in the same order, or two commands could each hold what the other needs.
        in_order = sorted(outputs, key=lambda output: output.url)
        leases = {output.url: stack.enter_context(Lease(output)) for output in in_order}
        for night_folder in filter(None, {output.night_folder for output in outputs}):
            _finish_abandoned_commit(outputs[0].storage, night_folder, held=leases)
        yield Hold(list(leases.values()))


def _finish_abandoned_commit(storage: Storage, night_folder: str, held: Collection[str]) -> None:
    """The commit concerns every stage, so those outputs that are not `held` are leased meanwhile."""
    with ExitStack() as leases:
        for stage in read_json(storage, f"{night_folder}/{names.COMMIT}") or ():
            if (url := f"{night_folder}/{stage}") not in held:
                leases.enter_context(Lease(Output(storage, url)))
        _finish_commit(storage, night_folder)


def mark_night(storage: Storage, folder: str, stages: Sequence[str]) -> None:
    """Record that these stages, whose outputs lie in `folder`, are published together."""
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
