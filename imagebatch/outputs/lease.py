"""A lease is a lock that expires. It gives an output one writer at a time, on any storage that lists fresh writes.

A writer puts down a lease, then looks for others, and steps back if it sees a live one. A lease is live while it is
renewed, so a dead run blocks nobody for long, and on its own machine not at all. It is an empty file, with all that
it says in its name, so that it can be taken on a full disk.
"""

import os
import random
import re
import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from imagebatch.errors import Busy, StorageFault
from imagebatch.hashing import digest
from imagebatch.outputs import removal
from imagebatch.outputs.runs import Output
from imagebatch.storage import names
from imagebatch.storage.urls import name_of

RENEW_SECONDS, EXPIRE_SECONDS = 10, 120  # far apart, to outlast a short outage and clocks that differ
TRIES = 3  # two writers that arrive together both step back, for a random time, and then one wins
RENEWALS_KEPT = 2  # a listing made during a renewal may miss both the file that comes and the one that goes


class Renewal(NamedTuple):
    """One file of a lease, as its name describes it."""

    url: str
    holder: str
    at: int  # seconds since 1970
    processes: str  # the holder's `_process_table`
    pid: int
    host: str

    def is_live(self) -> bool:
        return time.time() - self.at < EXPIRE_SECONDS and not self._has_died()

    def _has_died(self) -> bool:
        """Whether the holder's process is known to be gone, which only its own machine can tell."""
        if not self.processes or self.processes != _process_table():
            return False
        try:
            os.kill(self.pid, 0)  # sends nothing, but fails if there is no such process
            state = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[0]
            return state == "Z"  # a zombie: it has ended, but its parent has yet to notice
        except OSError as error:
            return not isinstance(error, PermissionError)


class Lease:
    """Holds an output for a `with` block, renewing in a thread. Entering raises `Busy` if another run holds it."""

    def __init__(self, output: Output) -> None:
        self.storage, self.output, self.folder = output.storage, output, output.path(names.LEASES)
        self.holder = uuid.uuid4().hex
        self.renewals: list[str] = []
        self.released = threading.Event()
        self.renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def __enter__(self) -> Self:
        for _ in range(TRIES):
            self._renew()
            if not (rival := self._live_rival()):
                self.renewer.start()
                return self
            self._release()
            time.sleep(random.uniform(0.05, 0.6))
        raise Busy(f"another run is writing {self.output.url} (process {rival.pid} on {rival.host})")  # type: ignore[union-attr]

    def __exit__(self, *error: object) -> None:
        self.released.set()
        self.renewer.join()
        with suppress(StorageFault):  # it expires anyway
            self._release()

    def check(self) -> None:
        """Call before publishing: a run that stalled may have been taken for dead."""
        if not self._is_held():
            raise Busy(f"this run stalled, and another took over {self.output.url}")

    def _is_held(self) -> bool:
        return bool(self.storage.find(self.renewals[-1]))

    def _renew(self) -> None:
        host = re.sub(r"[^\w.-]", "-", socket.gethostname())[:64]
        url = f"{self.folder}/{self.holder}_{int(time.time())}_{_process_table()}_{os.getpid()}_{host}.lease"
        self.storage.write(url, b"")
        self.renewals.append(url)
        while len(self.renewals) > RENEWALS_KEPT:
            removal.remove_lease(self.storage, self.renewals.pop(0))

    def _release(self) -> None:
        while self.renewals:
            removal.remove_lease(self.storage, self.renewals.pop())

    def _keep_renewing(self) -> None:
        while not self.released.wait(RENEW_SECONDS):
            with suppress(StorageFault):
                if self._is_held():
                    self._renew()

    def _live_rival(self) -> Renewal | None:
        """Another writer's live lease. If there is none, the dead ones are cleared away."""
        others = [renewal for renewal in renewals_in(self.output) if renewal.holder != self.holder]
        if live := next((renewal for renewal in others if renewal.is_live()), None):
            return live
        for renewal in others:
            removal.remove_lease(self.storage, renewal.url)
        return None


def renewals_in(output: Output) -> list[Renewal]:
    entries = output.storage.scan(output.path(names.LEASES))
    named = ((entry.url, names.LEASE.fullmatch(name_of(entry.url))) for entry in entries)
    return [
        Renewal(url, parts["holder"], int(parts["at"]), parts["processes"], int(parts["pid"]), parts["host"])
        for url, parts in named
        if parts
    ]


def _process_table() -> str:
    """A name for where our process number is valid: one boot of one machine, in one container. Empty if unknown."""
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        return digest((boot + os.readlink("/proc/self/ns/pid")).encode())
    return ""
