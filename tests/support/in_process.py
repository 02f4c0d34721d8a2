"""Runs the engine's tasks in this process, for tests to which Spark adds nothing. The sandbox is still real."""

import itertools
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from imagebatch import Storage
from imagebatch.engine.shared_files import SharedFile
from imagebatch.engine.workers import Workers


def run_tasks_here(monkeypatch):
    run = Workers.run

    def here(workers, task, groups, reads_photos=False, **feeds):
        workers.is_small = True
        return run(workers, task, groups, False, **feeds)

    monkeypatch.setattr(Workers, "run", here)
    monkeypatch.setattr(Workers, "cores", lambda workers, reads_photos=False: 1)
    monkeypatch.setattr(Workers, "share", lambda workers, path, name: SharedFile(path))


class Killed(BaseException):
    pass


@contextmanager
def killed_at(is_fatal, folder):
    """As `kill -9` would: from the write or removal for which `is_fatal(number, url)` holds, none is carried out."""
    numbers, dead = itertools.count(), []

    def mortal(change):
        def changing(storage, url, *arguments):
            if dead or is_fatal(next(numbers), url):
                dead.append(url)
                raise Killed
            return change(storage, url, *arguments)

        return changing

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Storage, "write", mortal(Storage.write))
        patch.setattr(Storage, "remove", mortal(Storage.remove))
        try:
            yield dead
        except Killed:
            for leases in list(Path(folder).rglob("leases")):  # which lapse with a process that really died
                shutil.rmtree(leases)
