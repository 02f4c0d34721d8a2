"""One writer at a time for an output, on any storage that lists what was just written.

A writer puts down a lease, then looks for others, and steps back if it sees a live one. A lease is live while
it is renewed, so a dead run blocks nobody for long, and on its own machine not at all.
"""

import json
import os
import random
import socket
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from imagebatch.errors import Busy, Status, StorageFault
from imagebatch.storage.runs import Output

RENEW_SECONDS, EXPIRE_SECONDS = 10, 120
TRIES = 3


class Lease:
    def __init__(self, output: Output) -> None:
        self.storage, self.output, self.folder = output.storage, output.url, f"{output.url}/leases"
        self.url = f"{self.folder}/{uuid.uuid4().hex}.json"
        self.released = threading.Event()
        self.renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def __enter__(self) -> Self:
        for _ in range(TRIES):
            self._renew()
            if not (holder := self._live_rival()):
                self.renewer.start()
                return self
            self.storage.remove(self.url)
            time.sleep(random.uniform(0.05, 0.6))  # two that arrive together both step back, then one wins
        raise Busy(f"another run is writing {self.output} (process {holder['pid']} on {holder['host']})")

    def __exit__(self, *error: object) -> None:
        self.released.set()
        self.renewer.join()
        with suppress(StorageFault):  # it expires anyway
            self.storage.remove(self.url)

    def check(self) -> None:
        """Call before publishing: a run that stalled may have been taken for dead."""
        if not self.storage.find(self.url):
            raise Busy(f"this run stalled, and another took over {self.output}")

    def _renew(self) -> None:
        holder = {"host": socket.gethostname(), "processes": _process_table(), "pid": os.getpid(), "at": time.time()}
        self.storage.write(self.url, json.dumps(holder).encode())

    def _keep_renewing(self) -> None:
        while not self.released.wait(RENEW_SECONDS):
            with suppress(StorageFault):
                if self.storage.find(self.url):
                    self._renew()

    def _live_rival(self) -> dict[str, Any]:
        for entry in list(self.storage.scan(self.folder)):
            if entry.url != self.url and entry.url.endswith(".json"):
                try:
                    holder = json.loads(self.storage.read(entry.url) or b"null")
                except StorageFault as fault:
                    if fault.status == Status.MISSING:
                        continue
                    raise
                if holder and time.time() - holder["at"] < EXPIRE_SECONDS and not _has_died(holder):
                    return holder
                self.storage.remove(entry.url)
        return {}


def _process_table() -> str | None:
    """Equal only where process numbers mean the same: one boot of one machine, in one container."""
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip() + os.readlink("/proc/self/ns/pid")
    return None


def _has_died(holder: dict[str, Any]) -> bool:
    if holder["processes"] is None or holder["processes"] != _process_table():
        return False
    try:
        os.kill(holder["pid"], 0)
        return Path(f"/proc/{holder['pid']}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError as error:
        return not isinstance(error, PermissionError)
